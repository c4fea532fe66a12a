"""Whether a picture is one that a model trained on daylight and night colour can judge."""

import cv2
import numpy as np

from fire_perception.boxes import Pixels
from fire_perception.detector.detail import DARK_LEVEL, Detail, detail_of
from fire_perception.detector.flame_spot import has_flame_spot
from fire_perception.detector.palette import palette_of
from fire_perception.observation import Sight

SAMPLE_WH = (64, 36)
HALVED_FROM_PX = 400
# A line of the sample belongs to a bar if this share of it is within so many levels of the corner.
BAR_SHARE, BAR_LEVELS = 0.7, 3
# Upright video in a wide frame has bars of 0.34 of its width.
WIDEST_BAR = 0.38


def sight_of(image_bgr: Pixels) -> Sight:
    scene = _without_bars(image_bgr)
    sample = _sample(scene)
    palette = palette_of(sample)
    if palette == Sight.FALSE_COLOUR:
        return palette
    grey = cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY)
    detail = detail_of(_halved(grey) if max(image_bgr.shape) > HALVED_FROM_PX else grey)
    if detail == Detail.SHARP and palette == Sight.CLEAR:
        return palette
    # At night or in thick smoke, a flame may be all the colour or detail that there is.
    # The dark around it can look like bars, so those are searched too, unless there are shapes.
    blurred = detail == Detail.BLURRED
    if has_flame_spot(_halved(scene if blurred else image_bgr), sharp=blurred):
        return Sight.CLEAR
    if detail == Detail.NONE:
        return Sight.BLACK if np.median(sample) < DARK_LEVEL else Sight.WASHED_OUT
    return palette if detail == Detail.SHARP else Sight.BLURRED


def _halved(pixels: Pixels) -> Pixels:
    width, height = max(pixels.shape[1] // 2, 1), max(len(pixels) // 2, 1)
    return cv2.resize(pixels[: 2 * height, : 2 * width], (width, height))


def _sample(image_bgr: Pixels) -> Pixels:
    return cv2.resize(image_bgr, SAMPLE_WH, interpolation=cv2.INTER_NEAREST)


def _without_bars(image_bgr: Pixels) -> Pixels:
    grey = cv2.cvtColor(_sample(image_bgr), cv2.COLOR_BGR2GRAY)
    plain = cv2.absdiff(grey, np.full_like(grey, grey[0, 0])) <= BAR_LEVELS
    spans = []
    for axis, length_px in enumerate(image_bgr.shape[:2]):
        in_bar = plain.mean(1 - axis) >= BAR_SHARE
        share = min(in_bar.argmin(), in_bar[::-1].argmin()) / len(in_bar)
        # One line more, since the bar ends somewhere between two.
        bar_px = int((share + 1 / len(in_bar)) * length_px) if 0 < share < WIDEST_BAR else 0
        spans.append(slice(bar_px, length_px - bar_px))
    return image_bgr[spans[0], spans[1]]
