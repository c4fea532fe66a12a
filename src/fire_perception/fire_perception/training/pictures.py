"""A labelled picture, whichever format it was stored in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Kind

# As COCO stores one: polygons, each of x and y in turn, or run lengths.
Segmentation = list[list[float]] | dict[str, Any]


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    path: Path
    xyxy_px: Floats
    kinds: Ints
    # A class that is not listed may be visible without a box: it is neither trained nor scored.
    labelled: frozenset[Kind] = frozenset(Kind)
    # Whatever else the data set says: `view`, `source` and `wildland` steer sampling.
    tags: dict[str, Any] = field(default_factory=dict)
    # How a teacher describes it: a grid over the whole picture, with a vector for each place.
    lesson: Floats | None = None
    # The flames' pixels, where the labels draw them.
    flame_shapes: list[Segmentation] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        """Known to show neither flame nor smoke."""
        return not len(self.kinds) and len(self.labelled) == len(Kind)

    @property
    def is_aerial(self) -> bool:
        return self.tags.get("view") == "aerial"


def thinned(pictures: Sequence[LabelledPicture], count: int) -> Sequence[LabelledPicture]:
    """Evenly spaced ones: at least `count` if there are that many, and under twice that."""
    return pictures[:: max(1, len(pictures) // count)]


def boxes_and_kinds(rows: Iterable[tuple[Sequence[float], Kind | None]]) -> tuple[Floats, Ints]:
    """The arrays of a picture's labels, without the classes that are neither fire nor smoke."""
    table = np.array([[*box, kind] for box, kind in rows if kind is not None], float).reshape(-1, 5)
    return table[:, :4], table[:, 4].astype(int)
