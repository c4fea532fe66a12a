import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from fire_tracking.geometry.points import paths
from fire_tracking.mapping.fire import Action, Motion, Reason
from fire_tracking.messages.conversions import Outputs
from fire_tracking.outputs import map_files
from fire_tracking.outputs.bag_writer import make, typestore
from fire_tracking.pose.buffer import Fix
from scenario import ORIGIN, Scenario, orbit, wavy


def masked(noise_deg=0.0, level_sigma_m=2):
    world = Scenario(ground__level_sigma_m=level_sigma_m)
    world.masks, world.noise_deg = True, noise_deg
    return world


def only_front(world):
    (front,) = world.map.fronts.values()
    return front


def off_m(front, truth):
    """The farthest that the line is from the truth, or the truth from the line."""
    return front.flame_line.hausdorff_distance(shapely.LineString(truth[:, :2]))


def test_a_line_wider_than_the_picture_is_one_still_fire_and_no_band():
    world, line = masked(noise_deg=1), wavy(-300, 300)
    world.fly(30, line, lambda t: (6 * t - 90, -60, 100), lambda t: (6 * t - 90, 0, 0))
    front, truth = only_front(world), shapely.LineString(line[:, :2])
    west_m, _, east_m, _ = front.flame_line.bounds
    assert (world.alerts, front.spread.motion) == ([1], Motion.STILL)
    assert (west_m < -190, east_m > 190) == (True, True)
    assert truth.buffer(5).contains(front.flame_line)
    assert front.flame_line.length < 1.2 * truth.length * (east_m - west_m) / 600
    assert front.outline.area < 5 * front.flame_line.length


@pytest.fixture(scope="module")
def advancing():
    """North at 0.5 m/s, towards a spot fire."""
    world = masked()
    world.fly(30, lambda t: [*wavy(north_m=t / 2), (0, 45, 0)])
    return world


def test_a_moving_line_has_its_spread_burnt_ground_and_forecast(advancing):
    front = max(advancing.map.fronts.values(), key=lambda front: front.fire.radius_m)
    assert off_m(front, wavy(north_m=15)) < 3
    assert front.spread.rate_m_s == pytest.approx(0.5, rel=0.15)
    assert front.spread.direction_rad == pytest.approx(np.pi / 2, abs=0.1)
    assert front.outline.area == pytest.approx(100 * (15 + 2), rel=0.15)
    ahead = [front.forecast.contains(shapely.Point(0, north)) for north in (26, 36)]
    assert (ahead, front.outline.contains(shapely.Point(0, 26))) == ([True, False], False)


def test_a_target_leads_the_line_and_has_its_direction(advancing):
    spot, head = advancing.map.targets
    assert (spot.reason, head.reason) == (Reason.SPOT_FIRE, Reason.HEAD)
    led = shapely.LineString(wavy(north_m=15 + head.lead_m)[:, :2])
    assert (2 < head.lead_m < 5, led.distance(shapely.Point(head.position)) < 2) == (True, True)
    assert abs(np.sin(head.line_direction_rad)) < 0.45


def test_lines_reach_the_files_and_the_topics(advancing):
    found = map_files.map_features(advancing.map, ORIGIN)
    kinds = [
        (feature["properties"]["kind"], feature["geometry"]["type"])
        for feature in json.loads(map_files.as_geojson(found))["features"]
    ]
    assert kinds.count(("flame_line", "MultiLineString")) == kinds.count(("target", "Point")) == 2
    assert map_files.as_kml("run", found).count("<LineString>") == 2
    due = Outputs(make, "run", "map").due(advancing.last)
    messages = {topic: made() for topic, made in due}
    for message in messages.values():
        typestore().serialize_cdr(message, message.__msgtype__)
    line = max(messages["fire/lines"].lines, key=lambda line: len(line.points))
    assert np.nanmedian(line.spread_rate) == pytest.approx(0.47, rel=0.15)
    circles = max((fire.circles.reshape(-1, 3) for fire in messages["fire/map"].fires), key=len)
    held = shapely.union_all(shapely.buffer(shapely.points(circles[:, :2]), circles[:, 2]))
    assert held.contains(shapely.MultiPoint([*wavy(north_m=15), *wavy(north_m=2)]))
    assert not held.contains(shapely.Point(0, -25))


