"""YOLO folders: for each picture, a text file of class and box or outline, as shares of it."""

import re
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.errors import InputError
from fire_perception.frame import size_of
from fire_perception.observation import Kind, kind_named
from fire_perception.sources.images import read_image
from fire_perception.text import read_numbers, read_text, read_yaml
from fire_perception.training.pictures import LabelledPicture, Segmentation, boxes_and_kinds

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
    return [_labelled(image, kinds, labelled) for image in images]


def _labelled(image: Path, kinds: list[Kind | None], labelled: frozenset[Kind]) -> LabelledPicture:
    path = label_file(image)
    longest = max(map(len, path.read_bytes().splitlines()), default=0) if path.exists() else 0
    # An outline has any number of points, but no row has more numbers than half its bytes.
    rows = read_numbers(path, 5, longest // 2 + 5).rows if longest else ()
    size_wh = np.array(size_of(read_image(image))) if len(rows) else np.ones(2)
    labels, shapes = [], list[Segmentation]()
    for number, *values in (row[np.isfinite(row)] for row in rows):
        if number not in range(len(kinds)):
            raise InputError(f"{path}: has a class that is not one of the {len(kinds)} named")
        # An odd number at the end is a score.
        kind, points = kinds[int(number)], np.reshape(values[: len(values) // 2 * 2], (-1, 2))
        if (points > 1.5).any():
            raise InputError(f"{path}: its boxes are not shares of the picture, from 0 to 1")
        points = points * size_wh
        if len(points) == 2:
            labels.append((boxes.from_centres(*points).tolist(), kind))
        else:
            labels.append(([*points.min(0), *points.max(0)], kind))
            shapes += [[points.ravel().tolist()]] if kind == Kind.FIRE else []
    return LabelledPicture(image, *boxes_and_kinds(labels), labelled, flame_shapes=shapes)


def _stated_names(folder: Path, images: list[Path]) -> list[str]:
    for root in (folder, folder / "labels", folder.parent):
        for path in sorted(root.glob("*.y*ml")):
            if names := read_yaml(path).get("names"):
                ordered = [names[k] for k in sorted(names)] if isinstance(names, dict) else names
                return list(map(str, ordered))
        for path in (*root.glob("classes.txt"), *root.glob("*.names"), *root.glob("*/*.labels")):
            return read_text(path).strip().splitlines()
    if all(D_FIRE_FILE.match(image.name) for image in images):
        return D_FIRE_CLASSES
    raise InputError(f"{folder}: names no classes; give them, such as --set classes=smoke,fire")
