"""A real clip laid on the simulator's hills. Its flames share none of the simulator's habits."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.errors import InputError
from fire_perception.frame import size_of
from fire_perception.sources.video import Video
from fire_tracking.devtools.simulator.land import Land
from fire_tracking.devtools.simulator.render import enlarged, ground_seen
from fire_tracking.pose.buffer import CameraPose

# So few frames are played to and fro that the clip's own camera hardly moves.
FRAMES, FPS = 12, 24
# Truth is the ground that burns in this share of them.
BURNING_SHARE = 0.25


class LaidClip:
    def __init__(self, path: Path, first_frame: int, width_m: float, land: Land) -> None:
        frames = islice(Video(str(path), 0).frames(), first_frame, first_frame + FRAMES)
        self.pictures = [frame.picture.bgr(frame.picture.size_wh) for frame in frames]
        if not self.pictures:
            raise InputError(f"{path}: has no frame {first_frame}")
        self.land, self.size_px = land, np.array(size_of(self.pictures[0]))
        self.pixel_m = width_m / self.size_px[0]
        self.around_bgr = np.median(self.pictures[0].reshape(-1, 3), axis=0).tolist()

    def shot(self, pose: CameraPose, time_s: float) -> Pixels:
        loop = [*self.pictures, *self.pictures[-2:0:-1]]
        ground_px = ground_seen(self.land, pose)[0] * (1, -1) / self.pixel_m + self.size_px / 2
        return cv2.remap(
            loop[round(time_s * FPS) % len(loop)],
            enlarged(ground_px - 0.5, pose.lens.size_wh),
            None,
            cv2.INTER_LINEAR,
            borderValue=self.around_bgr,
        )

    def burning(self) -> Floats:
        """East and north of its flame pixels, by a fixed rule of colour that no model has a part
        in.
        """
        blue, green, red = np.moveaxis(np.array(self.pictures, np.int16), -1, 0)
        flame = (red > 200) & (red - blue > 120) & (blue < 0.45 * red) & (green < red)
        # Glow in smoke has the colour too, but does not stand out from what is around it.
        around = np.array([cv2.medianBlur(picture, 31) for picture in self.pictures], np.int16)
        flame &= red + green > around[..., 1:].sum(-1) + 60
        pixels = np.argwhere(flame.mean(0) >= BURNING_SHARE)[:, ::-1] + 0.5
        return (pixels - self.size_px / 2) * self.pixel_m * (1, -1)
