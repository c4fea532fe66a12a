"""The one way through: frame, detections, tracks, second look, fires, fronts, targets."""

from dataclasses import dataclass, replace

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats
from fire_perception.frozen import FreezeMonitor
from fire_perception.observation import Observation, Sight
from fire_perception.stopwatch import Stopwatch
from fire_tracking.mapping.fire import Target
from fire_tracking.mapping.fire_map import Changes
from fire_tracking.mapping.ground import Ground, Located, Surroundings
from fire_tracking.pose.buffer import CameraPose, NoPoseError, PoseBuffer, PoseState
from fire_tracking.settings import Settings
from fire_tracking.tracker.second_look import SecondLook
from fire_tracking.tracker.tracker import Tracker
from fire_tracking.tracker.tracks import Tracks


@dataclass(frozen=True)
class Assessment:
    """All that one frame adds. The fires and fronts themselves are kept by `Pipeline.ground`."""

    observation: Observation
    tracks: Tracks
    # To each track's centre, in the optical frame; NaN without a lens.
    bearings: Floats
    pose: CameraPose | None
    pose_state: PoseState
    pose_detail: str
    located: Located
    changes: Changes
    targets: list[Target]


class Pipeline:
    """Takes what `Detector.observe` gives, which may come from another thread or another node."""

    def __init__(
        self,
        settings: Settings | None = None,
        poses: PoseBuffer | None = None,
        known: Surroundings | None = None,
    ) -> None:
        settings = settings or Settings()
        self.tracker = Tracker(settings.tracker)
        self.second_look = SecondLook(settings.tracker)
        self.poses = poses or PoseBuffer(settings.pose, live=True)
        self.ground = Ground(settings.ground, settings.targets, known)
        self.stopwatch = Stopwatch()
        self._last: Assessment | None = None
        self._freeze = FreezeMonitor()

    def assess(self, observation: Observation, camera_motion: Floats | None = None) -> Assessment:
        freeze, last = self._freeze, self._last
        freeze.update(observation)
        if freeze.identical and last and last.observation.stamp_ns == observation.stamp_ns:
            return replace(last, changes=Changes())  # The same frame, sent again.
        if freeze.frozen and observation.sight == Sight.CLEAR:
            observation = replace(observation, sight=Sight.FROZEN)
        if observation.sight != Sight.CLEAR:  # What cannot be assessed is evidence of nothing.
            observation = replace(observation, detections=observation.detections[:0])

        with self.stopwatch("track"):
            tracks = self.tracker.update(observation, camera_motion)
            tracks = self.second_look.judged(observation, tracks, self.tracker.frames == 1)
        with self.stopwatch("locate"):
            pose, state, detail = self._pose(observation)
            located = self.ground.update(observation, tracks, pose, freeze.repeated)

        bearings, changes = self._bearings(observation, tracks, pose), self.ground.take_changes()
        self._last = Assessment(
            observation,
            tracks,
            bearings,
            pose,
            state,
            detail,
            located,
            changes,
            self.ground.targets,
        )
        return self._last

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
