"""GStreamer pipelines, such as a Jetson's CSI camera, through the system's OpenCV.

Before 4.7, OpenCV waits for ever on a pipeline that has stalled. So the pipeline runs in a process
of its own, which can be ended.
"""

import itertools
import pickle
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cv2

from fire_perception.errors import InputError
from fire_perception.frame import BgrPicture, Frame
from fire_perception.sources import gstreamer_capture
from fire_perception.sources.address import GSTREAMER_PREFIX, without_secrets

SINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
# Extra time for the first frame: the process has to start, and then the sensor or the stream.
START_S = 10.0


def has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def gstreamer_frames(source: str, timeout_s: float) -> Iterator[Frame]:
    name, pipeline = without_secrets(source), source.removeprefix(GSTREAMER_PREFIX)
    if not has_gstreamer():
        raise InputError(
            f"{name}: this OpenCV has no GStreamer; uninstall pip's opencv-python-headless, "
            "so that the system's is used"
        )
    with _capture_process() as link, link.makefile("rb") as pictures:
        link.sendall(pickle.dumps(f"{pipeline} ! {SINK}"))  # Not an argument, which `ps` shows.
        link.settimeout(START_S + timeout_s)
        for number in itertools.count(1):
            try:
                stamp_ns, pixels = pickle.load(pictures)
            except (EOFError, OSError, pickle.UnpicklingError) as error:
                if number == 1:
                    cause = "the pipeline does not start; try it with gst-launch-1.0"
                elif isinstance(error, TimeoutError):
                    cause = f"no picture for {timeout_s:g} s"
                else:
                    cause = f"the pipeline ended after {number - 1} frames"
                raise InputError(f"{name}: {cause}") from None
            link.settimeout(timeout_s)
            yield Frame(stamp_ns, BgrPicture(pixels), number)


@contextmanager
def _capture_process() -> Iterator[socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-m", gstreamer_capture.__name__],
            stdin=theirs.fileno(),
            # GStreamer's messages quote the pipeline, with its password.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Ctrl-C is for us. It ends when the socket closes.
            start_new_session=True,
        )
    try:
        with ours:
            yield ours
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.wait(gstreamer_capture.RELEASE_S)
        process.kill()
        process.wait()
