import pickle

import numpy as np
import pytest
import shapely

from fire_perception.observation import Kind, Sight
from fire_tracking.devtools.benchmarks.ground_bench import locate_flights
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.inputs.surroundings import surroundings
from fire_tracking.mapping.coverage import shape_lonlat
from fire_tracking.mapping.fire import Action, Motion, Reason
from fire_tracking.mapping.mapper import Surroundings
from fire_tracking.outputs import map_files
from fire_tracking.pipeline import Pipeline
from fire_tracking.pose.buffer import Fix, PoseState
from fire_tracking.settings import Settings
from helpers import metres_between, observed, square, texture
from scenario import ORIGIN, Scenario, front, orbit

HERE, THERE = (10, 20, 0), (-40, 0, 0)
SURE = {"ground__level_sigma_m": 2}


def test_only_a_flame_that_persists_is_a_fire_and_it_alerts_once():
    world = Scenario()
    world.fly(0.8, [HERE, THERE])
    world.fly(20, [HERE])
    assert world.alerts == [1]
    assert world.fires[0].position == pytest.approx(HERE, abs=0.8)
    assert world.last.located.fire_ids.tolist() == [1]


def test_parallax_finds_the_ground_without_an_elevation_model():
    world = Scenario()
    world.fly(2, [(0, 0, 30)], orbit)
    assert (
        np.linalg.norm(world.fires[0].position[:2]) > 10 < ellipse_95(world.fires[0].covariance)[0]
    )
    world.fly(30, [(0, 0, 30)], orbit)
    assert [fire.position for fire in world.fires] == [pytest.approx((0, 0, 30), abs=1.2)]


def test_hovering_does_not_shrink_errors_that_do_not_average_out():
    world = Scenario()
    world.fly(60, [HERE])
    long_m, short_m, _ = ellipse_95(world.fires[0].covariance)
    assert (long_m > 60, short_m > 2.45 * np.hypot(1.5, 1.7)) == (True, True)


def test_a_range_finder_gives_the_grounds_height():
    world = Scenario()
    world.fix = Fix(ORIGIN, above_ground_m=60)
    world.fly(3, [(0, -40, 40)])
    assert world.fires[0].position == pytest.approx((0, -40, 40), abs=1)


def test_a_fire_keeps_its_id_and_is_only_not_seen_since():
    world = Scenario()
    world.fly(20, [HERE, THERE], orbit)
    world.fly(60, [], orbit)
    assert [(fire.out, round(fire.last_s)) for fire in world.fires] == [(False, 20)] * 2
    assert world.map.targets == []
    world.fly(4, [THERE], orbit)
    assert (world.alerts, world.last.located.fire_ids.tolist()) == ([1, 2], [2])


def test_fires_that_meet_keep_the_older_id():
    world = Scenario(**SURE)
    world.fly(3, [(0, 0, 0)])
    world.fly(3, [(0, 0, 0), (20, 0, 0)])
    world.fly(3, [(0, 0, 0), (20, 0, 0), (10, 0, 0)])
    assert (world.alerts, [fire.id for fire in world.fires]) == ([1, 2], [1])


def test_smoke_gives_a_bearing_then_an_origin_once_bearings_cross_and_never_a_target():
    world, plume = Scenario(), [(0, 300, 10)]
    still = world.fly(10, plume, aim=plume[0], kind=1)
    assert (
        world.fires,
        np.isnan(still.located.positions).all(),
        still.located.rays[0, 1] > 0.9,
    ) == (
        [],
        True,
        True,
    )
    world.fly(25, plume, lambda t: (10 * (t - 10), -100, 100), plume[0], kind=1)
    assert [fire.kind for fire in world.fires] == [Kind.SMOKE]
    assert np.linalg.norm(world.fires[0].position[:2] - (0, 300)) < 30
    assert world.map.targets == []


def test_a_track_that_stays_weak_is_never_a_fire():
    world = Scenario()
    world.fly(0.8, [HERE])
    assert (len(world.fly(20, [HERE], score=0.3).tracks), world.alerts) == (1, [])


