"""What a log says of pairs of matched frames, for any shift between its clock and theirs."""

import math
from dataclasses import fields
from functools import cache

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Elevation, relief_at
from fire_tracking.pose.bias_fit import Pairs
from fire_tracking.pose.buffer import CameraPose, NoPoseError, PoseBuffer
from fire_tracking.pose.ground_matches import MAX_POINTS, Matches

# The log must cover this many pairs, and this share of them all.
MIN_PAIRS, MIN_COVERED = 3, 0.5
MIN_HEIGHT_M = 5.0
# A pair's points share much of their error, so together they count as this many.
POINTS_WORTH = 16
# A point's error allows for a rolling shutter.
POINT_SIGMA_RAD, BASELINE_SIGMA_M, BASELINE_SHARE = 0.003, 0.4, 0.02
# The ground has moved if its points have, by this angle.
MIN_MOTION_RAD = 0.02


class LoggedPairs:
    def __init__(
        self,
        poses: PoseBuffer,
        matches: list[Matches],
        settings: GroundSettings,
        elevation: Elevation | None,
    ) -> None:
        self.poses, self.matches = poses, matches
        self.attitude_sigma_rad = math.radians(settings.attitude_sigma_deg)
        self._relief = cache(lambda origin: relief_at(elevation, origin, settings.dem_sigma_m))
        makers = (poses.logged_lens_at(match.stamps_ns[0]).calibration for match in matches)
        self.calibrated = bool(poses.lens or any(makers))
        self._pose = cache(self._read_pose)
        self._points = [self._at_unit_depth(match) for match in matches]
        motions = (np.median(np.linalg.norm(a - b, axis=1)[w > 0]) for a, b, w in self._points)
        self.moving = sum(motion > MIN_MOTION_RAD for motion in motions)

    def at(self, shift_s: float, noise: Floats | tuple[float, ...] = (1, 1, 1)) -> Pairs:
        """Those that the log covers, or none if that is too few. `noise` scales their errors."""
        columns, covered = [], 0
        for row, match in enumerate(self.matches):
            first, second = (self._pose(ns + round(shift_s * NS_PER_S)) for ns in match.stamps_ns)
            if not (first and second):
                continue
            covered += 1
            if (first.fix.origin, first.fix.resets) != (second.fix.origin, second.fix.resets):
                continue
            position = first.position - (0, 0, self._ground_up_m(first))
            if position[2] < MIN_HEIGHT_M:
                continue
            baseline = second.position - first.position
            sigmas = (
                math.hypot(self.attitude_sigma_rad, first.sigma_rad, second.sigma_rad),
                math.hypot(BASELINE_SIGMA_M, first.fix.sigma_m, *BASELINE_SHARE * baseline),
                POINT_SIGMA_RAD,
            )
            logged = first.map_from_optical, second.map_from_optical, position, baseline
            columns.append((row, *self._points[row], *logged, *np.multiply(sigmas, noise)))
        if len(columns) < MIN_PAIRS or covered < MIN_COVERED * len(self.matches):
            return Pairs(*np.empty((len(fields(Pairs)), 0)))
        return Pairs(*map(np.array, zip(*columns, strict=True)))

    def _ground_up_m(self, pose: CameraPose) -> float:
        relief = self._relief(pose.fix.origin)
        return float(np.nan_to_num(relief.heights(pose.position[None, :2])[0])) if relief else 0.0

    def _read_pose(self, stamp_ns: int) -> CameraPose | None:
        try:
            return self.poses.as_logged(stamp_ns, self.matches[0].size_wh)
        except NoPoseError:
            return None

    def _at_unit_depth(self, match: Matches) -> tuple[Floats, Floats, Floats]:
        """Both frames' points and their weights, padded."""
        count, padded = len(match.first_px), np.zeros((3, MAX_POINTS, 2))
        for side, points_px in enumerate((match.first_px, match.second_px)):
            rays = self.poses.lens_at(match.stamps_ns[side], match.size_wh).rays(points_px)
            padded[side, :count] = rays[:, :2] / rays[:, 2:]
        padded[2, :count] = POINTS_WORTH / count
        return padded[0], padded[1], padded[2, :, 0]
