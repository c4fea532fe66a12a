"""Runs many trackers over the same detections, and scores them."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.detector.loading import load_detector
from fire_perception.detector.model_file import chosen_model
from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S
from fire_perception.mot.sequence import Sequence
from fire_perception.mot.table import BoxTable
from fire_perception.mot.truth import read_truth
from fire_perception.observation import Detections, Kind, Observation
from fire_perception.settings import CameraSettings, DetectorSettings
from fire_perception.sources.source import open_source
from fire_tracking.devtools.benchmarks.mot_scores import COMBINED, Scores, score_sequences
from fire_tracking.inputs.stored import StoredDetections, observation_with, read_camera_motion
from fire_tracking.tracker.camera_motion import CameraMotion
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.tracker import Tracker
from fire_tracking.tracker.tracks import Tracks

PEERS = (
    "trackers OCSORT",
    "trackers ByteTrack",
    "trackers CBIoU",
    "trackers BoTSORT",
    "ultralytics BoTSORT",
    "ultralytics TrackTrack",
)
_PAPER = {"preset": "paper"}
ABLATION: dict[str, dict[str, Any]] = {
    "OC-SORT (`--preset ocsort`)": {"preset": "ocsort"},
    "+ TC": {"preset": "ocsort", "tc": True},
    "+ PFM": {"preset": "ocsort", "tc": True, "pfm": True},
    "+ HAS": _PAPER | {"vtg": False},
    "+ VTG (`--preset paper`)": _PAPER,
    "+ camera motion": _PAPER | {"camera_motion": True},
    "+ our additions (`--preset fire`)": {},
    **{
        f"fire without {part}": {part.lower().replace(" ", "_"): False}
        for part in ("TC", "PFM", "HAS", "VTG", "camera motion")
    },
}
GENERIC: dict[str, dict[str, Any]] = {
    f"`--preset {name}`": {"preset": name} for name in ("ocsort", "generic")
}


def trials(count: int) -> list[dict[str, float]]:
    """The same search for every tracker: its own defaults, then seeded random settings."""
    rng = np.random.default_rng(0)
    highs = rng.uniform(0.25, 0.8, count - 1).tolist()
    return [{}] + [
        {
            "high_score": round(high, 2),
            "start_score": round(min(high + rng.uniform(0, 0.3), 0.9), 2),
            "lifetime_s": float(rng.choice([1, 2, 4])),
            "min_iou": float(rng.choice([0.05, 0.1, 0.2, 0.3])),
        }
        for high in highs
    ]


def plain_ocsort(knobs: dict[str, float]) -> dict[str, Any]:
    """OC-SORT has one threshold where the others have three."""
    one = dict.fromkeys(("low_score", "start_score"), knobs["high_score"]) if knobs else {}
    return {"preset": "ocsort", **knobs, **one}


@dataclass(frozen=True)
class Case:
    """A sequence and its flames' detections: rows of frame, box and score."""

    sequence: Sequence
    detections: Path
    loose_boxes: bool

    @property
    def stored_motions(self) -> dict[int, Floats]:
        """Only for a sequence without pictures. With pictures, every tracker measures its own."""
        path, pictures = (
            self.sequence.folder / "cmc.txt",
            self.sequence.images or self.sequence.video,
        )
        return read_camera_motion(path) if path.exists() and not pictures else {}

    def observations(self) -> Iterator[tuple[Observation, Floats]]:
        sequence, rows, stored = self.sequence, np.load(self.detections), self.stored_motions
        found = Detections(rows[:, 1:5], rows[:, 5], np.full(len(rows), Kind.FIRE, np.uint8))
        if not (sequence.images or sequence.video):
            for number in range(1, sequence.length + 1):
                observation = Observation(
                    sequence.stamp_ns(number),
                    sequence.size_wh or (1, 1),
                    found[rows[:, 0] == number],
                )
                yield observation, stored.get(number, np.eye(3))
            return
        camera = CameraMotion()
        for frame in open_source(CameraSettings(source=str(sequence.folder))).frames:
            observation = observation_with(frame, found[rows[:, 0] == frame.number])
            observation = replace(observation, loose_boxes=self.loose_boxes)
            motion = camera.estimate(observation)
            yield observation, np.eye(3) if motion is None else motion


