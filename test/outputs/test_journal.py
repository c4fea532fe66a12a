import os
import shutil
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from fire_perception.errors import InputError
from fire_tracking.geometry.frames import Origin
from fire_tracking.mapping.fire import Action
from fire_tracking.mapping.mapper import Surroundings
from fire_tracking.outputs import journal
from fire_tracking.outputs.bag_writer import BagWriter
from fire_tracking.outputs.map_folder import map_folder
from fire_tracking.outputs.recorder import Recorder
from fire_tracking.pose.buffer import Fix
from fire_tracking.settings import Settings
from helpers import features, shared
from scenario import ORIGIN, Scenario, wavy

HERE, THERE = (10, 20, 0), (-40, 0, 0)
DAY_S = 86_400.0


def kept_world(folder, origin=ORIGIN, start_s=0.0, **output):
    settings = Settings.model_validate({"ground": {"journal": str(folder)}, "output": output})
    recorder = Recorder(settings, "", f"run{start_s}")
    world = Scenario(recorder.with_stored(Surroundings()), start_s, ground__level_sigma_m=2)
    recorder.start(world.pipeline.poses)
    world.each, world.fix, world.recorder = recorder.write, Fix(origin), recorder
    return world


def land(world):
    world.recorder.close(world.pipeline.finish(), [], {})


def kill(world):
    """Nothing more is written, and the system takes the lock away."""
    world.recorder.sinks["journal"].wait(5)
    os.close(world.recorder.map.lock)


def flown(folder, start_s=0.0, action=None):
    world = kept_world(folder, start_s=start_s)
    world.fly(4, [HERE])
    if action:
        world.mark(1, action)
    land(world)
    return world


def stored(folder, name="map.jsonl"):
    return journal.Journal(folder / name, "").fires


def test_frames_that_a_slow_disk_leaves_out_of_the_recording_are_reported(tmp_path, monkeypatch):
    world, stalled = kept_world(tmp_path, record=True, record_folder=str(tmp_path)), Event()
    monkeypatch.setattr(BagWriter, "write", lambda *_: stalled.wait(30))
    world.fly(30, [])
    troubles = dict(world.recorder.troubles)
    stalled.set()
    land(world)
    assert "slow disk" in troubles["part of the recording"]


def test_the_map_survives_a_torn_journal_and_a_new_origin(tmp_path):
    first = kept_world(tmp_path)
    first.fly(3, [HERE, THERE])
    kill(first)
    with (tmp_path / "map.jsonl").open("a") as journal:
        journal.write('\n{"format":1,"map_id":"run0.0","fires":[{"id":9,"ki\0\0\0')
    shift = np.array([0, -111.19, -5])
    second = kept_world(tmp_path, Origin(45.001, 7.0, 305.0), 500)
    second.fly(4, [HERE + shift, (60, 0, 0) + shift], (0, -100, 100) + shift, shift)
    assert (second.alerts, second.last.located.fire_ids.tolist(), second.recorder.map_id) == (
        [3],
        [1, 3],
        "run0.0",
    )
    assert [target.fire_id for target in second.map.targets] == [1, 3]
    kill(second)
    assert sorted(stored(tmp_path)) == [1, 2, 3]


def test_another_sites_fires_are_kept_but_not_loaded(tmp_path):
    flown(tmp_path)
    far = kept_world(tmp_path, replace(ORIGIN, latitude_deg=46.0), 500)
    far.fly(3, [HERE])
    land(far)
    assert ([fire.id for fire in far.fires], sorted(stored(tmp_path))) == ([2], [1, 2])
    assert len(features(tmp_path / "fires.geojson", "fire")) == 1


def test_a_full_disk_is_reported_stops_nothing_and_loses_nothing(tmp_path):
    world = kept_world(tmp_path)
    (tmp_path / "map.jsonl").symlink_to("/dev/full")
    while not world.alerts:
        world.fly(0.2, [HERE])
    assert "no space left" in world.recorder.troubles["journal"].lower()
    world.fly(3, [HERE, THERE])
    kill(world)
    assert "journal" not in world.recorder.troubles
    assert sorted(stored(tmp_path)) == [1, 2]


def test_an_old_map_is_archived_with_its_vetoes_and_silences_nothing(tmp_path):
    flown(tmp_path, action=Action.VETO)
    later = flown(tmp_path, 30 * DAY_S)
    assert (later.alerts, [target.fire_id for target in later.map.targets]) == ([2], [2])
    assert (list(stored(tmp_path)), stored(tmp_path, "archive/map-1.jsonl")[1].vetoed) == (
        [2],
        True,
    )


def test_a_fire_seen_each_day_alerts_each_day_and_keeps_its_id_and_veto(tmp_path):
    flown(tmp_path, action=Action.VETO)
    days = [flown(tmp_path, day * DAY_S) for day in range(1, 6)]
    assert [(world.alerts, world.map.targets) for world in days] == [([1], [])] * 5
    assert features(tmp_path / "fires.geojson", "fire")[0]["properties"]["vetoed"]


def test_a_clock_that_begins_earlier_stops_no_target(tmp_path):
    first = kept_world(tmp_path, start_s=1000)
    first.fly(4, [HERE, np.add(HERE, (9, 0, 0))])
    land(first)
    assert [target.fire_id for target in flown(tmp_path).map.targets] == [1]


def test_a_line_comes_back_with_its_burnt_ground_and_its_dismissal(tmp_path):
    first = kept_world(tmp_path)
    first.masks = True
    first.fly(8, lambda t: wavy(north_m=6 * (t > 4)))
    first.mark(1, Action.DISMISS)
    land(first)
    second = kept_world(tmp_path, start_s=100)
    second.fly(0.4, [])
    (before,), (after,) = (world.map.candidates for world in (first, second))
    areas = [sum(tile.area for tile in fire.burnt) for fire in (before, after)]
    assert (after.id, len(after.points), areas[0] > 50) == (1, len(before.points), True)
    assert areas[1] == pytest.approx(areas[0], rel=0.05)
    land(second)


def test_a_second_node_on_one_folder_is_refused(tmp_path):
    first = kept_world(tmp_path)
    with pytest.raises(InputError, match="another node keeps its map here"):
        kept_world(tmp_path)
    land(first)


def test_the_journal_is_compacted_across_short_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "COMPACT_BYTES", 3000)
    for run in range(8):
        flown(tmp_path, 10.0 * run)
    assert ((tmp_path / "map.jsonl").stat().st_size < 4500, list(stored(tmp_path))) == (True, [1])


def test_the_usual_map_follows_xdg_and_a_played_file_stays_out_of_it(tmp_path, monkeypatch):
    def folder(source, **ground):
        given = {"camera": {"source": source}, "ground": ground}
        return map_folder(Settings.model_validate(given), "uav")

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert folder("") == folder("/dev/video0") == tmp_path / "firetrack" / "uav"
    assert (folder("clip.mp4"), folder("clip.mp4", journal=str(tmp_path))) == (
        None,
        tmp_path / "uav",
    )


def test_the_released_journal_opens_whole(tmp_path):
    shutil.copyfile(shared("../released/4a076bb/map.jsonl"), tmp_path / "map.jsonl")
    world = kept_world(tmp_path, start_s=1_802_592_100)
    assert len(stored(tmp_path)[1].seats) == 10
    world.fly(4, [(4, 0, 0)])
    land(world)
    assert ([(fire.id, fire.vetoed) for fire in world.fires], world.alerts) == ([(1, True)], [])
