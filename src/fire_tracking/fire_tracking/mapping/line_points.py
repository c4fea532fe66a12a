"""Flame lines as points about a metre apart, which each scan moves across the line.

A scan is first turned to fit the points already mapped, and only a share of that turn is taken as
real. So attitude noise moves a line a little as a whole, and never widens it into a band.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import KDTree

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.geometry.points import pairs_within
from fire_tracking.mapping.fire import BurningPoints
from fire_tracking.pose.buffer import CameraPose

# Attitude noise is averaged over about this long.
SMOOTHING_S = 2.0
# A scan's points share their errors, so together they count as this many, each good to a metre.
FIT_POINTS = 10
# A scan's point is a mapped one when they are this close across the line, and along it.
ACROSS_M, ALONG_M = 3.0, 1.2
MIN_SPACING_M, MAX_SPACING_M = 0.8, 1.3
# Flame that is in view but not seen is kept this long, since smoke and flicker hide it.
MIN_MISSED_S, MAX_MISSED_S = 1.0, 10.0
# Flame this near across the line is where a missed point has moved to.
MOVED_M = 10.0
# Only flame that is seen in this share of scans is mapped, since masks flicker on other things.
STEADY_SHARE = 0.5


@dataclass
class LinePoints(BurningPoints):
    """`keys` name each point's line, and are 0 for a point that is not steady or is in no line."""

    # Where the camera was when it last saw each.
    cameras: Floats
    # How long each was seen in all, and how long it has been in view unseen since.
    seen_s: Floats
    missed_s: Floats
    # The share of recent scans that saw each, and whether that has ever passed STEADY_SHARE.
    support: Floats
    steady: Flags

    @classmethod
    def of(cls, points: BurningPoints, cameras: Floats) -> "LinePoints":
        count = len(points)
        return cls(
            **{column.name: getattr(points, column.name) for column in fields(BurningPoints)},
            cameras=np.zeros((count, 3)) + cameras,
            seen_s=np.zeros(count),
            missed_s=np.zeros(count),
            support=np.zeros(count),
            steady=np.zeros(count, bool),
        )

    @property
    def slides(self) -> Floats:
        """How far each moves along its ray if the ground is a metre higher."""
        rays = self.positions - self.cameras
        return rays / np.minimum(rays[:, 2:], -1.0)


class Aligner:
    """Takes the attitude noise out of scans."""

    def __init__(self) -> None:
        self._count, self._mean_shift, self._mean_size_m = 0, np.zeros(2), 0.0

    def steadied(self, fresh: LinePoints, old: LinePoints, sigma_rad: float) -> Floats:
        """The positions of `fresh`, whose rays start at one camera."""
        if not len(old):
            self._count = 1
            return fresh.positions
        shifts, matched = _best_turn(fresh, old.positions, sigma_rad)
        if not len(matched):
            return fresh.positions
        self._count += 1
        shift = shifts.mean(0)
        self._mean_shift = 0.9 * self._mean_shift + 0.1 * shift
        self._mean_size_m = 0.9 * self._mean_size_m + 0.1 * float(np.linalg.norm(shift))
        # Shifts that keep to one direction are the fire's own motion, which must not lag.
        steadiness = float(np.linalg.norm(self._mean_shift)) / (self._mean_size_m + 1e-9)
        age_s = max(float(fresh.last_s[0] - np.median(old.last_s[matched])), 0)
        gain = max(1 / self._count, 1 - math.exp(-age_s / SMOOTHING_S), steadiness**2)
        return fresh.positions + np.pad((1 - gain) * shifts, ((0, 0), (0, 1)))


