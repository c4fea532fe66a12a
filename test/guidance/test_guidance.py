from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fire_tracking.devtools.simulator.vehicle import HOLD, Vehicle
from fire_tracking.geometry import frames
from fire_tracking.guidance.autopilot import FlightMode
from fire_tracking.guidance.guidance import Guidance, Mode
from fire_tracking.guidance.hazards import Hazards
from fire_tracking.guidance.settings import GuidanceSettings
from fire_tracking.guidance.situation import MappedFire, Situation
from fire_tracking.pose import px4
from fire_tracking.pose.buffer import Fix
from scenario import ORIGIN

DT_S, LIMITS = 0.1, GuidanceSettings()


def fire(east, north, radius_m=5.0, head=None, up=0.0, smoke=False):
    return MappedFire(np.array([east, north, up], float), radius_m, head, smoke)


class Loop:
    """Guidance flying the vehicle model, with every limit checked at every step."""

    def __init__(self, fires, start=(0, -120, 100), hills=None, limits=LIMITS):
        self.hills, self.limits = hills, limits
        self.guidance = Guidance(
            limits, hills and (lambda lonlat: 300 + hills(ORIGIN.to_map(lonlat)))
        )
        self.vehicle, self.fires, self.fix = (
            Vehicle(np.array(start, float), np.zeros(2)),
            fires,
            Fix(ORIGIN),
        )
        self.faults, self.path, self.last = {}, [], None

    def situation(self):
        vehicle = self.vehicle
        state = px4.LocalState(
            vehicle.position,
            vehicle.velocity,
            frames.swap_heading_yaw(vehicle.heading_rad),
            self.fix,
        )
        mode = FlightMode.of(SimpleNamespace(**vehicle.status()))
        return replace(
            Situation(state, 0, mode, 0, self.fires, ORIGIN, 0, Hazards()), **self.faults
        )

    def ask(self, fire_id=1):
        return self.guidance.select(Mode.ORBIT, fire_id, False, self.situation())

    def engage(self, follow_head=False, fire_id=1):
        assert self.guidance.select(Mode.ORBIT, fire_id, follow_head, self.situation()) is None
        self.run(0.5)
        self.vehicle.switch(px4.OFFBOARD)
        return self

    def run(self, seconds):
        for _ in range(round(seconds / DT_S)):
            orders = self.guidance.step(self.situation(), DT_S)
            if orders.heartbeat:
                self.vehicle.heartbeat()
            if point := orders.setpoint:
                self.check(point)
                self.vehicle.setpoint(
                    point.position, point.velocity, frames.swap_heading_yaw(point.yaw_rad)
                )
                self.path.append(point.position)
            self.last = orders.setpoint
            before = self.vehicle.nav_state
            self.vehicle.step(DT_S)
            # Only the pilot's switch may lead into offboard.
            assert before == px4.OFFBOARD or self.vehicle.nav_state != px4.OFFBOARD
        return orders

    def check(self, point):
        limits, last, slack = self.limits, self.last, 1e-6
        assert self.vehicle.nav_state == px4.OFFBOARD
        assert np.isfinite([*point.position, *point.velocity, point.yaw_rad]).all()
        speed_m_s, before_m_s = (
            np.linalg.norm(p.velocity[:2]) for p in (point, last or self.vehicle)
        )
        assert speed_m_s <= limits.max_speed_m_s + slack or speed_m_s < before_m_s
        assert abs(point.velocity[2]) <= limits.max_climb_m_s + slack
        if last is None:
            self.home = self.vehicle.position
            return
        change = (point.velocity - last.velocity) / DT_S
        assert (
            max(np.linalg.norm(change[:2]), abs(change[2])) <= limits.max_acceleration_m_s2 + slack
        )
        assert np.linalg.norm((point.position - self.home)[:2]) <= limits.max_distance_m + 0.1
        for known in self.fires.values():
            east, north, radii_m = known.circles.T
            now_m, before_m = (
                np.min(np.hypot(east - p.position[0], north - p.position[1]) - radii_m)
                for p in (point, last)
            )
            assert now_m >= min(limits.clearance_m - 0.1, before_m) or speed_m_s < before_m_s
        ground_m = self.hills(point.position[None, :2])[0] if self.hills else np.nan
        if np.isnan(ground_m):
            assert point.position[2] >= self.home[2] - 0.1
        else:
            assert point.position[2] - ground_m >= limits.canopy_m + limits.min_height_m - 0.1

    def turned_deg(self, centre=(0, 0)):
        east, north = (np.array(self.path)[:, :2] - centre).T
        return np.degrees(np.ptp(np.unwrap(np.arctan2(north, east))))


