"""The documented install: a colcon workspace with the repository under its src/."""

import shutil
import subprocess
import sys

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
