"""GStreamer pipelines, such as a Jetson's CSI camera, through the system's OpenCV."""

import itertools
import re
import time
from collections.abc import Iterator

import cv2

from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import BgrPicture, Frame
from fire_perception.sources.address import GSTREAMER_PREFIX, without_secrets

SINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"


def has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def gstreamer_frames(source: str) -> Iterator[Frame]:
    name, pipeline = without_secrets(source), source.removeprefix(GSTREAMER_PREFIX)
    if not has_gstreamer():
        raise InputError(
            f"{name}: this OpenCV has no GStreamer; uninstall pip's opencv-python-headless, "
            "so that the system's is used"
        )
    capture = cv2.VideoCapture(f"{pipeline} ! {SINK}", cv2.CAP_GSTREAMER)
    if not capture.isOpened():
        raise InputError(f"{name}: the pipeline does not start; try it with gst-launch-1.0")
    start_ns = time.monotonic_ns()
    try:
        for number in itertools.count(1):
            got, pixels = capture.read()
            if not got:
                raise DamagedInputError(f"{name}: the pipeline ended after {number - 1} frames")
            yield Frame(time.monotonic_ns() - start_ns, BgrPicture(pixels), number)
    finally:
        capture.release()
