"""A camera over flames at known positions, for the ground stages. Boxes are worked out here."""

from dataclasses import replace

import cv2
import numpy as np

from fire_perception.masks import StoredMask
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.inputs.config import read_settings
from fire_tracking.mapping.fire import OperatorCommand
from fire_tracking.pipeline import Pipeline
from fire_tracking.pose.buffer import Fix
from fire_tracking.settings import Settings
from helpers import ns, observed

SIZE, FOCAL_PX, FPS = (1280, 720), 640, 5
ORIGIN = Origin(45.0, 7.0, 300.0)


class Scenario:
    def __init__(self, known=None, start_s=0.0, **settings):
        options = {
            "pose.hfov_deg": 90,
            "pose.gimbal": True,
            "tracker.camera_motion": False,
            "tracker.tc": False,
        }
        self.settings = read_settings(
            Settings, options=options | {k.replace("__", "."): v for k, v in settings.items()}
        )
        self.pipeline = Pipeline(self.settings, known=known)
        self.time_s, self.fix, self.alerts = start_s, Fix(ORIGIN), []
        self.rng, self.noise_deg, self.masks = np.random.default_rng(0), 0.0, False
        self.each = lambda assessment: None

    @property
    def fires(self):
        return list(self.map.fires.values())

    @property
    def map(self):
        return self.last.snapshot

    def fly(
        self, seconds, flames, camera=(0, -100, 100), aim=(0, 0, 0), kind=0, image=None, score=0.9
    ):
        """`flames`, `camera` and `aim` are positions, or functions of time that give them."""
        for _ in range(round(seconds * FPS)):
            self.time_s += 1 / FPS
            points, position, target = (
                np.array(x(self.time_s) if callable(x) else x, float) for x in (flames, camera, aim)
            )
            forward = (target - position) / np.linalg.norm(target - position)
            right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
            optical = (points.reshape(-1, 3) - position) @ np.column_stack(
                [right, np.cross(forward, right), forward]
            )
            pixels = optical[:, :2] / optical[:, 2:] * FOCAL_PX + np.divide(SIZE, 2)
            seen = (optical[:, 2] > 0) & ((pixels > 0) & (pixels < SIZE)).all(1)
            angles = np.degrees([np.arctan2(*forward[:2]), np.arcsin(forward[2]), 0])
            angles += self.rng.normal(0, self.noise_deg, 3)
            for stamp_ns in (ns(self.time_s) - 1000, ns(self.time_s)):
                self.pipeline.poses.positions.add(stamp_ns, position, self.fix)
                self.pipeline.poses.gimbals.add(stamp_ns, frames.attitude_from_angles(*angles))
            boxes = np.tile(pixels[seen], 2) + (-8, -7, 8, 7)
            observation = observed(self.time_s, boxes, score, kinds=kind, size_wh=SIZE, image=image)
            if self.masks:
                observation = self.masked(observation, pixels[seen], score)
            self.last = self.pipeline.assess(observation)
            self.alerts += [fire.id for fire in self.map.alerts]
            self.each(self.last)
        return self.last

    def masked(self, observation, pixels, score):
        """The flames as a mask of a quarter the size, with one box for each patch."""
        mask = np.zeros((SIZE[1] // 4, SIZE[0] // 4), np.uint8)
        mask[tuple((pixels[:, ::-1] // 4).astype(int).T)] = 255
        mask = cv2.dilate(mask, None)
        corners, sizes = np.split(4 * cv2.connectedComponentsWithStats(mask)[2][1:, :4], 2, axis=1)
        image = self.rng.integers(0, 255, (*mask.shape, 3), np.uint8)
        found = observed(0, np.hstack([corners, corners + sizes]), score).detections
        return replace(observation, detections=found, image_bgr=image, flames=StoredMask(mask))

    def mark(self, fire_id, action):
        snapshot = self.pipeline.command(OperatorCommand(fire_id, action))
        self.last = replace(self.last, snapshot=snapshot, urgent=True)
        self.each(self.last)


def orbit(time_s):
    return 100 * np.sin(time_s / 12), -100 * np.cos(time_s / 12), 100


def front(time_s):
    """A line of flames that runs east at 0.4 m/s, with flanks that stay behind."""
    x = 0.4 * time_s
    return [
        (x - 10, 0, 0),
        (0.8 * x - 14, 8, 0),
        (0.8 * x - 14, -8, 0),
        (0.4 * x - 20, 10, 0),
        (0.4 * x - 20, -10, 0),
        (-23, 0, 0),
    ]


def wavy(west_m=-50, east_m=50, north_m=0.0, up_m=0.0):
    """Points along an unbroken line of flames."""
    east = np.arange(west_m, east_m, 0.5)
    return np.column_stack([east, north_m + 4 * np.sin(east / 9), 0 * east + up_m])
