"""Where importing ONNX Runtime would end the process.

Before 1.27, on Arm Linux, it writes past the end of its table of cores when some are offline, as
they are in most of a Jetson's power modes. Its releases for Python 3.10, and so JetPack 6, end
at 1.23.
"""

import platform
import re
from importlib import metadata
from pathlib import Path

CPUS = Path("/sys/devices/system/cpu")
MENDED_IN = (1, 27)


def onnxruntime_may_abort() -> bool:
    if platform.machine() != "aarch64" or _all_cores_online():
        return False
    # Its GPU builds have other names. Its own version can be read only by importing it.
    installed = map(metadata.version, metadata.packages_distributions().get("onnxruntime", ()))
    releases = [tuple(map(int, version.split(".")[:2])) for version in installed]
    return not releases or min(releases) < MENDED_IN


def _all_cores_online() -> bool:
    """And numbered from 0 without a gap."""
    try:
        online, present = ((CPUS / name).read_text().strip() for name in ("online", "present"))
    except OSError:
        return False
    return online == present and bool(re.fullmatch(r"0(-[0-9]+)?", online))
