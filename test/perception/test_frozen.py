from dataclasses import replace

import cv2
import numpy as np
import pytest

from fire_perception.observation import Sight
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings
from helpers import observed, summary, texture, write_video
from scenario import Scenario, orbit

GROUND = texture(320, 240)


def with_clock(image, text):
    return cv2.putText(image.copy(), f"12:00:{text}", (8, 20), 0, 0.5, (255, 255, 255), 1)


def sights(image_at, boxes=()):
    """Of three seconds at 10 frames a second, the last two."""
    pipeline = Pipeline(Settings.model_validate({"tracker": {"preset": "ocsort"}}))
    frames = (observed(n / 10, boxes, size_wh=(320, 240), image=image_at(n)) for n in range(30))
    return set([pipeline.assess(frame).observation.sight for frame in frames][10:])


@pytest.mark.parametrize("frames_per_tick", [1, 10])
@pytest.mark.parametrize("boxes", [[], [[0, 0, 320, 200]]])
def test_a_ticking_clock_does_not_hide_a_frozen_picture(frames_per_tick, boxes):
    assert sights(lambda n: with_clock(GROUND, n // frames_per_tick), boxes) == {Sight.FROZEN}


def test_nor_does_compression(firetrack, pictures):
    write_video("stuck.mp4", [with_clock(pictures[0], n) for n in range(30)])
    said = firetrack("run", "stuck.mp4", "--out", "o").out
    assert summary("o")["frames_not_assessed"] >= 19
    assert "frozen" in said


def test_a_still_scene_with_sensor_noise_is_live():
    noise = np.random.default_rng(0).integers(0, 3, (30, 240, 320, 1), np.uint8)
    assert sights(lambda n: with_clock(GROUND + noise[n], n)) == {Sight.CLEAR}


def test_a_small_flame_in_a_corner_is_no_clock():
    def flickering(n):
        return cv2.circle(GROUND.copy(), (20, 20), 2 + n % 3, (40, 200, 255), -1)

    assert sights(flickering, [[14, 14, 26, 26]]) == {Sight.CLEAR}


def test_faint_smoke_that_drifts_in_a_corner_is_no_clock():
    def drifting(n):
        return GROUND + cv2.circle(np.zeros_like(GROUND), (20 + n, 20), 12, (20, 20, 20), -1)

    assert sights(drifting) == {Sight.CLEAR}


@pytest.mark.parametrize("sight", Sight)
def test_only_what_can_be_assessed_confirms_a_fire_or_a_target(sight):
    world = Scenario()
    assess = world.pipeline.assess
    world.pipeline.assess = lambda observation: assess(replace(observation, sight=sight))
    last = world.fly(10, [(0, 0, 0)], orbit)
    counts = {len(found) for found in (world.fires, world.alerts, world.map.targets, last.tracks)}
    assert counts == {int(sight == Sight.CLEAR)}
