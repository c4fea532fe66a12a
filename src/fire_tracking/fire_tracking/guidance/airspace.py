"""Where guidance may take the aircraft."""

from dataclasses import dataclass

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.terrain import Relief
from fire_tracking.guidance.settings import GuidanceSettings

PATH_STEP_M = 2.0
# The ground is judged this far to each side of a path, for the aircraft's error and the slope.
SWATH_M = 10.0
_AROUND = SWATH_M * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])


@dataclass(frozen=True)
class Airspace:
    settings: GuidanceSettings
    home: Floats
    # Rows of east, north and the radius to keep out of.
    keep_out: Floats
    relief: Relief | None
    # The highest ground known of, which stands for all ground that the elevation model lacks.
    highest_ground_m: float

    def margins_m(self, points: Floats) -> Floats:
        """For each point, how far it is inside each horizontal limit: the fires, then the fence."""
        from_fires = (
            np.linalg.norm(points[:, None] - self.keep_out[:, :2], axis=-1) - self.keep_out[:, 2]
        )
        in_fence = self.settings.max_distance_m - np.linalg.norm(points - self.home[:2], axis=-1)
        return np.column_stack([from_fires, in_fence])

    def ground_m(self, points: Floats) -> Floats:
        """The highest ground about each point; NaN where it is not known."""
        if self.relief is None:
            return np.full(len(points), np.nan)
        return self.relief.heights(points[:, None] + _AROUND).max(1)

    def floor_m(self, points: Floats) -> Floats:
        ground_m = self.ground_m(points)
        ground_m[np.isnan(ground_m)] = self.highest_ground_m
        return ground_m + self.settings.canopy_m + self.settings.min_height_m

    def ceiling_m(self, points: Floats) -> Floats:
        """NaN off the elevation model. The pilot may have chosen to be higher than the limit."""
        if self.relief is None:
            return np.full(len(points), np.nan)
        ground_m = self.relief.heights(np.vstack([self.home[:2], points]))
        return ground_m[1:] + np.fmax(self.settings.max_height_m, self.home[2] - ground_m[0])

    def permits(self, position: Floats, end: Floats) -> bool:
        """Whether the straight, level path is within the limits, or no further outside than now.

        The ceiling is not one of them, since it gives way to the floor.
        """
        path = between(position[:2], end)
        path = np.insert(path, 1, path[0] + 0.01 * (path[1] - path[0]), axis=0)  # How it sets out.
        margins = np.column_stack([self.margins_m(path), position[2] - self.floor_m(path)])
        if (margins[1:] < np.minimum(margins[0], 0) - 1e-9).any():
            return False
        # Over unknown ground, only the pilot's own height is trusted.
        return bool(position[2] >= self.home[2] - 0.05 or np.isfinite(self.ground_m(path)).all())

    def orbit_radius_m(self, centre: Floats, wanted_m: float) -> float:
        """The least radius from `wanted_m` whose circle touches no fire's keep-out."""
        apart_m = np.linalg.norm(self.keep_out[:, :2] - centre, axis=1)
        for inner_m, outer_m in sorted(
            zip(apart_m - self.keep_out[:, 2], apart_m + self.keep_out[:, 2], strict=True)
        ):
            if inner_m - 3 < wanted_m < outer_m + 3:
                wanted_m = outer_m + 3
        return wanted_m


def between(start: Floats, end: Floats) -> Floats:
    return np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / PATH_STEP_M))
