"""Runs the pipeline over a recording, and writes the results."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fire_perception.boxes import Pixels
from fire_perception.detector.loading import load_detector
from fire_perception.errors import DamagedInputError, InputError, one_line
from fire_perception.frame import Frame
from fire_perception.mot.sequence import Sequence
from fire_perception.observation import Observation
from fire_perception.parallel import in_parallel, worker_count
from fire_perception.stopwatch import Stopwatch
from fire_tracking.inputs.card import holds_recordings
from fire_tracking.inputs.recording import open_recording
from fire_tracking.inputs.stored import StoredDetections, observation_with, read_camera_motion
from fire_tracking.inputs.surroundings import surroundings
from fire_tracking.outputs.results import BAG_FOLDER, Results, check_free
from fire_tracking.outputs.video_writer import video_size
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings

# A frame's number, its observation, and its picture at the video's size if one is wanted.
Step = tuple[int, Observation, Pixels | None]


@dataclass(frozen=True)
class Job:
    """The input is the setting `camera.source`."""

    settings: Settings
    out: Path
    telemetry: Path | None = None
    detections: Path | None = None
    camera_motion: Path | None = None
    video: bool = False
    bag: bool = False
    overwrite: bool = False

    @property
    def inputs(self) -> list[Path]:
        settings = self.settings
        named = (settings.camera.source, settings.targets.exclusions)
        given = (*named, self.telemetry, self.detections, self.camera_motion)
        return [Path(path).expanduser() for path in given if path]


class Run:
    """Opens and checks every input before anything is written."""

    def __init__(self, job: Job) -> None:
        self.job, settings = job, job.settings
        self._replaced()
        self.stored = StoredDetections(job.detections) if job.detections else None
        self.motions = read_camera_motion(job.camera_motion) if job.camera_motion else {}
        source = Path(settings.camera.source)
        self.sequence = (
            Sequence(source, settings.camera.fps) if self.stored and source.is_dir() else None
        )
        self.pictures = not self.sequence or bool(self.sequence.images) or holds_recordings(source)
        self.recording = open_recording(settings, job.telemetry, self.pictures)
        settings = self.recording.adapted(settings)
        if job.video and not self.pictures:
            raise InputError(f"{source}: holds no pictures to make a video of")
        if self.stored and self.sequence and not self.pictures:
            self.recording.length = max(self.sequence.length, self.stored.length)
        self.pipeline = Pipeline(settings, self.recording.poses, surroundings(settings))
        self.workers = 1 if self.recording.live else worker_count(settings.detector)
        self.detector = None if self.stored else load_detector(settings.detector, self.workers)
        self.backend = self.detector.backend.name if self.detector else "stored detections"
        self.stopwatch = self.pipeline.stopwatch
        self.stop = threading.Event()

    def execute(self, on_frame: Callable[[], object] = lambda: None) -> dict[str, Any]:
        """Gives the summary. If the input breaks or `stop` is set, the results so far are kept."""
        start_s, results, failure = time.perf_counter(), None, None
        dropped = (0, 0)
        try:
            with closing(self._observed() if self.pictures else self._stored_only()) as steps:
                for number, observation, picture in steps:
                    if results is None:
                        results = self._results()
                    if self.recording.photograph_numbers & {number - 1, number}:
                        self.pipeline.tracker.reset()
                    assessment = self.pipeline.assess(observation, self.motions.get(number))
                    with self.stopwatch("write"):
                        dropped = (self._dropped(), self._dropped() - dropped[0])
                        results.write(
                            replace(assessment, number=number, dropped=dropped, picture_bgr=picture)
                        )
                    on_frame()
                    if self.stop.is_set():
                        raise KeyboardInterrupt
        except (InputError, OSError, KeyboardInterrupt) as error:
            failure = error
        if results is None:
            raise failure or InputError(f"{self.recording.name}: holds no frames")
        results.close()
        notes = self._notes(failure) + self.pipeline.notes()
        summary = results.finish(self.pipeline.finish(), notes, {"backend": self.backend})
        summary["complete"] = not (failure or results.troubles)
        summary["fps"] = round(summary["frames"] / (time.perf_counter() - start_s), 1)
        summary["stage_ms"] = self.stopwatch.ms_per_frame(summary["frames"])
        summary["frames_dropped"] = self._dropped()
        results.write_summary(summary)
        if failure:
            raise failure
        if results.troubles:
            raise DamagedInputError("; ".join(results.troubles.values()))
        return summary

    def _dropped(self) -> int:
        return self.recording.live.dropped if self.recording.live else 0

    def _replaced(self) -> list[Path]:
        job = self.job
        return check_free(job.out, job.video, job.bag, job.overwrite, job.inputs)

    def _results(self) -> Results:
        job = self.job
        for path in self._replaced():
            path.unlink()
        with suppress(OSError):  # It is absent, or holds files that are not ours.
            (job.out / BAG_FOLDER).rmdir()
        return Results(job.out, self.recording.name, self.pipeline.poses, job.video, job.bag)

    def _notes(self, failure: BaseException | None) -> list[str]:
        if failure is None:
            return self.recording.notes
        source = self.job.settings.camera.source
        why = one_line(failure).replace(source, self.recording.name) or "it was stopped"
        return [f"This run is incomplete: {why}.", *self.recording.notes]

    def _observed(self) -> Generator[Step, None, None]:
        return in_parallel(
            self._observe, _timed(self.recording.frames, self.stopwatch), self.workers
        )

    def _observe(self, frame: Frame) -> Step:
        with self.stopwatch("detect"):
            if self.detector:
                observation = self.detector.observe(frame)
            else:
                assert self.stored
                observation = observation_with(frame, self.stored.at(frame.number))
        picture = frame.picture.bgr(video_size(observation.source_wh)) if self.job.video else None
        return frame.number, observation, picture

    def _stored_only(self) -> Generator[Step, None, None]:
        assert self.stored and self.sequence
        lens = self.recording.poses.lens
        size_wh = self.sequence.size_wh or (lens.size_wh if lens else None)
        if size_wh is None and self.recording.poses.positions.samples:
            raise InputError(
                f"{self.sequence.folder}: needs a seqinfo.ini with imWidth and imHeight to "
                "locate fires"
            )
        for number in range(1, (self.recording.length or 0) + 1):
            stamp_ns = self.sequence.stamp_ns(number)
            yield (
                number,
                Observation(stamp_ns, size_wh or self.stored.extent_wh, self.stored.at(number)),
                None,
            )


def _timed(frames: Iterator[Frame], stopwatch: Stopwatch) -> Iterator[Frame]:
    while True:
        with stopwatch("read"):
            frame = next(frames, None)
        if frame is None:
            return
        yield frame
