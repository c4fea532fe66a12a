"""A search at full resolution around the specks that the reduced picture only hints at."""

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.detector.decode import PADDING_GREY
from fire_perception.frame import Picture, Size
from fire_perception.masks import LearntMask
from fire_perception.observation import Detections

# The patches are searched together, as one small picture of this many columns and rows.
PATCH_PX, SHEET = 96, (3, 2)
SHEET_WH = (SHEET[0] * PATCH_PX, SHEET[1] * PATCH_PX)
MIN_SPECK_LOGIT = -2.0


def speck_patches(flames: LearntMask, known_xyxy_px: Floats, source_wh: Size) -> Ints:
    """Around the likeliest places with flame but no known box, as many as the sheet holds."""
    logits = np.ascontiguousarray(flames.cells[..., 4])
    rows, columns = np.nonzero((logits > MIN_SPECK_LOGIT) & (logits == cv2.dilate(logits, None)))
    order = np.argsort(-logits[rows, columns], kind="stable")
    cell_px = np.divide(source_wh, flames.extent_cells)
    centres = (np.column_stack([columns, rows])[order] + 0.5) * cell_px
    cells = boxes.from_centres(centres, np.broadcast_to(cell_px, centres.shape))
    wanted = (centres < source_wh).all(1) & ~boxes.intersections(cells, known_xyxy_px).any(1)
    corners = centres[wanted][: SHEET[0] * SHEET[1]] - PATCH_PX / 2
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
