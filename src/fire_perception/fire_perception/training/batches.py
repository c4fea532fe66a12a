"""Training batches. Each is a function of the seed and its step, so a resumed run repeats none."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fire_perception.boxes import Floats
from fire_perception.frame import Size, size_of
from fire_perception.observation import Kind
from fire_perception.training.canvas import Canvas
from fire_perception.training.decoys import turn_crowns
from fire_perception.training.fire_lines import cut_out, paint_stripe, paste_line
from fire_perception.training.paste import paste, shows_no_flame_in_smoke
from fire_perception.training.photometric import degraded, relit, relit_in_halves
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.settings import TrainingSettings

CROP_SIZES_WH = ((320, 320), (352, 288), (416, 256), (288, 352))
# Small crops are cheap, but never show a flame or a plume that fills a whole frame.
LARGE_CROP_WH, LARGE_EVERY_STEPS = (576, 352), 5
VIEW_WEIGHT = {"aerial": 2.5, "tower": 2.0}
WILDLAND_WEIGHT = 1.5
EMPTY_WEIGHT = 0.6
AUTUMN_SHARE = 0.3
# Of the crops that paste, the shares with a fire line, a stripe and dark ground.
LINE_SHARE, STRIPE_SHARE, NIGHT_SHARE = 0.3, 0.15, 0.15
# Unless flames are sometimes seen by the dozen, a field of them is taken for flowers or leaves.
CROWDED_SHARE, CROWD = 0.04, 20
GROUND_SIDE_PX = (570, 800)
NINE_TILES_SHARE = 0.25
# Unless harmless pictures are also seen much enlarged, anything soft and featureless is smoke.
BLURRED_SHARE = 0.25


@dataclass(frozen=True)
class Batch:
    images_bgr: Tensor
    # Rows of left, top, right, bottom, kind, image.
    objects: Tensor
    unknown: Tensor
    lessons: Tensor
    flames: Tensor
    flames_known: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device) for part in vars(self).values()))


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
        self.lesson_depth = 0 if pictures[0].lesson is None else pictures[0].lesson.shape[-1]
        weights = np.array([_weight(picture) for picture in pictures]) * (1 + 20 * hardness)

        def pool(chosen: Sequence[float]) -> Pool:
            return Pool(pictures, weights * np.array(chosen))

        self.everything = Pool(pictures, weights)
        self.empty = pool([p.is_empty for p in pictures])
        # Any fire-free picture serves, or the model learns that its like never burns.
        self.ground = pool([p.is_empty * (4 if p.is_aerial else 1) for p in pictures])
        self.donors = {
            Kind.FIRE: pool([Kind.FIRE in p.kinds for p in pictures]),
            Kind.SMOKE: pool(
                [Kind.SMOKE in p.kinds and shows_no_flame_in_smoke(p) for p in pictures]
            ),
        }

    def __getitem__(self, step: int) -> Batch:
        return self.part(step, slice(None))

    def part(self, step: int, which: slice) -> Batch:
        size_wh, count = CROP_SIZES_WH[step % len(CROP_SIZES_WH)], self.settings.batch_size
        if step % LARGE_EVERY_STEPS == LARGE_EVERY_STEPS - 1:
            size_wh, count = LARGE_CROP_WH, max(2, count // 2)
        seeds = ([self.settings.seed, step, index] for index in range(count)[which])
        crops = [self.crop(np.random.default_rng(seed), size_wh) for seed in seeds]
        return Batch(
            torch.from_numpy(np.stack([crop.image for crop in crops])),
            _numbered([crop.objects for crop in crops]),
            _numbered([crop.unknown for crop in crops]),
            torch.from_numpy(np.stack([crop.lesson for crop in crops])),
            torch.from_numpy(np.stack([crop.flames for crop in crops])),
            torch.from_numpy(np.stack([crop.flames_known for crop in crops])),
        )

    def crop(self, rng: np.random.Generator, size_wh: Size) -> Canvas:
        canvas, large = Canvas.blank(size_wh, self.lesson_depth), size_wh == LARGE_CROP_WH
        if self.ground and rng.random() < self.settings.paste_share:
            self._paste_on_ground(rng, canvas)
        elif rng.random() < self.settings.mosaic_share * (0.5 if large else 1):
            self._mosaic(rng, canvas)
        else:
            long_side_px = max(size_wh) * rng.uniform(0.85, 1.2 if large else 1.6)
            picture = self.everything.draw(rng)
            if picture.is_empty and rng.random() < BLURRED_SHARE:
                long_side_px *= rng.uniform(2, 5)
            canvas.place(rng, picture, long_side_px, (0, 0, *size_wh))
        if self.settings.yoco:
            canvas.image = relit_in_halves(rng, canvas.image)
        else:
            canvas.image = degraded(rng, relit(rng, canvas.image))
        return canvas

    def _mosaic(self, rng: np.random.Generator, canvas: Canvas) -> None:
        """Pictures shrunk to about their tile, which makes flames small in real surroundings."""
        count = 3 if rng.random() < NINE_TILES_SHARE else 2
        edges = np.arange(count + 1.0)[:, None].repeat(2, axis=1)
        edges[1:-1] += rng.uniform(-0.3, 0.3, (count - 1, 2))
        xs, ys = (edges / count * size_of(canvas.image)).astype(int).T.tolist()
        for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
            long_side_px = max(right - left, bottom - top) * rng.uniform(1.2, 1.9)
            canvas.place(rng, self.everything.draw(rng), long_side_px, (left, top, right, bottom))

    def _paste_on_ground(self, rng: np.random.Generator, canvas: Canvas) -> None:
        whole = (0, 0, *size_of(canvas.image))
        canvas.place(rng, self.ground.draw(rng), rng.uniform(*GROUND_SIDE_PX), whole)
        canvas.lesson[:] = 0  # The teacher saw nothing of what is pasted.
        if rng.random() < AUTUMN_SHARE:
            turn_crowns(rng, canvas.image)
        if rng.random() < STRIPE_SHARE:
            paint_stripe(rng, canvas.image)
        if rng.random() < NIGHT_SHARE:
            canvas.image = cv2.convertScaleAbs(canvas.image, alpha=rng.uniform(0.08, 0.5))
        burning = self.donors[Kind.FIRE]
        for _ in range(3 if burning and rng.random() < LINE_SHARE else 0):
            if (flame := cut_out(rng, burning.draw(rng))) is not None:
                paste_line(rng, canvas, flame)
                return
        flames = CROWD if rng.random() < CROWDED_SHARE else 2
        for kind, donors, copies in ((Kind.SMOKE, 0.35, 1), (Kind.FIRE, 2.3, flames)):
            for pool in (self.empty, self.donors[kind]):
                count = rng.poisson(donors) if pool else 0
                for _ in range(min(count, 1) if kind == Kind.SMOKE else count):
                    paste(rng, canvas, pool.draw(rng), kind, copies)


def _numbered(rows_by_image: list[list[list[float]]]) -> Tensor:
    rows = [[*row, image] for image, own in enumerate(rows_by_image) for row in own]
    return torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)


def _weight(picture: LabelledPicture) -> float:
    weight = VIEW_WEIGHT.get(picture.tags.get("view", ""), 1.0)
    if picture.is_empty:
        return weight * EMPTY_WEIGHT
    return weight * (WILDLAND_WEIGHT if picture.tags.get("wildland") else 1.0)
