import logging
import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from platform import machine

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

from fire_tracking.cli.main import main
from fire_tracking.devtools.simulator.flight import Flight
from fire_tracking.devtools.simulator.sequence import write_flight
from fire_tracking.devtools.simulator.settings import FlightSettings
from helpers import write_video

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Where the ROS wheels exist, a missing rclpy is a failure, unless the core alone was asked for.
NO_ROS = os.environ.get("FIRETRACK_CORE_ONLY") or (
    not find_spec("rclpy") and (sys.platform, machine()) != ("linux", "x86_64")
)
collect_ignore = ["nodes"] if NO_ROS else []
collect_ignore += ["training"] if os.environ.get("FIRETRACK_CORE_ONLY") else []


def pytest_report_header():
    return "test/nodes is skipped: no ROS 2, whose wheels are for x86_64 Linux" if NO_ROS else None


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """One line on standard error that holds all the words, and status 2."""
        assert self.status == 2, self
        assert len(self.err.strip().splitlines()) == 1, self.err
        for word in words:
            assert str(word) in self.err


@pytest.fixture
def firetrack(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)
    # The command logs to the standard error of its own test, which is closed afterwards.
    monkeypatch.setattr(logging.getLogger("firetrack"), "handlers", [])

    def call(*arguments, ok=True):
        monkeypatch.setattr(sys, "argv", ["firetrack", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        outcome = Outcome(ending.value.code, *capfd.readouterr())
        assert not ok or outcome.status == 0, outcome
        return outcome

    return call


@pytest.fixture(scope="session")
def flight():
    return Flight(FlightSettings(seed=4, seconds=4, fps=10, roughness=0.2))


@pytest.fixture(scope="session")
def sequence(flight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "flight4"
    list(write_flight(flight, folder))
    return folder


@pytest.fixture(scope="session")
def pictures(sequence):
    import cv2

    return [cv2.imread(str(path)) for path in sorted(sequence.glob("img1/*.jpg"))]


@pytest.fixture(scope="session")
def clip(pictures, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", pictures[:24], fps=10)
