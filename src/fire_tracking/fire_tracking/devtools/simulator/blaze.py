"""The fire itself: a front that spreads with the wind, and spot fires that stand still."""

from dataclasses import dataclass

import numpy as np
import shapely

from fire_perception.boxes import Floats, Ints
from fire_tracking.columns import Columns
from fire_tracking.devtools.simulator.settings import Shape

BLOBS, UNBROKEN_FLAMES = 9, 72
LINE_M = 150.0
# How deep the bays between fingers are, as a share of its size.
FINGER_SHARE = 0.4
# The front is an ellipse. As shares of the head's rate, its back and its flanks move at:
BACKING, FLANKING = 0.1, 0.35
FIRST_RADIUS_M = 9.0


@dataclass
class Flames(Columns):
    ids: Ints
    # 1 is the front; spot fires follow.
    fire_ids: Ints
    east_north: Floats
    radii_m: Floats
    heights_m: Floats


class Blaze:
    def __init__(self, seed: int, age_s: float, shape: Shape = "blobs") -> None:
        self.age_s, self.shape = age_s, shape
        self.front_flames = front = BLOBS if shape == "blobs" else UNBROKEN_FLAMES
        rng = np.random.default_rng([seed, 5])
        self.direction_rad, self.rate_m_s = rng.uniform(-np.pi, np.pi), rng.uniform(0.2, 0.5)
        self.way = np.array([np.cos(self.direction_rad), np.sin(self.direction_rad)])
        self.wind_m_s = self.way * rng.uniform(2, 4)
        self.start = -16 * self.way
        # One spot fire downwind, and the rest around.
        turns = self.direction_rad + np.array([0.62, -1.45, 1.9, 3.0]) + rng.uniform(-0.1, 0.1, 4)
        distances_m = rng.uniform(44, 56, 4)
        self.spots = np.column_stack([np.cos(turns), np.sin(turns)]) * distances_m[:, None]
        # Each spot has a second flame, which splits off and merges back.
        count = front + 2 * len(self.spots)
        self.angles = np.linspace(-np.pi, np.pi, front, endpoint=False) + np.pi / front
        self.radii_m, self.slimness = rng.uniform(1.2, 2.6, count), rng.uniform(1.8, 3.0, count)
        self.phases, self.beats = rng.uniform(0, 7, (count, 4)), rng.uniform(0.7, 1.3, (count, 4))
        self.smoking = np.ones(count, bool)
        if shape != "blobs":
            self.radii_m[:front] = 0.6 + 0.5 * self.radii_m[:front]
            self.smoking[:front] = np.arange(front) % (front // BLOBS) == 0
        if shape == "line":  # All lie ahead of it, where they would not be on burnt ground.
            ahead_m = rng.uniform(55, 75, 4)
            self.spots = np.outer(ahead_m, self.way) + np.outer([-45, -15, 15, 45], self._left)

    @property
    def _left(self) -> Floats:
        return np.array([-self.way[1], self.way[0]])

    def flames(self, time_s: float) -> Flames:
        swings = np.sin(self.phases + self.beats * (0.25, 0.9, 13.0, 31.0) * time_s)
        spots = len(self.spots)
        apart_m = np.maximum(swings[-spots:, :1], 0) * 4.5
        turn = self.phases[-spots:, 1]
        twins = np.column_stack([np.cos(turn), np.sin(turn)]) * apart_m / 2
        places = np.vstack(
            [self._edge(self.angles, time_s), self.spots - twins, self.spots + twins]
        )
        growth = (1 + 0.2 * swings[:, 1]) * min(1 + time_s / 300, 1.3)
        radii_m = self.radii_m * growth * (1 + 0.06 * swings[:, 2])
        heights_m = self.radii_m * self.slimness * growth * (1 + swings[:, 2:] @ (0.13, 0.08))
        fire_ids = np.concatenate(
            [np.ones(self.front_flames, int), np.tile(2 + np.arange(spots), 2)]
        )
        return Flames(1 + np.arange(len(places)), fire_ids, places, radii_m, heights_m)

    def outline(self, time_s: float) -> shapely.Polygon:
        """All the ground that the front has burnt or is burning."""
        edge = self._edge(np.linspace(0, 2 * np.pi, 48, endpoint=False), time_s)
        if self.shape == "line":
            edge = np.vstack([self._edge(self.angles, t) for t in (time_s, -self.age_s - 1)])
            edge[len(self.angles) :] = edge[: len(self.angles) - 1 : -1]
        return shapely.Polygon(edge).buffer(float(self.radii_m[: self.front_flames].mean()))

    def _edge(self, angles: Floats, time_s: float) -> Floats:
        run_m = self.rate_m_s * (self.age_s + time_s)
        if self.shape == "line":
            along = run_m + 4 * np.sin(2 * angles + self.direction_rad) + 1.5 * np.sin(7 * angles)
            across = angles * LINE_M / (2 * np.pi)
        else:
            size = 1 + FINGER_SHARE * (np.cos(5 * angles) - 1) / 2 * (self.shape == "fingers")
            long_m = FIRST_RADIUS_M + run_m * (1 + BACKING) / 2
            along = run_m * (1 - BACKING) / 2 + long_m * np.cos(angles) * size
            across = (FIRST_RADIUS_M + run_m * FLANKING) * np.sin(angles) * size
        return self.start + np.outer(along, self.way) + np.outer(across, self._left)
