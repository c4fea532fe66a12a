"""An H.264 MP4 that plays in a browser and keeps the frames' own timing."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from fire_perception.boxes import Pixels
from fire_perception.frame import Size, fitted, resized, size_of

LIMIT_PX = 1280
# A break in the recording is shown as no longer than this.
LONGEST_FRAME_MS = 1000


def video_size(source_wh: Size) -> Size:
    width, height = fitted(source_wh, (LIMIT_PX, LIMIT_PX), 1)
    return max(width // 2 * 2, 2), max(height // 2 * 2, 2)


class VideoWriter:
    def __init__(self, path: Path) -> None:
        self.container = av.open(f"file:{path}", "w", "mp4", options={"movflags": "+faststart"})
        self.stream: Any = None
        self.last_ns, self.shown_us = 0, 0

    def add(self, image_bgr: Pixels, stamp_ns: int) -> None:
        if self.stream is None:
            self.stream = self.container.add_stream(
                "libx264", 30, {"preset": "ultrafast", "crf": "25"}
            )
            codec = self.stream.codec_context
            codec.width, codec.height = self.size_wh = video_size(size_of(image_bgr))
            self.stream.time_base = codec.time_base = Fraction(1, 1_000_000)
            # What OpenCV's conversion gives; untagged, browsers assume BT.709 for HD.
            codec.colorspace = 6
        else:
            self.shown_us += min(
                max((stamp_ns - self.last_ns) // 1000, 1000), 1000 * LONGEST_FRAME_MS
            )
        self.last_ns = stamp_ns
        planes = cv2.cvtColor(resized(image_bgr, self.size_wh), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts, frame.time_base = self.shown_us, Fraction(1, 1_000_000)
        self.container.mux(self.stream.encode(frame))

    def close(self) -> None:
        with self.container:
            if self.stream is not None:
                self.container.mux(self.stream.encode())
