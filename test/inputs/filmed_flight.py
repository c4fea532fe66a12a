"""A camera's flight over textured hills, as a video, with a log that may be wrong."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from made_up import SITE

from fire_tracking.geometry import frames
from fire_tracking.geometry.lens import Lens
from helpers import write_video

HFOV_DEG, TEXTURE_M = 70.0, 0.3


def weaving(t):
    """East, north and up; and heading, pitch and roll. It circles a spot at a changing pace."""
    angle, radius = 0.07 * t + 0.25 * np.sin(t / 3), 100 + 12 * np.sin(t / 4)
    position = np.array([-radius * np.sin(angle), -radius * np.cos(angle), 100])
    return position, np.array([np.degrees(angle) + 6 * np.sin(t / 2.3), -45, 0])


def straight(t):
    return np.array([0, -170 + 6.0 * t, 100]), np.array([0.5, -40, 0])


@dataclass
class FilmedFlight:
    path: object
    ground: np.ndarray
    seconds: float = 12
    size_wh: tuple = (320, 180)
    fps: int = 5
    level_m: float = 0.0
    hills_m: float = 0.0

    def heights(self, east, north):
        return self.level_m + self.hills_m * np.sin(east / 60 + 1) * np.cos(north / 80 + 0.5)

    def view(self, t):
        position, angles = self.path(t)
        attitude = frames.matrix_of(frames.attitude_from_angles(*angles))
        return position, attitude @ frames.FLU_FROM_OPTICAL

    def picture(self, t):
        position, attitude = self.view(t)
        grid = np.mgrid[: self.size_wh[1] // 4, : self.size_wh[0] // 4][::-1].reshape(2, -1).T
        rays = Lens.from_hfov(HFOV_DEG, self.size_wh).rays(4.0 * grid + 2) @ attitude.T
        up = np.full(len(rays), self.level_m)
        for _ in range(8):
            points = position + rays * ((up - position[2]) / np.minimum(rays[:, 2], -0.05))[:, None]
            up = self.heights(*points[:, :2].T)
        where = points[:, :2] * (1, -1) / TEXTURE_M + np.divide(self.ground.shape[1::-1], 2)
        where = cv2.resize(where.reshape(-1, self.size_wh[0] // 4, 2).astype("f"), self.size_wh)
        return cv2.remap(self.ground, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)

    def pixel(self, t, point):
        position, attitude = self.view(t)
        return Lens.from_hfov(HFOV_DEG, self.size_wh).pixels((point - position) @ attitude)

    def write_video(self, path):
        times_s = np.arange(self.seconds * self.fps) / self.fps
        return write_video(path, list(map(self.picture, times_s)), self.fps)

    def write_log(self, path, heading=0.0, pitch=0.0, late_s=0.0, noise=0.0, before_s=8):
        """The log's angles are too large by these, and the video is `late_s` later in it."""
        rng = np.random.default_rng(5)
        lines = ["time,latitude,longitude,rel_alt,gimbal_heading,gimbal_pitch,isVideo"]
        for t in np.arange(-before_s, self.seconds + 8, 0.2).round(1):
            position, angles = self.path(t - late_s)
            position = position + noise * rng.normal(0, 0.3, 3)
            angles = angles + (heading, pitch, 0) + noise * rng.normal(0, 0.5, 3)
            longitude, latitude = SITE.to_lonlat(position * SITE.stretch)
            lines.append(
                f"{t + before_s:.1f},{latitude},{longitude},{position[2]},{angles[0]},{angles[1]},"
                f"{int(t >= 0)}"
            )
        Path(path).write_text("\n".join(lines))
        return Path(path)
