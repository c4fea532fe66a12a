import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fire_perception import boxes
from fire_tracking.tracker.camera_motion import CameraMotion
from fire_tracking.tracker.settings import PRESETS, TrackerSettings
from fire_tracking.tracker.tracker import Tracker
from fire_tracking.tracker.tracks import State
from helpers import observed, square, texture

every_preset = pytest.mark.parametrize("preset", PRESETS)


def tracker(**settings):
    return Tracker(TrackerSettings(**settings))


def active_ids(tracks):
    return tracks.ids[tracks.states == State.ACTIVE].tolist()


def play(follower, frames, start=0):
    return [follower.update(observed(i / 30, frame)) for i, frame in enumerate(frames, start)]


def with_flame(image, box):
    image = image.copy()
    centre, half = boxes.centres(np.array(box)).astype(int), boxes.sizes(np.array(box)) / 2
    for share, colour in ((1, (20, 90, 240)), (0.6, (60, 200, 255))):
        cv2.ellipse(image, centre, (half * share).astype(int), 0, 0, 360, colour, -1)
    return image


@every_preset
def test_a_flat_box_is_dropped_and_its_neighbour_tracked(preset):
    last = play(tracker(preset=preset), [[[300, 480, 350, 480], square(10, 10)]] * 5)[-1]
    assert last.xyxy_px == pytest.approx(np.array([square(10, 10)]))


@every_preset
def test_a_track_expires_through_empty_frames(preset):
    frames = [[square(50, 50)]] * 10 + [[]] * 60 + [[square(50, 50)]] * 10
    results = play(tracker(preset=preset, lifetime_s=1), frames)
    assert (active_ids(results[9]), len(results[69]), active_ids(results[-1])) == ([1], 0, [2])


def test_trackers_number_independently():
    first = tracker()
    play(first, [[square(50, 50)]] * 5)
    assert active_ids(play(tracker(), [[square(9, 9)]] * 5)[-1]) == [1]
    assert active_ids(play(first, [[square(50, 50), square(300, 300)]] * 10, 5)[-1]) == [1, 2]


@every_preset
def test_prediction_spans_lost_frames(preset):
    follower = tracker(preset=preset)
    ids = {
        i
        for n in (*range(30), *range(40, 45))
        for i in active_ids(follower.update(observed(n / 30, [square(5 * n, 50)])))
    }
    assert ids == {1}


def test_a_small_fast_box_that_never_overlaps_itself_is_one_track():
    results = play(tracker(), [[square(12 * n, 50, 8)] for n in range(20)])
    assert [active_ids(tracks) for tracks in results] == [[1]] * 20


@every_preset
def test_a_missed_box_keeps_moving_and_is_marked_as_predicted(preset):
    results = play(tracker(preset=preset), [[square(5 * n, 50)] for n in range(20)] + [[]] * 5)
    assert all(tracks.states[0] != State.ACTIVE for tracks in results[20:])
    assert (np.diff([tracks.xyxy_px[0, 0] for tracks in results[19:]]) > 1).all()


@every_preset
def test_an_id_survives_a_gap_longer_than_the_history(preset):
    last = play(
        tracker(preset=preset, lifetime_s=200 / 30),
        [[square(50, 50)]] * 5 + [[]] * 100 + [[square(52, 50)]] * 3,
    )[-1]
    assert active_ids(last) == [1]
    assert last.xyxy_px[0] == pytest.approx(square(52, 50), abs=1)


def test_a_box_that_stopped_while_hidden_is_recovered_and_its_speed_corrected():
    frames = [[square(10 * n, 50)] for n in range(20)] + [[]] * 15 + [[square(192, 50)]] * 3
    last = play(tracker(preset="ocsort"), frames)[-1]
    assert active_ids(last) == [1]
    assert abs(last.velocity_px_s[0, 0]) < 150


def test_flame_and_smoke_never_share_a_track():
    follower = tracker()
    for n in range(20):
        last = follower.update(observed(n / 30, [square(50, 50)], kinds=int(n >= 10)))
    assert dict(zip(last.ids.tolist(), last.kinds.tolist(), strict=True)) == {1: 0, 2: 1}


def test_a_slow_camera_still_tracks():
    follower = tracker(lifetime_s=1)
    assert [active_ids(follower.update(observed(5 * n, [square(50, 50)]))) for n in range(4)] == [
        [1]
    ] * 4


def test_time_going_back_starts_afresh_without_reusing_ids():
    follower = tracker()
    play(follower, [[square(50, 50)]] * 5, 100)
    assert play(follower, [[square(50, 50)]] * 5)[-1].ids.tolist() == [2]


