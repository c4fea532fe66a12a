"""What a rough flight does to a camera: jerks, tremor, blur and lost frames."""

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels

JERKS_PER_S = 0.6
EXPOSURE_S = 1 / 150
DROPS_PER_S = 0.25


class Shake:
    """`roughness` runs from 0, a calm flight on a good gimbal, to 1."""

    def __init__(self, seed: int, roughness: float, seconds: float) -> None:
        rng = np.random.default_rng([seed, 6])
        self.seed, self.roughness, self.seconds = seed, roughness, seconds
        count = rng.poisson(JERKS_PER_S * roughness * seconds)
        self.starts_s, self.lengths_s = (
            rng.uniform(0, seconds, count),
            rng.uniform(0.08, 0.3, count),
        )
        self.jerks_deg = rng.normal(0, 1, (count, 3)) * (4.0, 2.5, 1.0)
        self.phases, self.beats = rng.uniform(0, 7, (2, 3)), rng.uniform(2, 14, (2, 3))

    def angles_deg(self, time_s: float) -> Floats:
        """Heading, pitch and roll off the mark. A jerk is quick, and is put right over a second."""
        since_s = np.maximum(time_s - self.starts_s, 0)
        rise = np.minimum(since_s / self.lengths_s, 1)
        tremor = np.sin(self.phases + self.beats * time_s).sum(0) * (0.02 + 0.12 * self.roughness)
        return (rise**2 * (3 - 2 * rise) * np.exp(-since_s / 1.2)) @ self.jerks_deg + tremor

    def frame_times_s(self, fps: float) -> Floats:
        rng, kept = np.random.default_rng([self.seed, 9]), np.ones(round(self.seconds * fps), bool)
        for start in rng.integers(
            1, max(len(kept), 2), rng.poisson(DROPS_PER_S * self.roughness * self.seconds)
        ):
            kept[start : start + rng.integers(1, 6)] = False
        return np.flatnonzero(kept) / fps

    def blurred(self, image: Pixels, time_s: float, focal_px: float) -> Pixels:
        turn_deg = self.angles_deg(time_s + EXPOSURE_S) - self.angles_deg(time_s)
        x, y = np.rint(np.radians(turn_deg[:2]) * (1, -1) * focal_px / 2).astype(int).tolist()
        reach = max(abs(x), abs(y))
        if not reach:
            return image
        streak = np.zeros((2 * reach + 1,) * 2, np.float32)
        cv2.line(streak, (reach - x, reach - y), (reach + x, reach + y), (1.0,))
        return cv2.filter2D(image, -1, streak / streak.sum())
