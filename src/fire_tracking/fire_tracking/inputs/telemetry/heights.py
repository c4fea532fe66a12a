"""What a log's heights are above: each flight's take-off point, and the level of that."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_tracking.geometry.frames import Origin
from fire_tracking.inputs.telemetry.flight_log import (
    NULL_ISLAND_DEG,
    ON_GROUND_M,
    FlightLog,
    median_known,
)
from fire_tracking.pose.buffer import LOG_GAP_S
from fire_tracking.pose.settings import PoseSettings

if TYPE_CHECKING:
    from fire_tracking.inputs.dem import Dem

# A log's height above sea level is good to the first, if it is from GNSS. It may as well be from
# a barometer that was never set, or above the ellipsoid, and is then good to the second.
GNSS_HEIGHT_SIGMA_M, UNSET_HEIGHT_SIGMA_M = 10.0, 100.0
MIN_RTK_HEIGHT_SIGMA_M = 2.0
# For a log that has no other height, with nothing to check it against.
ABSOLUTE_HEIGHT_SIGMA_M = 20.0
# After a pause, a take-off level or a place that is this different is another flight's.
NEW_LEVEL_M, NEW_SITE_DEG = 5.0, 0.1
# Most flights start within the first distance of where they film.
TAKEOFF_NEAR_M, TAKEOFF_FAR_M, TAKEOFF_STEP_M = 300.0, 1000.0, 25.0
MAX_DEM_DISTANCE_M = 3000.0
FEET_PER_M = 1 / 0.3048


def settle_heights(log: FlightLog, settings: PoseSettings) -> None:
    """Puts each height in the column of what it is above."""
    if not np.nan_to_num(log.amsl_m).any():  # Zeros for a height that was not recorded.
        log.amsl_m[:] = np.nan
    if settings.geoid_m is not None:
        log.amsl_m[np.isfinite(log.rtk_height_sigma_m)] -= settings.geoid_m
    if settings.log_altitude != "unknown":
        known = log.above_takeoff_m if settings.log_altitude == "takeoff" else log.amsl_m
        known[np.isnan(known)] = log.altitude_m[np.isnan(known)]


def flights_in(log: FlightLog) -> list[FlightLog]:
    """The log, cut wherever the aircraft took off from somewhere else."""
    pauses = (1 + np.flatnonzero(np.diff(log.time_s) > LOG_GAP_S)).tolist()
    starts, level_m = [0], log[: min(pauses, default=len(log))].takeoff_amsl_m
    for start, end in zip(pauses, [*pauses[1:], len(log)], strict=False):
        next_level_m = log[start:end].takeoff_amsl_m
        moved = abs(log.latitude[start] - log.latitude[start - 1]) > NEW_SITE_DEG
        moved |= abs(log.longitude[start] - log.longitude[start - 1]) > NEW_SITE_DEG
        moved |= abs(log.home_latitude[start] - log.home_latitude[start - 1]) > 3e-4
        moved |= abs(log.home_longitude[start] - log.home_longitude[start - 1]) > 3e-4
        if moved or abs(next_level_m - level_m) > NEW_LEVEL_M:
            starts.append(start)
        if starts[-1] == start or math.isnan(level_m):
            level_m = next_level_m
    return [log[start:end] for start, end in zip(starts, [*starts[1:], len(log)], strict=True)]


def origin_and_heights(
    log: FlightLog, takeoff_amsl_m: float | None, dem: "Dem | None"
) -> tuple[Origin, Floats, str]:
    """One flight's `map`, the aircraft's heights in it, and a note if one is due."""
    latitude, longitude, on_ground = _takeoff_place(log)
    place = Origin(latitude, longitude)
    if dem:
        _check_area(log, place, dem)
    if takeoff_amsl_m is not None:
        relative = np.isfinite(log.above_takeoff_m)
        up_m = np.where(relative, log.above_takeoff_m, log.amsl_m - takeoff_amsl_m)
        return Origin(latitude, longitude, takeoff_amsl_m), up_m, _why_no_height(log, up_m)
    if not np.isfinite(log.above_takeoff_m).any():
        # Heights above the sea place the aircraft over the ground only if the ground's is known.
        up_m = log.amsl_m + (0 if dem else np.nan)
        origin = Origin(latitude, longitude, 0.0, False, ABSOLUTE_HEIGHT_SIGMA_M)
        return origin, up_m, _why_no_height(log, up_m)
    level_m, sigma_m, note = log.takeoff_amsl_m, UNSET_HEIGHT_SIGMA_M, ""
    if dem and (estimate := _takeoff_level(log, place, dem)):
        if abs(estimate[0] - level_m) > 2 * GNSS_HEIGHT_SIGMA_M and not on_ground:
            note = (
                f"The log puts take-off at {level_m:.0f} m, which the elevation model contradicts; "
                f"{estimate[0]:.0f} m was used. pose.takeoff_amsl_m is more exact."
            )
        level_m, sigma_m = estimate
    amsl_m = level_m if math.isfinite(level_m) else None
    return Origin(latitude, longitude, amsl_m, on_ground, sigma_m), log.above_takeoff_m, note


def _takeoff_place(log: FlightLog) -> tuple[float, float, bool]:
    """The latitude and longitude of take-off and True, or else those of the first fix."""
    homes = np.flatnonzero(np.hypot(log.home_latitude, log.home_longitude) > NULL_ISLAND_DEG)
    if len(homes) and abs(log.home_latitude[homes[0]] - log.latitude[0]) < 0.5:
        return float(log.home_latitude[homes[0]]), float(log.home_longitude[homes[0]]), True
    on_ground = bool(abs(log.above_takeoff_m[0]) < ON_GROUND_M)
    return float(log.latitude[0]), float(log.longitude[0]), on_ground


def _check_area(log: FlightLog, place: Origin, dem: "Dem") -> None:
    path = log.lonlat[:: 1 + len(log) // 100]
    apart_m = place.to_map(dem.nearest_lonlat(path)) - place.to_map(path)
    if not (np.linalg.norm(apart_m, axis=1) < MAX_DEM_DISTANCE_M).any():
        raise InputError(
            f"{dem.file.name}: is of another area; "
            f"the flight is at latitude {place.latitude_deg:.4f}, "
            f"longitude {place.longitude_deg:.4f}"
        )


def _takeoff_level(log: FlightLog, place: Origin, dem: "Dem") -> tuple[float, float] | None:
    """The level and its error: of the ground around, that which best fits the log's own figure."""
    steps = np.arange(-TAKEOFF_FAR_M, TAKEOFF_FAR_M + 1, TAKEOFF_STEP_M)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    levels_m = dem(place.to_lonlat(grid))
    (known,) = np.isfinite(levels_m).nonzero()
    if not len(known):
        return None
    known = known[np.argsort(levels_m[known])]
    levels_m, weights = levels_m[known], np.exp(-np.hypot(*grid[known].T) / TAKEOFF_NEAR_M)
    if math.isfinite(logged_m := log.takeoff_amsl_m):
        misfit_m, as_feet_m = (np.abs(levels_m / n - logged_m).min() for n in (1, FEET_PER_M))
        if misfit_m > 3 * UNSET_HEIGHT_SIGMA_M and as_feet_m < misfit_m / 4:
            raise InputError(
                f"{dem.file.name}: its heights seem to be in feet, as the log takes off at "
                f"{logged_m:.0f} m; state that with `gdal_edit -units ft FILE`"
            )
        rtk_m = median_known(log.rtk_height_sigma_m)
        good_m = max(rtk_m, MIN_RTK_HEIGHT_SIGMA_M) if rtk_m >= 0 else GNSS_HEIGHT_SIGMA_M
        sigmas_m = np.array([[good_m], [UNSET_HEIGHT_SIGMA_M]])
        likelihoods = np.exp(-(((levels_m - logged_m) / sigmas_m) ** 2) / 2) / sigmas_m
        weights *= likelihoods.sum(0) + 1e-9
    level_m = float(levels_m[np.cumsum(weights).searchsorted(weights.sum() / 2)])
    return level_m, math.sqrt(np.average((levels_m - level_m) ** 2, weights=weights))


def _why_no_height(log: FlightLog, up_m: Floats) -> str:
    if np.isfinite(up_m).any():
        return ""
    if np.isfinite(log.amsl_m).any():
        return "The log's heights are above sea level only; give --dem or pose.takeoff_amsl_m."
    if np.isfinite(log.altitude_m).any():
        return (
            "The log does not say what its altitude is above; "
            "set pose.log_altitude to takeoff or sea."
        )
    return "The log has no heights."
