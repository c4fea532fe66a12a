"""Fits TC and writes it as ONNX."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fire_perception.mot.sequence import Sequence
from fire_perception.settings import Group, setting
from fire_perception.training.export import traced
from fire_tracking.tracker.table import HISTORY, MEMORY_WIDTH
from fire_tracking.tracker.tc import BOX_FEATURES, METADATA, STEP_FEATURES
from fire_tracking.tracker.training.tc_network import TcNetwork
from fire_tracking.tracker.training.tc_samples import NEGATIVES, POSITIVES, Sampler, Samples

# Every fifth sequence is held out, if there are that many.
HELD_OUT = 5


class TcSettings(Group):
    steps: int = setting(1000, "Batches to train on.", 1, 10**7)
    batch_size: int = setting(96, "Histories in a batch; each is asked about ten boxes.", 2, 65536)
    learning_rate: float = setting(0.004, "AdamW's peak rate.", 1e-6, 0.1)
    seed: int = setting(0, "Seeds the first weights and every batch.", 0, 2**31)


class TcTrainer:
    def __init__(self, sequences: list[Sequence], settings: TcSettings) -> None:
        self.settings, self.rng = settings, np.random.default_rng(settings.seed)
        held = sequences[HELD_OUT - 1 :: HELD_OUT]
        self.train = Sampler([sequence for sequence in sequences if sequence not in held])
        self.val = Sampler(held) if held else None
        torch.manual_seed(settings.seed)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = TcNetwork(fused=self.device.type == "cuda").to(self.device)

    def losses(self) -> Iterator[float]:
        rate, steps = self.settings.learning_rate, self.settings.steps
        optimiser = torch.optim.AdamW(self.network.parameters(), rate, fused=True)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / 30, 1, 1.5 * (1 - step / steps)
            )
            samples = self.train.draw(self.rng, self.settings.batch_size)
            loss = binary_cross_entropy_with_logits(*self._judged(samples))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            optimiser.step()
            yield loss.item()

    @torch.no_grad()
    def held_out_accuracy(self) -> float | None:
        if self.val is None:
            return None
        logits, labels = self._judged(self.val.draw(np.random.default_rng(0), 2000))
        return 100 * float(((logits > 0) == labels).float().mean())

    def export(self, path: Path) -> None:
        plain = TcNetwork()
        plain.load_state_dict(self.network.state_dict())
        example = {
            "history": torch.zeros(3, HISTORY - 1, STEP_FEATURES),
            "pairs": torch.zeros(7, MEMORY_WIDTH + BOX_FEATURES),
        }
        sizes = tuple({0: torch.export.Dim(name)} for name in ("tracks", "count"))
        model = traced(plain, example, output_names=["memory", "chance"], dynamic_shapes=sizes)
        onnx.helper.set_model_props(model, METADATA)
        onnx.save(model, path)

    def _judged(self, samples: Samples) -> tuple[Tensor, Tensor]:
        histories, candidates, labels = (
            torch.from_numpy(x).to(self.device) for x in vars(samples).values()
        )
        memory = self.network.encode(histories).repeat_interleave(POSITIVES + NEGATIVES, dim=0)
        return self.network.logits(memory, candidates), labels
