"""ONNX's own evaluator, in NumPy: right but slow, so for small models and single checks."""

from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator

from fire_perception.boxes import Floats


class Reference:
    name = "numpy"

    def __init__(self, model: bytes) -> None:
        self.evaluator: Any = ReferenceEvaluator(model)

    def infer(self, tensor: np.ndarray) -> list[Floats]:
        # It works out both sides of each choice, and the unused one may overflow.
        with np.errstate(over="ignore", invalid="ignore"):
            return list(self.evaluator.run(None, {self.evaluator.input_names[0]: tensor}))
