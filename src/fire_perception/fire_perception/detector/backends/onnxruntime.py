"""ONNX Runtime, on the CPU or on CUDA."""

from typing import Any

import numpy as np
import onnxruntime

from fire_perception.boxes import Floats

CUDA = "CUDAExecutionProvider"


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


class OnnxRuntime:
    def __init__(self, model: bytes, threads: int, cuda: bool = False) -> None:
        self.name = "cuda" if cuda else "onnxruntime"
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # Spinning between frames would starve the decoder and the tracker.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers: list[Any] = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})] if cuda else []
        self.session = onnxruntime.InferenceSession(
            model, options, providers=[*providers, "CPUExecutionProvider"], enable_fallback=0
        )
        # A provider whose libraries are missing is passed over without an error.
        if cuda and CUDA not in self.session.get_providers():
            raise RuntimeError("its CUDA provider did not start; check the CUDA and cuDNN versions")
        self.input_name = self.session.get_inputs()[0].name

    def infer(self, tensor: np.ndarray) -> list[Floats]:
        return list(self.session.run(None, {self.input_name: tensor}))