def test_spread_expires_and_the_spot_fire_outlives_its_parent(advancing):
    advancing.time_s += 60
    advancing.fly(3, [(0, 45, 0)])
    fronts = advancing.map.fronts.values()
    assert [(front.head, front.spot_of) for front in fronts] == [(None, 0)] * 2
    assert [target.reason for target in advancing.map.targets] == [Reason.FIRE]


def test_a_ring_encloses_its_burnt_ground_and_its_point_is_on_the_flames():
    world, turns = masked(), np.linspace(0, 2 * np.pi, 400)
    ring = 25 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    world.fly(3, [*ring, (5, 0, 0)])
    world.fly(3, ring)
    assert only_front(world).outline.area == pytest.approx(np.pi * 26**2, rel=0.1)
    assert np.linalg.norm(world.fires[0].position[:2]) == pytest.approx(25, abs=2)


def test_a_gap_in_a_line_is_one_fire_and_is_not_drawn_across():
    world = masked()
    world.fly(3, [*wavy(-60, -10), *wavy(10, 60)])
    front = only_front(world)
    assert (world.alerts, len(front.flame_line.geoms)) == ([1], 2)
    assert not front.outline.contains(shapely.Point(0, 0))


def test_a_line_that_ran_on_out_of_view_is_the_same_fire():
    world = masked()
    world.fly(3, wavy())
    world.time_s += 90
    world.fly(12, wavy(north_m=40))
    assert (world.alerts, off_m(only_front(world), wavy(north_m=40)) < 3) == ([1], True)


def test_a_small_fire_that_grows_into_a_line_keeps_its_id_and_veto():
    world = masked()
    world.fly(3, [(0, 0, 0)])
    world.mark(1, Action.VETO)
    world.fly(3, wavy())
    assert (world.alerts, [(fire.vetoed, fire.is_line) for fire in world.fires]) == (
        [1],
        [(True, True)],
    )


def test_a_line_that_was_out_alerts_when_it_relights():
    world = masked()
    world.fly(3, wavy())
    world.mark(1, Action.DECLARE_OUT)
    assert (world.fly(0.8, wavy()).snapshot.fronts, world.alerts) == ({}, [1])
    assert (len(world.fly(3, wavy()).snapshot.targets), world.alerts) == (1, [1, 1])


def test_flame_pixels_without_a_track_are_no_fire():
    world = masked()
    world.fly(3, wavy(), score=0.01)
    assert (world.fires, world.map.candidates) == ([], [])


def test_a_track_that_leaves_its_line_is_located_by_its_box():
    world = masked()
    world.fly(3, wavy(-10, 10))
    (track_id,) = world.last.tracks.ids
    world.masks = False
    assess, boxes = world.pipeline.assess, world.last.observation.detections
    world.pipeline.assess = lambda seen: assess(replace(seen, detections=boxes))
    last = world.fly(6, [], (60, -100, 100), (60, 0, 0))
    assert (last.tracks.ids[0], last.located.positions[0, 0]) == (
        track_id,
        pytest.approx(60, abs=3),
    )


def test_parallax_finds_the_height_of_a_line():
    world, line = masked(level_sigma_m=30), wavy(up_m=20)
    world.fly(25, line, orbit)
    front = only_front(world)
    assert (off_m(front, line) < 5, front.spread.motion != Motion.SPREADING) == (True, True)
    assert front.fire.position[2] == pytest.approx(20, abs=3)


def test_a_line_stays_where_it_is_on_earth_when_the_origin_moves():
    world, shift = masked(), np.array([0, -111.19, 0])
    world.fly(3, wavy())
    world.fix = Fix(replace(ORIGIN, latitude_deg=45.001))
    world.fly(0.4, [])
    assert off_m(only_front(world), wavy() + shift) < 3
    world.fly(3, wavy() + shift, (0, -100, 100) + shift, shift)
    assert (world.alerts, len(world.map.targets)) == ([1], 1)


@pytest.mark.parametrize("seed", range(5))
def test_paths_cover_any_points_and_take_no_long_step(seed):
    points = np.random.default_rng(seed).uniform(0, 60, (120, 2))
    found = paths(points, gap_m=6, spur_m=4)
    steps = np.concatenate(
        [np.linalg.norm(np.diff(points[rows], axis=0), axis=1) for rows in found]
    )
    drawn = shapely.MultiPoint(points[np.concatenate(found)])
    assert (steps.max() <= 6, shapely.distance(drawn, shapely.points(points)).max() <= 4) == (
        True,
        True,
    )
