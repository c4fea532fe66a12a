"""One frame's tracks and boxes, and how alike each pair is (equation 12)."""

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.observation import Detections, Kind
from fire_tracking.tracker import pfm
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.table import TrackTable
from fire_tracking.tracker.tc import TemporalCorrelation

# OC-SORT takes the direction of motion over three observations.
DIRECTION_FROM = -4
# TC is asked only about boxes within this many box sizes, and can then vouch for a match alone.
TC_REACH_SIZES, TC_SURE = 3.0, 0.7
SAME_PLACE_SCORE_WEIGHT = 0.5


class Scene:
    """Matrices have a row for each track and a column for each box. 0 forbids a match."""

    def __init__(
        self,
        table: TrackTable,
        predicted: Floats,
        found: Detections,
        now_s: float,
        settings: TrackerSettings,
        tc: TemporalCorrelation | None,
        view: pfm.View | None,
        last_view: pfm.View | None,
    ) -> None:
        self.table, self.predicted, self.found, self.now_s = table, predicted, found, now_s
        self.settings, self.tc, self.view, self.last_view = settings, tc, view, last_view
        self.seen = boxes.to_centre_size(found.xyxy_px)
        self.same_kind = table.kinds[:, None] == found.kinds
        self.overlap = self.overlap_of(predicted, self.seen) * self.same_kind

    def overlap_of(self, first: Floats, second: Floats) -> Floats:
        """The IoU of boxes given as centre and size, with the margin and weighting of the
        settings.
        """
        if margin := self.settings.box_margin:
            grown = (1, 1, 1 + 2 * margin, 1 + 2 * margin)
            first, second = first * grown, second * grown
        a, b = boxes.from_centre_size(first), boxes.from_centre_size(second)
        overlap = boxes.ious(a, b)
        if self.settings.height_modulated:
            span = np.maximum(a[:, 3:], b[:, 3]) - np.minimum(a[:, 1:2], b[:, 1])
            overlap *= np.maximum(a[:, 3:] - a[:, 1:2] + b[:, 3] - b[:, 1] - span, 0) / span
        return overlap

    def box_ious(self, columns: Ints) -> Floats:
        """Between some of the boxes and all of them."""
        same_kind = self.found.kinds[columns, None] == self.found.kinds
        return boxes.ious(self.found.xyxy_px[columns], self.found.xyxy_px) * same_kind

    def track_features(self, rows: Ints) -> Floats:
        """PFM's description of each track's last observation, made only when it is needed.

        It can still be made a frame later, so a track that is matched on overlap alone costs none.
        """
        table = self.table
        if len(due := rows[np.isnan(table.features[rows, 0])]):
            table.features[due] = self.features_at(
                self.last_view, table.seen_at[due], table.kinds[due]
            )
        return table.features[rows]

    def features_at(self, view: pfm.View | None, centre_size: Floats, kinds: Ints) -> Floats:
        described = np.zeros((len(kinds), pfm.WIDTH), np.float32)
        if view:
            flames = kinds == Kind.FIRE
            described[flames] = pfm.features(view, centre_size[flames], self.settings.wide_colours)
        return described

    def affinity(self, rows: Ints, columns: Ints) -> Floats:
        """Overlap, direction, score, TC and PFM, gated."""
        settings, table = self.settings, self.table
        total = self.overlap[rows[:, None], columns]
        high = self.found.scores[columns[0]] >= settings.high_score  # A stage has one or the other.
        allowed = total >= (settings.min_iou if high else settings.low_iou)
        cued = high or settings.cues_for_weak
        if self.tc and cued:
            chances = self._chances(self.tc, rows, columns, allowed, high)
            allowed |= chances >= TC_SURE
            total += settings.tc_weight * chances
        # Without a choice to make, the other cues cannot change the result.
        if not (contested := allowed & ~_unrivalled(allowed)).any():
            return allowed * 1.0
        if settings.direction_weight:
            total += settings.direction_weight * self._direction(rows, columns)
        if settings.score_weight:
            change = table.scores[rows, None] - self.found.scores[columns]
            total -= settings.score_weight * np.abs(change)
        if self.view and cued:
            (i,), (j,) = contested.any(1).nonzero(), contested.any(0).nonzero()
            seen = self.features_at(self.view, self.seen[columns[j]], self.found.kinds[columns[j]])
            alike = pfm.similarity(self.track_features(rows[i])[:, None], seen)
            total[i[:, None], j] += settings.pfm_weight * np.nan_to_num(alike, nan=0.5)
        if settings.vtg:
            total -= settings.missed_penalty * (table.missed[rows, None] > 0)
        return np.maximum(total, 1e-3) * allowed

    def same_place(self, rows: Ints, columns: Ints) -> Floats:
        """A weak box just where the flame was is a better match than a strong one around it."""
        overlap = self.overlap[rows[:, None], columns]
        merit = overlap + SAME_PLACE_SCORE_WEIGHT * self.found.scores[columns]
        return merit * (overlap >= self.settings.same_place_iou)

    def recovery(self, rows: Ints, columns: Ints) -> Floats:
        """OC-SORT's recovery: overlap with the last observation, in case the object stopped."""
        overlap = self.overlap_of(self.table.history[rows, -1], self.seen[columns])
        return overlap * (overlap >= self.settings.min_iou) * self.same_kind[rows[:, None], columns]

    def nearness(self, rows: Ints, columns: Ints) -> Floats:
        """For small, fast boxes, which never overlap their last place."""
        return np.maximum(self.settings.reach_sizes - self._distance_sizes(rows, columns), 0)

    def _distance_sizes(self, rows: Ints, columns: Ints) -> Floats:
        """Between centres, in sizes of the smaller box; infinite across kinds."""
        track, box = self.predicted[rows, None], self.seen[columns]
        apart = (track[..., :2] - box[:, :2]) / np.minimum(track[..., 2:], box[:, 2:])
        distance = np.hypot(apart[..., 0], apart[..., 1])
        return np.where(self.same_kind[rows[:, None], columns], distance, np.inf)

    def _chances(
        self, tc: TemporalCorrelation, rows: Ints, columns: Ints, overlapping: Flags, high: bool
    ) -> Floats:
        """A weak box must overlap; a strong one need only be near."""
        chances, near = np.zeros(overlapping.shape), overlapping
        if high:
            near = near | (self._distance_sizes(rows, columns) < TC_REACH_SIZES)
        # A pair that overlaps and has no rival needs no second opinion.
        i, j = np.nonzero(near & ~(overlapping & _unrivalled(near)))
        if len(i):
            chances[i, j] = tc.chances(self.table, rows[i], self.seen[columns[j]], self.now_s)
        return chances

    def _direction(self, rows: Ints, columns: Ints) -> Floats:
        """OC-SORT's momentum: from 1/2 straight ahead to -1/2 straight back, times the score."""
        # As complex numbers, the angle between two vectors is one product.
        path = self.table.history[rows].view(np.complex128)[:, :, 0]
        origin = path[:, DIRECTION_FROM, None]
        turn = (self.seen.view(np.complex128)[columns, 0] - origin) * (path[:, -1:] - origin).conj()
        return (0.5 - np.abs(np.angle(turn)) / np.pi) * (turn != 0) * self.found.scores[columns]


def _unrivalled(pairs: Flags) -> Flags:
    return (pairs.sum(0) == 1) & (pairs.sum(1, keepdims=True) == 1)