def prepare(sequences: list[Sequence], cache: Path, settings: DetectorSettings) -> list[Case]:
    """Takes det/det.txt where there is one. Otherwise detects, once for each model."""
    cache.mkdir(parents=True, exist_ok=True)
    model = chosen_model(settings)
    cases, detector = [], None
    for sequence in sequences:
        given, key = (
            sequence.folder / "det" / "det.txt",
            f"{sequence.folder.resolve()} {settings}".encode(),
        )
        path = cache / f"{hashlib.sha256(key + model.data).hexdigest()[:20]}.npy"
        if given.exists():
            stored = StoredDetections(given)
            np.save(
                path, np.column_stack([stored.frames, stored.boxes.xyxy_px, stored.boxes.scores])
            )
        elif not path.exists():
            detector, rows = detector or load_detector(settings), []
            for frame in open_source(CameraSettings(source=str(sequence.folder))).frames:
                rows.append(flame_rows(frame.number, detector.observe(frame).detections))
            np.save(path, np.concatenate(rows))
        cases.append(Case(sequence, path, model.info.loose_boxes and not given.exists()))
    return cases


def flame_rows(number: int, found: Detections) -> Floats:
    table = np.column_stack([np.full(len(found), number), found.xyxy_px, found.scores])
    return table[found.kinds == Kind.FIRE]


def shown_rows(number: int, tracks: Tracks) -> Floats:
    return np.column_stack([np.full(len(tracks), number), tracks.ids, tracks.xyxy_px])[tracks.shown]


def run_ours(cases: list[Case], variants: list[Mapping[str, Any]]) -> list[Scores]:
    """All variants side by side, so that each picture is read once."""
    results: list[list[Floats]] = [[] for _ in variants]
    taken_s, frames = np.zeros(len(variants)), 0
    for case in cases:
        trackers = [Tracker(TrackerSettings.model_validate(variant)) for variant in variants]
        rows: list[list[Floats]] = [[] for _ in variants]
        for number, (observation, motion) in enumerate(case.observations(), 1):
            frames += 1
            for index, (tracker, own) in enumerate(zip(trackers, rows, strict=True)):
                start_s = time.perf_counter()
                tracks = tracker.update(observation, motion)
                taken_s[index] += time.perf_counter() - start_s
                own.append(shown_rows(number, tracks))
        for result, own in zip(results, rows, strict=True):
            result.append(np.concatenate(own))
    timed = zip(_scored(cases, results), taken_s.tolist(), strict=True)
    return [scores | {"ms": 1e3 * total_s / frames} for scores, total_s in timed]


def run_peer(
    python: Path, peer: str, cases: list[Case], knobs: list[dict[str, float]]
) -> list[Scores]:
    with tempfile.TemporaryDirectory() as out:
        timing = ask_peer(
            python,
            {
                "task": "track",
                "peer": peer,
                "trials": knobs,
                "out": out,
                "sequences": list(map(described, cases)),
            },
        )
        results = [
            [np.load(Path(out, f"{i}-{trial}.npy")) for i in range(len(cases))]
            for trial in range(len(knobs))
        ]
    return [scores | timing for scores in _scored(cases, results)]


def described(case: Case) -> dict[str, Any]:
    sequence = case.sequence
    return {
        "detections": str(case.detections),
        "images": list(map(str, sequence.images)),
        "video": str(sequence.video or ""),
        "fps": sequence.fps,
        "times_s": [
            sequence.stamp_ns(n + 1) / NS_PER_S
            for n in range(len(sequence.images) or sequence.length)
        ],
        "motions": {number: motion[:2].tolist() for number, motion in case.stored_motions.items()},
    }


def ask_peer(python: Path, job: dict[str, Any]) -> dict[str, float]:
    # -I keeps our own packages, and this folder, off the peers' path.
    command = [str(python), "-I", str(Path(__file__).with_name("peers.py"))]
    # The peers keep their own choice of threads and libraries.
    clean = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_NUM_THREADS", "LD_LIBRARY_PATH")
    }
    done = subprocess.run(
        command, env=clean, input=json.dumps(job), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise InputError(f"{python}: the peer failed: {done.stderr.strip().splitlines()[-1]}")
    return json.loads(done.stdout.splitlines()[-1])


def _scored(cases: list[Case], results: list[list[Floats]]) -> list[Scores]:
    truths = {str(case.sequence.folder): read_truth(case.sequence.truth) for case in cases}

    def as_table(rows: Floats) -> BoxTable:
        return BoxTable(rows[:, 0].astype(int), rows[:, 1].astype(int), rows[:, 2:], rows[:, :0])

    return [
        score_sequences(
            {
                name: (truth, as_table(rows))
                for (name, truth), rows in zip(truths.items(), result, strict=True)
            }
        )[COMBINED]
        for result in results
    ]
