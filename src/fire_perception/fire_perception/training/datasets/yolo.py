"""YOLO folders: for each picture, a text file of class, centre and size as shares of it."""

import re
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.errors import InputError
from fire_perception.frame import size_of
from fire_perception.observation import kind_named
from fire_perception.sources.images import read_image
from fire_perception.text import read_numbers, read_text, read_yaml
from fire_perception.training.pictures import LabelledPicture, boxes_and_kinds

# D-Fire comes without class names, but its pictures can be told by theirs.
D_FIRE_FILE, D_FIRE_CLASSES = re.compile(r"(AoF|WEB|PublicDataset)\d{5}"), ["smoke", "fire"]


def label_file(image: Path) -> Path:
    """Beside the picture, or in the same place under `labels` as the picture under `images`."""
    parts = list(image.with_suffix(".txt").parts)
    if "images" in parts and not Path(*parts).exists():
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def read_yolo(folder: Path, images: list[Path], class_names: str) -> list[LabelledPicture]:
    names = class_names.split(",") if class_names else _stated_names(folder, images)
    kinds = [kind_named(name) for name in names]
    labelled = frozenset(kind for kind in kinds if kind is not None)
    pictures = []
    for image in images:
        path = label_file(image)
        rows = read_numbers(path, 5, 7).rows if path.exists() else np.empty((0, 7))
        if np.isfinite(rows[:, 6]).any():
            raise InputError(f"{path}: holds outlines; export the labels as boxes")
        if not np.isin(rows[:, 0], range(len(names))).all():
            raise InputError(f"{path}: has a class that is not one of the {len(names)} named")
        if (rows[:, 1:5] > 1.5).any():
            raise InputError(f"{path}: its boxes are not shares of the picture, from 0 to 1")
        scale = np.tile(size_of(read_image(image)), 2) if len(rows) else 1
        xyxy = boxes.from_centres(rows[:, 1:3], rows[:, 3:5]) * scale
        labels = zip(xyxy, (kinds[int(number)] for number in rows[:, 0]), strict=True)
        pictures.append(LabelledPicture(image, *boxes_and_kinds(labels), labelled))
    return pictures


def _stated_names(folder: Path, images: list[Path]) -> list[str]:
    for root in (folder, folder / "labels", folder.parent):
        for path in sorted(root.glob("*.y*ml")):
            if names := read_yaml(path).get("names"):
                ordered = [names[k] for k in sorted(names)] if isinstance(names, dict) else names
                return list(map(str, ordered))
        for path in (*root.glob("classes.txt"), *root.glob("*.names")):
            return read_text(path).strip().splitlines()
    if all(D_FIRE_FILE.match(image.name) for image in images):
        return D_FIRE_CLASSES
    raise InputError(f"{folder}: names no classes; give them, such as --set classes=smoke,fire")
