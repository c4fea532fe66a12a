"""A smooth path around a fire.

The limits hold by construction: a new velocity is taken only if the aircraft could still stop
inside them from there. Otherwise it brakes along the path that it was last allowed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import wrapped
from fire_tracking.guidance.airspace import Airspace, between
from fire_tracking.guidance.settings import GuidanceSettings

RADIAL_GAIN_PER_M = 0.08
# It widens an orbit in a spiral: going round shrinks the errors that called for the width.
OUTWARD_RAD = math.radians(35)
LOOK_AHEAD_S, SPARE_M = 10.0, 3.0
# Turns away from the wanted course to try, in order, when that is blocked.
DETOURS_RAD = np.radians([0, -30, 30, -60, 60, -90, 90])
ON_CIRCLE_M = 10.0
# The path is stalled when it gains less than PROGRESS_S of flight in STALL_S, beyond the time
# that it takes to turn back.
PROGRESS_S, STALL_S = 0.5, 5.0
# The steps are coarse and few because a heartbeat may be due meanwhile.
PREVIEW_STEP_S, PREVIEW_STEPS = 0.5, 300
NO_WAY = "other fires or the distance limit block the way to the orbit"


@dataclass(frozen=True)
class Setpoint:
    """In `map`."""

    position: Floats
    velocity: Floats
    yaw_rad: float


@dataclass(frozen=True)
class Circle:
    """The orbit that is wanted, and the airspace to fly it in."""

    centre: Floats
    radius_m: float
    space: Airspace

    def inside_m(self, position: Floats) -> float:
        return self.radius_m - math.dist(position[:2], self.centre[:2])

    def why_too_far(self) -> str | None:
        reach_m = math.dist(self.centre[:2], self.space.home[:2]) + self.radius_m + SPARE_M
        limit_m = self.space.settings.max_distance_m
        if reach_m <= limit_m:
            return None
        return (
            f"the orbit, of radius {self.radius_m:.0f} m, reaches {reach_m:.0f} m from the "
            f"handover point, and guidance.max_distance_m is {limit_m:g}"
        )


class Path:
    """The setpoint as it moves, and whether it is getting anywhere."""

    def __init__(self, start: Setpoint, settings: GuidanceSettings) -> None:
        self.setpoint, self.settings = start, settings
        self._gained_m = self._gaining_s = 0.0

    @property
    def stalled(self) -> bool:
        turn_back_s = 2 * self.settings.max_speed_m_s / self.settings.max_acceleration_m_s2
        return self._gaining_s > STALL_S + turn_back_s

    def hold(self, dt_s: float) -> None:
        self._move(self._towards(np.zeros(3), dt_s), self.setpoint.yaw_rad, dt_s)

    def orbit(self, circle: Circle, dt_s: float, lags: bool = False) -> None:
        """One step anticlockwise, facing the centre. It waits for an aircraft that `lags`."""
        settings, last = self.settings, self.setpoint
        east, north = last.position[:2] - circle.centre[:2]
        outward_rad = math.atan2(north, east)
        spiral_rad = math.atan(RADIAL_GAIN_PER_M * circle.inside_m(last.position))
        course_rad = outward_rad + math.pi / 2 - min(spiral_rad, OUTWARD_RAD)
        climb_m_s, height_first = _climb(last.position, course_rad, circle.space)
        braking = too_fast(last, settings)
        speed_m_s = 0.0 if lags or height_first or braking else settings.max_speed_m_s

        velocity = self._towards(np.array([0, 0, climb_m_s]), dt_s)
        for turn_rad in DETOURS_RAD:
            wanted = np.append(_way(course_rad + turn_rad) * speed_m_s, climb_m_s)
            tried = self._towards(wanted, dt_s)
            if can_stop(last.position, tried, circle.space, dt_s):
                velocity = tried
                break
        most_rad = math.radians(settings.max_turn_deg_s) * dt_s
        turn_rad = min(max(wrapped(outward_rad + math.pi - last.yaw_rad), -most_rad), most_rad)
        self._move(velocity, wrapped(last.yaw_rad + turn_rad), dt_s)
        if not braking:
            self._count_progress(velocity[:2] @ _way(course_rad) + abs(velocity[2]), dt_s)

    def _count_progress(self, speed_m_s: float, dt_s: float) -> None:
        self._gained_m += speed_m_s * dt_s
        self._gaining_s += dt_s
        if self._gained_m >= PROGRESS_S * self.settings.max_speed_m_s:
            self._gained_m = self._gaining_s = 0.0

    def _towards(self, wanted: Floats, dt_s: float) -> Floats:
        velocity = self.setpoint.velocity
        most, change = self.settings.max_acceleration_m_s2 * dt_s, wanted - velocity
        level = change[:2] * min(1, most / (float(np.linalg.norm(change[:2])) + 1e-12))
        return velocity + np.append(level, np.clip(change[2], -most, most))

    def _move(self, velocity: Floats, yaw_rad: float, dt_s: float) -> None:
        self.setpoint = Setpoint(self.setpoint.position + velocity * dt_s, velocity, yaw_rad)


def reachable(position: Floats, circle: Circle) -> bool:
    """Flies the way to the circle in advance. Heights are left out: they delay but never block."""
    level = replace(circle, space=replace(circle.space, relief=None, highest_ground_m=-math.inf))
    start = np.append(position[:2], circle.space.home[2])
    path = Path(Setpoint(start, np.zeros(3), 0.0), circle.space.settings)
    for _ in range(PREVIEW_STEPS):
        if path.stalled or abs(circle.inside_m(path.setpoint.position)) < ON_CIRCLE_M:
            break
        path.orbit(level, PREVIEW_STEP_S)
    return not path.stalled


def too_fast(setpoint: Setpoint, settings: GuidanceSettings) -> bool:
    return bool(np.linalg.norm(setpoint.velocity[:2]) > settings.max_speed_m_s + 1e-6)


def can_stop(position: Floats, velocity: Floats, space: Airspace, dt_s: float) -> bool:
    braking_s = (
        np.array([np.linalg.norm(velocity[:2]), abs(velocity[2])])
        / space.settings.max_acceleration_m_s2
    )
    lowest = position + np.array([0, 0, min(velocity[2], 0) * (dt_s + braking_s[1] / 2)])
    return space.permits(lowest, position[:2] + velocity[:2] * (dt_s + braking_s[0] / 2))


def _climb(position: Floats, course_rad: float, space: Airspace) -> tuple[float, bool]:
    """The rate of climb, and whether to stay here until the height is right.

    It keeps the pilot's height where it can. The floor comes before the ceiling.
    """
    settings, up_m = space.settings, position[2]
    reach = _way(course_rad) * settings.max_speed_m_s * LOOK_AHEAD_S
    ahead = between(position[:2], position[:2] + reach)
    floor_m, wanted_m = space.floor_m(ahead), max(space.home[2], up_m)
    ceiling_m = space.ceiling_m(ahead).min()
    if math.isfinite(ceiling_m):  # Only over an elevation model may it descend.
        wanted_m = min(space.home[2], ceiling_m - SPARE_M)
    wanted_m = max(wanted_m, floor_m.max() + SPARE_M)
    gain_per_s = min(0.4, settings.max_acceleration_m_s2 / settings.max_climb_m_s)
    rate_m_s = np.clip(
        gain_per_s * (wanted_m - up_m), -settings.max_climb_m_s, settings.max_climb_m_s
    )
    too_high = up_m > ceiling_m and up_m > wanted_m + SPARE_M
    return float(rate_m_s), bool(up_m < floor_m[0] or too_high)


def _way(course_rad: float) -> Floats:
    return np.array([math.cos(course_rad), math.sin(course_rad)])
