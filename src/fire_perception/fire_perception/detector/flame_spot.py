"""Finds a spot of flame colour in a picture that shows nothing else."""

import cv2
import numpy as np

from fire_perception.boxes import Pixels

MIN_RED = 70
# By how much red must exceed blue, more than it does in the pixels around.
MIN_WARMTH = 24
# Blurred roofs and soil are warm too, but not against their nearest surroundings.
SURROUND_PX, SHARP_SURROUND_PX = 21, 7
MIN_PIXELS = 2
# Hue from 0 for red to 1 for yellow. Overlays use those two pure, and flames lie between.
FLAME_HUES = (0.1, 0.9)
# An amber overlay has one hue, and is wide like a word or thin like cross hairs. A line of flames
# has many hues.
TEXT_HUE_SPREAD, TEXT_ASPECT, LINE_FILL = 0.1, 2.5, 0.3
WORD_GAP_PX = 7


def has_flame_spot(image_bgr: Pixels, sharp: bool) -> bool:
    blue, green, red = cv2.split(image_bgr)
    warmth = cv2.subtract(red, blue)
    surround_px = SHARP_SURROUND_PX if sharp else SURROUND_PX
    excess = cv2.subtract(warmth, cv2.blur(warmth, (surround_px, surround_px)))
    warm = (excess > MIN_WARMTH) & (red > MIN_RED)
    if not warm.any():
        return False
    words = cv2.dilate(warm.view(np.uint8), np.ones((1, WORD_GAP_PX), np.uint8))
    _, labels, extents, _ = cv2.connectedComponentsWithStats(words)
    marks, weights = labels[warm] - 1, warmth[warm].astype(float)
    hues = (green[warm] - blue[warm].astype(float)) / weights
    total, first, second = (np.bincount(marks, weights * hues**power) for power in range(3))
    hue = first / total
    one_hue = second / total - hue**2 < TEXT_HUE_SPREAD**2
    width_px, height_px = extents[1:, 2] - (WORD_GAP_PX - 1), extents[1:, 3]
    pixels = np.bincount(marks)
    drawn = (width_px > TEXT_ASPECT * height_px) | (pixels < LINE_FILL * width_px * height_px)
    flame = (hue > FLAME_HUES[0]) & (hue < FLAME_HUES[1]) & (pixels >= MIN_PIXELS)
    return bool((flame & ~(one_hue & drawn)).any())
