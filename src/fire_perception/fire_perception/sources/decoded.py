"""A decoder's picture, turned into BGR only at the size that is asked for."""

import re
import threading
from dataclasses import dataclass
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import Size, resized

# Scaling the decoder's planes saves making a full-size BGR image, but rounds differently. Where
# that saves little, convert first: the pixels are then those that a camera topic would carry.
PLANE_SCALING_FROM = 2.5
PLANAR = re.compile(r"yuvj?4\d\dp(10le)?")
# Red's and blue's shares of luma, by FFmpeg's numbers for BT.709 and BT.2020; and BT.601's.
LUMA_SHARES, USUAL_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}, (0.299, 0.114)
FULL_RANGE = 2


class _PerThread(threading.local):
    """A converter is slow to set up and not thread-safe."""

    def __init__(self) -> None:
        self.converter = VideoReformatter()


_per_thread = _PerThread()


@dataclass(frozen=True)
class DecodedPicture:
    frame: av.VideoFrame
    quarter_turns: int

    @property
    def size_wh(self) -> Size:
        return self._turned((self.frame.width, self.frame.height))

    def bgr(self, size_wh: Size) -> Pixels:
        frame, stored_wh = self.frame, self._turned(size_wh)
        if frame.width >= PLANE_SCALING_FROM * stored_wh[0] and PLANAR.fullmatch(frame.format.name):
            pixels = _from_planes(frame, stored_wh)
        else:
            converter = _per_thread.converter
            converted = converter.reformat(frame, format="bgr24", interpolation="AREA", threads=1)
            pixels = resized(converted.to_ndarray(), stored_wh)
        return np.ascontiguousarray(np.rot90(pixels, self.quarter_turns))

    def _turned(self, size_wh: Size) -> Size:
        return (size_wh[1], size_wh[0]) if self.quarter_turns % 2 else size_wh


def _from_planes(frame: av.VideoFrame, size_wh: Size) -> Pixels:
    """Half the time of FFmpeg's scaler, and it keeps colour at every pixel of the result."""
    deep = frame.format.name.endswith("10le")
    planes = (
        np.frombuffer(plane, "<u2" if deep else "u1").reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    )
    yuv = cv2.merge([resized(plane, size_wh) for plane in planes])
    yuv = cv2.convertScaleAbs(yuv, alpha=1 / 4) if deep else yuv
    return cv2.transform(yuv, _yuv_to_bgr(frame.colorspace, frame.color_range == FULL_RANGE))


@cache
def _yuv_to_bgr(colourspace: int, full_range: bool) -> Floats:
    red, blue = LUMA_SHARES.get(colourspace, USUAL_SHARES)
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.array(
        [luma, ((1, 0, 0) - luma) / (2 - 2 * blue), ((0, 0, 1) - luma) / (2 - 2 * red)]
    )
    spans, black = ((255, 255, 255), 0) if full_range else ((219, 224, 224), 16)
    matrix = np.linalg.inv(to_yuv) * 255 / spans
    return np.column_stack([matrix, -matrix @ (black, 128, 128)])
