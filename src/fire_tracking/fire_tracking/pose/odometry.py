"""Poses from ROS's own message types, as MAVROS, ArduPilot and our recordings give them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats
from fire_perception.messages import stamp_ns_of
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.pose.buffer import Fix, NoPoseError, PoseBuffer

# These messages carry no reset counter, so a step that no drone could fly is taken for one.
JUMP_M, MAX_SPEED_M_S = 3.0, 60.0
# Fixes that disagree with the origin by more than this give a new one.
ORIGIN_MOVED_M = 15.0
_OPTICAL_FROM_FLU = Rotation.from_matrix(frames.FLU_FROM_OPTICAL.T)


class RosPoses:
    """Positions must be east, north and up, and attitudes those of a forward-left-up body."""

    def __init__(self, poses: PoseBuffer, fix_is_amsl: bool = False) -> None:
        self.poses, self.fix, self.fix_is_amsl = poses, Fix(), fix_is_amsl
        self.last: tuple[int, Floats] | None = None

    def odometry(self, message: Any) -> None:
        variance_m2 = max(message.pose.covariance[0], message.pose.covariance[7])
        self.fix = replace(
            self.fix, sigma_m=float(np.sqrt(variance_m2)) if variance_m2 > 0 else 0.0
        )
        self._add(stamp_ns_of(message.header.stamp), message.pose.pose)

    def pose(self, message: Any) -> None:
        self._add(stamp_ns_of(message.header.stamp), message.pose)

    def gps_fix(self, message: Any) -> None:
        lonlat = np.array([message.longitude, message.latitude])
        if message.status.status == -1 or not np.isfinite(lonlat).all() or not lonlat.any():
            return
        try:
            position, _ = self.poses.positions.vector_at(stamp_ns_of(message.header.stamp))
        except NoPoseError:
            return
        origin = self.fix.origin
        if origin and np.linalg.norm(origin.to_map(lonlat) - position[:2]) < ORIGIN_MOVED_M:
            return
        longitude, latitude = Origin(lonlat[1], lonlat[0]).to_lonlat(-position).tolist()
        # By the standard, the altitude is above the ellipsoid, tens of metres from sea level.
        stated_m = self.poses.settings.geoid_m
        geoid_m = 0.0 if self.fix_is_amsl else stated_m
        known = geoid_m is not None and np.isfinite(message.altitude)
        amsl_m = float(message.altitude - geoid_m - position[2]) if known else None
        on_ground = not known or stated_m is None
        self.fix = replace(self.fix, origin=Origin(latitude, longitude, amsl_m, on_ground))

    def camera(self, message: Any) -> None:
        position, optical = _arrays(message.pose)
        if np.linalg.norm(optical) > 0.5:
            origin = origin_of(message.origin)
            self.fix = Fix(
                self.fix.origin if origin == self.fix.origin else origin,
                message.origin.reset_count,
                float(np.nan_to_num(message.position_sigma)),
                message.dead_reckoning,
                message.height_above_ground,
            )
            self.poses.on_gimbal, stamp_ns = True, stamp_ns_of(message.header.stamp)
            self.poses.positions.add(stamp_ns, position, self.fix)
            self.poses.gimbals.add(
                stamp_ns, (Rotation.from_quat(optical) * _OPTICAL_FROM_FLU).as_quat()
            )

    def _add(self, stamp_ns: int, pose: Any) -> None:
        position, attitude = _arrays(pose)
        if not (np.isfinite(position).all() and np.linalg.norm(attitude) > 0.5):
            return
        if self.last:
            reach_m = JUMP_M + MAX_SPEED_M_S * abs(stamp_ns - self.last[0]) * 1e-9
            if np.linalg.norm(position - self.last[1]) > reach_m:
                self.fix = replace(self.fix, resets=self.fix.resets + 1)
        self.last = stamp_ns, position
        self.poses.positions.add(stamp_ns, position, self.fix)
        self.poses.attitudes.add(stamp_ns, attitude / np.linalg.norm(attitude))


def origin_of(message: Any) -> Origin | None:
    if not message.valid:
        return None
    amsl_m = message.altitude if message.height_datum else None
    return Origin(message.latitude, message.longitude, amsl_m, on_ground=amsl_m is None)


def _arrays(pose: Any) -> tuple[Floats, Floats]:
    p, q = pose.position, pose.orientation
    return np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w])
