"""COCO label files and result files."""

from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from fire_perception import boxes
from fire_perception.errors import InputError
from fire_perception.observation import Detections, Kind, kind_named
from fire_perception.text import read_text
from fire_perception.training.datasets.exports import PictureFinder
from fire_perception.training.pictures import LabelledPicture, Segmentation, boxes_and_kinds

Id = int | str
Parsed = TypeVar("Parsed")


class _Image(BaseModel, extra="allow"):
    id: Id
    file_name: str
    labelled_classes: list[str] | None = None


class _RunLengths(BaseModel):
    size: tuple[PositiveInt, PositiveInt]
    counts: str | list[NonNegativeInt]


class _Box(BaseModel, allow_inf_nan=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float = 1.0
    file_name: str = ""
    segmentation: list[list[float]] | _RunLengths | None = None

    @property
    def shapes(self) -> list[Segmentation]:
        shape = self.segmentation
        return [shape.model_dump() if isinstance(shape, _RunLengths) else shape] if shape else []


class _Category(BaseModel):
    id: Id
    name: str
    supercategory: str | None = None


class _Labels(BaseModel):
    images: list[_Image]
    annotations: list[_Box] = []
    categories: list[_Category] = [_Category(id=kind + 1, name=kind.name) for kind in Kind]


def read_coco(path: Path, images: list[Path] | None = None) -> list[LabelledPicture]:
    """A picture that is not where the labels say is looked for by name among `images`."""
    labels = _parsed(path, TypeAdapter(_Labels))
    kinds = {category.id: kind_named(category.name) for category in labels.categories}
    rows: dict[Id, list[Any]] = defaultdict(list)
    shapes: dict[Id, list[Segmentation]] = defaultdict(list)
    for box in labels.annotations:
        if box.category_id not in kinds:
            raise InputError(f"{path}: a box has category {box.category_id}, which is not listed")
        rows[box.image_id].append((box.bbox, kinds[box.category_id]))
        if kinds[box.category_id] == Kind.FIRE:
            shapes[box.image_id] += box.shapes
    # Roboflow lists its project as a first category, with a name such as "smoke".
    parents = {c.supercategory for c in labels.categories if c.supercategory != c.name}
    used = {box.category_id for box in labels.annotations}
    for category in labels.categories:
        if (
            category.supercategory == "none"
            and category.name in parents
            and category.id not in used
        ):
            del kinds[category.id]
    folder = _image_folder(path, labels.images[0].file_name) if labels.images else path.parent
    pictures, finder = [], PictureFinder(images) if images else None
    for image in labels.images:
        file = folder / image.file_name.replace("\\", "/")
        ltwh, found = boxes_and_kinds(rows[image.id])
        listed = image.labelled_classes
        labelled = kinds.values() if listed is None else map(kind_named, listed)
        pictures.append(
            LabelledPicture(
                finder.find(image.file_name, path) if finder and not file.exists() else file,
                boxes.from_ltwh(ltwh),
                found,
                frozenset(kind for kind in labelled if kind is not None),
                image.model_dump(),
                flame_shapes=shapes[image.id],
            )
        )
    return pictures


def read_coco_results(
    path: Path, pictures: list[LabelledPicture], folder: Path | None = None
) -> tuple[list[Detections], list[list[list[Segmentation]]]]:
    """For each picture: its detections, and each one's shapes. Category 1 is fire and 2 is smoke.

    Pictures are those of `read_coco`, known by their ids, or of a `folder`, known by their names.
    """
    keys = [p.path.relative_to(folder).as_posix() if folder else p.tags["id"] for p in pictures]
    found: dict[Id, list[_Box]] = {key: [] for key in keys}
    for box in _parsed(path, TypeAdapter(list[_Box])):
        key = box.file_name if folder else box.image_id
        if key in found and box.category_id in (1, 2):
            found[key].append(box)
        elif not (folder and (folder / box.file_name).is_file()):  # The masks are pictures too.
            what = f"image {key or box.image_id}, category {box.category_id}"
            raise InputError(f"{path}: has a box for {what}, which the truth does not have")
    tables = (
        np.array([[*b.bbox, b.score, int(b.category_id) - 1] for b in found[key]]).reshape(-1, 6)
        for key in keys
    )
    return (
        [Detections(boxes.from_ltwh(t[:, :4]), t[:, 4], t[:, 5].astype(int)) for t in tables],
        [[box.shapes for box in found[key]] for key in keys],
    )


def _parsed(path: Path, shape: TypeAdapter[Parsed]) -> Parsed:
    try:
        return shape.validate_json(read_text(path))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path}: not in COCO's format ({place}: {first['msg']})") from None


def _image_folder(path: Path, file_name: str) -> Path:
    split = path.stem.split("_")[-1]  # instances_train2017.json belongs to train2017/.
    folders = [
        root / inner
        for root in (path.parent, path.parent.parent)
        for inner in ("", "images", split, f"images/{split}")
    ]
    found = (folder for folder in folders if (folder / file_name.replace("\\", "/")).exists())
    return next(found, path.parent)
