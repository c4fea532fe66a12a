"""What labelling tools' exports share: picture names from another machine, and drawn shapes."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_perception.observation import Kind, kind_named
from fire_perception.training.pictures import LabelledPicture, Segmentation, boxes_and_kinds

# Label Studio puts this before the name of a file that was uploaded to it.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


@dataclass(frozen=True)
class Shape:
    label: str
    # Its corners or outline.
    points_px: Floats
    # Its pixels, unless it is only a box.
    pixels: Segmentation | None = None

    @classmethod
    def outline(cls, label: str, points_px: Floats) -> "Shape":
        return cls(label, points_px, [points_px.ravel().tolist()])

    @classmethod
    def box(cls, label: str, xyxy_px: Floats, turn_deg: float, pivot_px: Floats) -> "Shape":
        """Turned clockwise about the pivot."""
        cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
        corners = xyxy_px[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) - pivot_px
        return cls(label, pivot_px + corners @ np.array([[cos, sin], [-sin, cos]]))


def labelled_picture(path: Path, shapes: list[Shape]) -> LabelledPicture:
    kinds = [kind_named(shape.label) for shape in shapes]
    xyxy = [[*shape.points_px.min(0), *shape.points_px.max(0)] for shape in shapes]
    flames = [s.pixels for s, k in zip(shapes, kinds, strict=True) if s.pixels and k == Kind.FIRE]
    return LabelledPicture(
        path, *boxes_and_kinds(zip(xyxy, kinds, strict=True)), flame_shapes=flames
    )


def with_boxed_classes(pictures: list[LabelledPicture]) -> list[LabelledPicture]:
    """For a format that lists no classes: one that is never boxed is taken as not labelled."""
    labelled = frozenset(Kind(kind) for picture in pictures for kind in picture.kinds)
    return [replace(picture, labelled=labelled) for picture in pictures]


class PictureFinder:
    def __init__(self, images: list[Path]) -> None:
        self.by_stem = defaultdict[str, list[Path]](list)
        for image in images:
            self.by_stem[image.stem].append(image)

    def find(self, name: str, labels: Path) -> Path:
        """`name` may be a path or an address. Of namesakes, that in the most alike folder wins."""
        named = PurePosixPath(unquote(name.replace("\\", "/").split("?d=")[-1].partition("?")[0]))
        stems = (named.stem, named.name, _UPLOAD_PREFIX.sub("", named.stem))
        namesakes = next(filter(None, map(self.by_stem.get, stems)), None)
        if not namesakes:
            raise InputError(f"{labels}: its picture {named.name} is not in the folder")

        def likeness(image: Path) -> tuple[int, int, bool]:
            shared = len(set(image.parent.parts) & set(named.parent.parts))
            # VOC keeps masks under the names of their pictures.
            is_mask = image.parent.name.startswith("Segmentation")
            return shared, len(commonpath([image, labels])), not is_mask

        return max(namesakes, key=likeness)
