"""Stands in for GStreamer, which pip's OpenCV lacks. Load it as `sitecustomize`.

It obeys the file $CAMERA_STATE as `v4l2_camera.c` does, and like OpenCV 4.6 it has no timeout.
"""

import os
import threading
import time
from pathlib import Path

import cv2
import numpy as np


class VideoCapture:
    def __init__(self, pipeline, api):
        self.state = Path(os.environ["CAMERA_STATE"])
        self.state.with_name("capture_pid").write_text(str(os.getpid()))

    def read(self):
        time.sleep(0.02)
        state = self.state.read_text()
        if state == "s":
            threading.Event().wait()
        return (False, None) if state == "u" else (True, np.full((240, 320, 3), 214, np.uint8))

    def release(self):
        pass


cv2.VideoCapture, cv2.getBuildInformation = VideoCapture, lambda: "GStreamer: YES"
