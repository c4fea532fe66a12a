"""A flight log in common terms, and how it becomes poses."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S
from fire_tracking.columns import Columns
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.pose.buffer import Fix, PoseBuffer

# Half the width of a 4:3 sensor with the diagonal of a 35 mm frame. Video keeps that width.
HALF_WIDTH_35MM = 17.3
# A lens known only by its nominal focal length misplaces the picture's edge by about this much.
NOMINAL_LENS_SIGMA_M = 3.0
# A consumer drone's height above sea level can be this far out.
ABSOLUTE_HEIGHT_SIGMA_M = 20.0
ON_GROUND_M = 3.0


@dataclass
class FlightLog(Columns):
    """NaN where a row does not say."""

    time_s: Floats
    latitude: Floats
    longitude: Floats
    above_takeoff_m: Floats
    amsl_m: Floats
    # A height whose reference the log does not give.
    altitude_m: Floats
    home_latitude: Floats
    home_longitude: Floats
    camera_heading: Floats
    camera_pitch: Floats
    camera_roll: Floats
    heading: Floats
    focal_35mm: Floats
    zoom: Floats

    @classmethod
    def of(cls, path: Path, rows: list[dict[str, float]], holds: str) -> "FlightLog":
        """The rows that have a fix, in order of time. `holds` says what the file has if none
        has.
        """
        log = cls(
            *(np.array([row.get(f.name, math.nan) for row in rows], float) for f in fields(cls))
        )
        fixed = (
            (np.abs(log.latitude) <= 90)
            & (np.abs(log.longitude) <= 180)
            & (np.abs(log.time_s) < 1e7)
        )
        fixed &= np.hypot(log.latitude, log.longitude) > 1e-4
        if not fixed.any():
            unfixed = np.isfinite(log.latitude).any()
            raise InputError(
                f"{path}: holds {'positions without a GNSS fix' if unfixed else holds}"
            )
        log = log[fixed]
        return log[np.argsort(log.time_s, kind="stable")]

    @property
    def takeoff_amsl_m(self) -> float:
        return _typical(self.amsl_m - self.above_takeoff_m)


def fill(poses: PoseBuffer, log: FlightLog, has_dem: bool) -> list[str]:
    """Gives notes on what the log lacks."""
    settings, notes = poses.settings, []
    if settings.log_altitude != "unknown":
        known = log.above_takeoff_m if settings.log_altitude == "takeoff" else log.amsl_m
        known[np.isnan(known)] = log.altitude_m[np.isnan(known)]
    origin, up_m = _origin_and_heights(log, settings.takeoff_amsl_m, has_dem)
    if np.isnan(up_m).all():
        notes.append(_why_no_height(log))
    nominal = _fill_lens(poses, log)
    if nominal:
        notes.append(
            f"The field of view, {poses.stated_hfov_deg:.0f}°, "
            "is from the nominal focal length; --hfov or --camera-info is more exact."
        )
    stamps_ns = np.rint(log.time_s * NS_PER_S).astype(np.int64).tolist()
    flat = origin.to_map(np.column_stack([log.longitude, log.latitude]))
    fixes = [
        Fix(origin, sigma_m=NOMINAL_LENS_SIGMA_M * nominal, has_height=has) for has in (False, True)
    ]
    for stamp_ns, position in zip(stamps_ns, np.column_stack([flat, up_m]), strict=True):
        poses.positions.add(stamp_ns, np.nan_to_num(position), fixes[math.isfinite(position[2])])
    _fill_directions(poses, log, stamps_ns)
    return notes


def _typical(values: Floats) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else math.nan


def _origin_and_heights(
    log: FlightLog, takeoff_amsl_m: float | None, has_dem: bool
) -> tuple[Origin, Floats]:
    latitude, longitude, on_ground = log.latitude[0], log.longitude[0], False
    homes = np.flatnonzero(np.hypot(log.home_latitude, log.home_longitude) > 1e-4)
    if len(homes) and abs(log.home_latitude[homes[0]] - latitude) < 0.5:
        latitude, longitude, on_ground = (
            log.home_latitude[homes[0]],
            log.home_longitude[homes[0]],
            True,
        )
    elif abs(log.above_takeoff_m[0]) < ON_GROUND_M:
        on_ground = True
    place = float(latitude), float(longitude)
    if takeoff_amsl_m is not None:
        up_m = np.where(
            np.isnan(log.above_takeoff_m), log.amsl_m - takeoff_amsl_m, log.above_takeoff_m
        )
        return Origin(*place, takeoff_amsl_m), up_m
    if np.isfinite(log.above_takeoff_m).any():
        amsl_m = log.takeoff_amsl_m if math.isfinite(log.takeoff_amsl_m) else None
        return Origin(*place, amsl_m, on_ground, ABSOLUTE_HEIGHT_SIGMA_M), log.above_takeoff_m
    # Heights above the sea place the aircraft over the ground only if the ground's is known too.
    return Origin(*place, 0.0, False, ABSOLUTE_HEIGHT_SIGMA_M), log.amsl_m + (
        0 if has_dem else np.nan
    )


def _why_no_height(log: FlightLog) -> str:
    if np.isfinite(log.amsl_m).any():
        return "The log's heights are above sea level only; give --dem or pose.takeoff_amsl_m."
    if np.isfinite(log.altitude_m).any():
        return (
            "The log does not say what its altitude is above; "
            "set pose.log_altitude to takeoff or sea."
        )
    return "The log has no heights."


def _fill_lens(poses: PoseBuffer, log: FlightLog) -> bool:
    """Whether the field of view had to be taken from the log."""
    focal, digital = (np.where(values > 0, values, np.nan) for values in (log.focal_35mm, log.zoom))
    digital = np.nan_to_num(digital, nan=1.0)
    widest = float(np.nanmin(focal)) if np.isfinite(focal).any() else math.nan
    optical = np.nan_to_num(focal / widest, nan=1.0)
    # Some cameras count digital zoom into the focal length.
    counted = np.ptp(digital) > 0 and np.allclose(optical, digital / digital.min(), rtol=0.03)
    zoom = digital if counted else optical * digital
    for row in np.flatnonzero(np.diff(zoom, prepend=0)):
        poses.zooms.add(round(log.time_s[row] * NS_PER_S), zoom[row : row + 1])
    if poses.lens or poses.settings.hfov_deg or math.isnan(widest):
        return False
    unzoomed = widest / digital.min() if counted else widest
    poses.stated_hfov_deg = 2 * math.degrees(math.atan(HALF_WIDTH_35MM / unzoomed))
    return True


def _fill_directions(poses: PoseBuffer, log: FlightLog, stamps_ns: list[int]) -> None:
    """The gimbal's angles, else the aircraft's, with the user's word for what the log lacks."""
    settings = poses.settings
    heading = (
        log.camera_heading
        if np.isfinite(log.camera_heading).any()
        else log.heading + settings.yaw_deg
    )
    if not np.isfinite(heading).any() and settings.heading_deg is not None:
        heading = np.full(len(log), settings.heading_deg)
    pitch = log.camera_pitch
    if not np.isfinite(pitch).any() and settings.pitch_deg is not None:
        pitch = np.full(len(log), settings.pitch_deg)
    (rows,) = np.isfinite(heading + pitch).nonzero()
    poses.on_gimbal = bool(len(rows))
    if len(rows):
        attitudes = frames.attitude_from_angles(
            heading[rows], pitch[rows], np.nan_to_num(log.camera_roll[rows])
        )
        for row, attitude in zip(rows, attitudes, strict=True):
            poses.gimbals.add(stamps_ns[row], attitude)