def test_state_levels_off_as_objects_come_and_go():
    follower, sizes = tracker(preset="ocsort"), []
    for n in range(50_000):
        follower.update(observed(n / 30, [square(n // 10 * 47 % 600, 50)] * (n % 10 < 5)))
        if n in (1_000, 49_000):
            sizes.append(len(pickle.dumps(follower)))
    assert follower.last_id > 1000
    assert sizes[1] < 1.1 * sizes[0]


def test_five_hundred_boxes_a_frame_keep_their_ids():
    follower, image = tracker(), texture()
    for n in range(5):
        grid = [square(25 * x + n, 23 * y, 12) for x in range(25) for y in range(20)]
        last = follower.update(observed(n / 30, grid, image=image))
    assert active_ids(last) == list(range(1, 501))


@pytest.mark.parametrize("shift", [(3, -2), (40, 25), (170, -60)])
def test_camera_motion_is_measured_in_source_pixels(shift):
    ground, camera = texture(1000, 700), CameraMotion()
    for x, y in ((0, 0), shift):
        motion = camera.estimate(
            observed(0, size_wh=(1920, 1080), image=ground[150 - y : 510 - y, 200 - x : 840 - x])
        )
    assert cv2.perspectiveTransform(np.array([[[960.0, 540]]]), motion)[0, 0] == pytest.approx(
        np.multiply(shift, 3) + (960, 540), abs=1.5
    )


def test_drifting_smoke_is_not_taken_for_camera_motion():
    ground, smoke, camera = texture(), texture(700, 480, seed=1), CameraMotion()
    for n in range(2):
        image = np.hstack([smoke[:, 20 - 10 * n : 380 - 10 * n], ground[:, 360:]])
        motion = camera.estimate(observed(0, [[0, 0, 375, 480]], kinds=1, image=image))
    assert np.abs(motion @ (500, 240, 1) - (500, 240, 1)).max() < 1


@pytest.mark.parametrize(("compensated", "ids"), [(True, {1}), (False, {1, 2})])
def test_compensation_resumes_after_black_frames_and_carries_an_id_through_a_jerk(compensated, ids):
    ground, follower, seen = texture(900, 480), tracker(camera_motion=compensated), set()
    for n in range(25):
        x = 100 * (n >= 10)
        image = ground[:, 100 - x : 740 - x] * (n >= 5)
        seen |= set(
            active_ids(follower.update(observed(n / 30, [square(200 + x, 200, 20)], image=image)))
        )
    assert seen == ids


@pytest.mark.parametrize(("flame_shows", "state"), [(True, State.VIRTUAL), (False, State.INACTIVE)])
def test_a_missed_flame_gets_a_virtual_box_only_while_its_colour_shows(flame_shows, state):
    ground, box, follower = texture(), square(200, 200), tracker()
    for n in range(10):
        follower.update(observed(n / 30, [box], image=with_flame(ground, box)))
    last = follower.update(
        observed(10 / 30, image=with_flame(ground, box) if flame_shows else ground)
    )
    assert last.states.tolist() == [state]


def test_virtual_boxes_fade_and_the_track_stays_recoverable():
    image, follower = with_flame(texture(), square(200, 200)), tracker()
    results = [
        follower.update(observed(n / 30, [square(200, 200)] * (not 10 <= n < 60), image=image))
        for n in range(61)
    ]
    assert (np.diff([tracks.health[0] for tracks in results[9:14]]) < 0).all()
    assert (results[59].states.tolist(), active_ids(results[60])) == ([State.INACTIVE], [1])


@pytest.mark.parametrize(("has", "count"), [(True, 1), (False, 2)])
def test_has_drops_a_duplicate_of_a_matched_box(has, count):
    frames = [[square(50, 50)]] * 5 + [[square(50, 50), square(54, 52)]] * 5
    assert len(play(tracker(preset="ocsort", has=has), frames)[-1]) == count


@pytest.mark.parametrize(("on", "ids"), [(True, [1]), (False, [])])
def test_tc_matches_a_box_that_overlaps_too_little(on, ids):
    frames = [[square(50, 50)]] * 8 + [[square(52, 51)]]
    assert (
        active_ids(play(tracker(preset="paper", tc=on, min_iou=0.95, has=False), frames)[-1]) == ids
    )


@pytest.mark.parametrize(("on", "left_px"), [(True, 230), (False, 172)])
def test_pfm_prefers_the_box_that_looks_like_the_flame(on, left_px):
    ground, follower = (
        texture(),
        tracker(preset="ocsort", pfm=on, pfm_weight=1, min_iou=0.1, direction_weight=0),
    )
    for n in range(5):
        follower.update(
            observed(n / 30, [square(200, 200)], image=with_flame(ground, square(200, 200)))
        )
    image = with_flame(ground, square(230, 200))
    image[200:240, 178:184] = (20, 90, 240)
    last = follower.update(observed(5 / 30, [square(172, 200), square(230, 200)], image=image))
    assert last.xyxy_px[0, 0] == pytest.approx(left_px)


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("light", [1, 0.5])
def test_a_loose_box_is_drawn_in_to_its_flame(scale, light):
    flame = np.array([200, 200, 220, 230])
    image = (with_flame(texture(), flame) * light).astype(np.uint8)
    box, size_wh = (flame + (-6, -3, 4, 8)) * scale, (640 * scale, 480 * scale)
    tracks = tracker().update(observed(0, [box], size_wh=size_wh, image=image, loose=True))
    assert tracks.xyxy_px[0] / scale == pytest.approx(flame, abs=1.6)


@pytest.mark.parametrize(
    ("flame", "box", "given"),
    [
        (square(200, 200, 20), square(194, 194, 32), dict(loose=False)),
        (square(200, 200, 20), square(194, 194, 32), dict(loose=True, kinds=1)),
        (square(200, 200, 20), square(150, 150, 120), dict(loose=True)),
        (square(400, 400, 20), square(194, 194, 32), dict(loose=True)),
    ],
    ids=["another detector's", "smoke", "large", "no glow"],
)
def test_other_boxes_are_left_as_they_are(flame, box, given):
    image = with_flame(texture() // 3, flame)
    tracks = tracker().update(observed(0, [box], image=image, **given))
    assert tracks.xyxy_px[0] == pytest.approx(box)


def test_a_track_stays_on_its_weak_box_when_a_strong_one_takes_in_its_neighbour_too():
    follower = tracker()
    play(follower, [[square(50, 50)]] * 10)
    for n in range(10, 20):
        last = follower.update(observed(n / 30, [[50, 50, 170, 90], square(50, 50)], [0.9, 0.3]))
    assert last.xyxy_px == pytest.approx(np.array([square(50, 50)]))


@pytest.mark.parametrize(("score", "frames"), [(0.9, 3), (0.61, 7), (0.52, None)])
def test_a_doubtful_box_must_last_longer_before_it_is_reported(score, frames):
    follower = tracker()
    play(follower, [[]] * 5)
    shown = [len(follower.update(observed(n / 30, [square(50, 50)], score))) for n in range(5, 90)]
    assert (shown.index(1) + 1 if any(shown) else None) == frames


def test_a_track_that_stays_faint_is_hidden_and_comes_back_with_its_id():
    follower, scores = tracker(), [0.8] * 10 + [0.12] * 90 + [0.8] * 15
    ids = [
        active_ids(follower.update(observed(n / 30, [square(50, 50)], score)))
        for n, score in enumerate(scores)
    ]
    assert (ids[25], ids[99], ids[-1]) == ([1], [], [1])


def test_a_track_that_drifts_under_a_better_one_is_hidden_until_it_leaves():
    follower, large = tracker(), square(200, 100, 120)
    ids = [
        active_ids(follower.update(observed(n / 30, [large, square(100 + 3 * n, 140)], [0.9, 0.8])))
        for n in range(90)
    ]
    assert (ids[10], ids[45], ids[-1]) == ([1, 2], [1], [1, 2])


numbers = st.one_of(st.floats(-50, 700), st.sampled_from([np.nan, np.inf, 1e12, 0.0]))
detections = st.lists(
    st.tuples(
        numbers, numbers, st.floats(0, 200), st.floats(0, 200), st.floats(0, 1), st.integers(0, 1)
    ),
    max_size=6,
)


@given(
    st.sampled_from(list(PRESETS)),
    st.lists(st.tuples(st.floats(-0.1, 1), detections, st.integers(1, 3)), max_size=8),
)
def test_any_boxes_give_finite_tracks_with_distinct_ids(preset, frames):
    follower, time_s, image = (
        tracker(preset=preset),
        10.0,
        with_flame(texture(160, 120), square(20, 20)),
    )
    for step_s, found, repeats in frames:
        table = np.array(found).reshape(-1, 6)
        for _ in range(repeats):
            time_s += step_s
            with np.errstate(invalid="ignore"):
                tracks = follower.update(
                    observed(
                        time_s,
                        boxes.from_ltwh(table[:, :4]),
                        table[:, 4],
                        table[:, 5].astype(int),
                        image=image,
                        loose=repeats > 1,
                    )
                )
            assert np.isfinite(
                [*tracks.xyxy_px.ravel(), *tracks.velocity_px_s.ravel(), *tracks.health]
            ).all()
            assert len(set(tracks.ids)) == len(tracks)
            assert len(active_ids(tracks)) <= len(found)