def _best_turn(fresh: LinePoints, mapped: Floats, sigma_rad: float) -> tuple[Floats, Ints]:
    """How the camera's turn that best fits `mapped` moves each point, and the rows it fits."""
    rays, flat, tree = (
        fresh.positions - fresh.cameras,
        fresh.positions[:, :2],
        KDTree(mapped[:, :2]),
    )
    turned = np.cross(np.eye(3), rays[:, None]).transpose(0, 2, 1)
    jacobian = turned[:, :2] - fresh.slides[:, :2, None] * turned[:, 2:]
    noise_m = sigma_rad * np.linalg.norm(jacobian, axis=2).max(1)
    # A point says little of a shift along its own line.
    across = np.eye(2) - 0.9 * fresh.tangents[:, :, None] * fresh.tangents[:, None]
    weighted, shifts = across @ jacobian, np.zeros_like(flat)
    for sigmas in (2.0, 1.0, 0.5, 0.25):
        apart_m, nearest = tree.query(flat + shifts)
        weights = np.exp(-0.5 * (apart_m / (1 + sigmas * noise_m)) ** 2)
        scaled = weighted * (weights * FIT_POINTS / max(weights.sum(), FIT_POINTS))[:, None, None]
        design = scaled.reshape(-1, 3).T
        information = design @ jacobian.reshape(-1, 3) + np.eye(3) / sigma_rad**2
        turn = np.linalg.solve(information, design @ (mapped[nearest, :2] - flat).ravel())
        shifts = jacobian @ turn
    return shifts, nearest[weights > 0.3]


def in_view(points: LinePoints, pose: CameraPose) -> Flags:
    """In the picture, and not much farther off than when they were seen."""
    optical = pose.to_optical(points.positions)
    then_m = np.linalg.norm(points.positions - points.cameras, axis=1)
    return pose.lens.sees(optical) & (np.linalg.norm(optical, axis=1) < 1.5 * then_m)


def fused(
    old: LinePoints,
    fresh: LinePoints,
    pixel_m: Floats,
    pose: CameraPose,
    step_s: float,
    gain: float,
) -> tuple[LinePoints, LinePoints]:
    """The points after a scan, and those that no longer burn. It changes `old`.

    `gain` is this scan's part in each point's support.
    Points never move along their line, so that the picture's edge cannot drag or shorten it.
    """
    fresh.support[:], fresh.steady[:] = gain, gain > STEADY_SHARE
    if not len(old):
        return fresh, old
    apart_m, nearest = KDTree(fresh.positions[:, :2]).query(old.positions[:, :2])
    tangent, slack_m = fresh.tangents[nearest], pixel_m[nearest] / 2
    along_m = np.sum((old.positions - fresh.positions[nearest])[:, :2] * tangent, axis=1)
    beside = np.abs(along_m) < ALONG_M + slack_m
    hit = beside & (apart_m < ACROSS_M + slack_m)
    match = fresh[nearest[hit]]
    old.positions[hit] = match.positions
    old.positions[hit, :2] += (tangent * along_m[:, None])[hit]
    old.covariances[hit], old.tangents[hit] = match.covariances, match.tangents
    old.cameras[hit], old.last_s[hit] = match.cameras, match.last_s
    old.seen_s[hit] += step_s
    old.missed_s[hit] = 0
    # A line that is wholly hidden stays as it was last seen.
    missed = ~hit & in_view(old, pose) & np.isin(old.keys, np.append(old.keys[hit], 0))
    old.support += gain * (hit - old.support) * (hit | missed)
    old.steady |= old.support > STEADY_SHARE
    old.missed_s[missed] += step_s
    moved = beside & (apart_m < MOVED_M) & tangent.any(1)
    patience_s = np.clip(3 * old.seen_s * (old.steady & ~moved), MIN_MISSED_S, MAX_MISSED_S)
    gone = missed & (old.missed_s > patience_s)

    kept, (hits,) = ~gone, hit.nonzero()
    if len(hits):
        hits = hits[np.lexsort((-old.seen_s[hits], old.keys[hits] == 0))]
        first, second = pairs_within(old.positions[hits], MIN_SPACING_M)
        kept[hits[np.maximum(first, second)]] = False
        apart_m, nearest = KDTree(old.positions[hits, :2]).query(fresh.positions[:, :2])
        close = apart_m < ACROSS_M
        fresh.take_spread(close, old[hits[nearest[close]]])
        fresh = fresh[apart_m > MAX_SPACING_M]
    return old[kept].joined(fresh), old[gone]
