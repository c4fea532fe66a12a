"""How fast a small fire spreads, and which way.

For each of a ring of directions, follow how far the flames reach that way over time. A moment
counts only if the camera then had in view the ground that the fire has reached by now, so
that flames coming into view are not taken for flames advancing. Errors of heading and of
ground height move the whole fire in step with the aircraft; those are fitted and taken out.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.localization.track_rays import TrackRays
from fire_tracking.mapping.fire import MIN_RATE_M_S, SPREADING_SIGMAS, Fire, Motion, Spread
from fire_tracking.pose.buffer import CameraPose

MEMORY_S, BIN_S, MIN_BINS = 75.0, 4.0, 5
ANGLES_RAD = np.linspace(0, 2 * np.pi, 16, endpoint=False)
DIRECTIONS = np.stack([np.cos(ANGLES_RAD), np.sin(ANGLES_RAD)])
# As the GNSS offset drifts and its flames shift, a still fire wanders by about this.
WANDER_M = 2.0
REACH_SIGMA_M = 1.5
# A fire whose rate is known no better than this cannot be called still.
STILL_SIGMA_M_S = 0.12


@dataclass(frozen=True)
class Moment:
    time_s: float
    pose: CameraPose
    seat_keys: Ints
    seen: TrackRays


@dataclass(frozen=True)
class Advance:
    spread: Spread
    # The leading flame of a spreading fire, and when it was there.
    head: Floats | None = None
    head_s: float = np.nan
    # The rate at which a small fire's reach grows in each of DIRECTIONS.
    rates_m_s: Floats | None = None


class SpreadMeter:
    def __init__(self, heading_sigma_deg: float) -> None:
        self.heading_sigma_rad = np.radians(heading_sigma_deg)
        self.moments: deque[Moment] = deque()

    def add(self, moment: Moment) -> None:
        self.moments.append(moment)
        while moment.time_s - self.moments[0].time_s > MEMORY_S:
            self.moments.popleft()

    def measure(self, fires: list[Fire]) -> list[Advance]:
        moments = list(self.moments)
        if (
            not fires
            or not moments
            or moments[-1].time_s - moments[0].time_s < BIN_S * (MIN_BINS - 1)
        ):
            return [Advance(Spread())] * len(fires)
        keys = np.concatenate([moment.seat_keys for moment in moments])
        when = np.repeat(np.arange(len(moments)), [len(moment.seat_keys) for moment in moments])
        cameras = np.concatenate([moment.seen.cameras for moment in moments])
        rays = np.concatenate([moment.seen.rays for moment in moments])
        times_s = np.array([moment.time_s for moment in moments])
        positions = np.array([moment.pose.position for moment in moments])
        rotations = np.array([moment.pose.map_from_optical for moment in moments])
        advances = []
        for fire in fires:
            seats = fire.points
            seat = np.minimum(seats.keys.searchsorted(keys), len(seats) - 1)
            (own,) = ((seats.keys[seat] == keys) & (rays[:, 2] < -0.05)).nonzero()
            # Each ray is cast afresh to its seat's height, as that is known by now.
            drop_m = seats.positions[seat[own], 2] - cameras[own, 2]
            points = cameras[own] + rays[own] * (drop_m / rays[own, 2])[:, None]
            tips = seats.positions[(seats.positions[:, :2] @ DIRECTIONS).argmax(0)]
            watched = moments[-1].pose.lens.sees((tips - positions[:, None]) @ rotations)
            away = (points - cameras[own])[:, :2]
            pose_biases = np.stack([away[:, ::-1] * (-1, 1) * self.heading_sigma_rad, away], axis=1)
            pose_biases[:, 1] *= (
                np.sqrt(fire.covariance[2, 2] + 4) / np.maximum(-drop_m, 1)[:, None]
            )
            advances.append(
                _advance(fire, points, pose_biases, times_s[when[own]], watched[when[own]])
            )
        return advances


def _without_pose_bias(
    reach: Floats, ago_s: Floats, pose_biases: Floats
) -> tuple[Floats, Floats, float]:
    """The reach with the aircraft's part taken out, and how many sigmas of each error that was.

    Last comes the error that this leaves in a rate: on a straight course, bias looks like spread.
    """
    steady = np.column_stack([np.ones_like(ago_s), ago_s])
    unsteady = np.eye(len(ago_s)) - steady @ np.linalg.pinv(steady)
    effects = (pose_biases @ DIRECTIONS).transpose(1, 0, 2)
    design = (unsteady @ effects).reshape(2, -1)
    # Neighbouring directions see the same flames, so a bin is worth about two measurements.
    information = np.eye(2) * REACH_SIGMA_M**2 * len(ANGLES_RAD) / 2
    errors = np.linalg.solve(design @ design.T + information, design @ (unsteady @ reach).ravel())
    left = np.linalg.solve(design @ design.T + information, information)
    drifts = np.tensordot(np.linalg.pinv(steady)[1], pose_biases, 1)
    bias_sigma_m_s = float(np.sqrt(np.trace(drifts.T @ left @ drifts)))
    return reach - np.tensordot(errors, effects, 1), errors, bias_sigma_m_s


def _advance(
    fire: Fire, points: Floats, pose_biases: Floats, times_s: Floats, watched: Flags
) -> Advance:
    """`pose_biases` is how one sigma of heading error, and of height error, moves each point."""
    if not len(points):
        return Advance(Spread())
    bins = ((times_s[-1] - times_s) // BIN_S).astype(int)
    reach = np.full((bins.max() + 1, len(ANGLES_RAD)), -np.inf)
    np.maximum.at(reach, bins, np.where(watched, points[:, :2] @ DIRECTIONS, -np.inf))
    known = np.isfinite(reach).all(1)
    if known.sum() < MIN_BINS:
        return Advance(Spread())
    in_bin = bins == np.flatnonzero(known)[:, None]
    mean_of_bin = in_bin / in_bin.sum(1, keepdims=True)
    ago_s = mean_of_bin @ (times_s[-1] - times_s)
    reach, errors, bias_sigma_m_s = _without_pose_bias(
        reach[known], ago_s, np.tensordot(mean_of_bin, pose_biases, 1)
    )
    # Theil and Sen's slope: a flame that hides for a while does not tilt it.
    late, early = np.triu_indices(len(reach), 1)
    far = ago_s[early] - ago_s[late] >= np.ptp(ago_s) / 3
    slopes = (reach[late] - reach[early])[far] / (ago_s[early] - ago_s[late])[far, None]
    rates = np.median(slopes, axis=0)
    scatter_m = float(np.std(reach + ago_s[:, None] * rates, axis=0).mean())
    sigma = float(np.hypot(WANDER_M, scatter_m * np.sqrt(12 / len(reach))) / np.ptp(ago_s))
    sigma = float(np.hypot(sigma, bias_sigma_m_s))

    drift = DIRECTIONS @ rates * 2 / len(rates)
    direction = float(np.arctan2(drift[1], drift[0]))
    rate = float(np.interp(direction, ANGLES_RAD, rates, period=2 * np.pi))
    if rate < max(SPREADING_SIGMAS * sigma, MIN_RATE_M_S):
        still = sigma < STILL_SIGMA_M_S
        return Advance(Spread(Motion.STILL, 0.0, sigma) if still else Spread())
    direction_sigma = float(min(sigma / (np.hypot(*drift) + 1e-9), np.pi))
    (recent,) = (bins == 0).nonzero()
    ahead = points[recent, :2] @ (np.cos(direction), np.sin(direction))
    leading = recent[ahead >= ahead.max() - 3]
    spread = Spread(Motion.SPREADING, rate, sigma, direction, direction_sigma)
    head = points[leading].mean(0) - np.append(errors @ pose_biases[leading].mean(0), 0)
    return Advance(spread, head, float(times_s[leading].mean()), rates)
