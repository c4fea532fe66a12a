"""The rate of spread at each part of a flame line, from when it arrived at the ground behind.

From stations on the line, the earlier lines are followed back at right angles, and the distance is
fitted against time. A line that comes into view is therefore never motion. Errors of heading and of
the ground's height move a line in step with the aircraft; they are unknowns of the same fit.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.geometry.points import local_means, one_per_cell
from fire_tracking.mapping.line_points import LinePoints
from fire_tracking.mapping.spread import WANDER_M

PERIOD_S, MEMORY_S = 2.0, 60.0
STATION_M, NEIGHBOURS_M = 4.0, 8.0
MIN_LINES, MIN_SPAN_S = 4, 15.0
# An earlier line is sought this far across, more after a time without one, and this far along.
GATE_M, GATE_M_S, MAX_GATE_M, ALONG_M = 6.0, 0.5, 15.0, 2.0
LINE_SIGMA_M, RATE_SIGMA_M_S = 1.2, 0.5
# Stations share their errors, so together they count as this many.
FIT_STATIONS = 3
# The foot of a flame is judged this well, which looks like an error of the ground's height.
FOOT_SIGMA_M = 1.5
SLOPE = 1 / 6


@dataclass(frozen=True)
class Stations:
    """Those whose rate is known."""

    rows: Ints
    velocities: Floats
    sigmas_m_s: Floats
    # How long each could be followed back.
    spans_s: Floats


class LineSpreadMeter:
    """It also finds how far the flames' ground lies above the terrain."""

    def __init__(self, heading_sigma_deg: float) -> None:
        self.heading_sigma_rad = math.radians(heading_sigma_deg)
        self.height_m, self.height_sigma_m = 0.0, math.inf
        self._lines: deque[tuple[float, LinePoints]] = deque()
        # The height from lines that are no longer remembered: when, where, value and sigma.
        self._anchor: tuple[float, Floats, float, float] = (-math.inf, np.zeros(2), 0.0, math.inf)

    def is_due(self, now_s: float) -> bool:
        return not self._lines or now_s - self._lines[-1][0] >= PERIOD_S

    def measure(self, line: LinePoints, now_s: float, terrain_sigma_m: float) -> Stations | None:
        """`line` is the points that were just seen. It is kept."""
        self._lines.append((now_s, line))
        while now_s - self._lines[0][0] > MEMORY_S:
            self._lines.popleft()
        (rows,) = line.tangents.any(1).nonzero()
        if not len(rows) or len(self._lines) < MIN_LINES:
            return None
        rows = rows[one_per_cell(line.positions[rows], STATION_M)]
        normals = line.tangents[rows, ::-1] * (-1, 1)
        found, offsets_m, effects = self._followed_back(line.positions[rows, :2], normals)
        usable = found.sum(1) >= MIN_LINES
        if not usable.any():
            return None
        rows, normals, found = rows[usable], normals[usable], found[usable]
        times_s = np.array([time_s - now_s for time_s, _ in reversed(self._lines)])
        middle = line.positions[rows, :2].mean(0)
        prior_m, sigma_m = self._height_prior(middle, terrain_sigma_m)
        effects = effects[usable] * (math.hypot(sigma_m, FOOT_SIGMA_M), self.heading_sigma_rad)
        # As they would be with the ground at the prior's height.
        offsets_m = offsets_m[usable] + effects[..., 0] * (
            (prior_m - self.height_m) / math.hypot(sigma_m, FOOT_SIGMA_M)
        )
        rates, sigmas, error, error_sigma = _fit(times_s, found, offsets_m, effects)
        self._raise_to(prior_m - error * sigma_m)
        self.height_sigma_m = error_sigma * sigma_m
        if now_s - self._anchor[0] > MEMORY_S:
            first = self._anchor[0] == -math.inf
            known = (0.0, math.inf) if first else (self.height_m, self.height_sigma_m)
            self._anchor = (now_s, middle, *known)

        spans_s = -(times_s * found).min(1)
        known_rate = spans_s >= MIN_SPAN_S
        if not known_rate.any():
            return None
        rows, spans_s = rows[known_rate], spans_s[known_rate]
        velocities = (normals * rates[:, None])[known_rate]
        velocities = local_means(line.positions[rows], velocities, NEIGHBOURS_M)
        return Stations(rows, velocities, np.hypot(sigmas[known_rate], WANDER_M / spans_s), spans_s)

    def _height_prior(self, middle: Floats, terrain_sigma_m: float) -> tuple[float, float]:
        _, where, height_m, sigma_m = self._anchor
        sigma_m = math.hypot(sigma_m, SLOPE * math.dist(where, middle))
        return (height_m, sigma_m) if sigma_m < terrain_sigma_m else (0.0, terrain_sigma_m)

    def _raise_to(self, height_m: float) -> None:
        for _, line in self._lines:
            line.positions += line.slides * (height_m - self.height_m)
        self.height_m = height_m

    def _followed_back(self, starts: Floats, normals: Floats) -> tuple[Flags, Floats, Floats]:
        """By station and line, newest first: whether it was found, how far along the normal, and
        how far a metre of height and a radian of heading would move it.
        """
        at, found_s = starts, np.full(len(starts), self._lines[-1][0])
        founds, offsets_m, effects = [], [], []
        for time_s, line in reversed(self._lines):
            apart_m, rows = KDTree(line.positions[:, :2]).query(at)
            tangents, step = line.tangents[rows], line.positions[rows, :2] - at
            along_m = np.sum(step * tangents, axis=1)
            gate_m = np.minimum(GATE_M + GATE_M_S * (found_s - time_s), MAX_GATE_M)
            parallel = np.abs(tangents[:, 0] * normals[:, 1] - tangents[:, 1] * normals[:, 0]) > 0.6
            found = (apart_m < gate_m) & (np.abs(along_m) < ALONG_M) & parallel
            at = at + (step - tangents * along_m[:, None]) * found[:, None]
            found_s[found] = time_s
            away = (line.positions - line.cameras)[rows]
            moves = np.stack([line.slides[rows, :2], away[:, 1::-1] * (-1, 1)], axis=1)
            founds.append(found)
            offsets_m.append(np.sum((at - starts) * normals, axis=1))
            effects.append(np.sum(moves * normals[:, None], axis=2))
        return np.stack(founds, 1), np.stack(offsets_m, 1), np.stack(effects, 1)


