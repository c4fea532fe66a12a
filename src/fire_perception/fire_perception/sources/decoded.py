"""A decoder's picture, turned into BGR only at the size that is asked for."""

import re
import threading
from dataclasses import dataclass
from functools import cache, cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.frame import Size, resized, size_of

# Scaling the decoder's planes saves making a full-size BGR image, but rounds differently. Where
# that saves little, convert first: the pixels are then those that a camera topic would carry.
PLANE_SCALING_FROM, PARTS_FROM_WIDTH_PX = 2.5, 1600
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
            pixels = _as_bgr(frame, [resized(plane, stored_wh) for plane in _planes(frame)])
        else:
            converter = _per_thread.converter
            converted = converter.reformat(frame, format="bgr24", interpolation="AREA", threads=1)
            pixels = resized(converted.to_ndarray(), stored_wh)
        return np.ascontiguousarray(np.rot90(pixels, self.quarter_turns))

    def part(self, xyxy_px: Ints) -> Pixels:
        frame, (left, top, right, bottom) = self.frame, xyxy_px.tolist()
        if frame.width < PARTS_FROM_WIDTH_PX or not PLANAR.fullmatch(frame.format.name):
            return self._whole[top:bottom, left:right]
        parts = []
        for plane in (np.rot90(plane, self.quarter_turns) for plane in _planes(frame)):
            # Colour is stored for every other pixel, or row, or both.
            x, y = (
                round(full / own) for full, own in zip(self.size_wh, size_of(plane), strict=True)
            )
            part = plane[top // y : -(-bottom // y), left // x : -(-right // x)]
            part = cv2.resize(
                np.ascontiguousarray(part), None, fx=x, fy=y, interpolation=cv2.INTER_NEAREST
            )
            parts.append(part[top % y :, left % x :][: bottom - top, : right - left])
        return _as_bgr(frame, parts)

    @cached_property
    def _whole(self) -> Pixels:
        return self.bgr(self.size_wh)

    def _turned(self, size_wh: Size) -> Size:
        return (size_wh[1], size_wh[0]) if self.quarter_turns % 2 else size_wh


def _planes(frame: av.VideoFrame) -> list[Pixels]:
    kind = "<u2" if frame.format.name.endswith("10le") else "u1"
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _as_bgr(frame: av.VideoFrame, planes: list[Pixels]) -> Pixels:
    """With the planes scaled first: half the time of FFmpeg's scaler, and colour at every pixel."""
    yuv = cv2.merge(planes)
    yuv = yuv if yuv.dtype == np.uint8 else cv2.convertScaleAbs(yuv, alpha=1 / 4)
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
