"""V4L2 and GStreamer cameras that stall, break and come back, in a process that may crash."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are for Linux")

STAND_INS = ROOT / "test" / "stand_ins"
V4L2, GSTREAMER = "/dev/video-stand-in", "gst:nvarguscamerasrc"
PRELUDE = """
import os, queue, time
from pathlib import Path
from fire_perception.settings import CameraSettings
from fire_perception.sources.player import Player

state, frames = Path("state"), queue.Queue()
player = Player(CameraSettings(timeout_s=1, **{settings}), time.time_ns, frames.put)
player.start()

def trouble(after=""):
    state.write_text(after)
    while not player.trouble or player.trouble.endswith("opening"):
        time.sleep(0.01)
    return player.trouble

def new_picture():
    frames.queue.clear()
    return frames.get().picture
"""


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    command = "cc", "-shared", "-fPIC", "-w", STAND_INS / "v4l2_camera.c", "-o", folder / "v4l2.so"
    subprocess.run(command, check=True)
    shutil.copy(STAND_INS / "gstreamer_camera.py", folder / "sitecustomize.py")
    return folder


@pytest.fixture
def printed_by(drivers, tmp_path):
    def run(script, **settings):
        (tmp_path / "state").touch()
        environment = os.environ | {
            "CAMERA_STATE": str(tmp_path / "state"),
            "LD_PRELOAD": str(drivers / "v4l2.so"),
            "PYTHONPATH": os.pathsep.join([str(drivers), *sys.path]),
        }
        code = PRELUDE.format(settings=settings) + textwrap.dedent(script) + "\nos._exit(0)"
        command = sys.executable, "-uc", code
        return subprocess.check_output(
            command, cwd=tmp_path, env=environment, text=True, timeout=60
        )

    return run


@pytest.mark.parametrize(
    ("source", "unplugged"), [(V4L2, "no such device"), (GSTREAMER, "the pipeline ended")]
)
def test_a_camera_that_is_unplugged_or_stalls_is_reported_and_opened_again(
    printed_by, source, unplugged
):
    script = """
        for fault in "us":
            held = new_picture()
            print(trouble(after=fault), "; grey", round(held.bgr((320, 240)).mean(), -1))
            state.write_text("r")
        print(new_picture().size_wh)
    """
    first, second, size = printed_by(script, source=source).splitlines()
    assert first.startswith(f"{source}: {unplugged}") and first.endswith("grey 210.0")
    assert (second, size) == (f"{source}: no picture for 1 s ; grey 210.0", "(320, 240)")


def test_v4l2_gives_the_chosen_mode_and_goes_on_past_damaged_frames(printed_by):
    script = """
        print(new_picture().size_wh)
        state.write_text("d")
        numbers = [frames.get().number for _ in range(10)]
        print(numbers[-1] - numbers[0])
    """
    assert printed_by(script, source=V4L2, size="640x480", format="yuyv422") == "(640, 480)\n9\n"


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ({"size": "1920x1080"}, "offers 640x480 yuyv422"),
        ({"format": "nv12"}, "offers 320x240 yuyv422"),
        ({"format": "mjpeg"}, "camera.format"),
    ],
)
def test_a_mode_that_the_camera_lacks_is_refused(printed_by, mode, cause):
    assert cause in printed_by("print(trouble())", source=V4L2, **mode)


def test_a_size_in_another_form_is_refused(firetrack):
    firetrack("run", V4L2, "--set", "camera.size=1080p", ok=False).refused("WIDTHxHEIGHT")


def test_a_stalled_pipeline_does_not_outlive_its_node(printed_by, tmp_path):
    printed_by("new_picture(); state.write_text('s'); time.sleep(0.1)", source=GSTREAMER)
    capture, deadline = (tmp_path / "capture_pid").read_text(), time.monotonic() + 60
    # A process that has ended has no command line, even while nobody has reaped it.
    with suppress(OSError):
        while Path(f"/proc/{capture}/cmdline").read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.05)
