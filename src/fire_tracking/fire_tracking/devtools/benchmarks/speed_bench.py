"""Frames a second, ours and the peer's, in turns within one run."""

import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fire_perception.detector.loading import load_detector
from fire_perception.frame import BgrPicture, Frame
from fire_perception.parallel import in_parallel, worker_count
from fire_perception.sources.source import open_source
from fire_tracking.devtools.benchmarks.tracking_bench import ask_peer
from fire_tracking.inputs.recording import open_recording
from fire_tracking.offline import Job, Run
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings

IN_MEMORY_FRAMES = 150
PEER_FORMS = {"its default tracker": {}, "ByteTrack": {"tracker": "bytetrack.yaml"}}


class SpeedBench:
    def __init__(self, settings: Settings, peers: Path | None, peer_model: Path | None) -> None:
        self.settings = settings
        self.rates: dict[str, list[float]] = defaultdict(list)
        self.stage_ms: dict[str, list[float]] = defaultdict(list)
        self.contestants: dict[str, Callable[[], float]] = {
            "File: FireTrack": self._from_file,
            "In memory: FireTrack, a frame at a time": partial(self._from_memory, 1),
            "In memory: FireTrack, frames overlapped": partial(
                self._from_memory, worker_count(settings.detector)
            ),
        }
        for (form, options), count in itertools.product(
            PEER_FORMS.items() if peers else (), (0, IN_MEMORY_FRAMES)
        ):
            job = {
                "task": "video",
                "model": str(peer_model),
                "video": settings.camera.source,
                "options": options,
                "in_memory": count,
            }
            self.contestants[f"{'In memory' if count else 'File'}: ultralytics, {form}"] = partial(
                _peer, peers, job
            )

    def rounds(self, count: int) -> Iterator[None]:
        for _, (name, run) in itertools.product(range(count), self.contestants.items()):
            self.rates[name].append(run())
            yield

    def _from_file(self) -> float:
        with tempfile.TemporaryDirectory() as out:
            summary = Run(Job(self.settings, Path(out))).execute()
        for stage, taken_ms in summary["stage_ms"].items():
            self.stage_ms[stage].append(taken_ms)
        return summary["fps"]

    def _from_memory(self, workers: int) -> float:
        decoded = itertools.islice(open_source(self.settings.camera).frames, IN_MEMORY_FRAMES)
        frames = [Frame(f.stamp_ns, BgrPicture(f.picture.bgr(f.picture.size_wh))) for f in decoded]
        detector = load_detector(self.settings.detector, workers)
        pipeline = Pipeline(self.settings, open_recording(self.settings).poses)
        start_s = time.perf_counter()
        for observation in in_parallel(detector.observe, frames, workers):
            pipeline.assess(observation)
        return len(frames) / (time.perf_counter() - start_s)


def _peer(python: Any, job: dict[str, Any]) -> float:
    return ask_peer(python, job)["fps"]


def spread(samples: dict[str, list[float]]) -> dict[str, dict[str, float]]:
    return {
        name: {"median": float(np.median(v)), "least": min(v), "most": max(v)}
        for name, v in sorted(samples.items())
    }
