"""Label Studio's own JSON, whole or as JSON-MIN. Coordinates are percentages of the picture."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fire_perception.errors import InputError, one_line
from fire_perception.sources.images import IMAGE_SUFFIXES
from fire_perception.text import read_text
from fire_perception.training.datasets.exports import (
    PictureFinder,
    Shape,
    labelled_picture,
    with_boxed_classes,
)
from fire_perception.training.pictures import LabelledPicture


def is_label_studio(path: Path) -> bool:
    content = path.read_bytes()
    return b'"original_width"' in content and b'"file_name"' not in content


def read_label_studio(path: Path, images: list[Path]) -> list[LabelledPicture]:
    """A task that was skipped or never opened is left out: it is not known to be free of fire."""
    finder, pictures = PictureFinder(images), []
    try:
        for task in json.loads(read_text(path)):
            if (regions := _regions(task)) is not None:
                shapes = [shape for region in regions for shape in _shapes(region, path)]
                pictures.append(labelled_picture(finder.find(_name(task), path), shapes))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a Label Studio export ({one_line(error)})") from None
    return with_boxed_classes(pictures)


def _name(task: dict[str, Any]) -> str:
    texts = (value for value in task.get("data", task).values() if isinstance(value, str))
    return next((t for t in texts if any(end in t.lower() for end in IMAGE_SUFFIXES)), "unnamed")


def _regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Those of the task's last annotation."""
    if "data" not in task:  # JSON-MIN has a list under the name of each control.
        lists = (value for value in task.values() if isinstance(value, list))
        regions = [region for found in lists for region in found if isinstance(region, dict)]
        return regions if regions or task.get("annotation_id") else None
    done = [one for one in task.get("annotations", []) if not one.get("was_cancelled")]
    return [result | result.get("value", {}) for result in done[-1]["result"]] if done else None


def _shapes(region: dict[str, Any], path: Path) -> list[Shape]:
    if "brushlabels" in region:
        raise InputError(f"{path}: has brush labels; export those as COCO")
    labels = [label for key, names in region.items() if key.endswith("labels") for label in names]
    if not labels or not ("points" in region or "height" in region):
        return []
    scale = np.array([region["original_width"], region["original_height"]]) / 100
    if "points" in region:
        return [Shape.outline(labels[0], np.array(region["points"], float) * scale)]
    corner, size = (scale * [region[a], region[b]] for a, b in ("xy", ("width", "height")))
    xyxy = np.concatenate([corner, corner + size])
    return [Shape.box(labels[0], xyxy, region.get("rotation", 0), corner)]