def test_it_starts_off_and_sends_nothing_even_in_offboard():
    loop = Loop({1: fire(0, 0)})
    loop.vehicle.heartbeat()
    loop.vehicle.switch(px4.OFFBOARD)
    orders = loop.run(0.5)
    assert (orders.heartbeat, orders.setpoint, orders.gimbal_deg) == (False, None, None)


def test_it_offers_a_heartbeat_but_no_setpoint_until_the_pilot_switches():
    loop = Loop({1: fire(0, 0)})
    loop.guidance.select(Mode.ORBIT, 1, False, loop.situation())
    assert (loop.run(5).heartbeat, loop.path) == (True, [])


def test_it_orbits_at_the_stand_off_and_the_pilots_height_facing_the_fire():
    loop = Loop({1: fire(0, 0)}).engage()
    pitch_deg, _ = loop.run(130).gimbal_deg
    path = np.array(loop.path)
    assert loop.turned_deg() > 360
    assert np.linalg.norm(path[400:, :2], axis=1) == pytest.approx(85, abs=2)
    assert (path[:, 2] == 100).all()
    assert (
        abs(frames.wrapped(loop.vehicle.heading_rad - np.arctan2(*-loop.vehicle.position[:2])))
        < 0.05
    )
    assert pitch_deg == pytest.approx(-49.6, abs=1)


def test_it_keeps_clear_of_other_fires_and_still_gets_round():
    loop = Loop({1: fire(0, 0), 2: fire(85, 0), 3: fire(0, 180, 20)}).engage()
    loop.run(330)
    assert loop.turned_deg() > 360


def test_it_follows_a_moving_head():
    loop = Loop({1: fire(0, 0)}).engage(follow_head=True)
    for second in range(100):
        loop.fires = {1: fire(0, 0, head=np.array([0.3 * second, 0, 0]))}
        loop.run(1)
    assert np.linalg.norm(loop.vehicle.position[:2] - (30, 0)) == pytest.approx(80, abs=4)


@pytest.mark.parametrize(("other", "note"), [(2, "orbiting fire 2"), (9, "holding")])
def test_it_follows_its_fire_into_an_older_one_but_takes_up_no_new_one(other, note):
    loop = Loop({7: fire(0, 0)}).engage(fire_id=7)
    loop.run(1)
    loop.fires = {other: fire(5, 0, 12)}
    assert loop.run(2).note.startswith(note)


def test_it_climbs_for_a_hill_and_stays_under_the_ceiling_over_a_valley():
    def hills(east_north):
        return 0.55 * east_north[:, 0]

    loop = Loop({1: fire(0, 0)}, hills=hills).engage()
    loop.run(160)
    path = np.array(loop.path)
    assert loop.turned_deg() > 360
    assert (path[:, 2].max() > 117, path[:, 2].min() < 95) == (True, True)
    assert (path[:, 2] - hills(path)).max() < LIMITS.max_height_m + 0.1


def test_it_refuses_what_is_unsafe():
    low, loop = Loop({1: fire(0, 0)}, (0, -120, 50)), Loop({1: fire(0, 0)})
    assert "climb to 70 m" in low.guidance.select(Mode.ORBIT, 1, False, low.situation())
    assert "not on the map" in loop.guidance.select(Mode.ORBIT, 2, False, loop.situation())
    elsewhere = replace(loop.situation(), map_origin=replace(ORIGIN, latitude_deg=45.01))
    assert "origin" in loop.guidance.select(Mode.ORBIT, 1, False, elsewhere)
    assert (low.guidance.mode, loop.guidance.mode) == (Mode.OFF, Mode.OFF)


@pytest.mark.parametrize(
    ("fires", "up_m", "short_m"),
    [
        ({1: fire(0, 0, up=-60)}, 12, 58),
        ({1: fire(0, 0, up=45)}, 100, 15),
        ({1: fire(0, 0, up=-60), 2: fire(300, 0, up=50)}, 100, 20),
    ],
)
def test_without_an_elevation_model_the_floor_is_over_the_highest_known_ground(
    fires, up_m, short_m
):
    assert f"{short_m} m higher" in Loop(fires, (0, -120, up_m)).ask()
    assert Loop(fires, (0, -120, up_m + short_m)).ask() is None


