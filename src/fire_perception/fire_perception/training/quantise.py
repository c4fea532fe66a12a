"""An 8-bit form of a float model, which runs almost twice as fast on a CPU."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
from onnx import numpy_helper
from onnx.helper import make_node
from onnxruntime import quantization

from fire_perception.detector.backends.onnxruntime import OnnxRuntime
from fire_perception.detector.decode import PADDING_GREY

# How much of an activation's unevenness is moved into the weights that read it.
SMOOTHING = 0.5
# Without VNNI, x86 sums 8-bit products in 16 bits; 7-bit weights cannot overflow it.
WEIGHT_LEVELS = 64
MEAN, INVERSE_STD = "network.normalised.mean", "network.normalised.inverse_std"


class _Feed(quantization.CalibrationDataReader):
    def __init__(self, samples: list[np.ndarray]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"image": sample} for sample in self.samples), None)


class _Weights:
    """A graph's weights as arrays, by name."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.tensors = {tensor.name: tensor for tensor in model.graph.initializer}

    def __getitem__(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self.tensors[name]).copy()

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self.tensors[name].CopyFrom(numpy_helper.from_array(values, name))


def quantised(model: onnx.ModelProto, samples: list[np.ndarray]) -> onnx.ModelProto:
    folded = onnxscript.optimizer.optimize(model)
    _even_out_channels(folded, samples[::4])
    centred = _fold_normalisation(folded)
    exact = [{"scale": np.array(1, np.float32), "zero_point": np.array(PADDING_GREY, np.uint8)}]
    last = _last_layers(folded.graph)
    _cancel_rounding(folded, last, samples[::4])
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
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                # The mean of the pictures' ranges; the widest would spend the levels on outliers.
                "CalibMovingAverage": True,
                "TensorQuantOverrides": dict.fromkeys(centred, exact),
            },
        )
        small = onnx.load(target)
    for name in centred:
        _feed_bytes(small.graph, name)
    onnxscript.optimizer.remove_unused_nodes(small)
    return small


def _last_layers(graph: onnx.GraphProto) -> list[str]:
    """The last layer of each head, and all that follows it, which stay in float."""
    activated = {node.input[0] for node in graph.node if node.op_type == "Relu"}
    names, outputs = [], set[str]()
    for node in graph.node:
        in_head = node.op_type == "Conv" and "head" in node.input[1]
        if (in_head and node.output[0] not in activated) or outputs.intersection(node.input):
            names.append(node.name)
            outputs.update(node.output)
    return names


def _fold_normalisation(model: onnx.ModelProto) -> list[str]:
    """Leaves the picture only less its grey, and names that, if a convolution reads it."""
    weights = _Weights(model)
    (scaling,) = (node for node in model.graph.node if INVERSE_STD in node.input)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    if first.input[0] != scaling.output[0]:
        return []
    (filters, bias), mean = first.input[1:], weights[MEAN]
    weights[filters] *= weights[INVERSE_STD]
    weights[bias] += (weights[filters] * (PADDING_GREY - mean)).sum((1, 2, 3))
    weights[MEAN] = np.full_like(mean, PADDING_GREY)
    weights[INVERSE_STD] = np.ones_like(mean)
    return [first.input[0]]


def _feed_bytes(graph: onnx.GraphProto, centred: str) -> None:
    """The picture's bytes are the first layer's 8-bit input as they lie, with no copy made."""
    (rounding,) = (node for node in graph.node if centred in node.input)
    (restoring,) = (node for node in graph.node if rounding.output[0] in node.input)
    rounding.CopyFrom(make_node("DequantizeLinear", ["image", *rounding.input[1:]], ["centred"]))
    restoring.CopyFrom(make_node("Transpose", ["centred"], restoring.output, perm=[0, 3, 1, 2]))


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

    peaks = _per_channel(model, list(links), samples, lambda x, axes: np.abs(x).max(axes))
    weights = _Weights(model)

    def scale(name: str, factors: np.ndarray, axis: int) -> None:
        shape = [-1 if dimension == axis else 1 for dimension in range(weights[name].ndim)]
        weights[name] = weights[name] * factors.reshape(shape)

    for between, writer in links.items():
        share = np.maximum(peaks[between].max(0) / peaks[between].max(), 0.01)
        # A depthwise filter has a scale for each channel, so it takes all of it for nothing.
        depthwise = [weights[reader.input[1]].shape[1] == 1 for reader in readers[between]]
        share = (share ** (1 if all(depthwise) else SMOOTHING)).astype(np.float32)
        for name in writer.input[1:]:
            scale(name, 1 / share, 0)
        for reader, alone in zip(readers[between], depthwise, strict=True):
            scale(reader.input[1], share, 0 if alone else 1)


def _cancel_rounding(model: onnx.ModelProto, spared: list[str], samples: list[np.ndarray]) -> None:
    """Rounds the weights, and takes out of each bias what that adds on average.

    Activations are seldom centred on zero, so the errors of a filter's weights do not cancel.
    """
    layers = [n for n in model.graph.node if n.op_type == "Conv" and n.name not in spared]
    means = _per_channel(model, list({layer.input[0] for layer in layers}), samples, np.mean)
    weights = _Weights(model)
    for source, filters, *bias in (layer.input for layer in layers):
        exact, mean = weights[filters], means[source].mean(0)
        step = np.abs(exact).max((1, 2, 3), keepdims=True) / WEIGHT_LEVELS + 1e-20
        weights[filters] = np.round(exact / step) * step
        error = (weights[filters] - exact).sum((2, 3))
        for name in bias:
            weights[name] -= error[:, 0] * mean if error.shape[1] == 1 else error @ mean


def _per_channel(
    model: onnx.ModelProto, names: list[str], samples: list[np.ndarray], reduce: Callable[..., Any]
) -> dict[str, np.ndarray]:
    """For each named activation, a row for each sample and a column for each channel."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    backend = OnnxRuntime(probe.SerializeToString(), 0)
    rows = [[reduce(x, (0, 2, 3)) for x in backend.infer(sample)] for sample in samples]
    return {name: np.array([row[index] for row in rows]) for index, name in enumerate(names)}
