"""A frame's flame pixels, shared out among its detections, as COCO's run lengths."""

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle
from scipy import ndimage

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import Size, size_of
from fire_perception.masks import slices_of

# Whoever reads only the boxes that score this much still gets every part of their flames.
SURE_SCORE = 0.5
# A patch of flame belongs to a box that touches it, if that scores this much.
OWNING_SCORE = 0.1


def segmentations(mask: Pixels, xyxy_px: Floats, scores: Floats) -> list[dict[str, Any]]:
    """For each flame box: the pixels in it, and those of its patches that no sure box covers.

    A patch that no box touches goes to the nearest sure one, so that no part of a line is lost.
    """
    count, labels, _, centres = cv2.connectedComponentsWithStats(mask)
    sure = np.flatnonzero(scores >= min(SURE_SCORE, float(scores.max())))
    offsets = np.maximum(xyxy_px[sure, :2] - centres[:, None], centres[:, None] - xyxy_px[sure, 2:])
    owners = sure[np.linalg.norm(offsets.clip(0), axis=-1).argmin(1)]
    for row in np.argsort(scores):  # The best box claims last.
        if scores[row] >= OWNING_SCORE:
            owners[np.unique(labels[slices_of(xyxy_px[row])])] = row
    for row in sure:
        labels[slices_of(xyxy_px[row])] = 0
    uncovered: list[list[Any]] = [[] for _ in scores]
    for patch, place in enumerate(ndimage.find_objects(labels, count - 1), 1):
        if place:
            uncovered[owners[patch]].append(_encoded(labels[place] == patch, place, size_of(mask)))
    places = [slices_of(box) for box in boxes.clipped(xyxy_px, size_of(mask))]
    merged = (
        rle.merge([_encoded(mask[place], place, size_of(mask)), *more])
        for place, more in zip(places, uncovered, strict=True)
    )
    return [{"size": runs["size"], "counts": runs["counts"].decode()} for runs in merged]


def _encoded(part: np.ndarray, place: tuple[slice, slice], size_wh: Size) -> Any:
    """From the part alone, since a whole 4K mask for each box would take seconds."""
    width, height = size_wh
    edges = np.diff((part.T > 0).astype(np.int8), prepend=0, append=0)
    columns, rows = np.nonzero(edges)
    turns = (columns + place[1].start) * height + rows + place[0].start
    counts = np.diff(turns, prepend=0, append=width * height).tolist()
    return rle.frPyObjects({"size": [height, width], "counts": counts}, height, width)
