"""The pictures check the log, on simulated flights."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from filmed_flight import HFOV_DEG, FilmedFlight, straight, weaving
from made_up import SITE, opened

from helpers import features, metres_between, ns, shared, texture, write_video

GROUND = texture(1400, 1400)


def filmed(folder, path):
    flight = FilmedFlight(path, GROUND, seconds=17, level_m=-15, hills_m=5)
    return flight, flight.write_video(folder / "a.mp4")


@pytest.fixture(scope="module")
def orbit(tmp_path_factory):
    return filmed(tmp_path_factory.mktemp("orbit"), weaving)


def checked(flight, video, folder, focal=1.0, **faults):
    hfov_deg = 2 * math.degrees(math.atan(math.tan(math.radians(HFOV_DEG / 2)) / focal))
    log = flight.write_log(folder / "log.csv", noise=0.3, **faults)
    return opened(video, f"pose.hfov_deg={hfov_deg}", telemetry=log)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({}, "agrees"),
        (dict(heading=30), "heading"),
        (dict(pitch=5), "pitch"),
        (dict(focal=1.2), "focal length"),
        (dict(late_s=5), "time"),
    ],
)
def test_each_fault_is_corrected_and_a_right_log_is_left_alone(orbit, tmp_path, fault, said):
    recording = checked(*orbit, tmp_path, **fault)
    found = recording.poses.correction_at(ns(1))
    assert math.degrees(found.heading_rad) == pytest.approx(-fault.get("heading", 0), rel=0.05)
    assert math.degrees(found.pitch_rad) == pytest.approx(-fault.get("pitch", 0), rel=0.2)
    assert 1 / found.focal_scale - 1 == pytest.approx(fault.get("focal", 1) - 1, rel=0.15)
    assert found.shift_s == pytest.approx(fault.get("late_s", 0), rel=0.05)
    assert said in recording.notes[-1]


def test_a_wrong_heading_gives_one_still_fire_in_its_place(firetrack, orbit):
    flight, video = orbit
    fire = np.array([10, 5, flight.heights(10, 5)])
    pixels = (flight.pixel(n / flight.fps, fire) - 2 for n in range(85))
    Path("boxes.txt").write_text(
        "".join(f"{n},-1,{x},{y},4,4\n" for n, (x, y) in enumerate(pixels, 1))
    )
    log = flight.write_log("log.csv", heading=30)
    firetrack(
        "run", video, "--telemetry", log, "--detections", "boxes.txt", "--hfov", 70, "--out", "o"
    )
    (found,) = features("o/fires.geojson", "fire")
    assert metres_between(found["geometry"]["coordinates"], SITE.to_lonlat(fire)) < 5
    assert not found["properties"]["spread_m_s"]


def test_what_a_straight_flight_cannot_tell_apart_is_not_corrected_but_widens(tmp_path):
    recording = checked(*filmed(tmp_path, straight), tmp_path, focal=1.2)
    found = recording.poses.correction_at(ns(1))
    assert (found.pitch_rad, found.focal_scale) == (0, 1)
    assert recording.poses.at(ns(1), (320, 180)).fix.sigma_m > 10


def test_another_flights_log_widens_the_error(orbit, tmp_path):
    def climbing(t):
        return np.array([0, 0, 100 + 20 * np.sin(t)]), np.array([-9 * t, -45, 0])

    recording = checked(FilmedFlight(climbing, GROUND, 17), orbit[1], tmp_path)
    assert recording.poses.at(ns(1), (320, 180)).fix.sigma_m > 30
    assert "disagrees" in recording.notes[-1]


def test_drifting_smoke_corrects_nothing(orbit, tmp_path):
    flight, smoke = orbit[0], [texture(320, 180, seed) for seed in range(12)]
    # Each shape fades into the next within a second, as it drifts.
    blends = (smoke[n // 4] * (1 - n % 4 / 4) + smoke[n // 4 + 1] * (n % 4 / 4) for n in range(40))
    frames = [np.roll(blend, 2 * n, 1).astype(np.uint8) for n, blend in enumerate(blends)]
    recording = checked(flight, write_video(tmp_path / "a.mp4", frames, 5), tmp_path)
    assert "too little" in recording.notes[-1]


def test_real_oblique_photographs():
    folder = shared("flights/phantom4_oblique")
    truth = json.loads((folder / "truth.json").read_text())["targets"]
    poses, errors_m = opened(folder / "photos").poses, []
    for target in truth:
        origin, across = poses.positions.samples[0][1].origin, []
        for number, pixel in target["views"].items():
            pose = poses.at(poses.positions.stamps_ns[int(number) - 1], (1368, 912))
            ray = pose.map_from_optical @ pose.lens.rays(np.array([pixel]))[0] * origin.stretch
            across.append((np.eye(3) - np.outer(ray, ray) / (ray @ ray), pose.position))
        met = np.linalg.solve(sum(a for a, _ in across), sum(a @ at for a, at in across))
        errors_m.append(metres_between(origin.to_lonlat(met), (target["lon"], target["lat"])))
    assert np.median(errors_m) < 2
