"""Runs the second look's model."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fire_perception.boxes import Pixels
from fire_perception.detector.backends import choice
from fire_perception.detector.model_file import WEIGHTS, metadata_of, read_graph
from fire_perception.detector.model_info import METADATA_KEY
from fire_perception.errors import InputError
from fire_perception.observation import Kind

SHIPPED = WEIGHTS / "second_look.onnx"


class ClassifierInfo(BaseModel, frozen=True):
    format: Literal[1] = 1
    architecture: Literal["second-look"] = "second-look"


METADATA = ClassifierInfo()


class Classifier:
    """On one CPU thread, where it neither waits for the GPU nor has an engine to build."""

    def __init__(self, path: Path) -> None:
        model = read_graph(path)
        if metadata_of(model).get(METADATA_KEY) != METADATA.model_dump_json():
            raise InputError(f"{path}: not a model that `firetrack train --second-look` wrote")
        self.backend = choice.start(choice.best_on_cpu(), model.SerializeToString(), threads=1)

    def logit(self, crop_bgr: Pixels, kind: Kind) -> float:
        return float(self.backend.infer(crop_bgr[None])[0][0, kind])
