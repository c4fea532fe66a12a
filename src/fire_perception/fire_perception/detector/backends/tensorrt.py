"""TensorRT 10 and 11. Written from its bindings' source; never run on a GPU."""

import hashlib
import logging
import os
import platform
import threading
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorrt as trt

from fire_perception.boxes import Floats
from fire_perception.detector.backends import choice
from fire_perception.detector.backends.agreement import TOLERANCE, disagreement
from fire_perception.detector.backends.cuda_memory import Buffer, Stream, gpu_identity

log = logging.getLogger("firetrack")

WORKSPACE_BYTES = 1 << 30
# Part of the cache key: change it with any change to how engines are built.
RECIPE = "1"


class Engine:
    def __init__(self, engine: Any, output_names: list[str]) -> None:
        self.engine, self.context, self.stream = engine, engine.create_execution_context(), Stream()
        buffers = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape, dtype = (
                tuple(engine.get_tensor_shape(name)),
                trt.nptype(engine.get_tensor_dtype(name)),
            )
            buffers[name] = Buffer(shape, dtype, self.stream)
            self.context.set_tensor_address(name, buffers[name].on_device)
        self.outputs = [buffers.pop(name) for name in output_names]
        (self.input,) = buffers.values()

    def infer(self, tensor: np.ndarray) -> list[Floats]:
        self.input.array[:] = tensor
        self.input.upload()
        if not self.context.execute_async_v3(stream_handle=int(self.stream.handle)):
            raise RuntimeError("TensorRT could not run its engine")
        for output in self.outputs:
            output.download()
        self.stream.wait()
        return [output.array.astype(np.float32) for output in self.outputs]


class TensorRt:
    name = "tensorrt"

    def __init__(self, model: bytes) -> None:
        self.model, self.lock = model, threading.Lock()
        self.output_names = [
            output.name for output in onnx.load_model_from_string(model).graph.output
        ]
        self.logger = trt.Logger(trt.Logger.ERROR)
        self.runtime = trt.Runtime(self.logger)
        self.engines: dict[tuple[int, ...], Engine] = {}

    def infer(self, tensor: np.ndarray) -> list[Floats]:
        with self.lock:
            if tensor.shape not in self.engines:
                self.engines[tensor.shape] = self._engine_for(tensor)
            return self.engines[tensor.shape].infer(tensor)

    def _engine_for(self, tensor: np.ndarray) -> Engine:
        """Only an engine that has matched the CPU is ever cached."""
        key = f"{RECIPE} {trt.__version__} {gpu_identity()} {platform.machine()} {tensor.shape}"
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "firetrack")
        path = cache / f"{hashlib.sha256(key.encode() + self.model).hexdigest()[:32]}.engine"
        if path.exists() and (cached := self.runtime.deserialize_cuda_engine(path.read_bytes())):
            return Engine(cached, self.output_names)
        expected = choice.start("onnxruntime", self.model).infer(tensor)
        for half in (True, False):
            log.info(
                "building a TensorRT engine in %s; this takes minutes, once",
                "FP16" if half else "FP32",
            )
            plan = self._built(tensor.shape, half)
            engine = Engine(self.runtime.deserialize_cuda_engine(plan), self.output_names)
            if disagreement(engine.infer(tensor), expected) <= TOLERANCE:
                cache.mkdir(parents=True, exist_ok=True)
                partial = path.with_suffix(f".{os.getpid()}")
                partial.write_bytes(plan)
                partial.replace(path)
                return engine
            log.warning("that engine's results differ from the CPU's")
        raise RuntimeError("no engine gave the CPU's results")

    def _built(self, shape: tuple[int, ...], half: bool) -> bytes:
        model = onnx.load_model_from_string(self.model)
        for dimension, size in zip(
            model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True
        ):
            dimension.dim_value = size
        builder = trt.Builder(self.logger)
        network, config = builder.create_network(0), builder.create_builder_config()
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        if half and hasattr(trt.BuilderFlag, "FP16"):
            config.set_flag(trt.BuilderFlag.FP16)
        elif half:  # From version 11 the graph's own types decide.
            from onnxruntime.transformers.float16 import convert_float_to_float16
            from onnxruntime.transformers.onnx_model import OnnxModel

            halved = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
            halved.topological_sort()
            model = halved.model
            model.graph.ClearField("value_info")  # Older releases leave stale types in it.
        parser = trt.OnnxParser(network, self.logger)
        if not parser.parse(model.SerializeToString()):
            raise RuntimeError(str(parser.get_error(0)))
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise RuntimeError("TensorRT could not build an engine")
        return bytes(plan)
