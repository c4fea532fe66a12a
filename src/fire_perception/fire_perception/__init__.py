"""From pictures to fire and smoke boxes: frame sources, the detector and its training."""

import os

MAX_IMAGE_PIXELS = 120_000_000

# Each library reads these as it loads, so they are set before any module here can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_IMAGE_PIXELS))
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
