"""What the detector gives the tracker."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fire_perception.boxes import Flags, Floats, Ints, Pixels
from fire_perception.frame import Size
from fire_perception.masks import FlameMask


class Kind(IntEnum):
    FIRE = 0
    SMOKE = 1


CLASS_NAMES = tuple(kind.name.lower() for kind in Kind)


def kind_named(name: str) -> Kind | None:
    """The kind that a data set's or model's class stands for: "Large fire", but not "fire
    truck".
    """
    words = re.findall(r"[a-z]+", name.lower())
    fire = {"fire", "fires", "flame", "flames", "wildfire"}
    if not words or {"no", "non", "not"} & set(words) or ("smoke" in words and fire & set(words)):
        return None
    return Kind.FIRE if words[-1] in fire else Kind.SMOKE if words[-1] == "smoke" else None


class Sight(IntEnum):
    """Whether the detector could judge a picture. Only CLEAR makes "no boxes" mean "no fire"."""

    CLEAR = 1
    BLACK = 2
    WASHED_OUT = 3
    GREY = 4
    FALSE_COLOUR = 5
    FROZEN = 6
    BLURRED = 7

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Detections:
    xyxy_px: Floats
    scores: Floats
    kinds: Ints

    @classmethod
    def none(cls) -> "Detections":
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.uint8))

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(
            np.concatenate([part.xyxy_px for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.kinds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Detections":
        return Detections(self.xyxy_px[rows], self.scores[rows], self.kinds[rows])


@dataclass(frozen=True)
class Observation:
    """One frame's boxes, in the source's own pixels, with the reduced image they came from."""

    stamp_ns: int
    source_wh: Size
    detections: Detections
    image_bgr: Pixels | None = None
    sight: Sight = Sight.CLEAR
    saturated: bool = False
    # Its detector leaves room around small flames.
    loose_boxes: bool = False
    # Which pixels burn, with or without a box. None if there is no flame box, or no detector.
    flames: FlameMask | None = None
    # For a second look, by the detections' rows. None if they are to count as they are.
    crops: Mapping[int, Pixels] | None = None
