"""The second look: a track is shown only once a classifier has seen it at full resolution."""

import logging
import math
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Pixels
from fire_perception.errors import one_line
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Kind, Observation
from fire_perception.second_look.classifier import SHIPPED, Classifier
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.tracks import State, Tracks

log = logging.getLogger("firetrack")

# A verdict counts this long after its frame's stamp, however soon it is ready, so that every way
# of running gives the same tracks. These times are off the usual frame periods, to avoid ties.
DELAY_S = 0.09
# The time from a track's first, second and later looks to its next.
PAUSES_S = (0.13, 0.29, 0.97)
# A verdict is the mean of this many looks. A track that has passed them all is left alone.
LOOKS = 3
# The least mean log odds of one look, two and three. One look alone must be surer.
PASS_LOGITS = (1.5, 0.5, 0.0)
# A track with this mean scores at least enough to alert, however faint the detector finds it.
SURE_LOGIT, SURE_SCORE = 2.5, 0.5
# Of `start_score`, where tracks are looked at.
START_SHARE = 0.7
# A rejected track whose box has grown this much in area is looked at again at once.
GROWTH = 2.0
MAX_LOOKS_A_FRAME = 4
MIN_IOU = 0.1
TIMEOUT_S = 10.0


def with_lower_thresholds(settings: TrackerSettings) -> TrackerSettings:
    start_score = START_SHARE * settings.start_score
    high_score = min(settings.high_score, start_score)
    return settings.model_copy(update={"start_score": start_score, "high_score": high_score})


@dataclass
class Record:
    """What has been seen of one track."""

    kind: Kind
    logits: deque[float] = field(default_factory=lambda: deque(maxlen=LOOKS))
    pending: Future[float] | None = None
    looked_s: float = -math.inf
    area_px: float = 0.0

    @property
    def passed(self) -> bool:
        count = len(self.logits)
        return count > 0 and sum(self.logits) / count >= PASS_LOGITS[count - 1]

    @property
    def sure(self) -> bool:
        return len(self.logits) == LOOKS and sum(self.logits) / LOOKS >= SURE_LOGIT

    def wants_look(self, now_s: float, area_px: float) -> bool:
        if self.pending or (self.passed and len(self.logits) == LOOKS):
            return False
        grown = not self.passed and area_px >= GROWTH * self.area_px
        return grown or now_s - self.looked_s >= PAUSES_S[len(self.logits) - 1]


class SecondLook:
    """The classifier has its own thread. If it fails, all tracks pass and `trouble` says why."""

    def __init__(self, settings: TrackerSettings) -> None:
        self.enabled, self.trouble = settings.second_look, ""
        self.model = Path(settings.second_look_model or SHIPPED).expanduser()
        self.records: dict[int, Record] = {}

    @cached_property
    def _worker(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, "second look")

    @cached_property
    def _classifier(self) -> Classifier:
        """Loaded by the worker, for its first look."""
        return Classifier(self.model)

    def applies_to(self, observation: Observation) -> bool:
        return self.enabled and not self.trouble and observation.crops is not None

    def judged(self, observation: Observation, tracks: Tracks, first_frame: bool) -> Tracks:
        """Tracks that have not passed are made inactive.

        A first frame may be the only one, as a photograph is, so its verdicts are waited for.
        """
        if first_frame:  # So that no later frame waits for the model to load.
            self._worker.submit(lambda: self._classifier)
        now_s = observation.stamp_ns / NS_PER_S
        self.records = {
            track: self.records.get(track) or Record(Kind(kind))
            for track, kind in zip(tracks.ids.tolist(), tracks.kinds.tolist(), strict=True)
        }
        self._ask(observation, tracks, now_s, len(tracks) if first_frame else MAX_LOOKS_A_FRAME)
        try:
            for record in self.records.values():
                if record.pending and (first_frame or now_s - record.looked_s >= DELAY_S):
                    record.logits.append(record.pending.result(TIMEOUT_S))
                    record.pending = None
        except Exception as error:  # Each back end raises types of its own.
            why = one_line(error)[:200] or "it gave no answer"
            self.trouble = f"the second look failed, so tracks are shown unchecked: {why}"
            log.warning(self.trouble)
            return tracks
        # A photograph's track that the frame had no crop for will get no other chance.
        shown = [r.passed or (first_frame and not r.logits) for r in self.records.values()]
        least = [SURE_SCORE * record.sure for record in self.records.values()]
        return replace(
            tracks,
            states=np.where(shown, tracks.states, State.INACTIVE.value),
            scores=np.maximum(tracks.scores, least, dtype=tracks.scores.dtype),
        )

    def notes(self) -> list[str]:
        return [f"{self.trouble[0].upper()}{self.trouble[1:]}."] if self.trouble else []

    def _ask(self, observation: Observation, tracks: Tracks, now_s: float, most: int) -> None:
        """Those that have waited longest go first."""
        records, areas_px = list(self.records.values()), boxes.areas(tracks.xyxy_px).tolist()
        active = np.flatnonzero(tracks.states == State.ACTIVE).tolist()
        due = [row for row in active if records[row].wants_look(now_s, areas_px[row])]
        if not due or not (crops := observation.crops):
            return
        due.sort(key=lambda row: records[row].looked_s)
        found = observation.detections
        ious = boxes.ious(tracks.xyxy_px[due], found.xyxy_px)
        ious *= tracks.kinds[due, None] == found.kinds
        carried, sources = set(crops), ious.argmax(1).tolist() if len(found) else []
        pairs = zip(due, sources, ious.max(1, initial=0), strict=False)
        ready = [(row, box) for row, box, iou in pairs if iou >= MIN_IOU and box in carried]
        for row, box in ready[:most]:
            record = records[row]
            record.looked_s, record.area_px = now_s, areas_px[row]
            record.pending = self._worker.submit(self._logit, crops, box, record.kind)

    def _logit(self, crops: Mapping[int, Pixels], row: int, kind: Kind) -> float:
        logit = self._classifier.logit(crops[row], kind)
        if not math.isfinite(logit):
            raise ValueError("its answer is not a number")
        return logit
