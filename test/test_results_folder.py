import shutil
import signal
import subprocess
import time
from pathlib import Path

import cv2
import pytest

from fire_perception.errors import InputError
from fire_tracking.records.keeper import Keeper
from fire_tracking.settings import Settings
from helpers import summary, write_video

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
    "name", ["fires.geojson", "tracks.txt", "video.mp4", "report.html", "results_bag/notes.txt"]
)
@pytest.mark.parametrize("after_a_run", [False, True])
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
        Keeper(Settings.model_validate(given), "", "run")
