"""A smooth path around a fire.

The limits hold by construction: a new velocity is taken only if the aircraft could still stop
inside them from there. Otherwise it brakes along the path that it was last allowed.
"""

import math
from dataclasses import dataclass

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.flight.airspace import Airspace, between
from fire_tracking.flight.settings import GuidanceSettings
from fire_tracking.ground.frames import wrapped

RADIAL_GAIN_PER_M = 0.08
# It widens an orbit in a spiral: going round shrinks the errors that called for the width.
OUTWARD_RAD = math.radians(35)
LOOK_AHEAD_S, SPARE_M = 10.0, 3.0
# Turns away from the wanted course to try, in order, when that is blocked.
DETOURS_RAD = np.radians([0, -30, 30, -60, 60, -90, 90])


@dataclass(frozen=True)
class Setpoint:
    """In `map`."""

    position: Floats
    velocity: Floats
    yaw_rad: float


def held(last: Setpoint, dt_s: float, settings: GuidanceSettings) -> Setpoint:
    return _moved(last, _towards(last.velocity, np.zeros(3), dt_s, settings), last.yaw_rad, dt_s)


def orbited(
    last: Setpoint, centre: Floats, radius_m: float, space: Airspace, dt_s: float, slowed: bool
) -> Setpoint:
    """One step anticlockwise, facing the centre. `slowed` waits for an aircraft that lags."""
    settings, position = space.settings, last.position
    east, north = position[:2] - centre[:2]
    outward_rad = math.atan2(north, east)
    short_m = space.orbit_radius_m(centre[:2], radius_m) - math.hypot(east, north)
    course_rad = (
        outward_rad + math.pi / 2 - min(math.atan(RADIAL_GAIN_PER_M * short_m), OUTWARD_RAD)
    )
    speed_m_s = 0.0 if slowed else settings.max_speed_m_s
    climb_m_s = _climb(position, course_rad, space)

    velocity = _towards(last.velocity, np.array([0, 0, climb_m_s]), dt_s, settings)
    for turn_rad in DETOURS_RAD:
        way = np.array([math.cos(course_rad + turn_rad), math.sin(course_rad + turn_rad)])
        tried = _towards(last.velocity, np.append(way * speed_m_s, climb_m_s), dt_s, settings)
        if _can_stop(position, tried, space, dt_s):
            velocity = tried
            break
    most_rad = math.radians(settings.max_turn_deg_s) * dt_s
    turn_rad = min(max(wrapped(outward_rad + math.pi - last.yaw_rad), -most_rad), most_rad)
    return _moved(last, velocity, wrapped(last.yaw_rad + turn_rad), dt_s)


def _climb(position: Floats, course_rad: float, space: Airspace) -> float:
    """Towards the pilot's height, as far as ground that is known allows."""
    settings = space.settings
    reach = (
        np.array([math.cos(course_rad), math.sin(course_rad)])
        * settings.max_speed_m_s
        * LOOK_AHEAD_S
    )
    ahead = between(position[:2], position[:2] + reach)
    floor_m, ceiling_m, wanted_m = space.floor_m(ahead), space.ceiling_m(ahead), space.home[2]
    if np.isfinite(floor_m).all():
        # Clearing the ground ahead comes before staying low, but never by climbing too high here.
        needed_m = min(floor_m.max() + SPARE_M, max(ceiling_m[0] - SPARE_M, position[2]))
        wanted_m = max(min(wanted_m, ceiling_m.min() - SPARE_M), needed_m)
    else:
        wanted_m = max(wanted_m, position[2])
    gain_per_s = min(0.4, settings.max_acceleration_m_s2 / settings.max_climb_m_s)
    return float(
        np.clip(
            gain_per_s * (wanted_m - position[2]), -settings.max_climb_m_s, settings.max_climb_m_s
        )
    )


def _can_stop(position: Floats, velocity: Floats, space: Airspace, dt_s: float) -> bool:
    braking_s = (
        np.array([np.linalg.norm(velocity[:2]), abs(velocity[2])])
        / space.settings.max_acceleration_m_s2
    )
    lowest = position + np.array([0, 0, min(velocity[2], 0) * (dt_s + braking_s[1] / 2)])
    return space.permits(lowest, position[:2] + velocity[:2] * (dt_s + braking_s[0] / 2))


def _towards(velocity: Floats, wanted: Floats, dt_s: float, settings: GuidanceSettings) -> Floats:
    most, change = settings.max_acceleration_m_s2 * dt_s, wanted - velocity
    level = change[:2] * min(1, most / (float(np.linalg.norm(change[:2])) + 1e-12))
    return velocity + np.append(level, np.clip(change[2], -most, most))


def _moved(last: Setpoint, velocity: Floats, yaw_rad: float, dt_s: float) -> Setpoint:
    return Setpoint(last.position + velocity * dt_s, velocity, yaw_rad)