def test_without_an_elevation_model_it_climbs_for_higher_flames_and_never_descends():
    fires = {1: fire(0, 0, up=-200)}
    loop = Loop(fires | {2: fire(0, 300, up=150, smoke=True)}).engage()
    loop.run(5)
    assert loop.last.position[2] == 100
    loop.fires = fires | {3: fire(300, 0, up=60)}
    loop.run(35)
    loop.fires = fires
    assert loop.run(5).note.startswith("orbiting")
    assert loop.last.position[2] == pytest.approx(133, abs=0.5)
    assert np.diff(np.array(loop.path)[:, 2]).min() >= 0


def test_the_floor_beats_the_ceiling_over_a_cliff():
    loop = Loop({1: fire(0, 0)}, (-60, -60, 100), lambda at: 90.0 * (at[:, 0] > 20)).engage()
    loop.run(230)
    assert loop.turned_deg() > 360
    path = np.array(loop.path)
    assert path[:, 2].max() == pytest.approx(163, abs=1)
    assert path[path[:, 0] < -60, 2].max() < LIMITS.max_height_m


def test_the_floor_beats_a_ceiling_that_is_set_below_it():
    limits = GuidanceSettings(max_height_m=40)
    loop = Loop({1: fire(0, 0)}, (0, -85, 75), lambda at: 0.2 * at[:, 0], limits).engage()
    loop.run(60)
    assert loop.turned_deg() > 150


@pytest.mark.parametrize(
    ("fires", "words"),
    [
        ({1: fire(0, 400)}, "reaches 608 m"),
        ({1: fire(0, 100, 250)}, "of radius 330 m"),
        ({1: fire(0, 250), 2: fire(-60, 0, 40), 3: fire(60, 0, 40)}, "block the way"),
    ],
)
def test_an_orbit_that_cannot_be_flown_is_refused_before_moving(fires, words):
    loop = Loop(fires)
    assert words in loop.ask()
    assert not loop.run(1).heartbeat


def test_it_goes_round_a_fire_that_is_in_the_way():
    loop = Loop({1: fire(0, 250), 2: fire(0, 10, 40)}).engage()
    assert "to go to the circle" in loop.run(10).note
    assert loop.run(90).note == "orbiting fire 1"


def test_the_offer_is_withdrawn_if_the_pilot_flies_out_of_reach():
    loop = Loop({1: fire(0, 0)})
    loop.ask()
    loop.vehicle = Vehicle(np.array([0, -450, 100.0]), np.zeros(2))
    orders = loop.run(0.1)
    assert (orders.heartbeat, orders.note[:20]) == (False, "not ready: the orbit")


def test_it_says_so_and_ends_when_the_fire_outgrows_the_distance_limit():
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(3)
    loop.fires = {1: fire(0, 200, 150)}
    assert loop.run(1).note.startswith("holding: the orbit, of radius 230 m")
    assert loop.run(4).note.startswith("off: the orbit")


def test_it_says_so_and_ends_when_new_fires_block_its_way():
    loop = Loop({1: fire(0, 250)}).engage()
    loop.fires = loop.fires | {2: fire(-60, 0, 40), 3: fire(60, 0, 40)}
    assert "block the way" in loop.run(45).note
    assert loop.guidance.mode == Mode.OFF


@pytest.mark.parametrize("speed_m_s", [5.2, 12])
def test_a_fast_handover_slows_down(speed_m_s):
    loop = Loop({1: fire(0, 0)})
    loop.vehicle.velocity = np.array([-speed_m_s, 0, 0])
    assert loop.ask() is None
    loop.vehicle.heartbeat()
    assert loop.guidance.step(loop.situation(), DT_S).heartbeat
    loop.vehicle.switch(px4.OFFBOARD)
    assert loop.run(25).note.startswith("orbiting")
    assert np.linalg.norm(loop.last.velocity) == pytest.approx(5, abs=0.1)


def test_offboard_is_not_offered_at_a_speed_that_would_carry_it_into_a_fire():
    loop = Loop({1: fire(0, 0)})
    loop.ask()
    loop.vehicle.velocity = np.array([0, 16.0, 0])
    orders = loop.run(0.1)
    assert (orders.heartbeat, orders.note[:20]) == (False, "not ready: slow down")


