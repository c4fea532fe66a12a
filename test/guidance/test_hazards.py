import math
from types import SimpleNamespace as Message

import numpy as np
import pytest

from fire_tracking.guidance.hazards import HazardMonitor
from fire_tracking.pose.buffer import Fix
from fire_tracking.pose.px4 import LocalState
from scenario import ORIGIN

VEHICLE = LocalState(np.array([0, 0, 100.0]), np.zeros(3), 0.0, Fix(ORIGIN))


def traffic(east_m, above_m=0, **fields):
    lon, lat = ORIGIN.to_lonlat(np.array([east_m, 0.0]))
    helicopter = {
        "emitter_type": 7,
        "flags": 15,
        "heading": 0,
        "hor_velocity": 0,
        "ver_velocity": 0,
    }
    return Message(lon=lon, lat=lat, altitude=ORIGIN.to_amsl(100 + above_m), **helicopter | fields)


@pytest.mark.parametrize(
    ("report", "near"),
    [
        (traffic(800), True),
        (traffic(800, emitter_type=0), True),
        (traffic(800, emitter_type=14), False),
        (traffic(800, emitter_type=18), False),
        (traffic(3000), False),
        (traffic(3000, heading=1.5 * math.pi, hor_velocity=50), True),
        (traffic(3000, heading=0.5 * math.pi, hor_velocity=50), False),
        (traffic(0, 9000), False),
        (traffic(0, 800, ver_velocity=-8), True),
        (traffic(0, 9000, flags=1), True),
        (traffic(0, math.nan), True),
    ],
)
def test_crewed_traffic_is_near_if_it_is_or_soon_will_be(report, near):
    monitor = HazardMonitor(1000)
    monitor.transponder_report(report, 0, VEHICLE)
    assert (monitor.at(5).traffic_near, monitor.at(20).traffic_near) == (near, False)


@pytest.mark.parametrize("radio", [False, True])
@pytest.mark.parametrize("station", [False, True])
def test_one_link_is_enough(radio, station):
    monitor = HazardMonitor(1000)
    assert not monitor.at(0).links_known
    monitor.failsafe_flags(
        Message(manual_control_signal_lost=radio, gcs_connection_lost=station), 0
    )
    assert (monitor.at(1).links_known, monitor.at(1).links_lost) == (True, radio and station)


def test_a_short_movement_of_the_sticks_is_not_missed():
    monitor = HazardMonitor(1000)
    monitor.manual_control_setpoint(Message(valid=True, sticks_moving=True), 0)
    monitor.manual_control_setpoint(Message(valid=True, sticks_moving=False), 0.04)
    assert (monitor.at(0.05).sticks_moving, monitor.at(1).sticks_moving) == (True, False)


@pytest.mark.parametrize(
    ("changes", "used"),
    [
        ({}, True),
        ({"orientation": 0}, False),
        ({"signal_quality": 0}, False),
        ({"current_distance": 0}, False),
    ],
)
def test_a_valid_downward_reading_stands_in_for_the_estimator(changes, used):
    monitor = HazardMonitor(1000)
    reading = {"min_distance": 0.2, "max_distance": 100, "current_distance": 15}
    monitor.estimator_status_flags(Message(reject_hagl=True), 0)
    monitor.distance_sensor(
        Message(**reading | {"orientation": 25, "signal_quality": -1} | changes), 0
    )
    assert (monitor.at(0.1).range_m == 15, monitor.at(0.1).range_rejected) == (used, not used)
    assert math.isnan(monitor.at(1).range_m)


def test_a_rejection_that_px4_never_clears_does_not_hold_the_aircraft_for_ever():
    monitor = HazardMonitor(1000)
    for now_s in range(8):
        monitor.estimator_status_flags(Message(reject_hagl=True), now_s)
    assert (monitor.at(7).range_rejected, monitor.at(7).range_lagging) == (False, True)
