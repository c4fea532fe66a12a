import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from fire_tracking.devtools.benchmarks import fire_sets
from fire_tracking.devtools.simulator.render import Shot
from fire_tracking.devtools.simulator.virtual_camera import VirtualCamera
from helpers import features, rows


def table_rows(text):
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines()]
    return {row[0]: float(row[1]) for row in cells if len(row) > 1 and re.match(r"\d", row[1])}


def test_the_ablation_shows_what_camera_motion_is_worth(firetrack):
    firetrack("simulate", "--seed", 5, "--seconds", 2, "--set", "simulator.fps=15", "--out", "s")
    Path("s/det").mkdir()
    shutil.copy("s/gt/gt.txt", "s/det/det.txt")
    hota = table_rows(firetrack("bench", "sequences", "s").out)
    assert hota["+ our additions (`--preset fire`)"] > hota["fire without camera motion"]
    assert hota["+ camera motion"] > hota["+ VTG (`--preset paper`)"]


def test_the_fire_benchmark_tunes_on_one_set_and_scores_on_another(firetrack, monkeypatch):
    monkeypatch.setattr(fire_sets, "SEEDS", {"tune": range(1, 2), "test": range(2, 3)})
    monkeypatch.setattr(fire_sets, "FLIGHT_S", 0.3)
    assert table_rows(firetrack("bench", "tracking", "--tries", 2).out)["OC-SORT, tuned"] > 0
    assert [path.name for path in Path("out/bench/test/simulated").iterdir()] == ["flight2"]


def test_the_speed_benchmark_reports_every_interface(firetrack, clip):
    rates = table_rows(firetrack("bench", "speed", clip, "--rounds", 1).out)
    assert {"File: FireTrack", "In memory: FireTrack, a frame at a time", "detect"} <= rates.keys()


def test_the_clip_benchmark_counts_what_a_run_writes(firetrack, clip):
    firetrack("run", clip, "--out", "run")
    written = rows("run/tracks.txt")
    cells = firetrack("bench", "clips", clip).out.splitlines()[-1].split("|")
    frames, boxes, ids, pieces = map(int, cells[2:6])
    assert (frames, boxes, ids) == (len(set(written[:, 0])), len(written), len(set(written[:, 1])))
    seen = set(map(tuple, written[:, :2]))
    assert pieces == sum((frame - 1, track) not in seen for frame, track in seen)


def test_a_flight_whose_fire_is_out_has_no_truth(firetrack):
    firetrack("simulate", "--seconds", 0.1, "--set", "simulator.burning=false", "--out", "out")
    assert not Path("out/gt/gt.txt").read_text()
    assert not features("out/truth.geojson", "fire")


def test_a_simulated_flight_is_the_same_every_time_and_never_overwrites(firetrack):
    for out in "ab":
        firetrack("simulate", "--seed", 7, "--seconds", 0.2, "--out", out)
    for name in ("gt/gt.txt", "img1/000003.jpg", "telemetry.csv", "truth.geojson"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()
    assert Path("a/flight/metadata.yaml").exists()
    firetrack("simulate", "--out", "a", ok=False).refused("not empty")


@pytest.mark.parametrize("roughness", [0, 1])
def test_the_virtual_camera_carries_boxes_with_their_pixels(roughness):

    image, camera = np.zeros((300, 400, 3), np.uint8), VirtualCamera(3, roughness, 3)
    image[100:130, 250:280] = 255
    for time_s in (0, 1, 2.5):
        shot = camera.shot(Shot(image, np.array([1]), np.array([[250.0, 100, 280, 130]])), time_s)
        rows, columns = np.nonzero(shot.image_bgr[..., 0] > 128)
        expected = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert shot.xyxy_px[0] == pytest.approx(expected, abs=3)
