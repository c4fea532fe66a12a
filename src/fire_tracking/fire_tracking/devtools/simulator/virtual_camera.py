"""A shaking camera flown over real pictures and clips, with their boxes carried along."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.frame import NS_PER_S, size_of
from fire_perception.mot.table import read_boxes
from fire_perception.sources.video import Video
from fire_tracking.devtools.simulator.render import Shot
from fire_tracking.devtools.simulator.shake import Shake
from fire_tracking.tracker.matching import Matching

SIZE_WH, FOCAL_PX = (640, 360), 457.0
PAN_PX_S = 40.0
SENSOR_NOISE = 3.0
# A box with less of it in view is not labelled.
MIN_SHARE = 0.3
# Boxes of a clip that has no ids are one flame if they overlap this much within this many frames.
SAME_IOU, SAME_FRAMES = 0.2, 30


class VirtualCamera:
    def __init__(self, seed: int, roughness: float, seconds: float) -> None:
        self.rng, self.shake = np.random.default_rng([seed, 11]), Shake(seed, roughness, seconds)
        self.zoom, way_rad = self.rng.uniform(0.85, 1.15), self.rng.uniform(0, 2 * np.pi)
        self.pan_px_s = PAN_PX_S * np.array([np.cos(way_rad), np.sin(way_rad) / 2])

    def shot(self, scene: Shot, time_s: float) -> Shot:
        heading_deg, pitch_deg, roll_deg = self.shake.angles_deg(time_s)
        centre = np.divide(size_of(scene.image_bgr), 2)
        scale = self.zoom * (1 + 0.02 * time_s) * np.sqrt(np.prod(SIZE_WH) / np.prod(2 * centre))
        warp = cv2.getRotationMatrix2D(centre.tolist(), roll_deg, scale)
        warp[:, 2] += (
            np.divide(SIZE_WH, 2) - centre + self.pan_px_s * (time_s - self.shake.seconds / 2)
        )
        warp[:, 2] += FOCAL_PX * np.tan(np.radians([-heading_deg, pitch_deg]))
        # Beyond the picture is plain dark ground; a mirror image would hold unlabelled flames.
        image = cv2.warpAffine(scene.image_bgr, warp, SIZE_WH, borderValue=(40, 50, 45))
        noise = self.rng.standard_normal((*image.shape[:2], 1), dtype=np.float32) * SENSOR_NOISE
        image = np.clip(self.shake.blurred(image, time_s, FOCAL_PX) + noise, 0, 255).astype(
            np.uint8
        )
        moved = boxes.centres(scene.xyxy_px) @ warp[:, :2].T + warp[:, 2]
        whole = boxes.from_centres(moved, boxes.sizes(scene.xyxy_px) * scale)
        seen = boxes.clipped(whole, SIZE_WH)
        shown = boxes.areas(seen) >= MIN_SHARE * boxes.areas(whole)
        return Shot(image, scene.ids[shown], seen[shown])


def clip_scenes(video: Path, truth: Path) -> Iterator[tuple[float, Shot]]:
    """Each frame's time, picture and boxes. The boxes get ids by overlap."""
    table, clip = read_boxes(truth), Video(str(video), 0)
    known: Floats = np.empty((0, 5))
    for frame in clip.frames():
        (rows,) = table.in_frames(np.array([frame.number]))
        known, ids = _linked(known, rows.xyxy_px, frame.number)
        picture: Pixels = frame.picture.bgr(frame.picture.size_wh)
        yield frame.stamp_ns / NS_PER_S, Shot(picture, ids, rows.xyxy_px)


def _linked(known: Floats, xyxy_px: Floats, frame: int) -> tuple[Floats, Ints]:
    """`known` has a row for each id so far: its last box, and that box's frame."""
    ious = boxes.ious(known[:, :4], xyxy_px)
    matching = Matching(len(known), len(xyxy_px))
    recent = frame - known[:, 4] <= SAME_FRAMES
    matching.match(
        lambda i, j: (ious * (ious >= SAME_IOU))[np.ix_(i, j)], np.ones(len(xyxy_px), bool), recent
    )
    ids, (rows, columns) = np.empty(len(xyxy_px), int), matching.pairs()
    ids[columns], ids[matching.free_boxes] = rows, len(known) + np.arange(matching.free_boxes.sum())
    known = np.vstack([known, np.zeros((matching.free_boxes.sum(), 5))])
    known[ids] = np.column_stack([xyxy_px, np.full(len(ids), frame)])
    return known, ids + 1