@pytest.mark.parametrize(
    ("hazards", "words", "refused"),
    [
        (Hazards(links_lost=True), "both lost", True),
        (Hazards(links_known=False), "failsafe flags", True),
        (Hazards(traffic_near=True), "crewed aircraft", True),
        (Hazards(range_m=15), "range finder", True),
        (Hazards(sticks_moving=True), "sticks", False),
    ],
)
def test_a_hazard_ends_the_orbit_at_once(hazards, words, refused):
    loop = Loop({1: fire(0, 0)})
    loop.fix = Fix(ORIGIN, above_ground_m=84)
    loop.faults = {"hazards": hazards}
    assert (words in (loop.ask() or "")) == refused
    loop.faults = {}
    loop.engage().run(2)
    loop.faults = {"hazards": hazards}
    orders = loop.run(0.1)
    assert (words in orders.note, orders.heartbeat, loop.guidance.mode) == (True, False, Mode.OFF)


@pytest.mark.parametrize(("accepted_m", "note"), [(50, "orbiting"), (15, "off: the range finder")])
def test_it_brakes_while_the_estimator_rejects_the_range_finder(accepted_m, note):
    loop = Loop({1: fire(0, 0)}).engage()
    loop.fix = Fix(ORIGIN, above_ground_m=84)
    loop.run(5)
    loop.faults = {"hazards": Hazards(range_rejected=True)}
    assert loop.run(5.5).note.startswith("holding: the range finder")
    assert not loop.last.velocity.any()
    loop.faults, loop.fix = {}, Fix(ORIGIN, above_ground_m=accepted_m)
    assert loop.run(0.1).note.startswith(note)


@pytest.mark.parametrize(
    "fault", [{"map_age_s": 5}, {"vehicle_age_s": 5}, {"vehicle": None}, {"fires": {}}]
)
def test_on_stale_input_it_holds_and_then_leaves_it_to_px4(fault):
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(10)
    loop.faults = fault
    assert loop.run(3.8).heartbeat
    assert not loop.last.velocity.any()
    assert not loop.run(3).heartbeat
    loop.faults = {}
    assert (loop.run(2).heartbeat, loop.vehicle.nav_state) == (False, HOLD)


def test_it_does_not_ask_for_offboard_again_once_the_pilot_has_left_it():
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(3)
    loop.vehicle.switch(HOLD)
    assert (loop.run(0.1).heartbeat, loop.guidance.mode) == (False, Mode.OFF)


@pytest.mark.parametrize("silent_s", [0.5, 3])
def test_a_restarted_guidance_waits_for_a_fresh_choice_by_the_pilot(silent_s):
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(3)
    loop.guidance = Guidance(LIMITS)
    loop.run(silent_s)
    assert "the pilot must choose" in loop.ask()
    assert (loop.run(3).heartbeat, loop.vehicle.nav_state) == (False, HOLD)
    loop.vehicle.switch(HOLD)
    assert loop.engage().run(1).setpoint


def test_the_simulated_vehicle_leaves_its_failsafe_on_any_heartbeat_as_px4_does():
    vehicle = Loop({1: fire(0, 0)}).engage().vehicle
    vehicle.step(1.1)
    assert vehicle.status()["failsafe"]
    vehicle.heartbeat()
    vehicle.step(0.1)
    assert vehicle.nav_state == px4.OFFBOARD


def test_an_offer_that_lapsed_is_not_renewed_once_the_pilot_has_chosen_offboard():
    loop = Loop({1: fire(0, 0)})
    loop.ask()
    loop.run(1)
    loop.faults = {"map_age_s": 5}
    loop.run(0.5)
    loop.vehicle.switch(px4.OFFBOARD)
    loop.run(1)
    loop.faults = {}
    assert (loop.run(1).heartbeat, loop.vehicle.nav_state) == (False, HOLD)


@pytest.mark.parametrize(
    ("dt_s", "fault"), [(2, {}), (DT_S, {"vehicle_age_s": 0.9, "status_age_s": 0.9})]
)
def test_no_heartbeat_follows_a_gap_in_which_px4_may_have_begun_its_failsafe(dt_s, fault):
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(3)
    loop.faults = fault
    assert not loop.guidance.step(loop.situation(), dt_s).heartbeat
    assert loop.guidance.mode == Mode.OFF


