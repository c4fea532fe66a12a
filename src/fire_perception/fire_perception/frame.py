"""What a camera gives: a picture and the moment it was taken."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from fire_perception.boxes import Ints, Pixels

NS_PER_S = 1_000_000_000
Size = tuple[int, int]


class Picture(Protocol):
    """Pixels in whatever form they arrived, converted only at the size that is asked for."""

    @property
    def size_wh(self) -> Size: ...

    def bgr(self, size_wh: Size) -> Pixels: ...

    def part(self, xyxy_px: Ints) -> Pixels:
        """BGR at full resolution."""


@dataclass(frozen=True)
class BgrPicture:
    pixels: Pixels

    @property
    def size_wh(self) -> Size:
        return size_of(self.pixels)

    def bgr(self, size_wh: Size) -> Pixels:
        return resized(self.pixels, size_wh)

    def part(self, xyxy_px: Ints) -> Pixels:
        left, top, right, bottom = xyxy_px
        return self.pixels[top:bottom, left:right]


@dataclass(frozen=True)
class Frame:
    stamp_ns: int
    picture: Picture
    # Its place in a recording, from 1, as result files number frames.
    number: int = 0


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fitted(size_wh: Size, limit_wh: Size, max_scale: float = np.inf) -> Size:
    """The largest size of the same shape that fits inside the limit."""
    scale = min(limit_wh[0] / size_wh[0], limit_wh[1] / size_wh[1], max_scale)
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def resized(pixels: Pixels, size_wh: Size) -> Pixels:
    """Resize without skipping pixels, where a small flame could hide.

    Bilinear steps of at most two read every pixel, several times faster than INTER_AREA.
    """
    while size_of(pixels) != size_wh:
        # An exact half is the quickest step, so the largest pictures get it.
        half_wh = (pixels.shape[1] + 1) // 2, (len(pixels) + 1) // 2
        pixels = cv2.resize(pixels, tuple(map(max, half_wh, size_wh)))
    return pixels
