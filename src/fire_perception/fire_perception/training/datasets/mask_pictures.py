"""Folders with a mask picture for each picture, in which whatever is not black is flame."""

import re
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as rle

from fire_perception import boxes
from fire_perception.errors import InputError
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.pictures import LabelledPicture

MASK_WORDS = {"mask", "masks", "label", "labels", "labelled", "gt", "annotations", "segmentation"}
PICTURE_WORDS = {"image", "images", "img", "imgs", "raw", "jpegimages"}
# Flames with a gap under this share of the picture's longer side get one box.
GAP_SHARE = 0.017


def mask_pairs(folder: Path, images: list[Path]) -> dict[Path, Path]:
    """Each picture's mask: its namesake with a word such as `mask` in its path, or else as PNG."""
    groups = defaultdict(list)
    for image in images:
        words = re.findall(
            r"[a-z]+|\d+", image.relative_to(folder).with_suffix("").as_posix().lower()
        )
        key = tuple(word for word in words if word not in MASK_WORDS | PICTURE_WORDS)
        likeness = sum(word in MASK_WORDS for word in words), image.suffix.lower() == ".png"
        groups[key].append((likeness, image))
    ranked = [sorted(group) for group in groups.values()]
    pairs = {g[0][1]: g[1][1] for g in ranked if len(g) == 2 and g[0][0] != g[1][0]}
    if pairs and len(pairs) < len(ranked):
        odd = next(group[0][1] for group in ranked if group[0][1] not in pairs)
        raise InputError(f"{odd}: is not one of a picture and a mask that share a name")
    return pairs


def read_mask_pictures(pairs: dict[Path, Path]) -> list[LabelledPicture]:
    return [_labelled(picture, mask) for picture, mask in pairs.items()]


def _labelled(picture: Path, mask_path: Path) -> LabelledPicture:
    levels = read_image(mask_path).max(axis=-1)
    # Masks come as 0 and 1, as 0 and 255, in a colour, and blurred by JPEG.
    mask = (levels > levels.max() // 2).astype(np.uint8)
    if np.mean((levels > 0.25 * levels.max()) & (levels < 0.75 * levels.max())) > 0.1:
        raise InputError(f"{mask_path}: is not a mask of flame alone, in one colour on black")
    gap = np.ones((1 + 2 * round(GAP_SHARE * max(mask.shape) / 2),) * 2, np.uint8)
    count, groups = cv2.connectedComponents(cv2.dilate(mask, gap))
    ltwh = [cv2.boundingRect(mask * (groups == group)) for group in range(1, count)]
    return LabelledPicture(
        picture,
        boxes.from_ltwh(np.array(ltwh, float).reshape(-1, 4)),
        np.full(len(ltwh), Kind.FIRE),
        frozenset([Kind.FIRE]),
        flame_shapes=[rle.encode(np.asfortranarray(mask))],
    )
