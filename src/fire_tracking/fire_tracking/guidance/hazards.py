"""What PX4 tells of its links, the sticks, other aircraft and the range finder."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from fire_tracking.pose.px4 import LocalState

# PX4 sends its failsafe flags twice a second, and a transponder reports about once a second.
FLAGS_STALE_S, TRAFFIC_STALE_S, RANGE_STALE_S = 3.0, 15.0, 0.5
# Longer than a step of guidance, so that none misses a movement.
STICKS_S = 0.25
# The height is generous because a transponder's may be a pressure altitude.
TRAFFIC_HEIGHT_M, TRAFFIC_AHEAD_S = 500.0, 60.0
# ADS-B emitter types: a drone, two kinds of ground vehicle, and an obstacle.
NOT_CREWED_AIRCRAFT = (14, 17, 18, 19)
VALID_COORDINATES, VALID_ALTITUDE, VALID_HEADING, VALID_VELOCITY = 1, 2, 4, 8
DOWNWARD = 25
# PX4's estimator rejects a sudden change of range for less than this before it takes it up.
RANGE_REJECTED_S = 6.0


@dataclass(frozen=True)
class Hazards:
    links_known: bool = True
    # Both the pilot's radio and the ground station.
    links_lost: bool = False
    sticks_moving: bool = False
    traffic_near: bool = False
    # The range finder's own reading, where it is published.
    range_m: float = math.nan
    # The estimator refuses the range finder's readings, so its height above ground is old.
    range_rejected: bool = False
    # It has gone on refusing them, and takes one only every 5 s until it next climbs or descends.
    range_lagging: bool = False


class HazardMonitor:
    """Each method but `at` takes the message of the topic that it is named after."""

    def __init__(self, traffic_m: float) -> None:
        self.traffic_m = traffic_m
        self._links_lost, self._range_m, self._rejected_since_s = False, math.nan, math.inf
        self._flags_s = self._sticks_s = self._traffic_s = self._range_s = -math.inf

    def failsafe_flags(self, message: Any, now_s: float) -> None:
        self._links_lost = message.manual_control_signal_lost and message.gcs_connection_lost
        self._flags_s = now_s

    def manual_control_setpoint(self, message: Any, now_s: float) -> None:
        if message.valid and message.sticks_moving:
            self._sticks_s = now_s

    def estimator_status_flags(self, message: Any, now_s: float) -> None:
        rejected = getattr(message, "reject_hagl", False)  # Gone in PX4 1.18.
        self._rejected_since_s = min(self._rejected_since_s, now_s) if rejected else math.inf

    def distance_sensor(self, message: Any, now_s: float) -> None:
        in_range = message.min_distance < message.current_distance <= message.max_distance
        if message.orientation == DOWNWARD and message.signal_quality and in_range:
            self._range_m, self._range_s = message.current_distance, now_s

    def transponder_report(self, message: Any, now_s: float, vehicle: LocalState | None) -> None:
        crewed = message.emitter_type not in NOT_CREWED_AIRCRAFT
        if crewed and message.flags & VALID_COORDINATES and self._comes_near(message, vehicle):
            self._traffic_s = now_s

    def at(self, now_s: float) -> Hazards:
        measured = now_s - self._range_s <= RANGE_STALE_S
        rejected_s = -math.inf if measured else now_s - self._rejected_since_s
        return Hazards(
            now_s - self._flags_s <= FLAGS_STALE_S,
            self._links_lost,
            now_s - self._sticks_s <= STICKS_S,
            now_s - self._traffic_s <= TRAFFIC_STALE_S,
            self._range_m if measured else math.nan,
            0 <= rejected_s <= RANGE_REJECTED_S,
            rejected_s > RANGE_REJECTED_S,
        )

    def _comes_near(self, report: Any, vehicle: LocalState | None) -> bool:
        """Now, or soon on its present course. What is not known counts as near."""
        if vehicle is None or (origin := vehicle.fix.origin) is None:
            return True
        start = origin.to_map(np.array([report.lon, report.lat])) - vehicle.position[:2]
        run, climb_m = np.zeros(2), 0.0
        if report.flags & VALID_HEADING and report.flags & VALID_VELOCITY:
            way = np.array([math.sin(report.heading), math.cos(report.heading)])
            run = np.nan_to_num(way * report.hor_velocity * TRAFFIC_AHEAD_S)
            climb_m = report.ver_velocity * TRAFFIC_AHEAD_S
        above_m = report.altitude - origin.to_amsl(vehicle.position[2])
        clear = report.flags & VALID_ALTITUDE and (
            min(above_m, above_m + climb_m) > TRAFFIC_HEIGHT_M
            or max(above_m, above_m + climb_m) < -TRAFFIC_HEIGHT_M
        )
        if clear or not np.isfinite(start).all():
            return not clear
        course = shapely.LineString([start, start + run])
        return bool(course.distance(shapely.Point(0, 0)) <= self.traffic_m)
