"""Examples for TC from MOTChallenge truth: a noisy, gappy history, and boxes that may follow it."""

from dataclasses import dataclass

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_perception.errors import InputError
from fire_perception.mot.sequence import Sequence
from fire_perception.mot.truth import read_truth
from fire_tracking.inputs.stored import read_camera_motion
from fire_tracking.tracker.table import HISTORY
from fire_tracking.tracker.tc import box_features, history_features

# The paper's 6:4. Each history is asked about this many boxes, which costs one encoding.
POSITIVES, NEGATIVES = 6, 4
LONGEST_GAP_FRAMES = 60
RIVAL_SHARE = 0.3


@dataclass(frozen=True)
class Samples:
    histories: Floats
    candidates: Floats
    labels: Floats


class Sampler:
    def __init__(self, sequences: list[Sequence]) -> None:
        parts = [part for part in map(_rows, sequences) if len(part[0])]
        if not parts:
            raise InputError(f"{sequences[0].truth}: holds no tracks to learn from")
        self.boxes, self.times_s, self.to_first, starts, rivals = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.rivals = self.boxes + rivals
        rows = np.arange(len(starts))
        self.first = np.maximum.accumulate(rows * starts)
        self.last = np.minimum.accumulate(
            np.where(np.append(starts[1:], True), rows, len(rows))[::-1]
        )[::-1]
        self.usable = rows[rows < self.last]
        if not len(self.usable):
            raise InputError(f"{sequences[0].truth}: no id is in two frames; TC needs identities")

    def draw(self, rng: np.random.Generator, count: int) -> Samples:
        now = rng.choice(self.usable, count)[:, None]
        # Some cameras are slower, some frames are missed, and some tracks are young.
        pace = rng.choice([1, 1, 1, 2, 3], (count, 1))
        back = np.cumsum(pace * rng.geometric(0.8, (count, HISTORY)), axis=1)
        back = np.minimum(back - back[:, :1], rng.integers(0, 40, (count, 1)) * pace)[:, ::-1]
        past = np.maximum(now - back, self.first[now])
        shape = (count, POSITIVES + NEGATIVES)
        long_gaps = np.exp(rng.uniform(0, np.log(LONGEST_GAP_FRAMES), shape)).astype(int)
        ahead = np.minimum(now + np.where(rng.random(shape) < 0.5, pace, long_gaps), self.last[now])

        labels = np.broadcast_to(np.arange(shape[1]) < POSITIVES, shape)
        rival = ~labels & (rng.random(shape) < RIVAL_SHARE) & np.isfinite(self.rivals[ahead, 0])
        future = np.where(rival[..., None], self.rivals[ahead], self.boxes[ahead])
        future = self._seen_from(now, ahead, future)
        future = np.where((labels | rival)[..., None], future, _near_misses(rng, future))
        noise = np.exp(rng.uniform(np.log(0.01), np.log(0.15), (count, 1, 1)))
        history = _jittered(rng, self._seen_from(now, past, self.boxes[past]), noise)
        # A young track repeats its first box exactly.
        repeats = (past == past[:, :1])[..., None]
        history, history_s = np.where(repeats, history[:, :1], history), self.times_s[past]
        each = np.repeat(np.arange(count), shape[1])
        future = _jittered(rng, future, noise).reshape(-1, 4)
        candidates = box_features(
            history[each], history_s[each], future, self.times_s[ahead].ravel()
        )
        return Samples(
            history_features(history, history_s), candidates, labels.ravel().astype(np.float32)
        )

    def _seen_from(self, now: Ints, rows: Ints, centre_size: Floats) -> Floats:
        """Boxes of other frames in the pixels of frame `now`, as the tracker keeps them."""
        motion = np.linalg.inv(self.to_first[now]) @ self.to_first[rows]
        centre = (motion[..., :2, :2] @ centre_size[..., :2, None])[..., 0] + motion[..., :2, 2]
        scale = np.sqrt(np.abs(np.linalg.det(motion)))[..., None]
        return np.concatenate([centre, centre_size[..., 2:] * scale], axis=-1)


def _rows(sequence: Sequence) -> tuple[Floats, Floats, Floats, np.ndarray, Floats]:
    """By id, then frame: box, time, camera motion, whether a track starts, and the nearest
    other.
    """
    truth = read_truth(sequence.truth).targets
    truth = truth[boxes.sizes(truth.xyxy_px).min(1) >= 1]
    stored = sequence.folder / "cmc.txt"
    motions = read_camera_motion(stored) if stored.exists() else {}
    to_first = [np.eye(3)]
    for frame in range(1, truth.last_frame + 1):
        to_first.append(
            to_first[-1] @ np.linalg.inv(motions[frame]) if frame in motions else to_first[-1]
        )
    offsets: list[Floats] = [np.empty((0, 4))]
    for together in truth.in_frames(np.unique(truth.frames)):
        box = boxes.to_centre_size(together.xyxy_px)
        apart = np.linalg.norm(box[:, None, :2] - box[:, :2], axis=-1) + np.diag(
            np.full(len(box), np.inf)
        )
        offsets.append(box[apart.argmin(1)] - box if len(box) > 1 else box * np.nan)
    order = np.lexsort([truth.frames, truth.ids])
    truth = truth[order]
    starts = np.diff(truth.ids, prepend=np.nan) != 0
    times_s, cameras = truth.frames / sequence.fps, np.array(to_first)[truth.frames]
    return (
        boxes.to_centre_size(truth.xyxy_px),
        times_s,
        cameras,
        starts,
        np.concatenate(offsets)[order],
    )


def _jittered(rng: np.random.Generator, centre_size: Floats, share: Floats) -> Floats:
    noise, size = rng.standard_t(4, centre_size.shape).clip(-6, 6) * share, centre_size[..., 2:]
    return np.concatenate(
        [centre_size[..., :2] + noise[..., :2] * size * 0.6, size * np.exp(noise[..., 2:])], -1
    )


def _near_misses(rng: np.random.Generator, centre_size: Floats) -> Floats:
    """Other objects' boxes are mostly trivially far away; these are the ones worth telling
    apart.
    """
    shape, size = centre_size.shape[:-1], centre_size[..., 2:]
    angle, distance = (
        rng.uniform(0, 2 * np.pi, shape),
        np.exp(rng.uniform(np.log(0.25), np.log(3), shape)),
    )
    shift = np.stack([np.cos(angle), np.sin(angle)], -1) * distance[..., None] * size
    resized = size * np.exp(rng.normal(0, 0.3, (*shape, 1)) + rng.normal(0, 0.2, size.shape))
    return np.concatenate([centre_size[..., :2] + shift, resized], axis=-1)
