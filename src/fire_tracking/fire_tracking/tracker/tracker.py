"""The tracking stage: an observation in, tracks out."""

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Detections, Kind, Observation, Sight
from fire_tracking.tracker import has, pfm, vtg
from fire_tracking.tracker.camera_motion import CameraMotion
from fire_tracking.tracker.kalman import Kalman
from fire_tracking.tracker.matching import Matching
from fire_tracking.tracker.scene import Scene
from fire_tracking.tracker.second_look import SecondLook, with_lower_thresholds
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.table import TrackTable
from fire_tracking.tracker.tc import TemporalCorrelation
from fire_tracking.tracker.tracks import State, Tracks

MAX_LOST_TRACKS = 1000


class Tracker:
    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.settings = settings = settings or TrackerSettings()
        self.second_look = SecondLook(settings)
        self._unchecked, self._checked = settings, with_lower_thresholds(settings)
        self.kalman = Kalman(settings)
        self.tc = TemporalCorrelation(settings.tc_model) if settings.tc else None
        self.last_id = 0
        self.reset()

    def reset(self) -> None:
        """Forgets every track. Their ids are not given again."""
        self.table = TrackTable.started(Detections.none(), 0)
        self.view: pfm.View | None = None
        self.camera = CameraMotion()
        self.previous: Observation | None = None
        self.start_ns, self.frames, self.step_s = 0, 0, np.inf

    def update(self, observation: Observation, motion: Floats | None = None) -> Tracks:
        """`motion` is a stored homography from the last frame, in place of measuring it."""
        checked = self.second_look.applies_to(observation)
        self.settings = self._checked if checked else self._unchecked
        now_s = self._advance(observation)
        if not self.settings.camera_motion:
            motion = None
        elif motion is None:
            motion = self.camera.estimate(observation)
        if motion is not None:
            self.table.follow_camera(motion)
        scene = self._scene(observation, motion, now_s)
        matching = self._associate(scene)
        self._continue(scene, matching)
        tracks = self._start_and_report(scene, matching, observation)
        self.previous, self.view = observation, scene.view
        return self.second_look.judged(observation, tracks, self.frames == 1) if checked else tracks

    def _advance(self, observation: Observation) -> float:
        """Seconds since the first frame, once the tracks that are too old are gone."""
        last = self.previous
        if last and (
            observation.stamp_ns < last.stamp_ns or observation.source_wh != last.source_wh
        ):
            self.reset()
        if self.previous is None:
            self.start_ns = observation.stamp_ns
        now_s = (observation.stamp_ns - self.start_ns) / NS_PER_S
        # However slow the camera, a track lives to see its next frame.
        lifetime_s = max(self.settings.lifetime_s, 1.5 * self.step_s)
        table = self.table
        alive = now_s - table.history_s[:, -1] <= lifetime_s
        alive &= (table.ids > 0) | (table.missed == 0)
        if len(alive) > MAX_LOST_TRACKS:
            alive &= table.missed <= np.partition(table.missed, MAX_LOST_TRACKS)[MAX_LOST_TRACKS]
        if not alive.all():
            self.table = table[alive]
        if self.previous:
            self.step_s = (observation.stamp_ns - self.previous.stamp_ns) / NS_PER_S
        self.frames += 1
        return now_s

    def _scene(self, observation: Observation, motion: Floats | None, now_s: float) -> Scene:
        table, found = self.table, observation.detections
        # The comparisons are false for NaN too.
        size = boxes.sizes(found.xyxy_px)
        usable = ((size > 1e-6) & (size < 1e6)).all(1) & (found.scores >= self.settings.low_score)
        predicted = self.kalman.predicted(table.box, table.velocity, now_s - table.history_s[:, -1])
        predicted[:, :2] += table.drift
        view, image = None, observation.image_bgr
        if self.settings.pfm and image is not None and observation.sight == Sight.CLEAR:
            before = self.previous.image_bgr if self.previous else None
            motion = np.eye(3) if motion is None else motion
            view = pfm.View(
                image, image if before is None else before, observation.source_wh, motion
            )
        found = found[usable]
        loose = observation.loose_boxes and self.settings.fit_boxes
        if view and loose and (flames := found.kinds == Kind.FIRE).any():
            found.xyxy_px[flames] = pfm.fitted(view, found.xyxy_px[flames])
        return Scene(table, predicted, found, now_s, self.settings, self.tc, view, self.view)

    def _associate(self, scene: Scene) -> Matching:
        settings, table = self.settings, self.table
        matching = Matching(len(table), len(scene.found))
        high = scene.found.scores >= settings.high_score
        if settings.same_place_iou < 1:
            matching.match(scene.same_place, True, table.ids > 0)
        if settings.has:
            has.match_simple_scenes(scene, matching, high)
        matching.match(scene.affinity, high)
        if settings.has:
            has.drop_low_duplicates(scene, matching, ~high)
        matching.match(scene.affinity, ~high, table.ids > 0)
        matching.match(scene.recovery, high)
        if settings.reach_sizes:
            matching.match(scene.nearness, high, table.missed == 0)
        return matching

    def _continue(self, scene: Scene, matching: Matching) -> None:
        table, (rows, columns) = self.table, matching.pairs()
        seen, gap_s = scene.seen[columns], scene.now_s - table.history_s[rows, -1]
        state = table.box[rows], table.velocity[rows], table.covariance[rows]
        state = self.kalman.updated(state, table.history[rows, -1], seen, gap_s, table.missed[rows])
        table.box[rows], table.velocity[rows], table.covariance[rows] = state
        table.remember(rows, seen, scene.now_s)
        table.credit(rows, scene.found.scores[columns], self.step_s)
        if self.view:  # The picture that a missed track was last in is about to go.
            scene.track_features(matching.free_tracks.nonzero()[0])
        table.streak = (table.streak + 1) * ~matching.free_tracks
        table.missed = (table.missed + 1) * matching.free_tracks

    def _starters(self, scene: Scene, matching: Matching) -> Flags:
        """The boxes that start tracks: sure enough, and not part of something already tracked."""
        found = scene.found
        starts = matching.free_boxes & (found.scores >= self.settings.start_score)
        if self.settings.start_overlap < 1 and starts.any():
            rivals = starts & (found.scores > found.scores[:, None])
            rivals[:, matching.pairs()[1]] = True
            area = boxes.areas(found.xyxy_px)
            share = boxes.intersections(found.xyxy_px, found.xyxy_px) / np.minimum(
                area[:, None], area
            )
            rivals &= found.kinds[:, None] == found.kinds
            starts &= ~(rivals & (share > self.settings.start_overlap)).any(1)
        return starts

    def _confirm(self, proven: Flags) -> None:
        """Gives ids. The nearer a track's scores are to `start_score`, the more frames it needs."""
        settings, table = self.settings, self.table
        (rows,) = (proven & (table.ids == 0)).nonzero()
        if len(rows) and settings.confirm_margin:
            frames = np.maximum(table.hits[rows], settings.confirm_hits)
            lead = table.trust[rows] - settings.start_score
            rows = rows[lead * np.sqrt(frames) >= settings.confirm_margin]
        if len(rows):
            table.ids[rows] = self.last_id + 1 + np.arange(len(rows))
            self.last_id += len(rows)

    def _covered(self, rows: Ints, centre_size: Floats) -> Flags:
        """Tracks that have drifted onto a flame or plume that a better one shows already."""
        table, xyxy = self.table, boxes.from_centre_size(centre_size)
        trust, kinds = table.trust[rows], table.kinds[rows]
        better = (trust > trust[:, None]) & (kinds == kinds[:, None]) & (table.missed[rows] == 0)
        under_px = (boxes.intersections(xyxy, xyxy) * better).sum(1)
        return under_px > self.settings.shown_overlap * boxes.areas(xyxy)

    def _start_and_report(
        self, scene: Scene, matching: Matching, observation: Observation
    ) -> Tracks:
        settings, table = self.settings, self.table
        health = 1.0 - matching.free_tracks
        if settings.vtg:
            (missed,) = (matching.free_tracks & (table.ids > 0)).nonzero()
            health[missed] = vtg.health(scene, matching, missed, observation.source_wh)
        current = table.box if settings.smooth_boxes else table.history[:, -1]
        box = np.where(matching.free_tracks[:, None], scene.predicted, current)

        starts = self._starters(scene, matching)
        if starts.any():
            new = TrackTable.started(scene.found[starts], scene.now_s)
            table = self.table = table.joined(new)
            box, health = np.concatenate([box, new.box]), np.append(health, np.ones(len(new)))

        # What is there when tracking begins is reported at once, as in OC-SORT.
        proven = table.streak >= min(settings.confirm_hits, self.frames)
        self._confirm(proven)
        active = proven if settings.reconfirm else table.missed == 0
        states = np.where(active, State.ACTIVE.value, State.INACTIVE.value)
        if settings.vtg:
            states[(table.missed > 0) & (health >= max(settings.min_health, 1e-9))] = State.VIRTUAL
        if settings.keep_score:
            states[table.trust < settings.keep_score] = State.INACTIVE
        (rows,) = table.ids.nonzero()
        if settings.shown_overlap < 1:
            shown = rows[states[rows] != State.INACTIVE]
            states[shown[self._covered(shown, box[shown])]] = State.INACTIVE
        return Tracks(
            ids=table.ids[rows],
            kinds=table.kinds[rows],
            states=states[rows],
            xyxy_px=boxes.from_centre_size(box[rows]),
            scores=table.scores[rows],
            health=health[rows],
            age_s=scene.now_s - table.born_s[rows],
            velocity_px_s=table.velocity[rows, :2],
        )
