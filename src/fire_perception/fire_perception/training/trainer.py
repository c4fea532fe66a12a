"""The training loop: rounds of steps, each ending in validation and a search for false alarms."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from fire_perception.detector.anchors import anchor_grid
from fire_perception.errors import InputError
from fire_perception.models.catalogue import TorchBackend, described
from fire_perception.models.layers import Network
from fire_perception.training.batches import Batch, Batches
from fire_perception.training.checkpoint import (
    first_network,
    read_checkpoint,
    trained_network,
    write_checkpoint,
)
from fire_perception.training.datasets.dataset import Dataset
from fire_perception.training.hardware import fastest_precision, one_thread, quicken_depthwise
from fire_perception.training.loss import detection_loss, mask_loss
from fire_perception.training.muon import Muon
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.scoring import Results, headline
from fire_perception.training.settings import TrainingSettings
from fire_perception.training.teacher import Pupil, Teacher, with_lessons
from fire_perception.training.validation import detected

WARMUP_STEPS = 150
CHECKPOINT_STEPS = 100
WEIGHT_DECAY = 0.05
MAX_LOADERS = 14


class Trainer:
    """Resumes from `checkpoint` if that exists."""

    def __init__(self, data: Dataset, settings: TrainingSettings, checkpoint: Path) -> None:
        self.data, self.settings, self.checkpoint = data, settings, checkpoint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.precision = fastest_precision(self.device)
        torch.manual_seed(settings.seed)
        saved = read_checkpoint(checkpoint) if checkpoint.exists() else None
        if saved and (
            _what_learns(TrainingSettings(**saved["settings"])) != _what_learns(settings)
            or len(saved["hardness"]) != len(data.train)
        ):
            changed = "another network, data set, teacher or frozen backbone"
            raise InputError(f"{checkpoint}: was trained with {changed}; choose a new --out")
        network = trained_network(checkpoint)[1] if saved else first_network(settings)
        self.network: Network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = AveragedModel(self.network, multi_avg_fn=_blend, use_buffers=True).eval()
        self._lighten()
        self.learners = torch.nn.ModuleDict({"network": self.network})
        self.teacher = None
        if settings.teacher:
            dtype = self.precision or torch.float32
            if self.device.type == "cuda":
                self.teacher = Teacher(data.train, self.device, dtype)
            else:
                taught = with_lessons(data.train, checkpoint.parent, self.device, dtype)
                self.data = replace(data, train=taught)
            self.learners["pupil"] = Pupil(network.backbone.channels).to(self.device)
        self.weights = [weight for weight in self.learners.parameters() if weight.requires_grad]
        self.optimisers = [
            Muon(self._parameter_groups(matrices=True), self.precision == torch.bfloat16),
            torch.optim.AdamW(self._parameter_groups(matrices=False), fused=True),
        ]
        self.scaler = torch.amp.GradScaler(enabled=self.precision == torch.float16)
        self.step, self.hardness = 0, np.zeros(len(data.train))
        self.history: list[dict[str, float]] = []
        if saved:
            self.learners.load_state_dict(saved["learners"])
            self.average.load_state_dict(saved["average"])
            for optimiser, state in zip(self.optimisers, saved["optimisers"], strict=True):
                optimiser.load_state_dict(state)
            self.step, self.history = saved["step"], saved["history"]
            self.hardness = saved["hardness"].numpy()

    def losses(self) -> Iterator[float]:
        """Trains, giving the loss after each step."""
        steps, round_steps = self.settings.steps, self.settings.round_steps
        while self.step < steps:
            end, losses = min((self.step // round_steps + 1) * round_steps, steps), []
            for loss, gradients in self._gradients(end):
                self._learn(gradients)
                losses.append(loss)
                if self.step % CHECKPOINT_STEPS == 0 and self.step < end:
                    self._save()
                yield loss
            scores = headline(self._detect(self.data.val))
            self.history.append({"step": self.step, "loss": float(np.mean(losses)), **scores})
            if self.step < steps:
                self._find_false_alarms()
            self._save()

    def _lighten(self) -> None:
        """Avoids the slowest gradients."""
        # The first filters see every pixel, and ImageNet's edges and colours serve as they are.
        if self.settings.start != "random" and self.settings.architecture in ("yolox", "fsnet"):
            self.network.backbone.get_submodule("stem.0").requires_grad_(False)
            self.network.backbone.get_submodule("stem.1").eval().requires_grad_(False)
        if not self.settings.backbone_rate_share:
            self.network.backbone.eval().requires_grad_(False)
        quicken_depthwise(self.network, self.device)

    def _parameter_groups(self, matrices: bool) -> list[dict[str, Any]]:
        """The filters that mix channels, or the rest: norms, depthwise filters, last layers."""
        chosen = [
            (name.startswith("network.backbone"), weight)
            for name, weight in self.learners.named_parameters()
            if weight.requires_grad and (weight.ndim > 1 and min(weight.shape[:2]) > 4) == matrices
        ]
        return [
            {
                "params": [weight for part, weight in chosen if part == backbone],
                "weight_decay": WEIGHT_DECAY * matrices,
                "backbone": backbone,
            }
            for backbone in (True, False)
        ]

    def _gradients(self, end: int) -> Iterator[tuple[float, list[Tensor]]]:
        """For each step up to `end`, the loss and its gradient for each of `self.weights`."""
        batches, steps = (
            Batches(self.data.train, self.hardness, self.settings),
            range(self.step, end),
        )
        if self.device.type == "cuda":
            workers = min((os.cpu_count() or 2) - 1, MAX_LOADERS)
            loader = DataLoader(
                batches, None, sampler=steps, num_workers=workers, worker_init_fn=one_thread
            )
            yield from map(self._gradient, loader)
            return

        def half_gradient(step: int, half: int) -> tuple[float, list[Tensor]]:
            return self._gradient(batches.part(step, slice(half, None, 2)))

        # With half a batch on each half of the cores, none waits while crops are made.
        threads = torch.get_num_threads()
        with ThreadPoolExecutor(2, "half", torch.set_num_threads, (max(threads // 2, 1),)) as pool:
            for step in steps:
                first, second = pool.map(half_gradient, (step, step), (0, 1))
                means = [(a + b) / 2 for a, b in zip(first[1], second[1], strict=True)]
                yield (first[0] + second[0]) / 2, means
        torch.set_num_threads(threads)

    def _gradient(self, batch: Batch) -> tuple[float, list[Tensor]]:
        batch = batch.to(self.device)
        height, width = batch.images_bgr.shape[1:3]
        grid = torch.from_numpy(anchor_grid((width, height), self.network.strides)).to(self.device)
        with torch.autocast(self.device.type, self.precision, enabled=bool(self.precision)):
            images = self.network.normalised(batch.images_bgr)
            levels = self.network.backbone(images)
            logits, offsets, *masks = self.network.detect(levels)
            lessons = self.teacher.lessons(images) if self.teacher else batch.lessons
            loss = self.learners["pupil"](levels, lessons) if self.settings.teacher else 0
        loss += detection_loss(logits, offsets, grid, batch, bool(self.network.best_boxes))
        loss += sum(mask_loss(cells, batch) for cells in masks)
        if not loss.isfinite():
            raise InputError(f"training diverged at step {self.step}; lower learning_rate")
        return loss.item(), list(torch.autograd.grad(self.scaler.scale(loss), self.weights))

    def _learn(self, gradients: list[Tensor]) -> None:
        settings = self.settings
        decay = 0.02 + (1 - self.step / settings.steps) / settings.decay_share
        rate = settings.learning_rate * min((self.step + 1) / WARMUP_STEPS, 1, decay)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            # The fused optimiser needs a gradient laid out in memory as its weight is.
            weight.grad = torch.empty_like(weight).copy_(gradient)
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
            for group in optimiser.param_groups:
                group["lr"] = rate * (settings.backbone_rate_share if group["backbone"] else 1)
        torch.nn.utils.clip_grad_norm_(self.weights, 10.0)
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
        self.scaler.update()
        self.average.update_parameters(self.network)
        self.step += 1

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
            "learners": self.learners.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "step": self.step,
            "history": self.history,
            "hardness": torch.from_numpy(self.hardness),
        }
        write_checkpoint(self.checkpoint, state)


def _what_learns(settings: TrainingSettings) -> tuple[object, ...]:
    """The settings that a resumed run may not change."""
    frozen = settings.start != "random", not settings.backbone_rate_share
    return settings.architecture, settings.teacher, frozen


def _blend(averaged: Any, current: Any, count: Tensor | int) -> None:
    """A moving average whose memory grows with the run, up to 500 steps."""
    share = max(0.002, 10 / (int(count) + 20))
    # torch calls this once for each type of tensor.
    if averaged[0].is_floating_point():
        torch._foreach_lerp_(averaged, current, share)
    else:
        torch._foreach_copy_(averaged, current)
