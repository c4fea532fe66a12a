"""A search at full resolution around the specks that the reduced picture only hints at."""

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.detector.decode import PADDING_GREY
from fire_perception.frame import Picture, Size, size_of
from fire_perception.masks import slices_of
from fire_perception.observation import Detections

# The patches are searched together, as one small picture of this many columns and rows.
PATCH_PX, SHEET = 96, (3, 2)
SHEET_WH = (SHEET[0] * PATCH_PX, SHEET[1] * PATCH_PX)
# Redness above the surroundings' finds a speck of flame far more often than the network does.
REDNESS_BGR = np.array([[-0.3, -0.7, 1.0, 128]])
MIN_CONTRAST = 12


def speck_patches(image_bgr: Pixels, known_xyxy_px: Floats, source_wh: Size) -> Ints:
    """Around the reddest specks of the reduced image outside known boxes, to fill one sheet."""
    redness, scale_xy = (
        cv2.transform(image_bgr, REDNESS_BGR),
        np.divide(source_wh, size_of(image_bgr)),
    )
    contrast = cv2.subtract(redness, cv2.blur(redness, (5, 5)))
    for box in known_xyxy_px / np.tile(scale_xy, 2):
        contrast[slices_of(box + np.array([-1, -1, 1, 1]))] = 0
    reach, centres = np.tile(PATCH_PX / 3 / scale_xy, 2) * (-1, -1, 1, 1), []
    for _ in range(SHEET[0] * SHEET[1]):
        _, most, _, place = cv2.minMaxLoc(contrast)
        if most < MIN_CONTRAST:
            break
        centres.append(np.add(place, 0.5))
        contrast[slices_of(np.tile(centres[-1], 2) + reach + (-1, -1, 1, 1))] = 0
    corners = np.reshape(centres, (-1, 2)) * scale_xy - PATCH_PX / 2
    corners = np.minimum(corners, np.subtract(source_wh, PATCH_PX)).clip(0).astype(int)
    return np.hstack([corners, np.minimum(corners + PATCH_PX, source_wh)])


def sheet_of(picture: Picture, patches: Ints) -> Pixels:
    sheet = np.full((*SHEET_WH[::-1], 3), PADDING_GREY, np.uint8)
    for patch, (x, y) in zip(patches, _corners(np.arange(len(patches))), strict=True):
        width, height = boxes.sizes(patch)
        sheet[y : y + height, x : x + width] = picture.part(patch)
    return sheet


def in_source(found: Detections, patches: Ints) -> Detections:
    """The boxes on a sheet that lie within one of its patches, in the source's pixels."""
    column, row = (boxes.centres(found.xyxy_px) // PATCH_PX).astype(int).T
    places = row * SHEET[0] + column
    inner = found.xyxy_px - np.tile(_corners(places), 2)
    kept = (places < len(patches)) & ((inner >= 0) & (inner <= PATCH_PX)).all(1)
    xyxy_px = inner[kept] + np.tile(patches[places[kept], :2], 2)
    return Detections(xyxy_px, found.scores[kept], found.kinds[kept])


def _corners(places: Ints) -> Ints:
    return np.column_stack([places % SHEET[0], places // SHEET[0]]) * PATCH_PX