def _fit(
    times_s: Floats, found: Flags, offsets_m: Floats, effects: Floats
) -> tuple[Floats, Floats, float, float]:
    """Each station's rate and its sigma; the shared error of height, and its sigma, in sigmas."""
    own = np.column_stack([np.ones_like(times_s), times_s])
    weights = found / LINE_SIGMA_M**2
    for _ in range(2):  # The second time, a station that jumps about counts for less.
        weighted = own.T * weights[:, None]
        inverse = np.linalg.inv(weighted @ own + np.diag([0, RATE_SIGMA_M_S**-2]))
        fits, gains = inverse @ weighted @ offsets_m[..., None], inverse @ weighted @ effects
        share = min(FIT_STATIONS / len(found), 1)
        design = (effects * weights[..., None] * share).reshape(-1, 2).T
        covariance = np.linalg.inv(design @ (effects - own @ gains).reshape(-1, 2) + np.eye(2))
        errors = covariance @ design @ (offsets_m - (own @ fits)[..., 0]).ravel()
        fits = fits[..., 0] - gains @ errors
        misfits_m2 = (offsets_m - fits @ own.T - effects @ errors) ** 2
        scatter_m2 = np.sum(misfits_m2 * found, 1) / (found.sum(1) - 2)
        weights = found / np.maximum(2 * scatter_m2, LINE_SIGMA_M**2)[:, None]
    sigmas = np.sqrt(inverse[:, 1, 1] + np.sum(gains[:, 1] @ covariance * gains[:, 1], axis=1))
    return fits[:, 1], sigmas, float(errors[0]), math.sqrt(covariance[0, 0])
