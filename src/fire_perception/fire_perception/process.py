"""Process-wide tuning, for our own commands and nodes. Importing the package does none of it."""

import ctypes
import platform
import signal

import cv2

# The names are glibc's.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def tune_for_frames() -> None:
    # Frames and batches run side by side already, so OpenCV's own threads would only compete.
    cv2.setNumThreads(0)
    # glibc gives each large buffer back to the kernel. Faulting it in again for every frame takes
    # longer than filling it.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for option, value in ((M_TRIM_THRESHOLD, -1), (M_MMAP_MAX, 0), (M_ARENA_MAX, 1)):
            mallopt(option, value)


def stop_signals() -> list[signal.Signals]:
    """Those that ask for a clean end. A closed terminal does, unless `nohup` said to ignore it."""
    hang_up = getattr(signal, "SIGHUP", None)  # Windows has none.
    heeded = [hang_up] if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]
