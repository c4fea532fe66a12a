"""What the tracker remembers of each track."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Detections
from fire_tracking.columns import Columns
from fire_tracking.tracker import kalman, pfm

# Five steps of motion, as in the paper.
HISTORY = 6
MEMORY_WIDTH = 32
TRUST_S = 1.0


@dataclass
class TrackTable(Columns):
    """Boxes are centre and size, in the pixels of the current frame."""

    # 0 until the track is confirmed.
    ids: Ints
    kinds: Ints
    scores: Floats
    # Its score over the last second or so, and the frames that it was matched in.
    trust: Floats
    hits: Ints
    born_s: Floats
    # Frames matched in a row, and frames missed in a row.
    streak: Ints
    missed: Ints
    # The filter as it stood at the last real observation; see `kalman`.
    box: Floats
    velocity: Floats
    covariance: Floats
    # The last real observations, oldest first. A young track repeats its first.
    history: Floats
    history_s: Floats
    # That observation in its own frame's pixels, and PFM's description of it; NaN until needed.
    seen_at: Floats
    features: Floats
    # TC's encoding of the history; NaN until it is needed.
    memory: Floats
    # VTG's correction to the predicted centre.
    drift: Floats

    @classmethod
    def started(cls, found: Detections, now_s: float) -> "TrackTable":
        count, box = len(found), boxes.to_centre_size(found.xyxy_px)
        return cls(
            ids=np.zeros(count, np.int64),
            kinds=found.kinds,
            scores=found.scores,
            trust=found.scores.astype(float),
            hits=np.ones(count, np.int64),
            born_s=np.full(count, now_s),
            streak=np.ones(count, np.int64),
            missed=np.zeros(count, np.int64),
            box=box,
            velocity=np.zeros((count, 4)),
            covariance=np.tile(kalman.FIRST_COVARIANCE, (count, 1, 1)),
            history=np.repeat(box[:, None], HISTORY, axis=1),
            history_s=np.full((count, HISTORY), now_s),
            seen_at=box.copy(),
            features=np.full((count, pfm.WIDTH), np.nan, np.float32),
            memory=np.full((count, MEMORY_WIDTH), np.nan, np.float32),
            drift=np.zeros((count, 2)),
        )

    def remember(self, rows: Ints, seen: Floats, now_s: float) -> None:
        self.history[rows, :-1], self.history[rows, -1] = self.history[rows, 1:], seen
        self.history_s[rows, :-1], self.history_s[rows, -1] = self.history_s[rows, 1:], now_s
        self.seen_at[rows], self.drift[rows] = seen, 0
        self.features[rows, 0] = self.memory[rows, 0] = np.nan

    def credit(self, rows: Ints, scores: Floats, step_s: float) -> None:
        self.scores[rows] = scores
        self.hits[rows] += 1
        share = np.maximum(1 / self.hits[rows], -math.expm1(-step_s / TRUST_S))
        self.trust[rows] += share * (scores - self.trust[rows])

    def follow_camera(self, motion: Floats) -> None:
        """Carries everything remembered into the new frame's pixels."""
        self.history, self.box = moved(self.history, motion), moved(self.box, motion)
        self.velocity[:, :2] = self.velocity[:, :2] @ motion[:2, :2].T


def moved(centre_size: Floats, motion: Floats) -> Floats:
    """Boxes under a homography whose last element is 1."""
    centre = centre_size[..., :2]
    # A track carried far outside the frame can cross the homography's horizon.
    depth = np.maximum(centre @ motion[2, :2] + 1, 0.5)[..., None]
    scale = np.sqrt(abs(cv2.determinant(motion)) / depth**3)
    centre = (centre @ motion[:2, :2].T + motion[:2, 2]) / depth
    return np.concatenate([centre, centre_size[..., 2:] * scale], axis=-1)