def test_a_puff_of_smoke_raises_no_alert():
    world = Scenario()
    for flames, seconds in (([HERE], 2), ([], 10)):
        world.fly(seconds, flames, lambda t: orbit(3 * t), kind=1)
    assert world.alerts == []


def test_a_frozen_picture_is_neither_evidence_nor_an_all_clear():
    world = Scenario()
    last = world.fly(60, [HERE], orbit, image=texture(64, 36))
    assert (world.fires, last.observation.sight) == ([], Sight.FROZEN)


def test_without_a_pose_tracks_and_bearings_still_flow():
    pipeline = Pipeline(Settings.model_validate({"pose": {"hfov_deg": 90}}))
    last = pipeline.assess(observed(0, [square(620, 220)]))
    assert (last.pose_state, np.isnan(last.located.positions).all()) == (PoseState.MISSING, True)
    assert last.bearings[0] == pytest.approx((0.7071, 0, 0.7071), abs=1e-3)


def test_without_an_origin_places_stay_local():
    world = Scenario()
    world.fix = Fix(None)
    world.fly(3, [HERE])
    assert (world.map.origin, world.fires[0].position) == (None, pytest.approx(HERE, abs=0.8))


@pytest.fixture(scope="module")
def spreading():
    world = Scenario()
    world.fly(60, lambda t: [(-30, 45, 0), *front(t), (60, 10, 0)], orbit)
    return world


def test_a_front_has_its_rate_head_and_forecast(spreading):
    (moving,) = [f for f in spreading.map.fronts.values() if f.spread.motion != Motion.STILL]
    assert (moving.spread.rate_m_s, moving.spread.direction_rad) == pytest.approx(
        (0.4, 0), abs=0.06
    )
    assert moving.head[:2] == pytest.approx((13, 0), abs=2.5)
    assert moving.forecast.contains(shapely.Point(24, 0)) and not moving.outline.contains(
        shapely.Point(24, 0)
    )


def test_targets_rank_the_spot_fire_then_the_led_head(spreading):
    spot, head, other = spreading.map.targets
    assert [t.reason for t in (spot, head, other)] == [Reason.SPOT_FIRE, Reason.HEAD, Reason.FIRE]
    assert (spot.position[0], head.position[0], other.position[0]) == pytest.approx(
        (60, 16, -30), abs=2
    )
    assert all(
        0 < t.expires_s - spreading.time_s <= 10 and 3 < t.error_radius_m < 15
        for t in (spot, head, other)
    )


def test_ground_coming_into_view_is_not_spread():
    world, line = Scenario(**SURE), [(x, 0, 0) for x in range(60, 260, 8)]
    world.fly(40, line, lambda t: (3 * t - 60, -100, 100), lambda t: (3 * t - 60, 0, 0))
    assert max(fire.radius_m for fire in world.fires) > 40
    assert all(f.spread.motion != Motion.SPREADING for f in world.map.fronts.values())


def test_an_uncertain_fire_is_no_target():
    world = Scenario()
    assert (world.fly(5, [HERE]).snapshot.targets, len(world.fires)) == ([], 1)


def test_a_reset_withdraws_every_target_at_once_and_keeps_the_fires():
    world = Scenario(**SURE)
    assert len(world.fly(5, [HERE, THERE]).snapshot.targets) == 2
    world.fix = Fix(ORIGIN, resets=1)
    assert world.fly(0.2, [HERE]).snapshot.targets == []
    assert [target.fire_id for target in world.fly(8, [HERE]).snapshot.targets] == [1]
    assert (world.alerts, world.map.resets) == ([1, 2], 1)


def test_a_clock_that_steps_back_stops_no_target():
    world = Scenario(start_s=1000, **SURE)
    world.fly(5, [HERE, np.add(HERE, (9, 0, 0))])
    world.time_s = 500
    world.fly(3, [HERE])
    assert ([target.fire_id for target in world.map.targets], world.alerts) == ([1], [1])


