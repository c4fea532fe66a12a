"""From torch to ONNX: a float model, and an 8-bit one for CPUs."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from fire_perception.detector.backends import choice
from fire_perception.detector.model_file import write_model
from fire_perception.detector.model_info import ModelInfo
from fire_perception.frame import resized
from fire_perception.models.catalogue import described
from fire_perception.models.layers import Network, scores_of
from fire_perception.sources.images import read_image
from fire_perception.training.datasets.dataset import Dataset
from fire_perception.training.pictures import LabelledPicture, thinned
from fire_perception.training.quantise import quantised
from fire_perception.training.scoring import Results
from fire_perception.training.settings import TrainingSettings
from fire_perception.training.validation import calibration, detected, with_night

RANGE_PICTURES = 128


class _WithScores(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        logits, *rest = self.network(image)
        return scores_of(logits), *rest


def traced(module: nn.Module, example: dict[str, Tensor], **options: Any) -> onnx.ModelProto:
    """The module's graph, without the exporter's notes, which hold this machine's paths."""
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            input_names=list(example),
            opset_version=18,
            verbose=False,
            **options,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    model.ir_version = 8  # What JetPack 6's libraries read.
    return model


def export(
    settings: TrainingSettings, network: Network, path: Path, data: Dataset | None
) -> dict[Path, Results]:
    """Writes the float model and, given data, calibrates it and writes an 8-bit one beside it.

    Returns each file's detections on the validation pictures.
    """
    info = described(settings.architecture, network)
    info = info.model_copy(update={"loose_boxes": settings.loose_boxes})
    cells = {
        axis: 32 * torch.export.Dim(name, min=3) for axis, name in ((1, "rows"), (2, "columns"))
    }
    # Unoptimised, the graph keeps batch norm and the weights' names, so it can be trained further.
    model = traced(
        _WithScores(network.cpu()),
        {"image": torch.zeros((1, 352, 640, 3), dtype=torch.uint8)},
        output_names=["scores", "offsets", "flames"] if info.masks else ["scores", "offsets"],
        dynamic_shapes=(cells,),
        optimize=False,
    )
    if data is None:
        write_model(halved(model), info, path)
        return {}
    with _quiet():
        small = quantised(model, _samples(info, data.train))
    model = halved(model)
    eight_bit = small, info.model_copy(update={"precision": "int8"})
    val, results = [with_night(picture) for picture in data.val], {}
    on_cpu = choice.best_on_cpu()
    for file, (graph, about) in {path: (model, info), int8_path(path): eight_bit}.items():
        results[file] = detected(about, choice.start(on_cpu, graph.SerializeToString()), val)
        write_model(
            graph, about.model_copy(update={"calibration": calibration(results[file])}), file
        )
    return results


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores the filters in half precision, under their own names. Back ends widen them once."""
    graph, widened = model.graph, {}
    for weight in graph.initializer:
        if weight.name.endswith(".weight") and len(weight.dims) > 1:
            half = numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(numpy_helper.from_array(half, weight.name))
            widened[weight.name] = f"{weight.name}.float"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        graph.node.insert(
            0, onnx.helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT)
        )
    return model


def int8_path(path: Path) -> Path:
    return path.with_suffix(".int8.onnx")


def _samples(info: ModelInfo, pictures: Sequence[LabelledPicture]) -> list[np.ndarray]:
    """Stretched to fill the input: padding gives huge activations that would set the ranges."""
    some = thinned(pictures, RANGE_PICTURES)
    return [resized(read_image(picture.path), info.input_sizes_wh[0])[None] for picture in some]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporters warn at length about their own insides."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
