"""Networks by name."""

from collections.abc import Callable

import numpy as np
import torch

from fire_perception.boxes import Floats
from fire_perception.detector.model_info import ModelInfo
from fire_perception.models.fsnet import fsnet_paper, fsnet_small
from fire_perception.models.layers import Network, scores_of
from fire_perception.models.yolox import yolox_darknet, yolox_small

# Each takes whether to fetch ImageNet weights for the backbone.
NETWORKS: dict[str, Callable[[bool], Network]] = {
    "yolox": yolox_small,
    "yolox-s": lambda _: yolox_darknet(32, 1),
    "yolox-l": lambda _: yolox_darknet(64, 3),
    "fsnet": fsnet_small,
    "fsnet-paper": fsnet_paper,
}


def described(architecture: str, network: Network) -> ModelInfo:
    return ModelInfo(
        architecture=architecture,
        strides=network.strides,
        best_boxes=network.best_boxes,
        masks=network.mask_head is not None,
    )


class TorchBackend:
    """Lets validation run the very detector that users run."""

    name = "torch"

    def __init__(self, network: Network) -> None:
        self.network = network

    @torch.inference_mode()
    def infer(self, tensor: np.ndarray) -> list[Floats]:
        device = next(self.network.parameters()).device
        logits, *rest = self.network(torch.from_numpy(tensor).to(device))
        return [output.cpu().numpy() for output in (scores_of(logits), *rest)]
