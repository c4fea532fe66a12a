"""Every conversion between frames of reference and between heights.

`map` is east, north, up. A body is forward, left, up (FLU). An optical frame is right, down,
forward. PX4 has north, east, down (NED) and forward, right, down (FRD). Quaternions here are
x, y, z, w, as in ROS and SciPy, unless named wxyz.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats

PX4_EARTH_RADIUS_M = 6_371_000.0
WGS84_RADIUS_M, WGS84_ECCENTRICITY2 = 6_378_137.0, 6.69437999014e-3
FLU_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def swap_ned_enu(vector: ArrayLike) -> Floats:
    """Its own inverse."""
    first, second, third = np.asarray(vector, float)
    return np.array([second, first, -third])


def swap_heading_yaw(angle_rad: float) -> float:
    """Between a heading, clockwise from north, and a yaw, anticlockwise from east."""
    return wrapped(math.pi / 2 - angle_rad)


def wrapped(angle_rad: float) -> float:
    return (angle_rad + math.pi) % math.tau - math.pi


def swap_px4_attitude(wxyz: ArrayLike) -> Floats:
    """FRD-to-NED into FLU-to-ENU, or back; both as w, x, y, z."""
    w, x, y, z = np.asarray(wxyz, float)
    return np.array([w + z, x + y, x - y, w - z]) / math.sqrt(2)


def attitude_from_px4(wxyz: ArrayLike) -> Floats:
    return np.roll(swap_px4_attitude(wxyz), -1)


def attitude_to_px4(xyzw: ArrayLike) -> Floats:
    return swap_px4_attitude(np.roll(xyzw, 1))


def attitude_from_angles(heading_deg: Any, pitch_deg: Any, roll_deg: Any) -> Floats:
    """FLU-to-ENU from aviation angles: compass heading, nose up, right side down."""
    return mounting(np.subtract(heading_deg, 90), pitch_deg, roll_deg).as_quat()


def mounting(right_deg: Any, pitch_deg: Any, roll_deg: Any) -> Rotation:
    """A camera's FLU frame in its carrier's."""
    angles = np.stack(np.broadcast_arrays(-right_deg, -pitch_deg, roll_deg), axis=-1)
    return Rotation.from_euler("ZYX", angles, degrees=True)


def matrix_of(xyzw: Floats) -> Floats:
    return Rotation.from_quat(xyzw).as_matrix()


def yaw_of(enu_from_flu: Floats) -> float:
    return math.atan2(enu_from_flu[1, 0], enu_from_flu[0, 0])


def compass_deg(east: float, north: float) -> float:
    return math.degrees(math.atan2(east, north)) % 360


@dataclass(frozen=True)
class Origin:
    """Where `map` is on Earth. Its projection is PX4's, so that local positions agree."""

    latitude_deg: float
    longitude_deg: float
    # Of z = 0 above mean sea level; None when the source has no such height.
    amsl_m: float | None = None
    # Whether z = 0 is on the ground here. An elevation model then gives the better height.
    on_ground: bool = False
    height_sigma_m: float = 0.0

    @cached_property
    def _projection(self) -> Any:
        from pyproj import Proj  # Slow to load, and not needed without a position.

        return Proj(
            proj="aeqd", R=PX4_EARTH_RADIUS_M, lat_0=self.latitude_deg, lon_0=self.longitude_deg
        )

    def to_lonlat(self, east_north: Floats) -> Floats:
        return self._projected(east_north, inverse=True)

    def to_map(self, lonlat_deg: Floats) -> Floats:
        return self._projected(lonlat_deg, inverse=False)

    def _projected(self, points: Floats, inverse: bool) -> Floats:
        # Under NumPy 1, pyproj takes an array of one for a number, and answers with numbers.
        first, second = points[..., 0].squeeze(), points[..., 1].squeeze()
        result = np.stack(self._projection(first, second, inverse=inverse), axis=-1)
        return result.reshape(*points.shape[:-1], 2)

    @cached_property
    def stretch(self) -> Floats:
        """Map units in a true metre on each axis. PX4's sphere is up to 0.6% off the ellipsoid."""
        squash = 1 - WGS84_ECCENTRICITY2 * math.sin(math.radians(self.latitude_deg)) ** 2
        east_radius_m = WGS84_RADIUS_M / math.sqrt(squash)
        north_radius_m = east_radius_m * (1 - WGS84_ECCENTRICITY2) / squash
        return np.array(
            [PX4_EARTH_RADIUS_M / east_radius_m, PX4_EARTH_RADIUS_M / north_radius_m, 1]
        )

    def to_amsl(self, up_m: float) -> float:
        return math.nan if self.amsl_m is None else self.amsl_m + up_m