def test_another_fire_can_be_chosen_in_flight():
    loop = Loop({1: fire(0, 0), 2: fire(200, 0)}).engage()
    loop.run(3)
    assert loop.ask(2) is None
    assert loop.run(1).note.startswith("orbiting fire 2")


@pytest.mark.parametrize("fix", [Fix(ORIGIN, resets=1), Fix(ORIGIN, above_ground_m=12)])
def test_a_reset_or_near_ground_ends_the_orbit_at_once(fix):
    loop = Loop({1: fire(0, 0)}).engage()
    loop.run(3)
    loop.fix = fix
    assert loop.run(0.1).setpoint is None


def test_pointing_the_gimbal_never_moves_the_aircraft():
    loop = Loop({1: fire(100, -120)})
    loop.vehicle = Vehicle(loop.vehicle.position, np.array([200, 0]))
    loop.faults = {"hazards": Hazards(sticks_moving=True)}
    loop.guidance.select(Mode.POINT_GIMBAL, 1, False, loop.situation())
    orders = loop.run(1)
    assert orders.gimbal_deg == pytest.approx((-45, -110))
    assert (orders.heartbeat, loop.path) == (False, [])


@pytest.mark.parametrize("seed", range(12))
def test_random_mishaps_never_give_a_setpoint_outside_offboard_or_the_limits(seed):
    rng = np.random.default_rng(seed)

    def hills(east_north):
        return np.where(east_north[:, 0] > 150, np.nan, 25 * np.sin(east_north[:, 0] / 60))

    loop = Loop(
        {1: fire(0, 0)},
        hills=hills if seed % 2 else None,
        limits=GuidanceSettings(max_distance_m=260),
    ).engage()
    nan = px4.LocalState(np.full(3, np.nan), np.zeros(3), 0.0, loop.fix)
    faults = [
        {"map_age_s": 9},
        {"vehicle_age_s": 9},
        {"status_age_s": 9},
        {"vehicle": None},
        {"vehicle": nan},
        {"fires": {1: fire(np.nan, 0)}},
        {"hazards": Hazards(sticks_moving=True)},
        {"hazards": Hazards(links_lost=True)},
    ]
    for _ in range(60):
        loop.run(rng.uniform(0.1, 4))
        loop.faults = {}
        match rng.integers(9):
            case 0:
                loop.faults = rng.choice(faults)
            case 1:
                loop.vehicle.switch(HOLD)
            case 2:
                loop.fix = replace(loop.fix, resets=loop.fix.resets + 1)
            case 3:
                loop.fires = loop.fires | {
                    int(rng.integers(2, 6)): fire(*rng.uniform(-200, 200, 2))
                }
            case 4:
                loop.guidance.select(
                    Mode(rng.integers(3)), int(rng.integers(4)), False, loop.situation()
                )
            case _:
                if loop.vehicle.status()["failsafe"] and rng.random() < 0.7:
                    loop.vehicle.switch(HOLD)
                loop.guidance.select(Mode.ORBIT, 1, False, loop.situation())
                loop.run(0.2)
                if loop.vehicle.nav_state != px4.OFFBOARD:
                    loop.vehicle.switch(px4.OFFBOARD)
    assert len(loop.path) > 50


def long_line(north_m):
    circles = np.array([(east, north_m, 10) for east in range(-500, 501, 10)], float)
    return MappedFire.of(np.zeros(3), circles, 5.0, smoke=False)


def test_it_keeps_out_from_a_line_and_not_from_the_circle_round_it():
    loop = Loop({1: fire(0, 0), 2: long_line(150)}).engage()
    loop.run(75)
    assert np.array(loop.path)[:, 1].max() == pytest.approx(85, abs=3)
    assert "guidance.max_distance_m" in Loop({1: fire(0, 0), 2: long_line(120)}).ask()


def test_the_nearest_fire_is_the_one_with_the_nearest_flames():
    fires = {1: fire(400, -20), 2: long_line(-200), 3: fire(400, -110, smoke=True)}
    assert Loop(fires, start=(400, -120, 100)).situation().nearest_fire() == 2
    empty = Loop({})
    assert "not on the map" in empty.ask(empty.situation().nearest_fire())
