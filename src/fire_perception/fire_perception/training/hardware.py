"""Getting the most from the processor that trains."""

from functools import partial

import cv2
import torch
from torch import Tensor


def fastest_precision(device: torch.device) -> torch.dtype | None:
    """The half-precision type that the hardware computes in, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def one_thread(_worker: int) -> None:
    """For each of a loader's processes, which have a core each."""
    cv2.setNumThreads(0)


def quicken_depthwise(network: torch.nn.Module, device: torch.device) -> None:
    """A CPU takes up to 60 times as long over a depthwise filter's gradient in bfloat16."""
    for layer in network.modules() if device.type == "cpu" else ():
        if isinstance(layer, torch.nn.Conv2d) and layer.groups > 1:
            vars(layer)["forward"] = partial(_in_float32, layer)


def _in_float32(layer: torch.nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return torch.nn.Conv2d.forward(layer, features.float()).to(features.dtype)
