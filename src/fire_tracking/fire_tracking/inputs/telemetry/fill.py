"""How flight logs become poses."""

import math
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from fire_perception.frame import NS_PER_S
from fire_tracking.geometry import frames
from fire_tracking.inputs.telemetry.directions import settle_directions
from fire_tracking.inputs.telemetry.flight_log import FlightLog
from fire_tracking.inputs.telemetry.heights import flights_in, origin_and_heights, settle_heights
from fire_tracking.pose.buffer import Fix, LoggedLens, PoseBuffer

if TYPE_CHECKING:
    from fire_tracking.inputs.dem import Dem

NOMINAL_LENS = (
    "The field of view is from the nominal focal length; --hfov or --camera-info is more exact."
)
# The wide camera of nearly every drone.
USUAL_FOCAL_35MM = 24.0


def fill(poses: PoseBuffer, logs: list[FlightLog], dem: "Dem | None" = None) -> list[str]:
    """Each log is one camera's, and all share a clock. Gives notes on what they lack."""
    notes = []
    for log in logs:
        notes += settle_directions(log, poses.settings)
        _settle_zoom(log)
    log = reduce(FlightLog.joined, logs).in_order()
    notes += _fill_lenses(poses, log)
    _fill_directions(poses, log)
    return list(dict.fromkeys(notes + fill_positions(poses, log, dem)))


def fill_positions(poses: PoseBuffer, log: FlightLog, dem: "Dem | None") -> list[str]:
    notes = []
    settle_heights(log, poses.settings)
    for flight in flights_in(log):
        origin, up_m, note = origin_and_heights(flight, poses.settings.takeoff_amsl_m, dem)
        notes += [note] if note else []
        positions = np.column_stack([origin.to_map(flight.lonlat), np.nan_to_num(up_m)])
        sigmas_m = np.nan_to_num(flight.sigma_m)
        above_ground_m = -flight.range_m * np.sin(np.radians(flight.camera_pitch))
        heading_sigmas_rad = np.radians(np.nan_to_num(flight.heading_sigma_deg))
        aimed = np.isfinite(flight.camera_heading + flight.camera_pitch) | (not poses.on_gimbal)
        for row, stamp_ns in enumerate(_stamps_ns(flight)):
            fix = Fix(
                origin,
                sigma_m=float(sigmas_m[row]),
                above_ground_m=float(above_ground_m[row]),
                has_height=math.isfinite(up_m[row]),
                has_direction=bool(aimed[row]),
                photograph=bool(flight.photograph[row] == 1),
                heading_sigma_rad=float(heading_sigmas_rad[row]),
            )
            poses.positions.add(stamp_ns, positions[row], fix)
    return notes


def _stamps_ns(log: FlightLog) -> list[int]:
    return np.rint(log.time_s * NS_PER_S).astype(np.int64).tolist()


def _settle_zoom(log: FlightLog) -> None:
    """Leaves digital zoom out of the focal length, which some cameras count it into."""
    log.focal_35mm = np.where(log.focal_35mm > 0, log.focal_35mm, np.nan)
    log.zoom = np.where(log.zoom > 0, log.zoom, 1.0)
    unzoomed = (log.focal_35mm / log.zoom)[np.isfinite(log.focal_35mm)]
    if len(unzoomed):
        expected = unzoomed[0] if np.ptp(log.zoom) > 0.1 else USUAL_FOCAL_35MM
        if np.allclose(unzoomed, expected, rtol=0.03):
            log.focal_35mm = log.focal_35mm / log.zoom


def _fill_lenses(poses: PoseBuffer, log: FlightLog) -> list[str]:
    known = np.isfinite(log.focal_35mm)
    optical = np.where(known, log.focal_35mm / log.focal_35mm[known].min(initial=np.inf), 1.0)
    states = zip(optical * log.zoom, log.focal_35mm, log.zoom, log.lens, strict=True)
    for stamp_ns, (zoom, focal_mm, digital, lens) in zip(_stamps_ns(log), states, strict=True):
        logged = LoggedLens(
            float(zoom),
            float(focal_mm * digital) if focal_mm > 0 else None,
            lens.for_image(lens.size_wh, digital) if lens else None,
        )
        if not poses.logged_lenses or logged != poses.logged_lenses[-1][1]:
            poses.logged_lenses.append((stamp_ns, logged))
    nominal = any(poses.has_nominal_lens(stamp_ns) for stamp_ns, _ in poses.logged_lenses)
    return [NOMINAL_LENS] if nominal else []


def _fill_directions(poses: PoseBuffer, log: FlightLog) -> None:
    log = log[np.isfinite(log.camera_heading + log.camera_pitch)]
    poses.on_gimbal = bool(len(log))
    if len(log):
        attitudes = frames.attitude_from_angles(
            log.camera_heading, log.camera_pitch, np.nan_to_num(log.camera_roll)
        )
        for stamp_ns, attitude in zip(_stamps_ns(log), attitudes, strict=True):
            poses.gimbals.add(stamp_ns, attitude)
