"""A Jetson in a power mode that leaves cores offline, where an old ONNX Runtime would abort."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fire_perception.detector.backends import choice, offline_cores
from fire_perception.detector.backends.agreement import disagreement, glowing_card
from fire_perception.detector.model_file import shipped_model
from fire_tracking.tracker import tc


@pytest.fixture
def jetson(monkeypatch, tmp_path):
    def become(online="0-3", present="0-7", release="1.23.2", machine="aarch64"):
        (tmp_path / "online").write_text(f"{online}\n")
        (tmp_path / "present").write_text(f"{present}\n")
        monkeypatch.setattr(offline_cores, "CPUS", tmp_path)
        monkeypatch.setattr(offline_cores, "platform", SimpleNamespace(machine=lambda: machine))
        installed = SimpleNamespace(
            packages_distributions=lambda: {"onnxruntime": ["onnxruntime-gpu"]},
            version={"onnxruntime-gpu": release}.get,
        )
        monkeypatch.setattr(offline_cores, "metadata", installed)
        # Importing our wrapper of it now fails.
        monkeypatch.setitem(sys.modules, "fire_perception.detector.backends.onnxruntime", None)
        tc._halves.cache_clear()

    yield become
    tc._halves.cache_clear()


@pytest.mark.parametrize(
    ("computer", "refused"),
    [
        ({}, True),
        ({"online": "0-3,8-11", "present": "0-3,8-11"}, True),
        ({"online": "0-7"}, False),
        ({"release": "1.27.0"}, False),
        ({"machine": "x86_64"}, False),
    ],
)
def test_onnx_runtime_is_refused_only_where_it_may_abort(jetson, computer, refused):
    jetson(**computer)
    assert bool(choice.obstacle("onnxruntime")) == refused


@pytest.mark.parametrize("backend", ["cuda", "onnxruntime"])
def test_asking_for_it_names_the_cause(jetson, firetrack, clip, backend):
    jetson()
    outcome = firetrack("run", clip, "--set", f"detector.backend={backend}", ok=False)
    outcome.refused("cores are offline", "nvpmodel")


def test_tc_gives_the_same_tracks_without_it(jetson, firetrack, sequence):
    arguments = "run", sequence, "--detections", sequence / "gt/gt.txt", "--preset", "paper"
    firetrack(*arguments, "--out", "usual")
    jetson()
    firetrack(*arguments, "--out", "jetson")
    assert tc._halves.cache_info().currsize
    assert Path("jetson/tracks.txt").read_text() == Path("usual/tracks.txt").read_text() != ""


def test_an_engine_has_the_same_results_to_be_checked_against(jetson):
    model, tensor = shipped_model().read_bytes(), glowing_card(160, 96)[None]
    expected = choice.start("onnxruntime", model).infer(tensor)
    jetson()
    assert disagreement(choice.start("onnxruntime", model).infer(tensor), expected) < 1e-4


def test_nothing_that_flies_imports_it_unasked():
    modules = "fire_tracking.pipeline, fire_tracking.offline, fire_perception.detector.loading"
    code = f"import sys, {modules}; sys.exit('onnxruntime' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
