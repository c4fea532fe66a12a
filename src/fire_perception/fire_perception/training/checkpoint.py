"""Weights into torch: from a checkpoint, or back out of an exported model."""

import pickle
from pathlib import Path
from typing import Any

import torch
from onnx import numpy_helper

from fire_perception.detector.model_file import read_graph, read_model, shipped_model
from fire_perception.errors import InputError
from fire_perception.models.catalogue import NETWORKS
from fire_perception.models.layers import Network
from fire_perception.training.settings import TrainingSettings

FORMAT = 1
WEIGHT_PREFIX = "network."


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    partial = path.with_suffix(".partial")
    torch.save({"format": FORMAT, **state}, partial)
    partial.replace(path)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError):
        saved = None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{path}: not a checkpoint that `firetrack train` wrote")
    return saved


def trained_network(path: Path) -> tuple[str, Network]:
    """The architecture and the network in a checkpoint, or in a float model of ours."""
    if path.suffix == ".pt":
        saved = read_checkpoint(path)
        architecture = saved["settings"]["architecture"]
        weights = {name.removeprefix("module."): w for name, w in saved["average"].items()}
    else:
        architecture = read_model(path).info.architecture
        weights = {
            weight.name.removeprefix(WEIGHT_PREFIX): torch.tensor(numpy_helper.to_array(weight))
            for weight in read_graph(path).graph.initializer
        }
    if architecture in NETWORKS:
        network = NETWORKS[architecture](False)
        if not any(name.startswith("mask_head") for name in weights):
            network.mask_head = None
        missing = network.load_state_dict(weights, strict=False).missing_keys
        if all(name.endswith("num_batches_tracked") for name in missing):
            return architecture, network
    raise InputError(f"{path}: only a float model that FireTrack exported can be trained further")


def first_network(settings: TrainingSettings) -> Network:
    start = settings.start
    if start == "auto":
        shipped = shipped_model(architecture=settings.architecture)
        start = str(shipped) if shipped.exists() else "imagenet"
    if start in ("imagenet", "random"):
        return NETWORKS[settings.architecture](start == "imagenet")
    architecture, network = trained_network(Path(start))
    if (architecture, settings.architecture) == ("yolox", "fsnet"):
        backbone, network = network.backbone, NETWORKS["fsnet"](False)
        network.backbone = backbone
    elif architecture != settings.architecture:
        raise InputError(f"{start}: is a {architecture}; add --set architecture={architecture}")
    network.mask_head = network.mask_head or NETWORKS[architecture](False).mask_head
    return network
