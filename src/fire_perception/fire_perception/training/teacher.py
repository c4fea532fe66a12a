"""A teacher: the backbone also learns how DINOv2 (Oquab et al., 2023) describes each place.

Boxes alone let a small network forget what everything else looks like, and learn its few
pictures by heart. The teacher is far more work, so on a CPU it sees each picture once,
beforehand. On a GPU it sees every crop.
"""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fire_perception.frame import resized, size_of
from fire_perception.models.backbones import dinov2
from fire_perception.models.layers import Normaliser, conv, doubled
from fire_perception.sources.images import read_image
from fire_perception.training.canvas import LESSON_STRIDE_PX
from fire_perception.training.pictures import LabelledPicture, thinned

log = logging.getLogger("firetrack")

PATCH_PX, PATCHES = 14, 24
# Of the teacher's 384 numbers for a place, this many principal components are kept.
COMPONENTS, COMPONENT_PICTURES = 128, 200
# This makes its gradient in the backbone about half that of the boxes.
LOSS_WEIGHT = 8.0


class Teacher:
    """Describes each place of a picture by the principal components of DINOv2's features."""

    def __init__(
        self, pictures: Sequence[LabelledPicture], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.dtype = device, dtype
        self.network, self.normalised = dinov2().to(device, dtype).eval(), Normaliser().to(device)
        some = thinned(pictures, COMPONENT_PICTURES)
        places = torch.cat([self._of_picture(picture).flatten(0, 1) for picture in some])
        self.mean = places.mean(0)
        self.axes = torch.linalg.eigh(places.T.cov()).eigenvectors[:, -COMPONENTS:]

    def lesson(self, picture: LabelledPicture) -> Tensor:
        return (self._of_picture(picture) - self.mean) @ self.axes

    def lessons(self, images: Tensor) -> Tensor:
        """For normalised crops, as a `Canvas` would hold them."""
        size_hw = [side // LESSON_STRIDE_PX * PATCH_PX for side in images.shape[2:]]
        features = self._features(nn.functional.interpolate(images, size_hw, mode="bilinear"))
        return (features.permute(0, 2, 3, 1) - self.mean) @ self.axes

    def _of_picture(self, picture: LabelledPicture) -> Tensor:
        image = read_image(picture.path)
        scale = min(PATCHES / max(size_of(image)), 1 / PATCH_PX)
        columns, rows = (max(2, round(side * scale)) for side in size_of(image))
        pixels = torch.from_numpy(resized(image, (columns * PATCH_PX, rows * PATCH_PX)))
        features = self._features(self.normalised(pixels[None].to(self.device)))
        square = nn.functional.interpolate(features, (PATCHES, PATCHES), mode="bilinear")
        return square[0].permute(1, 2, 0)

    @torch.no_grad()
    def _features(self, images: Tensor) -> Tensor:
        (features,) = self.network.forward_intermediates(
            images.to(self.dtype), 1, norm=True, intermediates_only=True
        )
        return features.float()


def with_lessons(
    pictures: Sequence[LabelledPicture], cache: Path, device: torch.device, dtype: torch.dtype
) -> list[LabelledPicture]:
    named = "\n".join(str(picture.path.resolve()) for picture in pictures)
    path = cache / f"lessons-{hashlib.sha256(named.encode()).hexdigest()[:12]}.npy"
    if not path.exists():
        log.warning("the teacher is looking at %d pictures", len(pictures))
        teacher, shape = (
            Teacher(pictures, device, dtype),
            (len(pictures), PATCHES, PATCHES, COMPONENTS),
        )
        # Written in turn and not mapped, so that a full disk is an error and not a crash.
        with path.with_suffix(".partial").open("wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f2", "fortran_order": False, "shape": shape}
            )
            for picture in pictures:
                file.write(teacher.lesson(picture).half().numpy().tobytes())
        path.with_suffix(".partial").replace(path)
    lessons = np.load(path, mmap_mode="r")
    return [replace(p, lesson=lesson) for p, lesson in zip(pictures, lessons, strict=True)]


class Pupil(nn.Module):
    """Guesses the lesson from the backbone's last two levels. It is not exported."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.guess = nn.Sequential(conv(sum(channels[-2:]), 256), nn.Conv2d(256, COMPONENTS, 1))

    def forward(self, levels: list[Tensor], lessons: Tensor) -> Tensor:
        """The loss. A place with no lesson is all zeros, and gives no gradient."""
        guess = self.guess(torch.cat([levels[-2], doubled(levels[-1])], dim=1)).permute(0, 2, 3, 1)
        alike = nn.functional.cosine_similarity(guess.float(), lessons.float(), dim=-1)
        return LOSS_WEIGHT * (lessons.any(-1).float() - alike).mean()
