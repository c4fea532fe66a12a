"""Whether a picture is one that a model trained on daylight and night colour can judge."""

import cv2
import numpy as np

from fire_perception.boxes import Pixels
from fire_perception.observation import Sight

SAMPLE_WH = (64, 36)
# A night picture with one flame in it is not black: this is the brightest pixel of all.
BLACK_LEVEL = 24
WHITE_LEVEL, WHITE_SHARE = 245, 0.9
# Fog, the inside of a plume or a misted lens: the range of grey levels in the whole picture.
FLAT_RANGE = 12
# Compression leaves this much colour in a grey picture.
GREY_CHROMA = 4


def sight_of(image_bgr: Pixels) -> Sight:
    sample = cv2.resize(image_bgr, SAMPLE_WH, interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY)
    darkest, brightest = cv2.minMaxLoc(grey)[:2]
    if brightest < BLACK_LEVEL and image_bgr.max() < BLACK_LEVEL:
        return Sight.BLACK
    flat = brightest - darkest < FLAT_RANGE and darkest > BLACK_LEVEL
    if flat or np.count_nonzero(grey >= WHITE_LEVEL) > WHITE_SHARE * grey.size:
        return Sight.WASHED_OUT
    if brightest < BLACK_LEVEL:  # Too dark for the sample to say anything about colour.
        return Sight.CLEAR
    chroma = cv2.absdiff(sample, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
    # A thermal camera's overlay may be coloured, so a few samples do not count.
    if np.count_nonzero(chroma > GREY_CHROMA) < 0.005 * chroma.size:
        return Sight.GREY
    return Sight.FALSE_COLOUR if _is_palette(sample, grey) else Sight.CLEAR


def _is_palette(sample: Pixels, grey: Pixels) -> bool:
    """Thermal palettes are vivid throughout, and paint cool ground violet, or neon blue to
    green.
    """
    hsv = cv2.cvtColor(sample, cv2.COLOR_BGR2HSV)

    def share(low: tuple[int, int, int], high_hue: int) -> float:
        return cv2.countNonZero(cv2.inRange(hsv, low, (high_hue, 255, 255))) / grey.size

    violet, neon = share((118, 150, 40), 165), share((50, 120, 245), 120)
    return share((0, 120, 0), 180) > 0.9 and (violet > 0.1 or neon > 0.5)
