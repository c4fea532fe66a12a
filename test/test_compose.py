import json
import os
import shutil
import subprocess

import pytest

from helpers import ROOT

CSI = "gst:nvarguscamerasrc ! video/x-raw(memory:NVMM),width=1920 ! nvvidconv"
COMPOSE = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]


def service(**variables):
    if not shutil.which(COMPOSE[0]) or subprocess.run([*COMPOSE, "version"]).returncode:
        pytest.skip("needs Docker Compose, though no engine")
    command = [*COMPOSE, "-f", "docker/compose.yaml", "config", "--format", "json"]
    text = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, text=True)
    return json.loads(text.replace("$$", "$"))["services"]["firetrack"]


@pytest.mark.parametrize("camera", ["", CSI, "rtsp://me:a'b \"c$d;e@127.0.0.1/a"])
def test_the_camera_reaches_ros2_launch_as_it_was_given(camera, tmp_path):
    (tmp_path / "ros2").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "ros2").chmod(0o755)
    container = service(CAMERA=camera)
    environment = {"CAMERA": container["environment"]["CAMERA"], "PATH": f"{tmp_path}:{os.defpath}"}
    arguments = subprocess.check_output(container["command"], env=environment, text=True)
    expected = [f"camera:={camera}"] if camera else []
    assert arguments.splitlines()[3:] == ["config:=/firetrack.yaml", *expected]


@pytest.mark.parametrize("path", ["my.yaml", "./site/my.yaml", "/site/my.yaml"])
def test_paths_are_taken_from_the_repositorys_folder(path):
    container = service(CONFIG=path, PX4_MSGS=path, DATA=path)
    inputs = {v["target"]: v["source"] for v in container["volumes"] if v.get("read_only")}
    assert inputs == dict.fromkeys(("/firetrack.yaml", "/px4_msgs", "/data"), str(ROOT / path))
    assert container["build"]["context"] == str(ROOT)