def test_a_snapshot_stays_as_it_was():
    world = Scenario(**SURE)
    first = world.fly(3, [HERE]).snapshot
    before = pickle.dumps(first.fires)
    world.fly(5, [HERE, THERE], orbit)
    assert (pickle.dumps(first.fires), list(first.fronts)) == (before, [1])


def test_dead_reckoning_withholds_targets_and_widens_new_fires():
    world = Scenario(**SURE)
    world.fly(5, [HERE])
    world.fix = Fix(ORIGIN, dead_reckoning=True)
    assert world.fly(0.2, [HERE]).snapshot.targets == []
    world.fly(30, [])
    assert world.fly(3, [(-70, 60, 0)]).snapshot.targets == []
    assert ellipse_95(world.fires[1].covariance)[1] > 3 * ellipse_95(world.fires[0].covariance)[1]


def test_a_moved_origin_leaves_fires_where_they_are_on_earth():
    world = Scenario(**SURE)
    world.fly(5, [HERE])
    before = ORIGIN.to_lonlat(world.fires[0].position)
    world.fix = Fix(Origin(45.001, 7.002, 310.0))
    world.fly(1, [])
    assert metres_between(world.fix.origin.to_lonlat(world.fires[0].position), before) < 0.01
    assert (world.fires[0].position[2], world.alerts) == (pytest.approx(-10, abs=0.5), [1])


def test_the_operators_word_holds_and_a_relit_fire_alerts_again():
    world = Scenario(**SURE)
    world.fly(5, [HERE, THERE])
    world.mark(1, Action.VETO)
    world.mark(2, Action.DECLARE_OUT)
    assert world.fly(5, [HERE]).snapshot.targets == []
    assert [fire.out for fire in world.fires] == [False, True]
    assert [target.fire_id for target in world.fly(5, [HERE, THERE]).snapshot.targets] == [2]
    assert world.alerts == [1, 2, 2]


def test_no_target_touches_an_exclusion_zone(tmp_path):
    zone = shapely.transform(shapely.box(13, 0, 60, 60), ORIGIN.to_lonlat)
    (tmp_path / "z.geojson").write_text(map_files.as_geojson([map_files.Feature(zone, {})]))
    known = surroundings(
        Settings.model_validate({"targets": {"exclusions": str(tmp_path / "z.geojson")}})
    )
    assert [
        target.fire_id for target in Scenario(known, **SURE).fly(5, [HERE, THERE]).snapshot.targets
    ] == [2]


def test_seen_ground_leaves_out_what_a_ridge_hides():
    def ridge(lonlat):
        return 300 + 60.0 * (np.abs(ORIGIN.to_map(lonlat)[:, 1]) < 15)

    world = Scenario(Surroundings(ridge))
    world.fly(0.4, [], image=texture(640, 360))
    seen = shapely.transform(shape_lonlat(*world.map.seen_cells), ORIGIN.to_map)
    assert [seen.contains(shapely.Point(5, north)) for north in (-45, 80, -200)] == [
        True,
        False,
        False,
    ]


def test_geojson_is_cut_at_the_date_line_and_wound_anticlockwise():
    ring = shapely.Polygon([(179.9, 0), (179.9, 1), (-179.9, 1), (-179.9, 0)])
    shape = shapely.from_geojson(map_files.as_geojson([map_files.Feature(ring, {})])).geoms[0]
    assert shape.area == pytest.approx(0.2)
    assert [part.exterior.is_ccw for part in shape.geoms] == [True, True]


@pytest.mark.parametrize("with_dem", [True, False])
def test_simulated_flights_with_a_noisy_autopilot(with_dem):
    scores = locate_flights(range(1000, 1003), with_dem)
    assert scores["beyond the GNSS offset, m"] < min(
        1.2, scores["single ray: beyond the offset, m"] / 2
    )
    assert scores["truth in the 95% ellipse, %"] >= 90
    assert scores["outline IoU, median"] > 0.7
