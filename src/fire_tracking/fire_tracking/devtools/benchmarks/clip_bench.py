"""Trackers on clips that have no truth: how much they cover, how often they break, their time."""

import tempfile
import time
from pathlib import Path

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.detector.detector import Detector
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Kind
from fire_perception.settings import CameraSettings
from fire_perception.sources.source import open_source
from fire_tracking.devtools.benchmarks.tracking_bench import ask_peer, flame_rows, shown_rows
from fire_tracking.tracker.tracker import Tracker

# Those that compensate camera motion, as we do.
PEERS = ("trackers BoTSORT", "ultralytics BoTSORT")


def compare_on(video: Path, detector: Detector, peers: Path | None) -> dict[str, dict[str, float]]:
    """The peers get our boxes and our thresholds."""
    tracker, found, rows, times_s, taken_s = Tracker(), [], [], [], 0.0
    for frame in open_source(CameraSettings(source=str(video))).frames:
        observation = detector.observe(frame)
        start_s = time.perf_counter()
        tracks = tracker.update(observation)
        taken_s += time.perf_counter() - start_s
        found.append(flame_rows(frame.number, observation.detections))
        rows.append(shown_rows(frame.number, tracks[tracks.kinds == Kind.FIRE]))
        times_s.append(frame.stamp_ns / NS_PER_S)
    table = {"FireTrack": _described(np.concatenate(rows), 1e3 * taken_s / len(times_s))}
    knobs = tracker.settings.model_dump(
        include={"high_score", "start_score", "lifetime_s", "min_iou"}
    )
    with tempfile.TemporaryDirectory() as out:
        np.save(boxes := Path(out, "boxes.npy"), np.concatenate(found))
        sequence = {
            "detections": str(boxes),
            "video": str(video),
            "fps": len(times_s) / max(times_s[-1], 1e-3),
            "times_s": times_s,
        }
        job = {"task": "track", "trials": [knobs], "out": out, "sequences": [sequence]}
        for peer in PEERS if peers else ():
            assert peers
            taken_ms = ask_peer(peers, job | {"peer": peer})["ms"]
            table[peer] = _described(np.load(Path(out, "0-0.npy")), taken_ms)
    return table


def _described(rows: Floats, taken_ms: float) -> dict[str, float]:
    """A piece is one id in frames that follow each other."""
    frames, ids = rows[np.lexsort(rows[:, :2].T), :2].T
    continued = np.count_nonzero((np.diff(ids) == 0) & (np.diff(frames) == 1))
    return {
        "frames with a flame": len(np.unique(frames)),
        "boxes": len(rows),
        "ids": len(np.unique(ids)),
        "pieces": len(rows) - int(continued),
        "ms a frame": taken_ms,
    }
