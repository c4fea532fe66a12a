"""Crops of detections with their surroundings, cut at the camera's own resolution."""

import zlib
from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.detector.decode import PADDING_GREY
from fire_perception.frame import Picture, resized, size_of
from fire_perception.masks import heat_of
from fire_perception.observation import Detections, Kind

CROP_SIDE_PX = 96
MIN_WINDOW_PX = 40
# A window's side over its box's: for flame the mean side, and for smoke the longer.
WINDOW_RATIO = {Kind.FIRE: 2.4, Kind.SMOKE: 1.6}
# As a share of the frame's longer side. A wider window would lose a thin line of flame.
MAX_FLAME_WINDOW = 0.3
# A frame carries crops of this many of its best boxes, and as many of the rest, picked by lot.
BEST_CROPS = 8


def cropped(picture: Picture, image_bgr: Pixels, xyxy_px: Floats, kind: Kind) -> Pixels:
    """A long flame's crop is of its hottest part in `image_bgr`, the picture at any size."""
    centre, size_wh = boxes.centres(xyxy_px), boxes.sizes(xyxy_px)
    if kind == Kind.FIRE:
        wanted_px = WINDOW_RATIO[kind] * np.sqrt(size_wh.prod())
        side_px = max(min(wanted_px, MAX_FLAME_WINDOW * max(picture.size_wh)), MIN_WINDOW_PX)
        if size_wh.max() > 0.8 * side_px:
            scale = image_bgr.shape[1] / picture.size_wh[0]
            centre = _hottest(image_bgr, xyxy_px * scale) / scale
        window = boxes.from_centres(centre, np.full(2, side_px))
    else:
        side_px = max(WINDOW_RATIO[kind] * size_wh.max(), MIN_WINDOW_PX)
        window = boxes.clipped(boxes.from_centres(centre, np.full(2, side_px)), picture.size_wh)
    window = window.round()
    seen = boxes.clipped(window, picture.size_wh).astype(int)
    shares = (seen - np.tile(window[:2], 2)) / np.tile(boxes.sizes(window), 2)
    left, top, right, bottom = (shares * CROP_SIDE_PX).round().astype(int).tolist()
    crop = np.full((CROP_SIDE_PX, CROP_SIDE_PX, 3), PADDING_GREY, np.uint8)
    if right > left and bottom > top:
        crop[top:bottom, left:right] = resized(picture.part(seen), (right - left, bottom - top))
    return crop


def _hottest(image_bgr: Pixels, xyxy_px: Floats) -> Floats:
    left, top, right, bottom = boxes.clipped(xyxy_px, size_of(image_bgr)).astype(int)
    if right <= left or bottom <= top:
        return boxes.centres(xyxy_px)
    heat = cv2.blur(heat_of(image_bgr[top:bottom, left:right]), (9, 9))
    _, most, _, place = cv2.minMaxLoc(heat)
    return np.add(place, (left + 0.5, top + 0.5)) if most else boxes.centres(xyxy_px)


class FrameCrops(Mapping[int, Pixels]):
    """By each detection's row. A crop is cut only when it is asked for."""

    def __init__(self, picture: Picture, image_bgr: Pixels, found: Detections) -> None:
        self.picture, self.image_bgr, self.found = picture, image_bgr, found
        self.rows: Ints = np.arange(len(found))
        if len(found) > 2 * BEST_CROPS:
            # Seeded by the frame's own boxes, so that every way of running it draws the same lots.
            lots = np.random.default_rng(zlib.crc32(found.scores.tobytes()))
            others = lots.choice(self.rows[BEST_CROPS:], BEST_CROPS, replace=False)
            self.rows = np.concatenate([self.rows[:BEST_CROPS], others])

    def __iter__(self) -> Iterator[int]:
        return iter(self.rows.tolist())

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> Pixels:
        if row not in self.rows:
            raise KeyError(row)
        box, kind = self.found.xyxy_px[row], Kind(self.found.kinds[row])
        return cropped(self.picture, self.image_bgr, box.astype(float), kind)
