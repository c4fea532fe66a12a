"""The second look learns from mined crops, and from how DINOv2 describes each of them."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity

from fire_perception.detector.detector import Detector
from fire_perception.detector.model_file import write_model
from fire_perception.frame import resized
from fire_perception.models.backbones import dinov2
from fire_perception.models.crop_classifier import CropClassifier
from fire_perception.models.layers import Normaliser
from fire_perception.observation import Kind
from fire_perception.second_look.classifier import METADATA
from fire_perception.second_look.crops import CROP_SIDE_PX
from fire_perception.training.checkpoint import read_checkpoint, write_checkpoint
from fire_perception.training.datasets.dataset import Dataset
from fire_perception.training.export import halved, traced
from fire_perception.training.hardware import fastest_precision, quicken_depthwise
from fire_perception.training.photometric import degraded, relit
from fire_perception.training.second_look.samples import Sample, from_pastes, from_pictures
from fire_perception.training.settings import SecondLookSettings

TEACHER_SIDE_PX, TEACHER_WIDTH, TEACHER_WEIGHT = 112, 768, 2.0
WARMUP_STEPS, CHECKPOINT_STEPS = 100, 200
# Some labels are wrong, and no single look should outvote all the others.
SMOOTHING = 0.01
KEPT_SHARE = 0.97


class SecondLookTrainer:
    """Keeps its crops and its checkpoint in `folder`, and resumes from them."""

    def __init__(self, settings: SecondLookSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.bfloat16 = fastest_precision(self.device) == torch.bfloat16
        torch.manual_seed(settings.seed)
        self.checkpoint, self.step = folder / "second_look.pt", 0
        self.network = CropClassifier(settings.pretrained and not self.checkpoint.exists())
        self.learners = nn.ModuleList([self.network, nn.Linear(self.network.width, TEACHER_WIDTH)])
        self.learners.to(self.device)
        quicken_depthwise(self.network, self.device)
        self.optimiser = torch.optim.AdamW(self.learners.parameters(), weight_decay=0.05)
        if self.checkpoint.exists():
            saved = read_checkpoint(self.checkpoint)
            self.learners.load_state_dict(saved["learners"])
            self.optimiser.load_state_dict(saved["optimiser"])
            self.step = saved["step"]

    def mine(self, data: Dataset, detector: Detector) -> Iterator[None]:
        """Yields after each picture."""
        rng = np.random.default_rng(self.settings.seed)
        sources = {
            "val": from_pictures(rng, detector, data.val, far=False),
            "train": chain(
                from_pictures(rng, detector, data.train, far=True),
                from_pastes(rng, detector, data.train, self.settings.pastes),
            ),
        }
        for split, source in sources.items():
            if not (path := self.folder / f"{split}_crops.pt").exists():
                samples: list[Sample] = []
                for more in source:
                    samples += more
                    yield
                write_checkpoint(path, self._stacked(samples))

    def losses(self) -> Iterator[float]:
        samples, settings = read_checkpoint(self.folder / "train_crops.pt"), self.settings
        # Half of what each kind is shown is real, so that log odds of 0 favour neither answer.
        groups = (2 * samples["kinds"] + samples["real"]).numpy()
        weights = np.where(groups // 2 == Kind.FIRE, 3, 1) / np.bincount(groups)[groups]
        self.network.train()
        while self.step < settings.steps:
            rng = np.random.default_rng([settings.seed, self.step])
            rows = rng.choice(len(groups), settings.batch_size, p=weights / weights.sum())
            crops = np.stack([_varied(rng, crop) for crop in samples["crops"][rows].numpy()])
            kinds, real, taught = (
                samples[name][rows].to(self.device) for name in ("kinds", "real", "teacher")
            )
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                features = self.network.features(torch.from_numpy(crops).to(self.device))
                logits, guess = self.network.kinds(features), self.learners[1](features)
            target = real * (1 - 2 * SMOOTHING) + SMOOTHING
            loss = binary_cross_entropy_with_logits(
                logits.gather(1, kinds[:, None])[:, 0].float(), target
            )
            loss += TEACHER_WEIGHT * (1 - cosine_similarity(guess.float(), taught.float())).mean()
            self._learn(loss)
            yield loss.item()

    def scores(self) -> dict[str, dict[str, float]]:
        """On the validation pictures: the false boxes removed when KEPT_SHARE of the true stay."""
        samples, table = read_checkpoint(self.folder / "val_crops.pt"), {}
        self.network.eval()
        with torch.inference_mode():
            parts = [self.network(part.to(self.device)) for part in samples["crops"].split(64)]
        for kind in Kind:
            logits, chosen = torch.cat(parts)[:, kind].cpu(), samples["kinds"] == kind
            true, false = logits[chosen & samples["real"]], logits[chosen & ~samples["real"]]
            if len(true) and len(false):
                removed = (false < true.quantile(1 - KEPT_SHARE)).float().mean().item()
                table[kind.name.lower()] = {
                    "true crops": len(true),
                    "false crops": len(false),
                    f"% of false removed, keeping {KEPT_SHARE:.0%} of true": 100 * removed,
                }
        return table

    def export(self, path: Path) -> None:
        example = {"crops": torch.zeros((1, CROP_SIDE_PX, CROP_SIDE_PX, 3), dtype=torch.uint8)}
        network = CropClassifier(False)
        network.load_state_dict(self.network.state_dict())
        model = halved(traced(network, example, output_names=["logits"], optimize=False))
        write_model(model, METADATA, path)

    def _learn(self, loss: Tensor) -> None:
        self.step += 1
        decay = 0.5 + 0.5 * math.cos(math.pi * (self.step - 1) / self.settings.steps)
        for group in self.optimiser.param_groups:
            group["lr"] = self.settings.learning_rate * min(self.step / WARMUP_STEPS, decay)
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.learners.parameters(), 2.0)
        self.optimiser.step()
        if self.step % CHECKPOINT_STEPS == 0 or self.step == self.settings.steps:
            state = {
                "learners": self.learners.state_dict(),
                "optimiser": self.optimiser.state_dict(),
            }
            write_checkpoint(self.checkpoint, state | {"step": self.step})

    def _stacked(self, samples: list[Sample]) -> dict[str, Tensor]:
        crops = np.array([crop for crop, _, _ in samples], np.uint8)
        crops = crops.reshape(-1, CROP_SIDE_PX, CROP_SIDE_PX, 3)
        taught = torch.zeros((len(crops), TEACHER_WIDTH))
        return {
            "crops": torch.from_numpy(crops),
            "kinds": torch.tensor([int(kind) for _, kind, _ in samples]),
            "real": torch.tensor([real for _, _, real in samples]),
            "teacher": (self._described(crops) if self.settings.pretrained else taught).half(),
        }

    @torch.no_grad()
    def _described(self, crops: np.ndarray) -> Tensor:
        """The teacher's summary of each crop and its mean over the middle, less their averages."""
        dtype = torch.bfloat16 if self.bfloat16 else torch.float32
        teacher, normalised, rows = dinov2().to(self.device, dtype).eval(), Normaliser(), []
        for part in np.array_split(crops, len(crops) // 32 + 1):
            pixels = np.stack([resized(crop, (TEACHER_SIDE_PX,) * 2) for crop in part])
            images = normalised(torch.from_numpy(pixels)).to(self.device, dtype)
            tokens = teacher.forward_features(images).float().cpu()
            middle = tokens[:, 1:].unflatten(1, (8, 8))[:, 3:5, 3:5].mean((1, 2))
            rows.append(torch.cat([tokens[:, 0], middle], dim=1))
        features = torch.cat(rows)
        return features - features.mean(0)


def _varied(rng: np.random.Generator, crop: np.ndarray) -> np.ndarray:
    left, top, right, bottom = rng.integers(0, 9, 4).tolist()
    crop = resized(
        crop[top : CROP_SIDE_PX - bottom, left : CROP_SIDE_PX - right], (CROP_SIDE_PX, CROP_SIDE_PX)
    )
    # Seen from above, a flame leans any way.
    crop = np.rot90(crop[:, :: rng.choice([-1, 1])], rng.choice(4, p=[0.85, 0.05, 0.05, 0.05]))
    crop = np.ascontiguousarray(crop)
    return degraded(rng, relit(rng, crop)) if rng.random() < 0.7 else crop
