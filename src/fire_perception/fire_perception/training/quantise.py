"""An 8-bit form of a float model, which runs almost twice as fast on a CPU."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
from onnx import numpy_helper
from onnxruntime import quantization

from fire_perception.detector.backends.onnxruntime import OnnxRuntime

# How much of an activation's unevenness is moved into the weights that read it.
SMOOTHING = 0.5


class _Feed(quantization.CalibrationDataReader):
    def __init__(self, samples: list[np.ndarray]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"image": sample} for sample in self.samples), None)


def quantised(model: onnx.ModelProto, samples: list[np.ndarray]) -> onnx.ModelProto:
    folded = onnxscript.optimizer.optimize(model)
    _even_out_channels(folded, samples[::4])
    activated = {node.input[0] for node in folded.graph.node if node.op_type == "Relu"}
    # The layers that give scores and boxes stay in float.
    last = [
        node.name
        for node in folded.graph.node
        if node.op_type == "Conv" and "heads" in node.input[1] and node.output[0] not in activated
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(folded, source)
        quantization.quantize_static(
            source,
            target,
            _Feed(samples),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            nodes_to_exclude=last,
            per_channel=True,
            # Without VNNI, x86 sums 8-bit products in 16 bits; 7-bit weights cannot overflow it.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(target)


def _even_out_channels(model: onnx.ModelProto, samples: list[np.ndarray]) -> None:
    """Rescales channels between convolutions, leaving the float result as it is.

    An activation has one 8-bit scale for all its channels, and a MobileNet's differ a
    hundredfold, so the quiet ones would round to nothing.
    """
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            readers[name].append(node)
    links = {}
    for node in (node for node in model.graph.node if node.op_type == "Conv"):
        between, following = node.output[0], readers[node.output[0]]
        if [reader.op_type for reader in following] == ["Relu"]:
            between = following[0].output[0]
        if readers[between] and all(reader.op_type == "Conv" for reader in readers[between]):
            links[between] = node

    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, links))
    backend = OnnxRuntime(probe.SerializeToString(), 0)
    peaks = [[np.abs(x).max((0, 2, 3)) for x in backend.infer(sample)] for sample in samples]
    weights = {weight.name: weight for weight in model.graph.initializer}

    def scale(name: str, factors: np.ndarray, axis: int) -> None:
        values = numpy_helper.to_array(weights[name])
        shape = [-1 if dimension == axis else 1 for dimension in range(values.ndim)]
        weights[name].CopyFrom(numpy_helper.from_array(values * factors.reshape(shape), name))

    for (between, writer), seen in zip(links.items(), zip(*peaks, strict=True), strict=True):
        share = np.maximum(np.max(seen, axis=0) / np.max(seen), 0.01)
        # A depthwise filter has a scale for each channel, so it takes all of it for nothing.
        depthwise = [weights[reader.input[1]].dims[1] == 1 for reader in readers[between]]
        share = (share ** (1 if all(depthwise) else SMOOTHING)).astype(np.float32)
        for name in writer.input[1:]:
            scale(name, 1 / share, 0)
        for reader, alone in zip(readers[between], depthwise, strict=True):
            scale(reader.input[1], share, 0 if alone else 1)
