"""The height of the ground in `map`, and where rays meet it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import Origin

# Heights above sea level at rows of longitude and latitude; NaN where there is no data.
Elevation = Callable[[Floats], Floats]

CELL_M, TILE_CELLS = 4.0, 64
MARCH_M, MARCH_STEPS = 4.0, 64


class Terrain(Protocol):
    def heights(self, east_north: Floats) -> Floats: ...

    def sigmas(self, east_north: Floats) -> Floats: ...

    def ranges(self, start: Floats, rays: Floats, limit_m: float) -> Floats:
        """The distance along each ray to the ground; NaN where it meets none."""


@dataclass(frozen=True)
class Level:
    up_m: float
    sigma_m: float
    # Where a range finder measured it. The doubt then grows with the distance from there.
    measured_at: Floats | None = None

    def heights(self, east_north: Floats) -> Floats:
        return np.full(east_north.shape[:-1], self.up_m)

    def sigmas(self, east_north: Floats) -> Floats:
        if self.measured_at is None:
            return np.full(east_north.shape[:-1], self.sigma_m)
        # The beam may have stopped at a crown, and hills slope by about one in six.
        return 5 + np.linalg.norm(east_north - self.measured_at, axis=-1) / 6

    def ranges(self, start: Floats, rays: Floats, limit_m: float) -> Floats:
        ranges = (start[2] - self.up_m) / np.maximum(-rays[:, 2], 1e-9)
        return np.where((ranges > 0) & (ranges <= limit_m), ranges, np.nan)


class Relief:
    """An elevation model, resampled into `map` one tile at a time as it is needed."""

    def __init__(self, elevation: Elevation, origin: Origin, amsl_m: float, sigma_m: float) -> None:
        self.elevation, self.origin, self.amsl_m, self.sigma_m = elevation, origin, amsl_m, sigma_m
        self._tile = lru_cache(maxsize=1024)(self._read_tile)

    def heights(self, east_north: Floats) -> Floats:
        cells = east_north.reshape(-1, 2) / CELL_M
        tiles = np.floor(cells / TILE_CELLS)
        within = np.minimum(cells - tiles * TILE_CELLS, TILE_CELLS - 1e-6)
        corner = within.astype(int)
        keys, heights = tiles[:, 0] + 1j * tiles[:, 1], np.empty(len(cells))
        for key in np.unique(keys):
            (rows,) = (keys == key).nonzero()
            grid, (x, y) = self._tile(key), corner[rows].T
            east, north = (within[rows] - corner[rows]).T
            near = grid[x, y] + east * (grid[x + 1, y] - grid[x, y])
            far = grid[x, y + 1] + east * (grid[x + 1, y + 1] - grid[x, y + 1])
            heights[rows] = near + north * (far - near)
        return heights.reshape(east_north.shape[:-1])

    def sigmas(self, east_north: Floats) -> Floats:
        return np.full(east_north.shape[:-1], self.sigma_m)

    def ranges(self, start: Floats, rays: Floats, limit_m: float) -> Floats:
        ranges = np.full(len(rays), np.nan)
        (rows,) = (rays[:, 2] < 0).nonzero()
        steps = np.arange(MARCH_STEPS + 1) * MARCH_M
        while len(rows) and steps[0] < limit_m:
            points = start + rays[rows, None] * steps[:, None]
            clearance = points[..., 2] - self.heights(points[..., :2])
            under = clearance <= 0
            ended, first = under.any(1), under.argmax(1)
            above, below = (clearance[np.arange(len(rows)), first - back] for back in (1, 0))
            # A ray that starts underground, or comes out of a hole in the data there, stays NaN.
            hit = ended & (first > 0)
            ranges[rows[hit]] = steps[first[hit] - 1] + MARCH_M * above[hit] / (above - below)[hit]
            rows, steps = rows[~ended], steps + MARCH_STEPS * MARCH_M
        return np.where(ranges <= limit_m, ranges, np.nan)

    def _read_tile(self, key: complex) -> Floats:
        steps = np.arange(TILE_CELLS + 1)
        grid = np.meshgrid(
            key.real * TILE_CELLS + steps, key.imag * TILE_CELLS + steps, indexing="ij"
        )
        lonlat = self.origin.to_lonlat(np.stack(grid, axis=-1).reshape(-1, 2) * CELL_M)
        return self.elevation(lonlat).reshape(len(steps), -1) - self.amsl_m


def relief_at(elevation: Elevation | None, origin: Origin | None, sigma_m: float) -> Relief | None:
    """The elevation model in `map`, if there is one and the height of the origin can be told."""
    if elevation is None or origin is None:
        return None
    if origin.on_ground:
        here_m = float(elevation(np.array([[origin.longitude_deg, origin.latitude_deg]]))[0])
        if np.isfinite(here_m):
            return Relief(elevation, origin, here_m, sigma_m)
    if origin.amsl_m is None:
        return None
    return Relief(elevation, origin, origin.amsl_m, float(np.hypot(sigma_m, origin.height_sigma_m)))
