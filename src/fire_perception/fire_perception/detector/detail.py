"""How much a picture shows apart from overlays, noise and vignetting.

It is measured in cells, as the mixed second derivative at a fine and a coarse scale. That is zero
for banners, grid lines and smooth shading. Noise has much more of the fine, a blurred scene much
more of the coarse, and a sharp scene about as much of each.
"""

from enum import Enum, auto
from typing import Any, cast

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import Size, resized

CELL_PX = 8
# A cell is sharp if its fine detail is this far above the noise, and this share of its coarse.
NOISE_GAIN, NOISE_MARGIN, SHARP_RATIO = 1.6, 1.2, 0.25
# Overlays do not make this share of the cells sharp. Apart from them, the smaller share is enough.
MOST_OVERLAY, LEAST_SHARP = 0.18, 0.025
# Sharp cells above this level, and this share of the strongest, may be an overlay.
OVERLAY_LEVEL, OVERLAY_SHARE = 5.0, 0.15
# A cell has shapes in it above this coarse level, unless its fine detail is as high as in noise.
SHAPE_LEVEL, NOISE_RATIO, LEAST_SHAPES = 1.2, 1.9, 0.12
FOCUSED_RATIO = 0.3
# Compression turns a dark picture's noise into blotches, but leaves its brightness this even.
DARK_LEVEL, EVEN_LEVELS = 48, 3


class Detail(Enum):
    NONE = auto()
    BLURRED = auto()
    SHARP = auto()


def detail_of(grey: Pixels) -> Detail:
    rows, columns = len(grey) // CELL_PX, grey.shape[1] // CELL_PX
    if min(rows, columns) < 2:
        return Detail.NONE
    levels = grey[: rows * CELL_PX, : columns * CELL_PX].astype(np.float32)
    reduced = cv2.pyrDown(cv2.pyrDown(levels))
    low, high = _quantiles(reduced[::2, ::2], 0.15, 0.85)
    if high < DARK_LEVEL and high - low < EVEN_LEVELS:
        return Detail.NONE
    fine, coarse = (_cell_detail(scale, (columns, rows)) for scale in (levels, reduced))
    (noise,) = _quantiles(fine, 0.25)
    sharp = (fine > NOISE_GAIN * noise + NOISE_MARGIN) & (fine - noise > SHARP_RATIO * coarse)
    if np.count_nonzero(sharp) > MOST_OVERLAY * sharp.size:
        return Detail.SHARP
    overlay = sharp & (fine > max(OVERLAY_LEVEL, OVERLAY_SHARE * float(fine.max())))
    scene = cv2.dilate(overlay.view(np.uint8), np.ones((3, 3), np.uint8)) == 0
    if np.count_nonzero(sharp & scene) > LEAST_SHARP * sharp.size:
        return Detail.SHARP
    # Haze, dim light and even texture leave no cell that stands out.
    shapes = scene & (coarse > SHAPE_LEVEL) & (fine < NOISE_RATIO * coarse)
    if np.count_nonzero(shapes) < LEAST_SHAPES * shapes.size:
        return Detail.NONE
    fine, coarse = fine[shapes], coarse[shapes]
    return Detail.SHARP if fine @ coarse > FOCUSED_RATIO * (coarse @ coarse) else Detail.BLURRED


def _quantiles(values: Floats, *shares: float) -> list[float]:
    """Without the overhead of np.quantile, which outweighs sorting so few values."""
    ordered = np.sort(values, axis=None)
    return [float(ordered[int(share * len(ordered))]) for share in shares]


def _cell_detail(levels: Floats, cells_wh: Size) -> Floats:
    mixed: Any = np.abs(cv2.Sobel(levels, cv2.CV_32F, 1, 1))
    return cast(Floats, resized(mixed, cells_wh))
