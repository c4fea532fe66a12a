"""Recognises a data set's format, splits it, and checks its labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.errors import InputError
from fire_perception.frame import size_of
from fire_perception.mot.sequence import sequences_in
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order, read_image
from fire_perception.training.datasets.coco import read_coco
from fire_perception.training.datasets.cvat import is_cvat, read_cvat
from fire_perception.training.datasets.label_studio import is_label_studio, read_label_studio
from fire_perception.training.datasets.mask_pictures import mask_pairs, read_mask_pictures
from fire_perception.training.datasets.mot import read_mot
from fire_perception.training.datasets.voc import read_voc
from fire_perception.training.datasets.yolo import label_file, read_yolo
from fire_perception.training.flame_labels import drawn
from fire_perception.training.pictures import LabelledPicture, boxes_and_kinds
from fire_perception.training.settings import DataSettings

log = logging.getLogger("firetrack")

VALIDATION_NAMES = ("val", "valid", "validation")
HELD_OUT_SHARE = 0.1
FORMATS = "COCO, YOLO, VOC, CVAT, Label Studio or MOTChallenge"


@dataclass(frozen=True)
class Dataset:
    train: list[LabelledPicture]
    val: list[LabelledPicture]


def read_dataset(path: Path, settings: DataSettings, cache: Path) -> Dataset:
    """A `test` split is left alone, so that it can still be scored on."""
    pictures = _pictures(path, settings.classes, cache)
    if settings.leave_out:
        val = [p for p, _ in pictures if p.tags.get("source") == settings.leave_out]
        if not val:
            raise InputError(f"{path}: no picture has the source {settings.leave_out}")
        val += [p for p, split in pictures if split == "val" and p.is_empty and p not in val]
        pictures = [(p, s) for p, s in pictures if p.tags.get("source") != settings.leave_out]
    else:
        val = [picture for picture, split in pictures if split == "val"]
    train = [picture for picture, split in pictures if split == "train"]
    if not val:
        train, val = _held_out(train)
    if not any(len(picture.kinds) for picture in train):
        raise InputError(f"{path}: its training pictures have no box of fire or smoke")
    for folder, view in ((settings.background, "aerial"), (settings.everyday, "other")):
        train += _fire_free(Path(folder).expanduser(), view) if folder else []
    return Dataset(_checked(train), _checked(val))


def _fire_free(folder: Path, view: str) -> list[LabelledPicture]:
    if not (images := files_in_order(folder.rglob("*"), IMAGE_SUFFIXES)):
        raise InputError(f"{folder}: holds no pictures")
    return [LabelledPicture(path, *boxes_and_kinds([]), tags={"view": view}) for path in images]


def _pictures(path: Path, classes: str, cache: Path) -> list[tuple[LabelledPicture, str]]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file():
        beside = files_in_order(path.parent.rglob("*"), IMAGE_SUFFIXES)
        return [(picture, "train") for picture in _read_label_file(path, beside)]
    if sequences := sequences_in(path):
        return [(p, _split(s.folder, path)) for s in sequences for p in read_mot(s, cache)]
    files = list(path.rglob("*"))
    images = files_in_order(files, IMAGE_SUFFIXES)
    if any(label_file(image).exists() for image in images):
        pictures = read_yolo(path, images, classes)
    elif labels := files_in_order(files, [".xml"]):
        own = [picture for file in labels if is_cvat(file) for picture in read_cvat(file, images)]
        pictures = own or read_voc(labels, images)
    elif labels := list(filter(_holds_labels, files_in_order(files, [".json"]))):
        return [(p, _split(file, path)) for file in labels for p in _read_label_file(file, images)]
    elif pairs := mask_pairs(path, images):
        pictures = read_mask_pictures(pairs)
    else:
        raise InputError(f"{path}: holds no {FORMATS} labels, and no masks")
    return [(picture, _split(picture.path.parent, path)) for picture in pictures]


def _holds_labels(path: Path) -> bool:
    return b'"images"' in path.read_bytes() or is_label_studio(path)


def _read_label_file(path: Path, images: list[Path]) -> list[LabelledPicture]:
    if is_cvat(path):
        return read_cvat(path, images)
    return (read_label_studio if is_label_studio(path) else read_coco)(path, images)


def _split(place: Path, root: Path) -> str:
    inner = place.relative_to(root).as_posix().lower()
    words = set("".join(c if c.isalpha() else " " for c in inner).split())
    return "test" if "test" in words else "val" if words & set(VALIDATION_NAMES) else "train"


def _held_out(
    pictures: list[LabelledPicture],
) -> tuple[list[LabelledPicture], list[LabelledPicture]]:
    """Whole scenes where they are known, or else the last pictures, which keeps videos together."""
    scenes = [picture.tags.get("cluster") for picture in pictures]
    distinct = list(dict.fromkeys(scenes))
    if len(distinct) > 1:
        chosen = set(distinct[:: -round(1 / HELD_OUT_SHARE)])
        held = [scene in chosen for scene in scenes]
    else:
        held = [i + 1 > (1 - HELD_OUT_SHARE) * len(pictures) for i in range(len(pictures))]
    log.info("no validation split: holding out %d of %d pictures", sum(held), len(held))
    parts: tuple[list[LabelledPicture], list[LabelledPicture]] = ([], [])
    for picture, is_held in zip(pictures, held, strict=True):
        parts[is_held].append(picture)
    return parts


def _checked(pictures: Sequence[LabelledPicture]) -> list[LabelledPicture]:
    """Opens every picture now, so that none can stop the run hours in."""
    checked, dropped, total = [], [], sum(len(picture.kinds) for picture in pictures)
    for picture in pictures:
        image = read_image(picture.path)
        drawn(picture.flame_shapes, size_of(image), picture.path)
        xyxy = boxes.clipped(picture.xyxy_px, size_of(image))
        usable = np.all(boxes.sizes(xyxy) >= 1, axis=1)
        dropped += [picture.path] * int(np.sum(~usable))
        checked.append(replace(picture, xyxy_px=xyxy[usable], kinds=picture.kinds[usable]))
    problem = f"{len(dropped)} of {total} boxes have no area inside their picture"
    if len(dropped) > max(3, 0.05 * total):
        raise InputError(f"{dropped[0]}: {problem}; are the labels for pictures of another size?")
    if dropped:
        log.warning("%s and are left out, the first in %s", problem, dropped[0])
    return checked
