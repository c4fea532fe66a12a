from functools import partial

import numpy as np

from fire_perception.observation import Kind
from fire_tracking.mapping.fire import Action
from fire_tracking.outputs import map_files
from scenario import ORIGIN, Scenario, orbit

HERE = (10, 20, 0)


def sure():
    return Scenario(ground__level_sigma_m=2)


def test_a_candidate_is_shown_as_such_and_clear_views_count_against_it():
    world = sure()
    world.masks, world.fly = True, partial(world.fly, camera=(0, -40, 50))
    world.fly(1.2, [HERE])
    first = world.fly(0.6, []).snapshot
    kinds = [f.properties["kind"] for f in map_files.map_features(first, ORIGIN)]
    assert (kinds, first.targets) == (["candidate"], [])
    assert 0.5 > first.candidates[0].confidence > world.fly(3, []).snapshot.candidates[0].confidence
    for _ in range(3):
        world.fly(5, [])
        world.fly(0.6, [HERE])
    assert world.alerts == []


def test_a_car_raises_no_alert():
    world = sure()
    world.fly(10, lambda t: [(10 * t - 50, 0, 0)])
    assert (world.alerts, bool(world.map.candidates)) == ([], True)


def test_a_walker_is_neither_a_head_nor_a_trail_of_fires():
    world = sure()
    world.fly(45, lambda t: [(1.4 * t - 30, 0, 0)])
    assert (len(world.alerts) <= 1, world.map.targets) == (True, [])
    assert all(front.head is None for front in world.map.fronts.values())


def test_a_dismissed_thing_is_a_candidate_until_it_grows():
    world = sure()
    world.fly(3, [HERE])
    world.mark(1, Action.DISMISS)
    after = world.fly(4, [HERE]).snapshot
    assert (after.fires, after.targets, [fire.id for fire in after.candidates]) == ({}, [], [1])
    world.fly(3, [HERE, np.add(HERE, (9, 0, 0)), np.add(HERE, (18, 0, 0))])
    assert (world.alerts, list(world.map.fires)) == ([1, 1], [1])


def test_a_dismissal_can_be_undone():
    world = sure()
    world.fly(3, [HERE])
    world.mark(1, Action.DISMISS)
    world.mark(1, Action.REINSTATE)
    assert [target.fire_id for target in world.fly(1, [HERE]).snapshot.targets] == [1]


def test_smoke_and_then_flame_at_one_place_is_one_fire():
    world = sure()
    world.fly(10, [HERE], orbit, kind=Kind.SMOKE)
    assert [fire.kind for fire in world.fires] == [Kind.SMOKE]
    world.fly(3, [HERE], orbit)
    assert (world.alerts, [(fire.id, fire.kind) for fire in world.fires]) == (
        [1, 1],
        [(1, Kind.FIRE)],
    )
