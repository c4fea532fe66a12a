"""What a run has shown so far, kept for its report in memory that does not grow with its length."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import NS_PER_S, size_of
from fire_perception.observation import Kind, Sight
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.tracker.tracks import State

MAX_BINS, MAX_PATH_POINTS, MAX_APPEARANCES = 400, 4000, 200
CROP_WH = (160, 120)


@dataclass
class Appearance:
    """A track, or a fire, and its best picture."""

    kind: Kind
    first_s: float
    last_s: float = 0.0
    frames: int = 0
    merit: float = 0.0
    crop_bgr: Pixels | None = None
    box_px: Floats | None = None
    aircraft_lonlat: Floats | None = None


class RunSummary:
    def __init__(self, poses: PoseBuffer) -> None:
        self.poses = poses
        self.frames, self.start_s, self.seconds, self._last_s = 0, 0.0, 0.0, 0.0
        self.frames_with, self.track_counts = Counter[Kind](), Counter[Kind]()
        # Tracks are not first shown in the order of their ids, so the live ones are remembered.
        self._counted = set[int]()
        self.blind, self.unplaced = Counter[Sight](), Counter[int]()
        self.pose_details: dict[int, str] = {}
        self.saturated = self.virtual_boxes = 0
        # For each stretch of `bin_s`: frames, with flame, with smoke, that could not be assessed.
        self.bins, self.bin_s = np.zeros((MAX_BINS, 4), int), 1 / 64
        self.path: list[Floats] = []
        self._path_step_s, self._path_due_s = 0.25, 0.0
        self.tracks: dict[int, Appearance] = {}
        self.fires: dict[int, Appearance] = {}

    def add(self, assessment: Assessment) -> None:
        observation, tracks = assessment.observation, assessment.tracks
        now_s = observation.stamp_ns / NS_PER_S
        if not self.frames:
            self.start_s = self._last_s = now_s
        self.seconds += max(now_s - self._last_s, 0)
        self.frames, self._last_s = self.frames + 1, now_s
        blind = observation.sight != Sight.CLEAR
        # A blind frame's boxes are only carried over from earlier ones.
        shown = set() if blind else {Kind(kind) for kind in tracks.kinds[tracks.shown].tolist()}
        self.frames_with.update(shown)
        self.saturated += observation.saturated
        self.virtual_boxes += int(np.count_nonzero(tracks.states == State.VIRTUAL))
        if blind:
            self.blind[observation.sight] += 1
        if assessment.pose is None:
            self.unplaced[assessment.pose_state] += 1
            self.pose_details.setdefault(assessment.pose_state, assessment.pose_detail)
        while self.seconds >= MAX_BINS * self.bin_s:
            halved = self.bins[::2] + self.bins[1::2]
            self.bins, self.bin_s = np.vstack([halved, 0 * halved]), 2 * self.bin_s
        self.bins[int(self.seconds / self.bin_s)] += (
            1,
            Kind.FIRE in shown,
            Kind.SMOKE in shown,
            blind,
        )
        if self.seconds >= self._path_due_s:
            self._extend_path(observation.stamp_ns)
        merged = assessment.snapshot.merged
        for gone in merged.keys() & self.fires.keys():
            self.fires.setdefault(merged[gone], self.fires.pop(gone))
        self._counted &= set(tracks.ids.tolist())
        for row in np.flatnonzero(tracks.states == State.ACTIVE).tolist():
            track_id, kind = int(tracks.ids[row]), Kind(tracks.kinds[row])
            if track_id not in self._counted:
                self._counted.add(track_id)
                self.track_counts[kind] += 1
            self._note(self.tracks, track_id, assessment, row)
            if fire_id := int(assessment.located.fire_ids[row]):
                self._note(self.fires, fire_id, assessment, row)

    def picture_late_fires(self, final: Assessment) -> None:
        """A fire that the last frames confirmed takes the picture of its track."""
        for track_id, fire_id in zip(final.tracks.ids, final.located.fire_ids, strict=True):
            if fire_id and track_id in self.tracks:
                self.fires.setdefault(int(fire_id), self.tracks[track_id])

    def _extend_path(self, stamp_ns: int) -> None:
        self._path_due_s = self.seconds + self._path_step_s
        if (lonlat := self.poses.aircraft_lonlat(stamp_ns)) is not None:
            self.path.append(lonlat)
        if len(self.path) > MAX_PATH_POINTS:
            self.path, self._path_step_s = self.path[::2], 2 * self._path_step_s

    def _note(
        self, known: dict[int, Appearance], key: int, assessment: Assessment, row: int
    ) -> None:
        tracks, observation = assessment.tracks, assessment.observation
        if key not in known:
            if len(known) >= 2 * MAX_APPEARANCES:  # The briefest of those that are over make room.
                ranked = sorted(
                    known, key=lambda k: (self.seconds - known[k].last_s < 1, known[k].frames)
                )
                for old in ranked[:MAX_APPEARANCES]:
                    del known[old]
            known[key] = Appearance(Kind(tracks.kinds[row]), self.seconds)
        appearance, merit = known[key], float(tracks.scores[row])
        appearance.frames, appearance.last_s = appearance.frames + 1, self.seconds
        if merit > appearance.merit + 0.03:
            appearance.merit, appearance.aircraft_lonlat = (
                merit,
                self.poses.aircraft_lonlat(observation.stamp_ns),
            )
            if (image := observation.image_bgr) is not None:
                box = tracks.xyxy_px[row] * np.tile(
                    np.divide(size_of(image), observation.source_wh), 2
                )
                span = np.minimum(
                    np.multiply(CROP_WH, max(0.6, *(1.4 * boxes.sizes(box) / CROP_WH))),
                    size_of(image),
                )
                x, y = np.clip(boxes.centres(box) - span / 2, 0, size_of(image) - span).astype(int)
                width, height = span.astype(int)
                appearance.crop_bgr, appearance.box_px = (
                    image[y : y + height, x : x + width].copy(),
                    box - (x, y) * 2,
                )

    def notes(self) -> list[str]:
        """What could not be done, as sentences."""
        notes = [
            f"{count} of {self.frames} frames could not be assessed: the picture was {sight.words}."
            for sight, count in self.blind.items()
        ]
        if not self.poses.positions.samples:
            notes.append(
                "There was no flight log, so nothing is located. "
                "Put the SRT file beside the video, or give --telemetry."
            )
        else:
            notes += [
                f"{count} of {self.frames} frames locate nothing: {self.pose_details[state]}."
                for state, count in self.unplaced.items()
            ]
        if self.saturated:
            notes.append(f"{self.saturated} frames had more boxes than could be kept.")
        return notes
