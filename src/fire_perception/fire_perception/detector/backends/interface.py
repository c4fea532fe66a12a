"""What a back end does."""

from typing import Protocol

import numpy as np

from fire_perception.boxes import Floats


class Backend(Protocol):
    """Runs a model with one input. Safe to call from several threads, with any input size."""

    name: str

    def infer(self, tensor: np.ndarray) -> list[Floats]: ...
