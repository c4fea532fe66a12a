"""Which pixels burn: by a model's colour planes, or by colour alone inside boxes."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Pixels
from fire_perception.frame import size_of

# A plane takes blue, green and red as (level - MID_LEVEL) / LEVEL_UNIT.
MID_LEVEL, LEVEL_UNIT = 128, 32
# No pixel of a cell burns if the cell's own log odds of holding flame are under this.
MIN_CELL_LOGIT = -3.0
# Rises with both brightness and warmth, so flame passes its own glow, and smoke, and sunlit soil.
HEAT_BGR = np.array([[-0.31, 0.375, 0.625]])
# Of the level that best splits a box's heat in two, since labellers include a flame's dull rim.
SPLIT_SHARE = 0.9
# Of the sharpest outline that any higher level gives.
SHARPNESS_SHARE = 0.7


class FlameMask(Protocol):
    """Worked out only when asked for, since most frames' masks are never read."""

    def over(self, image_bgr: Pixels) -> Pixels:
        """255 where the frame burns and 0 elsewhere. The image is the whole frame, at any size."""


@dataclass(frozen=True)
class StoredMask:
    pixels: Pixels

    def over(self, image_bgr: Pixels) -> Pixels:
        if self.pixels.shape == image_bgr.shape[:2]:
            return self.pixels
        return cv2.compare(cv2.resize(self.pixels, size_of(image_bgr)), 127, cv2.CMP_GT)


@dataclass(frozen=True)
class ColourMask:
    """For a model that gives only boxes."""

    # Its flame boxes, as shares of the frame.
    xyxy_shares: Floats

    def over(self, image_bgr: Pixels) -> Pixels:
        return by_colour(image_bgr, self.xyxy_shares * np.tile(size_of(image_bgr), 2))


@dataclass(frozen=True)
class LearntMask:
    """Each cell of the network's grid gives a plane that parts flame from the rest in colour space.

    The planes vary slowly and the pixels give the edge, so the mask is as fine as the image.
    """

    # Rows by columns of: the weights of blue, green and red, a bias, and the cell's own log odds.
    cells: Floats
    # The frame's size in cells.
    extent_cells: tuple[float, float]

    def over(self, image_bgr: Pixels) -> Pixels:
        mask, size_wh = np.zeros(image_bgr.shape[:2], np.uint8), size_of(image_bgr)
        cell_px = np.divide(size_wh, self.extent_cells)
        active = cv2.dilate((self.cells[..., 4] > MIN_CELL_LOGIT).astype(np.uint8), None)
        planes = self.cells[..., :4] / np.array([LEVEL_UNIT] * 3 + [1], np.float32)
        planes[..., 3] -= MID_LEVEL * planes[..., :3].sum(-1)
        patches = cv2.connectedComponentsWithStats(active)[2][1:, :4]
        rects = boxes.clipped(boxes.from_ltwh(patches) * np.tile(cell_px, 2), size_wh)
        for left, top, right, bottom in rects.round().astype(int).tolist():
            pixels = image_bgr[top:bottom, left:right]
            if pixels.size:
                first = (np.array([left, top]) + 0.5) / cell_px - 0.5
                local = cv2.warpAffine(
                    planes,
                    np.column_stack([np.diag(1 / cell_px), first]),
                    size_of(pixels),
                    flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                    borderMode=cv2.BORDER_REPLICATE,
                )
                colours = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)
                colours[..., 3] = 1
                local *= colours
                logits = cv2.transform(local, np.ones((1, 4)))
                mask[top:bottom, left:right] = (logits > 0) * np.uint8(255)
        return mask


def heat_of(image_bgr: Pixels) -> Pixels:
    """How like flame each pixel is, and 0 where it is neither warm nor white-hot."""
    blue, green, red = cv2.split(image_bgr)
    warm = (cv2.subtract(red, blue) > 25) & (cv2.subtract(green, red) <= 12) & (red > 110)
    white_hot = (red > 240) & (green > 225) & (red >= blue)
    return cv2.transform(image_bgr, HEAT_BGR) * (warm | white_hot)


def by_colour(image_bgr: Pixels, xyxy_px: Floats) -> Pixels:
    """The hotter part of each box."""
    mask = np.zeros(image_bgr.shape[:2], np.uint8)
    for place in map(slices_of, xyxy_px):
        if (inside := image_bgr[place]).size:
            heat = heat_of(inside)
            hot = (heat > _edge_level(cv2.transform(inside, HEAT_BGR), heat > 0)) * np.uint8(255)
            # Branches and soot leave small gaps in a large flame.
            gap_px = 1 + 2 * int(np.sqrt(np.count_nonzero(hot)) / 30)
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap_px, gap_px))
            mask[place] |= cv2.morphologyEx(hot, cv2.MORPH_CLOSE, disc)
    return mask


def _edge_level(heat: Pixels, warm: Flags) -> int:
    """The lowest level that gives a sharp outline: flame has one, and glow and lit smoke do not."""
    split = int(SPLIT_SHARE * cv2.threshold(heat, 0, 255, cv2.THRESH_OTSU)[0])
    low, high = cv2.erode(heat, None)[warm], cv2.dilate(heat, None)[warm]

    def along_outlines(weights: Floats | None) -> Floats:
        return np.cumsum(np.bincount(low, weights, 256) - np.bincount(high, weights, 256))[split:]

    # A few pixels are no outline.
    sharpness = along_outlines((high - low).astype(float)) / (along_outlines(None) + 10)
    return split + int(np.argmax(sharpness >= SHARPNESS_SHARE * sharpness.max()))


def slices_of(xyxy: Floats) -> tuple[slice, slice]:
    left, top, right, bottom = np.maximum(xyxy.round().astype(int), 0).tolist()
    return slice(top, bottom), slice(left, right)
