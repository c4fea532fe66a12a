"""What a model file says about itself."""

import math
from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from fire_perception.frame import Size, fitted
from fire_perception.observation import CLASS_NAMES

METADATA_KEY = "firetrack"

# About the same work each, so that any shape of picture fills one of them.
INPUT_SIZES_WH = ((640, 352), (544, 416), (480, 480), (416, 544), (352, 640))
# Enlarged further, a small picture only blurs: its flames and smoke are found less often.
MAX_ENLARGEMENT = 1.25

Layout = Literal["firetrack", "megvii", "megvii-decoded", "ultralytics", "ultralytics-end2end"]


class Calibration(BaseModel, frozen=True):
    """A line from the logit of a class's raw score to the logit of the score that is reported."""

    slope: PositiveFloat = 1.0
    bias: float = 0.0


class ModelInfo(BaseModel, frozen=True):
    """Stored as JSON in the ONNX metadata. docs/models.md describes the format."""

    format: Literal[1] = 1
    architecture: str
    # Whose arrangement of inputs and outputs the graph has.
    layout: Layout = "firetrack"
    classes: tuple[str, ...] = CLASS_NAMES
    strides: tuple[PositiveInt, ...] = (8, 16, 32)
    input_sizes_wh: tuple[tuple[PositiveInt, PositiveInt], ...] = Field(
        default=INPUT_SIZES_WH, min_length=1
    )
    # The N of a network that needs no non-maximum suppression.
    best_boxes: PositiveInt | None = None
    # It has a third output, the cells of a `LearntMask`.
    masks: bool = False
    calibration: dict[str, Calibration] = {}
    # Kinds of picture, besides colour, that it was trained to judge.
    trained_for: tuple[Literal["grey", "false_colour"], ...] = ()
    # It learnt from labels that leave room around small flames.
    loose_boxes: bool = False
    precision: Literal["float", "int8"] = "float"

    def sizes_for(self, source_wh: Size) -> tuple[Size, Size]:
        """The input size that keeps the most of a picture's pixels, and its size in there."""
        most = MAX_ENLARGEMENT if self.layout == "firetrack" else math.inf
        options = [(limit, fitted(source_wh, limit, most)) for limit in self.input_sizes_wh]
        return max(options, key=lambda option: sum(option[1]))
