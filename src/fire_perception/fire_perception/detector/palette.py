"""Tells grey and false-colour pictures, such as a thermal camera's, from natural colour."""

import cv2
import numpy as np

from fire_perception.boxes import Flags, Pixels
from fire_perception.observation import Sight

# Black and white are in every palette and most overlays, so only the levels between count.
BLACK_LEVEL, WHITE_LEVEL = 20, 235
LEAST_LIT = 0.015
# Chroma is a pixel's largest channel less its smallest.
GREY_CHROMA, ANALOGUE_CHROMA, VIVID_CHROMA, NEON_CHROMA = 3, 7, 60, 130
# Where each begins among OpenCV's hues, which go up to 180. Sunlit leaves are below GREEN.
GREEN, TEAL, BLUE, VIOLET, MAGENTA, RED = 55, 70, 98, 118, 155, 170
SATURATED, PURE = 130, 200
# The scatter of compressed palettes is up to 6, and that of daylight mostly more.
MOST_SCATTER = 7


class _Colours:
    """The lit pixels of a sample."""

    def __init__(self, sample_bgr: Pixels) -> None:
        self.bgr = sample_bgr
        self.hue, self.saturation, self.value = cv2.split(
            cv2.cvtColor(sample_bgr, cv2.COLOR_BGR2HSV)
        )
        self.chroma = cv2.multiply(self.saturation, self.value, scale=1 / 255)
        self.lit = (self.value > BLACK_LEVEL) & (self.value - self.chroma < WHITE_LEVEL)
        self.count = np.count_nonzero(self.lit)
        # Less may be coloured text on a black picture.
        self.widespread = bool(self.count > 0.1 * self.lit.size)

    def share(self, flags: Flags) -> float:
        return float(np.count_nonzero(flags & self.lit) / self.count)

    def share_of_hues(self, first: int, last: int, least_chroma: int) -> float:
        strong = (self.saturation > SATURATED) & (self.chroma > least_chroma)
        return self.share(strong & (self.hue >= first) & (self.hue < last))

    def scatter(self) -> float:
        """How far a pixel's colour typically is from the mean of those that are as bright."""
        luma, *colour = cv2.cvtColor(self.bgr, cv2.COLOR_BGR2YCrCb)[self.lit].T
        bins = luma // 4
        counts = np.bincount(bins)[bins]
        offsets = [part - np.bincount(bins, part)[bins] / counts for part in colour]
        return float(np.median(np.hypot(*offsets)))


def palette_of(sample_bgr: Pixels) -> Sight:
    """GREY, FALSE_COLOUR, or CLEAR for natural colour."""
    colours = _Colours(sample_bgr)
    if colours.count < LEAST_LIT * colours.lit.size:
        return Sight.CLEAR
    if _is_grey(colours):
        return Sight.GREY
    false = colours.share(colours.saturation > SATURATED) > 0.7 and (
        _is_neon(colours) or _is_red_hot(colours) or _is_ramp(colours)
    )
    return Sight.FALSE_COLOUR if false else Sight.CLEAR


def _is_grey(colours: _Colours) -> bool:
    # Haze and dim light leave little colour too, but with little contrast.
    if colours.share(colours.chroma <= ANALOGUE_CHROMA) > 0.99:
        return bool(colours.value.std() > 25 or colours.share(colours.chroma <= 1) > 0.95)
    # Overlays and isotherms are vivid, and tint only the pixels at their edges.
    grey = colours.share(colours.chroma <= GREY_CHROMA)
    vivid = colours.share(colours.chroma >= VIVID_CHROMA)
    return grey > 0.6 and 1 - grey - vivid < 0.06 + 1.5 * vivid


def _is_neon(colours: _Colours) -> bool:
    """Nearly all over, and either without shadows or not only in the colours of fire and leaves."""
    if not colours.widespread or colours.share(colours.chroma > NEON_CHROMA) < 0.6:
        return False
    shadows = colours.share(colours.value < 190) + 1 - colours.count / colours.lit.size
    return shadows < 0.15 or colours.share_of_hues(GREEN, RED, NEON_CHROMA) > 0.04


def _is_red_hot(colours: _Colours) -> bool:
    """Its dim parts are pure red, where the glow of a real fire is orange."""
    dim = (colours.value > 60) & (colours.value < WHITE_LEVEL)
    pure_red = dim & (colours.saturation > 235) & ((colours.hue < 2) | (colours.hue > 177))
    return colours.widespread and colours.share(pure_red) > max(0.7 * colours.share(dim), 0.1)


def _is_ramp(colours: _Colours) -> bool:
    """Each brightness has one colour. A fire at night does too, but none of these cold ones."""
    violet = colours.share_of_hues(VIOLET, MAGENTA, 40) + colours.share_of_hues(MAGENTA, RED, 100)
    # Conifers in shade are teal too, but neither vivid nor pure.
    teal = colours.share_of_hues(TEAL, BLUE, VIVID_CHROMA) > 0.3
    pure_cold = (
        colours.share(colours.saturation > PURE) > 0.65
        and colours.share_of_hues(GREEN, RED, 16) > 0.5
    )
    unnatural = violet > 0.08 or (colours.widespread and (teal or pure_cold))
    return unnatural and colours.scatter() < MOST_SCATTER
