"""The documented install: a colcon workspace with the repository under its src/."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT

USERS_OWN = ("config/firetrack.yaml", "launch/onboard.launch.py")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    for name in ("src", "launch", "config"):
        shutil.copytree(ROOT / name, folder / "src" / "firetrack" / name, symlinks=True)
    for name in USERS_OWN:
        (folder / name).parent.mkdir()
        (folder / name).write_text("mine")
    command = "colcon build --symlink-install --packages-ignore fire_msgs"
    subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True)
    return folder


def test_a_symlink_install_writes_only_in_colcons_own_folders(workspace):
    outside = {
        str(path.relative_to(workspace)): path.read_text()
        for folder in workspace.iterdir()
        if folder.name not in ("src", "build", "install", "log")
        for path in folder.iterdir()
    }
    assert outside == dict.fromkeys(USERS_OWN, "mine")
    share = workspace / "install/fire_tracking/share/fire_tracking"
    for ours in (*ROOT.glob("launch/*.py"), *ROOT.glob("config/*")):
        assert (share / ours.relative_to(ROOT)).read_bytes() == ours.read_bytes()


def sourced(workspace, *command):
    """With the workspace's packages ahead of the repository's own."""
    script = f'source "{workspace}/install/local_setup.bash" && exec "$@"'
    return subprocess.run(
        ["bash", "-c", script, "-", *map(str, command)], capture_output=True, text=True, timeout=120
    )


def launched(workspace, name, *arguments):
    """apt's `ros2` runs under the system's Python. With -S, this one too has no library of ours."""
    ros2_launch = sys.executable, "-S", ROOT / "test/stand_ins/ros2_launch.py"
    return sourced(workspace, *ros2_launch, "fire_tracking", f"{name}.launch.py", *arguments)


def output_of(launch):
    assert launch.returncode == 0, launch.stderr
    return json.loads(launch.stdout)


def test_launch_needs_none_of_our_libraries_and_keeps_the_password_from_ps(workspace, tmp_path):
    (tmp_path / "c.yaml").write_text("tracker: {lifetime_s: 2}")
    camera = "rtsp://me:hunter2@127.0.0.1/a"
    arguments = f"camera:={camera}", f"config:={tmp_path}/c.yaml", "namespace:=uav", "rviz:=true"
    output = output_of(launched(workspace, "onboard", *arguments))
    *nodes, rviz = output["actions"]
    assert [node["executable"] for node in nodes] == ["onboard", "watchdog"]
    for node in nodes:
        assert node["parameters"] == [{"camera.source": camera, "tracker.lifetime_s": 2.0}]
        assert (node["namespace"], node["respawn"]) == ("uav", True)
    assert Path(rviz["arguments"][1]).is_file()
    assert "camera:=rtsp://***@127.0.0.1/a" in output["ps"].split("\0")


def test_a_simulation_is_kept_local_before_any_node_starts(workspace):
    actions = output_of(launched(workspace, "sim"))["actions"]
    assert actions[0] in (
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
        {"ROS_LOCALHOST_ONLY": "1"},
    )
    assert actions[-1]["executable"] == "simulator"


def test_a_replay_is_scored_and_then_ends(workspace, firetrack, sequence):
    firetrack("convert", sequence, "--out", "bag")
    player = output_of(launched(workspace, "replay", "bag:=bag"))["actions"][-1]
    (scoring,) = player["on_exit"]
    assert (player["executable"], player["respawn"]) == ("replay", False)
    assert (scoring["cmd"][1:], scoring["on_exit"]) == (["eval", "bag", "out/replay"], ["shutdown"])
    assert Path(scoring["cmd"][0]).is_file()


def test_a_mistake_stops_the_launch_with_its_cause(workspace):
    launch = launched(workspace, "onboard", "camera:=rtsp:/me:hunter2@127.0.0.1/a")
    assert launch.stderr.endswith(": rtsp:/***@127.0.0.1/a: no such file, for camera.source\n")


def test_a_build_with_the_wrong_python_is_named_as_the_cause(workspace):
    code = "from fire_tracking.cli.plan_launch import main; main()"
    assert "run: python -m colcon build" in sourced(workspace, sys.executable, "-Sc", code).stderr


@pytest.mark.skipif(not shutil.which("ros2"), reason="the ROS wheels have no `ros2 launch`")
def test_the_real_ros2_launch_replays_a_bag(workspace, firetrack, sequence, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "19")  # Those of the other tests start at 20.
    firetrack("convert", sequence, "--out", "bag")
    firetrack("run", "bag", "--out", "offline")
    launch = sourced(workspace, "ros2", "launch", "fire_tracking", "replay.launch.py", "bag:=bag")
    assert launch.returncode == 0, launch
    assert Path("out/replay/tracks.txt").read_text() == Path("offline/tracks.txt").read_text()
