import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import cv2
import pytest

from fire_perception.errors import InputError
from fire_perception.process import stop_signals
from fire_perception.sources.video import Video
from fire_tracking.outputs.recorder import Recorder
from fire_tracking.settings import Settings
from helpers import features, summary, write_video

ZONE = '{"type": "Polygon", "coordinates": [[[8, 47], [8.1, 47], [8.1, 47.1], [8, 47]]]}'


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def still(firetrack, pictures):
    cv2.imwrite("a.png", pictures[0])
    return "a.png"


@pytest.fixture(scope="module")
def long_clip(pictures, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    return write_video(path, [picture[::2, ::2] for picture in pictures] * 10)


def started(out, *arguments, **options):
    """A run, once it has written its first tracks."""
    process = subprocess.Popen(["firetrack", "run", *arguments, "--out", out], **options)
    while process.poll() is None and not any(f.stat().st_size for f in out.glob("tracks.txt")):
        time.sleep(0.02)
    return process


def test_the_users_own_video_is_read_and_kept(firetrack, pictures):
    Path("own").mkdir()
    before = write_video(Path("own/video.mp4"), pictures[:3]).read_bytes()
    for _ in range(2):
        firetrack("run", "own", "--out", "own", "--overwrite")
        assert summary("own")["frames"] == 3
    firetrack("run", "own", "--out", "own", "--overwrite", "--video", ok=False).refused("video.mp4")
    assert Path("own/video.mp4").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "after_a_run"),
    [("fires.geojson", False), ("tracks.txt", False), ("video.mp4", True), ("results_bag/a", True)],
)
def test_a_file_that_no_run_wrote_is_never_replaced(firetrack, still, name, after_a_run):
    command = ("run", still, "--out", "o", "--video", "--bag", "--overwrite")
    if after_a_run:
        firetrack(*command)
    Path("o", name).parent.mkdir(parents=True, exist_ok=True)
    Path("o", name).write_text(ZONE)
    before = contents("o")
    firetrack(*command, ok=False).refused(name, "never replaced")
    assert contents("o") == before


def test_a_copied_results_folder_can_be_replaced_but_not_one_without_its_list(firetrack, still):
    firetrack("run", still, "--out", "o", "--video", "--bag")
    shutil.copytree("o", "copy", copy_function=shutil.copy)
    firetrack("run", still, "--out", "copy", "--overwrite", "--bag")
    firetrack("run", still, "--out", "copy", "--overwrite")
    assert {"video.mp4", "results_bag"}.isdisjoint(path.name for path in Path("copy").iterdir())
    Path("o/.firetrack-files.json").unlink()
    firetrack("run", still, "--out", "o", "--overwrite", ok=False).refused("never replaced")


def test_a_result_that_is_read_as_an_input_is_kept(firetrack, sequence):
    stored = ("run", sequence, "--out", "o", "--overwrite", "--detections")
    firetrack(*stored, sequence / "gt/gt.txt", "--bag")
    before = contents("o")
    for command in (
        (*stored, "o/tracks.txt"),
        (*stored, sequence / "gt/gt.txt", "--set", "targets.exclusions=o/seen.geojson"),
        ("run", "o/results_bag", "--out", "o", "--overwrite"),
    ):
        firetrack(*command, ok=False).refused("is an input")
    assert contents("o") == before


def test_what_a_killed_run_left_can_be_replaced(firetrack, still, long_clip, tmp_path):
    process = started(tmp_path / "o", long_clip, "--video", "--bag")
    process.kill()
    assert process.wait() == -signal.SIGKILL
    firetrack("run", still, "--out", "o", "--overwrite", "--video", "--bag")
    assert summary("o")["frames"] == 1


def test_a_node_does_not_write_its_map_over_the_exclusion_zones(tmp_path):
    given = {
        "ground": {"journal": str(tmp_path)},
        "targets": {"exclusions": str(tmp_path / "fires.geojson")},
    }
    with pytest.raises(InputError, match="write the map over"):
        Recorder(Settings.model_validate(given), "", "run")


def test_a_closed_terminal_leaves_valid_files(long_clip, tmp_path):
    ours, theirs = pty.openpty()
    process = started(tmp_path / "o", long_clip, "--video", stdout=theirs, stderr=theirs)
    for end in (ours, theirs):
        os.close(end)
    for _ in range(2):
        process.send_signal(signal.SIGHUP)
        time.sleep(0.005)
    process.wait()
    assert (tmp_path / "o/report.html").exists()
    assert 0 < length_of(tmp_path / "o/video.mp4") == summary(tmp_path / "o")["frames"] < 400


def test_nohup_is_respected():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert signal.SIGHUP not in stop_signals()
    finally:
        signal.signal(signal.SIGHUP, before)


def length_of(video):
    return sum(1 for _ in Video(str(video), 0).frames())


def test_a_video_and_a_bag_that_cannot_grow_cost_no_map(firetrack, sequence):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        outcome = firetrack("run", sequence, "--video", "--bag", "--out", "o", ok=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    outcome.refused("video.mp4 is incomplete", "results_bag is incomplete")
    assert (summary("o")["frames"], summary("o")["complete"]) == (40, False)
    assert features("o/fires.geojson", "fire")


def test_on_a_disk_that_fills_up_the_map_is_whole_and_the_video_plays(sequence, tmp_path):
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1500k none disk && eval "$1"',
        "",
    ]
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*mount, ":"], cwd=tmp_path).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = (
        'firetrack run "$2" --video --bag --out disk/o; status=$?; cp -r disk/o o; exit $status'
    )
    done = subprocess.run([*mount, script, sequence], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert features(tmp_path / "o/fires.geojson", "fire")
    assert 0 < length_of(tmp_path / "o/video.mp4") < summary(tmp_path / "o")["frames"] == 40
