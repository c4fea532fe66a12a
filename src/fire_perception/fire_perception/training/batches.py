"""Training batches. Each is a function of the seed and its step, so a resumed run repeats none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fire_perception.boxes import Floats
from fire_perception.frame import Size, size_of
from fire_perception.observation import Kind
from fire_perception.training.canvas import Canvas
from fire_perception.training.decoys import turn_crowns
from fire_perception.training.paste import paste, shows_no_flame_in_smoke
from fire_perception.training.photometric import degraded, relit, relit_in_halves
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.settings import TrainingSettings

CROP_SIZES_WH = ((320, 320), (352, 288), (416, 256), (288, 352))
VIEW_WEIGHT = {"aerial": 2.5, "tower": 2.0}
WILDLAND_WEIGHT = 1.5
EMPTY_WEIGHT = 0.6
AUTUMN_SHARE = 0.4
# A picture's long side as the network sees it in use.
LONG_SIDE_PX = 540


@dataclass(frozen=True)
class Batch:
    images_bgr: Tensor
    # For each image, rows of left, top, right, bottom, kind.
    objects: list[Tensor]
    unknown: list[Tensor]


class Pool:
    """Pictures to draw from, by weight."""

    def __init__(self, pictures: Sequence[LabelledPicture], weights: Floats) -> None:
        self.pictures, self.cumulative = pictures, np.cumsum(weights)

    def __bool__(self) -> bool:
        return bool(self.cumulative[-1] > 0)

    def draw(self, rng: np.random.Generator) -> LabelledPicture:
        point = rng.random() * self.cumulative[-1]
        return self.pictures[np.searchsorted(self.cumulative, point, side="right")]


class Batches(Dataset[Batch]):
    def __init__(
        self, pictures: Sequence[LabelledPicture], hardness: Floats, settings: TrainingSettings
    ) -> None:
        """`hardness` is each empty picture's highest score so far, and 0 for the others."""
        self.settings = settings
        weights = np.array([_weight(picture) for picture in pictures]) * (1 + 12 * hardness)

        def pool(chosen: Sequence[float]) -> Pool:
            return Pool(pictures, weights * np.array(chosen))

        self.everything = Pool(pictures, weights)
        self.empty = pool([p.is_empty for p in pictures])
        self.ground = pool([p.is_empty * (4 if p.is_aerial else 1) for p in pictures])
        self.donors = {
            Kind.FIRE: pool([Kind.FIRE in p.kinds for p in pictures]),
            Kind.SMOKE: pool(
                [Kind.SMOKE in p.kinds and shows_no_flame_in_smoke(p) for p in pictures]
            ),
        }

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.settings.seed, step])
        size_wh = CROP_SIZES_WH[step % len(CROP_SIZES_WH)]
        crops = [self.crop(rng, size_wh) for _ in range(self.settings.batch_size)]
        return Batch(
            torch.from_numpy(np.stack([crop.image for crop in crops])),
            [torch.tensor(crop.objects, dtype=torch.float32).reshape(-1, 5) for crop in crops],
            [torch.tensor(crop.unknown, dtype=torch.float32).reshape(-1, 5) for crop in crops],
        )

    def crop(self, rng: np.random.Generator, size_wh: Size) -> Canvas:
        canvas = Canvas.blank(size_wh)
        if self.ground and rng.random() < self.settings.paste_share:
            self._paste_on_ground(rng, canvas)
        elif rng.random() < self.settings.mosaic_share:
            self._mosaic(rng, canvas)
        else:
            long_side_px = LONG_SIDE_PX * rng.uniform(0.6, 1.15)
            canvas.place(rng, self.everything.draw(rng), long_side_px, (0, 0, *size_wh))
        if self.settings.yoco:
            canvas.image = relit_in_halves(rng, canvas.image)
        else:
            canvas.image = degraded(rng, relit(rng, canvas.image))
        return canvas

    def _mosaic(self, rng: np.random.Generator, canvas: Canvas) -> None:
        """Four pictures, most of them shrunk to about their tile, which makes flames small."""
        width, height = size_of(canvas.image)
        x, y = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
        for rect in ((0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)):
            tile_px = max(rect[2] - rect[0], rect[3] - rect[1])
            canvas.place(rng, self.everything.draw(rng), tile_px * rng.uniform(1.2, 2.1), rect)

    def _paste_on_ground(self, rng: np.random.Generator, canvas: Canvas) -> None:
        whole = (0, 0, *size_of(canvas.image))
        canvas.place(rng, self.ground.draw(rng), LONG_SIDE_PX * rng.uniform(0.9, 1.6), whole)
        if rng.random() < AUTUMN_SHARE:
            turn_crowns(rng, canvas.image)
        for kind, donors, copies in ((Kind.SMOKE, 0.35, 1), (Kind.FIRE, 2.3, 2)):
            for pool in (self.empty, self.donors[kind]):
                count = rng.poisson(donors) if pool else 0
                for _ in range(min(count, 1) if kind == Kind.SMOKE else count):
                    paste(rng, canvas, pool.draw(rng), kind, copies)


def _weight(picture: LabelledPicture) -> float:
    weight = VIEW_WEIGHT.get(picture.tags.get("view", ""), 1.0)
    if picture.is_empty:
        return weight * EMPTY_WEIGHT
    return weight * (WILDLAND_WEIGHT if picture.tags.get("wildland") else 1.0)
