"""The training loop: rounds of steps, each ending in validation and a search for false alarms."""

import ctypes
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from fire_perception.detector.anchors import anchor_grid
from fire_perception.errors import InputError
from fire_perception.models.catalogue import NETWORKS, TorchBackend, described
from fire_perception.models.layers import Network
from fire_perception.training.batches import Batch, Batches
from fire_perception.training.checkpoint import first_network, read_checkpoint, write_checkpoint
from fire_perception.training.datasets.dataset import Dataset
from fire_perception.training.loss import detection_loss
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.scoring import Results, headline
from fire_perception.training.settings import TrainingSettings
from fire_perception.training.validation import detected

WARMUP_STEPS = 150
CHECKPOINT_STEPS = 100


class Trainer:
    """Resumes from `checkpoint` if that exists."""

    def __init__(self, data: Dataset, settings: TrainingSettings, checkpoint: Path) -> None:
        self.data, self.settings, self.checkpoint = data, settings, checkpoint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.precision = _fastest_precision(self.device)
        _keep_freed_memory()
        torch.manual_seed(settings.seed)
        saved = read_checkpoint(checkpoint) if checkpoint.exists() else None
        if saved and (
            saved["settings"]["architecture"] != settings.architecture
            or len(saved["hardness"]) != len(data.train)
        ):
            raise InputError(f"{checkpoint}: is of another network or data set; choose a new --out")
        network = NETWORKS[settings.architecture](False) if saved else first_network(settings)
        self.network: Network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = AveragedModel(self.network, multi_avg_fn=_blend, use_buffers=True).eval()
        self._freeze()
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self.scaler = torch.amp.GradScaler(enabled=self.precision == torch.float16)
        self.step, self.hardness = 0, np.zeros(len(data.train))
        self.history: list[dict[str, float]] = []
        if saved:
            self.network.load_state_dict(saved["network"])
            self.average.load_state_dict(saved["average"])
            self.optimiser.load_state_dict(saved["optimiser"])
            self.step, self.history = saved["step"], saved["history"]
            self.hardness = saved["hardness"].numpy()

    def losses(self) -> Iterator[float]:
        """Trains, giving the loss after each step."""
        steps, round_steps = self.settings.steps, self.settings.round_steps
        while self.step < steps:
            end, losses = min((self.step // round_steps + 1) * round_steps, steps), []
            for batch in self._batches(end):
                losses.append(self._learn(batch))
                if self.step % CHECKPOINT_STEPS == 0 and self.step < end:
                    self._save()
                yield losses[-1]
            scores = headline(self._detect(self.data.val))
            self.history.append({"step": self.step, "loss": float(np.mean(losses)), **scores})
            if self.step < steps:
                self._find_false_alarms()
            self._save()

    def _freeze(self) -> None:
        # Only filters that have already learnt something are worth keeping as they are.
        learnt = self.settings.start != "random" and self.settings.architecture in (
            "yolox",
            "fsnet",
        )
        if self.settings.light_backbone and learnt:
            self.network.backbone.stem.eval().requires_grad_(False)
            for layer in self.network.backbone.modules():
                if isinstance(layer, torch.nn.Conv2d) and layer.groups > 1:
                    layer.requires_grad_(False)

    def _parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {
                "params": [
                    weight
                    for name, weight in self.network.named_parameters()
                    if name.startswith("backbone") == backbone and (weight.ndim > 1) == decays
                ],
                "weight_decay": 0.05 * decays,
                "backbone": backbone,
            }
            for backbone in (True, False)
            for decays in (True, False)
        ]

    def _batches(self, end: int) -> DataLoader[Batch]:
        workers = self.settings.workers
        if workers < 0:  # On a small CPU, workers would only take cores from the network.
            workers = min((os.cpu_count() or 2) - 1, 14) if self.device.type == "cuda" else 0
        batches = Batches(self.data.train, self.hardness, self.settings)
        return DataLoader(batches, None, sampler=range(self.step, end), num_workers=workers)

    def _learn(self, batch: Batch) -> float:
        settings = self.settings
        decay = 0.02 + (1 - self.step / settings.steps) / settings.decay_share
        rate = settings.learning_rate * min((self.step + 1) / WARMUP_STEPS, 1, decay)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * (settings.backbone_rate_share if group["backbone"] else 1)
        height, width = batch.images_bgr.shape[1:3]
        grid = torch.from_numpy(anchor_grid((width, height), self.network.strides)).to(self.device)
        with torch.autocast(self.device.type, self.precision, enabled=bool(self.precision)):
            logits, offsets = self.network(batch.images_bgr.to(self.device))
        loss = detection_loss(logits, offsets, grid, batch, bool(self.network.best_boxes))
        if not loss.isfinite():
            raise InputError(f"training diverged at step {self.step}; lower learning_rate")
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.average.update_parameters(self.network)
        self.step += 1
        return loss.item()

    def _detect(self, pictures: list[LabelledPicture]) -> Results:
        network = cast(Network, self.average.module)
        info = described(self.settings.architecture, network)
        return detected(info, TorchBackend(network), pictures)

    def _find_false_alarms(self) -> None:
        empty = [i for i, picture in enumerate(self.data.train) if picture.is_empty]
        results = self._detect([self.data.train[i] for i in empty])
        self.hardness[empty] = [found.scores.max(initial=0) for _, found in results]

    def _save(self) -> None:
        state = {
            "settings": self.settings.model_dump(),
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "step": self.step,
            "history": self.history,
            "hardness": torch.from_numpy(self.hardness),
        }
        write_checkpoint(self.checkpoint, state)


def _blend(averaged: Any, current: Any, count: Tensor | int) -> None:
    """A moving average whose memory grows with the run, up to 500 steps."""
    share = max(0.002, 10 / (int(count) + 20))
    for old, new in zip(averaged, current, strict=True):
        old.copy_(old.lerp(new, share) if old.is_floating_point() else new)


def _fastest_precision(device: torch.device) -> torch.dtype | None:
    """The half-precision type that the hardware computes in, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _keep_freed_memory() -> None:
    """glibc returns each step's tensors to the kernel; faulting them in again costs a quarter."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(mmap_max, 0)
