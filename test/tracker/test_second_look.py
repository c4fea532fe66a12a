import json
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from fire_perception.detector.loading import load_detector
from fire_perception.frame import BgrPicture, Frame
from fire_perception.messages import (
    detections_message,
    header_message,
    observation_of,
    status_message,
)
from fire_perception.observation import Kind
from fire_perception.second_look.classifier import METADATA, Classifier
from fire_perception.second_look.crops import FrameCrops
from fire_perception.sources.video import Video
from fire_tracking.outputs.bag_writer import make
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings
from fire_tracking.tracker.settings import TrackerSettings
from helpers import observed, rows, shared, square, summary, texture, write_video

REAL, FALSE = (np.full((96, 96, 3), level, np.uint8) for level in (200, 50))


@pytest.fixture
def judge(tmp_path):
    """Passes bright crops and rejects dark ones."""
    nodes = [
        helper.make_node("Cast", ["crops"], ["levels"], to=1),
        helper.make_node("ReduceMean", ["levels"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "middle"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("crops", onnx.TensorProto.UINT8, (1, 96, 96, 3))],
        [helper.make_tensor_value_info("logits", 1, (1, 2))],
        [numpy_helper.from_array(np.full((1, 2), 120, np.float32), "middle")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"firetrack": METADATA.model_dump_json()})
    onnx.save(model, tmp_path / "judge.onnx")
    return tmp_path / "judge.onnx"


def shown(model, frames, fps=30):
    """For each frame of (box, crop) pairs, the left edges of the tracks that are shown."""
    pipeline = Pipeline(Settings(tracker=TrackerSettings(second_look_model=str(model))))
    out = []
    for number, things in enumerate(frames):
        observation = observed(number / fps, [box for box, _ in things])
        crops = {row: crop for row, (_, crop) in enumerate(things)}
        tracks = pipeline.assess(replace(observation, crops=crops)).tracks
        out.append(tracks.xyxy_px[tracks.shown, 0].round().tolist())
    return out


def test_a_flame_is_shown_after_a_fixed_delay_and_a_cone_never(judge):
    both = [(square(50, 50), REAL), (square(300, 50), FALSE)]
    assert shown(judge, [[]] * 3 + [both] * 60) == [[]] * 8 + [[50]] * 55


def test_a_slow_classifier_changes_nothing(judge, monkeypatch):
    frames = [[]] * 3 + [[(square(50, 50), REAL)]] * 10
    quick, logit = shown(judge, frames), Classifier.logit
    monkeypatch.setattr(Classifier, "logit", lambda *given: time.sleep(0.15) or logit(*given))
    assert shown(judge, frames) == quick


def test_a_lone_picture_is_judged_at_once(judge):
    assert shown(judge, [[(square(50, 50), REAL), (square(300, 50), FALSE)]]) == [[50]]


def test_a_rejected_track_is_looked_at_again(judge):
    seen = shown(judge, [[(square(50, 50), crop)] for crop in [FALSE] * 90 + [REAL] * 90])
    assert not any(seen[:90]) and all(seen[150:])


def test_a_passed_track_is_looked_at_only_a_few_times(judge, monkeypatch):
    looks = []
    monkeypatch.setattr(Classifier, "logit", lambda *_: looks.append(1) or 5.0)
    assert shown(judge, [[(square(50, 50), REAL)]] * 300)[-1] == [50]
    assert len(looks) == 3


def test_every_flame_of_a_crowd_gets_its_turn(judge):
    rng, picture = np.random.default_rng(0), BgrPicture(np.full((480, 640, 3), 220, np.uint8))
    crowd = [square(x, y, 20) for x in range(30, 600, 60) for y in range(30, 430, 70)]
    pipeline = Pipeline(Settings(tracker=TrackerSettings(second_look_model=str(judge))))
    for number in range(45):
        seen = observed(
            number / 30, crowd if number else [], rng.uniform(0.8, 0.9, 60 if number else 0)
        )
        crops = FrameCrops(picture, picture.pixels, seen.detections)
        tracks = pipeline.assess(replace(seen, crops=crops)).tracks
    assert (len(crops), tracks.shown.sum()) == (16, 60)


def test_if_it_fails_tracks_pass_and_the_run_says_so(firetrack, clip):
    Path("broken.onnx").write_bytes(b"not a model")
    firetrack("run", clip, "--out", "broken", "--set", "tracker.second_look_model=broken.onnx")
    firetrack("run", clip, "--out", "off", "--set", "tracker.second_look=false")
    assert len(rows("off/tracks.txt")) > 24
    # The first frame's tracks started from the lower score, before the failure was known.
    assert len(rows("broken/tracks.txt")) >= len(rows("off/tracks.txt"))
    assert "The second look failed" in json.dumps(summary("broken")["notes"])


def test_stored_boxes_count_as_they_are(firetrack, tmp_path):
    video = write_video(tmp_path / "green.mp4", [texture(seed=seed) for seed in range(6)])
    Path("det.txt").write_text("".join(f"{n},-1,50,50,40,40,0.9\n" for n in range(1, 7)))
    firetrack(
        "run",
        video,
        "--detections",
        "det.txt",
        "--out",
        "o",
        "--set",
        "tracker.camera_motion=false",
    )
    assert len(rows("o/tracks.txt")) == 6


def test_crops_and_the_mask_travel_with_the_observation(pictures):
    sent = load_detector().observe(Frame(0, BgrPicture(pictures[0])))
    header, status = header_message(make, 0, "camera"), status_message(make, sent)
    heard = observation_of(detections_message(make, header, status, sent, True))
    assert len(sent.crops) > 3
    np.testing.assert_equal(heard.crops, dict(sent.crops))
    mask = sent.flames.over(sent.image_bgr)
    assert mask.any() and np.array_equal(heard.flames.over(heard.image_bgr), mask)
    assert observation_of(detections_message(make, header, status, sent, False)).crops is None


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_part_of_a_large_frame_is_that_part_of_the_whole(tmp_path, rotation):
    image = cv2.resize(
        np.random.default_rng(0).integers(0, 255, (54, 96, 3), np.uint8), (1920, 1080)
    )
    video = write_video(tmp_path / "v.mp4", [image], rotation=rotation)
    picture = next(Video(str(video), 0).frames()).picture
    whole = picture.bgr(picture.size_wh).astype(int)
    for left, top, right, bottom in [(0, 0, 96, 96), (101, 333, 198, 400), (1000, 983, 1080, 1080)]:
        part = picture.part(np.array([left, top, right, bottom]))
        assert np.abs(part - whole[top:bottom, left:right]).mean() < 2


def test_a_long_line_is_cropped_where_it_burns():
    image = texture(1280, 720)
    cv2.ellipse(image, (640, 360), (500, 250), 0, 0, 360, (30, 140, 255), 4)
    ring = observed(0, [[140, 110, 1140, 610]], kinds=Kind.FIRE).detections
    crop = FrameCrops(BgrPicture(image), image[::2, ::2].copy(), ring)[0]
    assert crop[44:52, 44:52, 2].max() > 150


def test_the_bench_counts_false_alarms_and_the_second_look_stops_them(firetrack, tmp_path):
    def excerpt(name, frames):
        capture = cv2.VideoCapture(str(shared(f"video/{name}.mp4")))
        return write_video(tmp_path / f"{name}.mp4", [capture.read()[1] for _ in range(frames)])

    def last_row(*arguments):
        lines = firetrack("bench", "alarms", *arguments).out.splitlines()
        return [float(cell.strip() or "nan") for cell in lines[-1].split("|")[2:-1]]

    fire = excerpt("aerial_fire_brush_topdown", 21)
    # Taken for fire-free, each of its tracks is false: one in 2 s is 1,800 an hour.
    minutes, tracks, alerts, *_ = last_row(fire)
    assert minutes == 60 and tracks % 1800 == 0 and 1800 <= alerts <= tracks
    assert last_row("--fire", fire)[:4] == pytest.approx([21, 100, 0, 1.55], abs=0.06)
    assert last_row(excerpt("nofire_aerial_cones", 60))[1:] == [0, 0, 0, 0]
