"""A labelled picture's flame pixels: as its labels draw them, and as training learns them."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from fire_perception import boxes
from fire_perception.boxes import Pixels
from fire_perception.errors import InputError
from fire_perception.frame import Size, size_of
from fire_perception.masks import by_colour, heat_of, slices_of
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.pictures import LabelledPicture, Segmentation

FLAME, UNKNOWN = 255, 1
# Of the heat of a picture's dullest flames.
HOT_SHARE = 0.95


def drawn(segmentations: list[Segmentation], size_wh: Size, name: object) -> Pixels:
    """255 inside any of them."""
    (width, height), parts = size_wh, list[Any]()
    for shape in segmentations:
        if isinstance(shape, list):
            polygons = [polygon for polygon in shape if len(polygon) >= 6]
            parts += rle.frPyObjects(polygons, height, width) if polygons else []
        elif list(shape["size"]) != [height, width]:
            raise InputError(f"{name}: is {width}x{height}, but a mask of it is of another size")
        else:
            packed = isinstance(shape["counts"], str | bytes)
            if not packed and sum(shape["counts"]) != width * height:
                raise InputError(f"{name}: the run lengths of a mask do not add up to its size")
            parts.append(shape if packed else rle.frPyObjects(shape, height, width))
    if not parts:
        return np.zeros((height, width), np.uint8)
    return np.ascontiguousarray(rle.decode(rle.merge(parts))) * np.uint8(FLAME)


def taught(picture: LabelledPicture) -> Pixels:
    """FLAME, UNKNOWN or 0 for each pixel."""
    return cv2.imdecode(_taught_png(picture), cv2.IMREAD_GRAYSCALE)


@lru_cache(maxsize=50_000)
def _taught_png(picture: LabelledPicture) -> Pixels:
    image, xyxy = read_image(picture.path), picture.xyxy_px[picture.kinds == Kind.FIRE]
    label = drawn(picture.flame_shapes, size_of(image), picture.path)
    bare = np.array([not label[slices_of(box)].any() for box in xyxy], bool)
    label |= by_colour(image, xyxy[bare])
    # Labellers often box only part of a fire line, so heat outside the boxes is not taught as cold.
    heat = heat_of(image)
    level = HOT_SHARE * np.quantile(heat[label > 0], 0.25) if label.any() else 0
    unknown = cv2.dilate((heat > level).astype(np.uint8), None)
    for box in xyxy:
        # Where colour finds no flame in a box, nothing is known of it.
        unknown[slices_of(box)] = np.count_nonzero(label[slices_of(box)]) < 0.01 * boxes.areas(box)
    return cv2.imencode(".png", np.maximum(label, unknown * np.uint8(UNKNOWN)))[1]
