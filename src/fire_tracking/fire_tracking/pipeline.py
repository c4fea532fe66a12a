"""The one way through: frame, detections, tracks, second look, sightings, map."""

from dataclasses import dataclass, replace

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import NS_PER_S
from fire_perception.frozen import FreezeMonitor
from fire_perception.observation import Kind, Observation, Sight
from fire_perception.stopwatch import Stopwatch
from fire_tracking.localization.localizer import Localizer
from fire_tracking.mapping.fire import OperatorCommand
from fire_tracking.mapping.mapper import Located, Mapper, Surroundings
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.pose.buffer import CameraPose, NoPoseError, PoseBuffer, PoseState
from fire_tracking.settings import Settings
from fire_tracking.tracker.tracker import Tracker
from fire_tracking.tracker.tracks import State, Tracks


@dataclass(frozen=True)
class Assessment:
    """One frame's results, and the map after it: all that a sink is given."""

    observation: Observation
    tracks: Tracks
    # To each track's centre, in the optical frame; NaN without a lens.
    bearings: Floats
    pose: CameraPose | None
    pose_state: PoseState
    pose_detail: str
    located: Located
    snapshot: MapSnapshot
    # The map has changed in a way that must be stored and told at once.
    urgent: bool = False
    # The rest is from whoever feeds the pipeline. `dropped` is in all, and since the last frame.
    number: int = 0
    frame_id: str = "camera_optical"
    dropped: tuple[int, int] = (0, 0)
    picture_bgr: Pixels | None = None

    @property
    def time_s(self) -> float:
        return self.observation.stamp_ns / NS_PER_S


class Pipeline:
    """Takes what `Detector.observe` gives, which may come from another thread or another node."""

    def __init__(
        self,
        settings: Settings | None = None,
        poses: PoseBuffer | None = None,
        known: Surroundings | None = None,
    ) -> None:
        settings, known = settings or Settings(), known or Surroundings()
        self.tracker = Tracker(settings.tracker)
        self.poses = poses or PoseBuffer(settings.pose, live=True)
        self.localizer = Localizer(settings.ground, known.elevation)
        self.mapper = Mapper(settings.ground, settings.targets, known)
        self.stopwatch = Stopwatch()
        self._last: Assessment | None = None
        self._freeze = FreezeMonitor()

    def assess(self, observation: Observation, camera_motion: Floats | None = None) -> Assessment:
        freeze, last = self._freeze, self._last
        freeze.update(observation)
        if freeze.identical and last and last.observation.stamp_ns == observation.stamp_ns:
            # The same frame, sent again.
            return replace(last, snapshot=replace(last.snapshot, alerts=()), urgent=False)
        if freeze.frozen and observation.sight == Sight.CLEAR:
            observation = replace(observation, sight=Sight.FROZEN)
        if observation.sight != Sight.CLEAR:  # What cannot be assessed is evidence of nothing.
            observation = replace(observation, detections=observation.detections[:0])

        with self.stopwatch("track"):
            tracks = self.tracker.update(observation, camera_motion)
        with self.stopwatch("locate"):
            pose, state, detail = self._pose(observation)
            for told in self.localizer.update(observation, tracks, pose, freeze.repeated):
                self.mapper.add(told)
            located = self._located(tracks, pose)
            snapshot = self.mapper.snapshot(observation.stamp_ns / NS_PER_S, pose)

        bearings, urgent = self._bearings(observation, tracks, pose), bool(snapshot.alerts)
        self._last = Assessment(
            observation, tracks, bearings, pose, state, detail, located, snapshot, urgent
        )
        return self._last

    def command(self, command: OperatorCommand) -> MapSnapshot:
        """The map as the command leaves it. The fire must be on it."""
        self.mapper.apply(command)
        last = self._reassessed()
        assert last
        return last.snapshot

    def finish(self) -> Assessment | None:
        """The last frame again, with the map of all the frames."""
        for told in self.localizer.flush():
            self.mapper.add(told)
        self.mapper.catch_up()
        return self._reassessed()

    def notes(self) -> list[str]:
        """What the results had to assume, as sentences."""
        notes = filter(None, [*self.localizer.notes(), self.mapper.exclusions.summary])
        return [
            *self.tracker.second_look.notes(),
            *(f"{note[0].upper()}{note[1:]}." for note in notes),
        ]

    def _reassessed(self) -> Assessment | None:
        if last := self._last:
            located = self._located(last.tracks, last.pose)
            snapshot = self.mapper.snapshot(last.time_s, last.pose)
            self._last = replace(last, located=located, snapshot=snapshot, urgent=True)
        return self._last

    def _located(self, tracks: Tracks, pose: CameraPose | None) -> Located:
        """A flame that the map has no position for has that of this frame's ray alone."""
        if pose is None:
            return Located.nowhere(len(tracks))
        located = self.mapper.located(tracks, self.localizer.rays)
        seen = (tracks.kinds == Kind.FIRE) & (tracks.states == State.ACTIVE)
        if (new := seen & np.isnan(located.positions[:, 0])).any():
            found = self.localizer.single_rays(pose, located.rays[new])
            located.positions[new], located.covariances[new] = found
        return located

    def _pose(self, observation: Observation) -> tuple[CameraPose | None, PoseState, str]:
        try:
            pose = self.poses.at(observation.stamp_ns, observation.source_wh)
        except NoPoseError as error:
            return None, error.state, str(error)
        if pose.fix.dead_reckoning:
            return pose, PoseState.DEAD_RECKONING, "the autopilot is dead reckoning"
        return pose, PoseState.OK, ""

    def _bearings(
        self, observation: Observation, tracks: Tracks, pose: CameraPose | None
    ) -> Floats:
        stamp_ns, size_wh = observation.stamp_ns, observation.source_wh
        try:
            lens = pose.lens if pose else self.poses.lens_at(stamp_ns, size_wh)
        except NoPoseError:
            return np.full((len(tracks), 3), np.nan)
        return lens.rays(boxes.centres(tracks.xyxy_px))
