"""Our own TensorRT logic, against a STAND-IN for TensorRT and CUDA. Neither real library runs
here.
"""

import ctypes
import enum
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from fire_perception.detector.backends import choice
from fire_perception.detector.loading import load_detector
from fire_perception.detector.model_file import WEIGHTS
from fire_perception.errors import InputError
from fire_perception.frame import BgrPicture, Frame
from fire_perception.settings import DetectorSettings

Error = enum.Enum("Error", ["cudaSuccess"])


class StandIn:
    """A plan is a flag byte and the ONNX file, and "the GPU" is ONNX Runtime on host memory."""

    def __init__(self, version):
        self.builds, self.memory, self.broken, self.gpu = [], {}, set(), b"Orin"
        flags = SimpleNamespace(FP16=1) if version.startswith("10") else SimpleNamespace()
        logger = type("Logger", (), {"ERROR": 0, "__init__": lambda *_: None})
        self.tensorrt = SimpleNamespace(
            __version__=version,
            BuilderFlag=flags,
            Logger=logger,
            MemoryPoolType=SimpleNamespace(WORKSPACE=0),
            nptype=lambda dtype: dtype,
            Builder=lambda _: SimpleNamespace(
                create_network=lambda _: [],
                create_builder_config=self.config,
                build_serialized_network=self.build,
            ),
            OnnxParser=lambda network, _: SimpleNamespace(
                parse=lambda model: not network.append(model)
            ),
            Runtime=lambda _: SimpleNamespace(deserialize_cuda_engine=self.engine),
        )
        done = lambda *_: (Error.cudaSuccess,)  # noqa: E731
        self.runtime = SimpleNamespace(
            cudaError_t=Error,
            cudaMemcpyKind=SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2),
            cudaGetDevice=lambda: (*done(), 0),
            cudaRuntimeGetVersion=lambda: (*done(), 12060),
            cudaStreamCreate=lambda: (*done(), 7),
            cudaGetDeviceProperties=lambda _: (
                *done(),
                SimpleNamespace(name=self.gpu, major=8, minor=7),
            ),
            cudaMalloc=self.allocate,
            cudaMallocHost=self.allocate,
            cudaMemcpyAsync=lambda *a: done(ctypes.memmove(*a[:3])),
            cudaFree=done,
            cudaFreeHost=done,
            cudaStreamDestroy=done,
            cudaStreamSynchronize=done,
        )

    def allocate(self, size):
        block = np.zeros(size, np.uint8)
        self.memory[block.ctypes.data] = block
        return Error.cudaSuccess, block.ctypes.data

    def config(self):
        flags = []
        return SimpleNamespace(
            flags=flags, set_flag=flags.append, set_memory_pool_limit=lambda *_: None
        )

    def build(self, network, config):
        weights = onnx.load_from_string(network[0]).graph.initializer
        biases = [weight for weight in weights if weight.name.endswith(".bias")]
        half = bool(config.flags) or biases[0].data_type == onnx.TensorProto.FLOAT16
        self.builds.append("FP16" if half else "FP32")
        return bytes([self.builds[-1] in self.broken]) + network[0]

    def engine(self, plan):
        if len(plan) < 1000:
            return None
        onnx.checker.check_model(plan[1:], full_check=True)
        plain = onnxruntime.SessionOptions()
        # Older releases abort on optimising a half-precision graph for the CPU.
        plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session, places = onnxruntime.InferenceSession(plan[1:], plain), {}
        image = np.zeros(session.get_inputs()[0].shape, np.uint8)
        # Not in the graph's order, which TensorRT does not promise.
        names = [output.name for output in session.get_outputs()][::-1]
        arrays = dict(zip(names, session.run(names, {"image": image}), strict=True))
        arrays["image"] = image

        def execute(stream_handle):
            views = {
                name: self.memory[places[name]].view(a.dtype).reshape(a.shape)
                for name, a in arrays.items()
            }
            outputs = session.run(names, {"image": views["image"]})
            for name, output in zip(names, outputs, strict=True):
                views[name][:] = output
            views["scores"] += plan[0] * 0.3
            return True

        context = SimpleNamespace(set_tensor_address=places.__setitem__, execute_async_v3=execute)
        return SimpleNamespace(
            num_io_tensors=len(arrays),
            get_tensor_name=list(arrays).__getitem__,
            create_execution_context=lambda: context,
            get_tensor_shape=lambda name: arrays[name].shape,
            get_tensor_dtype=lambda name: arrays[name].dtype,
        )


@pytest.fixture
def install(monkeypatch, tmp_path):
    ours = [f"fire_perception.detector.backends.{name}" for name in ("tensorrt", "cuda_memory")]

    def with_version(version):
        stand_in, obstacle = StandIn(version), choice.obstacle
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setitem(sys.modules, "tensorrt", stand_in.tensorrt)
        monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=stand_in.runtime))
        monkeypatch.setattr(
            choice, "obstacle", lambda name: None if name == "tensorrt" else obstacle(name)
        )
        return stand_in

    yield with_version
    for name in ours:
        sys.modules.pop(name, None)


def on(backend):
    return load_detector(DetectorSettings(backend=backend, int8=False))


@pytest.mark.parametrize("version", ["10.3.0", "11.1.0"])
def test_a_half_precision_engine_gives_the_cpus_best_box(install, pictures, version):
    stand_in, frame = install(version), Frame(0, BgrPicture(pictures[0]))
    ours, cpus = (on(name).observe(frame).detections for name in ("tensorrt", "onnxruntime"))
    assert stand_in.builds == ["FP16"]
    assert np.abs(ours.xyxy_px - cpus.xyxy_px[0]).max(1).min() < 0.5


def test_an_engine_is_reused_until_the_gpu_changes_or_the_file_is_damaged(install, tmp_path):
    stand_in = install("10.3.0")
    on("tensorrt"), on("tensorrt")
    assert len(stand_in.builds) == 1
    next(tmp_path.glob("firetrack/*.engine")).write_bytes(b"torn")
    on("tensorrt")
    stand_in.gpu = b"Thor"
    on("tensorrt")
    assert (len(stand_in.builds), len(list(tmp_path.glob("firetrack/*")))) == (3, 2)


def test_an_engine_that_disagrees_with_the_cpu_is_never_used_or_cached(install, tmp_path):
    stand_in = install("10.3.0")
    stand_in.broken = {"FP16", "FP32"}
    with pytest.raises(InputError, match="no engine gave the CPU's results"):
        on("tensorrt")
    assert not list(tmp_path.glob("firetrack/*"))
    stand_in.broken = {"FP16"}
    assert on("tensorrt").backend.name == "tensorrt"
    assert stand_in.builds == ["FP16", "FP32"] * 2


# Of the operators that onnx-tensorrt 10.1 lists as supported, those that networks like ours use.
PARSED = """Abs Add AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant
ConstantOfShape Conv Div Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm GlobalAveragePool
Greater HardSigmoid HardSwish Identity LayerNormalization Less Log MatMul Max MaxPool Min Mod Mul
Neg Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape Sigmoid Slice
Softmax Softplus Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where
QuantizeLinear DequantizeLinear"""


@pytest.mark.parametrize("path", sorted(WEIGHTS.glob("*.onnx")), ids=lambda path: path.name)
def test_shipped_graphs_have_only_operators_that_tensorrt_parses(path):
    assert {node.op_type for node in onnx.load(path).graph.node} <= set(PARSED.split())
