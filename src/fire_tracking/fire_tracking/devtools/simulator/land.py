"""Hills, ground cover, trees, and things that look like fire but are not."""

from functools import cached_property

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels

# The cover repeats every TEXTURE_PX * PIXEL_M metres.
TEXTURE_PX, PIXEL_M = 1024, 0.35
CROWN_HEIGHTS_M = (5.0, 11.0)
GREENS_BGR = ((38, 78, 44), (48, 92, 62), (40, 66, 36), (58, 104, 84))
AUTUMN_BGR = ((40, 110, 170), (50, 140, 175), (42, 78, 140))


def fractal(rng: np.random.Generator, side: int, cells: tuple[int, ...]) -> Floats:
    """Noise of unit variance that tiles, with equal parts of each number of cells a side."""
    total = np.zeros((side, side), np.float32)
    for count in cells:
        coarse = np.pad(rng.standard_normal((count, count), dtype=np.float32), 2, "wrap")
        pad = 2 * side // count
        total += cv2.resize(coarse, (side + 2 * pad,) * 2, interpolation=cv2.INTER_CUBIC)[
            pad:-pad, pad:-pad
        ]
    return total / total.std()


class Land:
    def __init__(self, seed: int, clearings: Floats) -> None:
        """`clearings` are places where trees stand thinly."""
        self.seed, self.clearings = seed, clearings
        rng = np.random.default_rng([seed, 1])
        wavelengths_m, ways = np.geomspace(140, 900, 6), rng.uniform(0, 2 * np.pi, 6)
        self.waves = 2 * np.pi / wavelengths_m * np.stack([np.cos(ways), np.sin(ways)])
        self.phases, self.amplitudes_m = rng.uniform(0, 2 * np.pi, 6), wavelengths_m * 0.016

    def heights(self, east_north: Floats) -> Floats:
        return np.sin(east_north @ self.waves + self.phases) @ self.amplitudes_m

    def on_ground(self, east_north: Floats) -> Floats:
        return np.concatenate([east_north, self.heights(east_north)[..., None]], axis=-1)

    @cached_property
    def cover(self) -> Pixels:
        rng = np.random.default_rng([self.seed, 2])
        dryness = np.clip(0.5 + 0.35 * fractal(rng, TEXTURE_PX, (8, 32, 64)), 0, 1)[..., None]
        image = np.array([52, 84, 72]) * (1 - dryness) + np.array([84, 112, 128]) * dryness
        image *= 1 + 0.13 * fractal(rng, TEXTURE_PX, (128, 256, 512))[..., None]
        cover = np.clip(image, 0, 255).astype(np.uint8)
        along = np.arange(0, TEXTURE_PX + 1, 8)
        road = rng.uniform(130, 220) + 35 * np.sin(
            along * 4 * np.pi / TEXTURE_PX + rng.uniform(0, 6)
        )
        cv2.polylines(
            cover,
            [np.column_stack([along, road]).astype(np.int32)],
            False,
            (128, 148, 160),
            11,
            cv2.LINE_AA,
        )
        for x, y, radius, _ in self._trees:
            cv2.circle(
                cover,
                (int(x + radius / 2), int(y - radius / 2)),
                int(radius),
                (26, 40, 32),
                -1,
                cv2.LINE_AA,
            )
        for _ in range(14):  # Orange roofs, and wet ground that glares.
            x, y = rng.uniform(-200, 200, 2) % TEXTURE_PX
            corners = cv2.boxPoints(((x, y), rng.uniform(14, 30, 2).tolist(), rng.uniform(0, 180)))
            if np.linalg.norm(self._offsets_m(x, y), axis=1).min() < 15:
                continue
            colour = np.array(
                [60, 98, 190] if rng.random() < 0.7 else [235, 245, 250]
            ) * rng.uniform(0.85, 1)
            cv2.fillConvexPoly(cover, corners.astype(np.int32), colour.tolist(), cv2.LINE_AA)
            ridge = np.vstack([corners[:2], (corners[[1, 0]] + corners[[2, 3]]) / 2])
            cv2.fillConvexPoly(cover, ridge.astype(np.int32), (colour * 0.8).tolist(), cv2.LINE_AA)
        return cover

    @cached_property
    def crowns(self) -> list[Pixels]:
        """A slice through the trees at each of CROWN_HEIGHTS_M, as BGR and opacity."""
        rng = np.random.default_rng([self.seed, 4])
        leaves = fractal(rng, TEXTURE_PX, (128, 256, 512))
        layers = []
        for size, light in ((1.0, 0.8), (0.72, 1.1)):
            colour, solid = np.zeros((TEXTURE_PX, TEXTURE_PX, 3), np.uint8), np.zeros_like(leaves)
            for x, y, radius, shade in self._trees:
                centre, paint = (int(x), int(y)), (*GREENS_BGR, *AUTUMN_BGR)[int(shade)]
                cv2.circle(colour, centre, int(radius * size) + 3, paint, -1)
                cv2.circle(solid, centre, int(radius * size), (1.0,), -1)
            opacity = np.clip((cv2.blur(solid, (5, 5)) * (1 + 0.25 * leaves) - 0.45) * 5, 0, 1)
            lit = colour * (light * (1 + 0.2 * leaves))[..., None]
            layers.append(np.clip(np.dstack([lit, opacity * 255]), 0, 255).astype(np.uint8))
        return layers

    @cached_property
    def _trees(self) -> Floats:
        """Rows of x, y and radius in texture pixels, and a colour."""
        rng = np.random.default_rng([self.seed, 3])
        places = rng.uniform(0, TEXTURE_PX, (2600, 2))
        thickness = fractal(rng, 64, (4, 8))[tuple((places.T / TEXTURE_PX * 64).astype(int))]
        open_ground = np.array(
            [np.linalg.norm(self._offsets_m(*p), axis=1).min() < 14 for p in places]
        )
        places = places[
            rng.random(len(places)) < np.where(open_ground, 0.12, 0.55 + 0.35 * thickness)
        ]
        autumn = rng.random(len(places)) < rng.uniform(0.02, 0.15)
        shades = np.where(autumn, rng.integers(4, 7, len(places)), rng.integers(0, 4, len(places)))
        return np.column_stack([places, rng.uniform(6, 13, len(places)), shades])

    def _offsets_m(self, x_px: float, y_px: float) -> Floats:
        span_m = TEXTURE_PX * PIXEL_M
        return (
            np.array([x_px, y_px]) * PIXEL_M - self.clearings + span_m / 2
        ) % span_m - span_m / 2
