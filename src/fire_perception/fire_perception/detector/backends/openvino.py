"""OpenVINO on the CPU."""

import sys
import threading
from typing import Any

import numpy as np

from fire_perception.boxes import Floats

# Importing OpenVINO reports to its maker through its model converter, which is optional.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402


class OpenVino:
    name = "openvino"

    def __init__(self, model: bytes, threads: int, streams: int) -> None:
        self.model, self.core = model, openvino.Core()
        self.config = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": streams,
            # Its default on newer CPUs is bfloat16, which would move boxes by pixels.
            "INFERENCE_PRECISION_HINT": "f32",
            # The decoder and the tracker share these cores.
            "ENABLE_CPU_PINNING": False,
        }
        self.compiled: dict[tuple[int, ...], Any] = {}
        self.lock, self.requests = threading.Lock(), threading.local()

    def infer(self, tensor: np.ndarray) -> list[Floats]:
        requests, key = vars(self.requests), str(tensor.shape)
        if key not in requests:
            requests[key] = self._compiled(tensor.shape).create_infer_request()
        return list(requests[key].infer(tensor, share_inputs=True).to_tuple())

    def _compiled(self, shape: tuple[int, ...]) -> Any:
        with self.lock:
            if shape not in self.compiled:
                graph = self.core.read_model(self.model)
                graph.reshape(shape)
                self.compiled[shape] = self.core.compile_model(graph, "CPU", self.config)
            return self.compiled[shape]
