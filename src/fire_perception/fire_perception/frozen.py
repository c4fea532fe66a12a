"""Tells a frozen picture from a still scene, through compression and under a ticking clock."""

import math

import cv2
import numpy as np

from fire_perception.boxes import Flags, Pixels
from fire_perception.frame import NS_PER_S, resized, size_of
from fire_perception.observation import Observation

FROZEN_AFTER_S = 0.8
# A scene that has been still for this long is no new evidence, though not yet frozen.
REPEAT_AFTER_S = 0.2

CELL_PX = 8
# Encoding a picture again moved the mean of a cell by up to 4 grey levels.
CELL_CHANGE = 5
# Characters change by more than this; smoke and compression by less.
TEXT_CHANGE = 32
MAX_TEXT_SHARE = 0.08
# A flame flares over this share of its box. A clock within a large box changes less of it.
FLICKER_SHARE = 0.005
# The most blue that a flame has, for each unit of red.
FLAME_BLUE = 0.65
# The share of pixels that a live sensor's noise changes. An encoder that a ticking clock keeps
# busy goes on refining a frozen picture, so more is asked for then.
NOISE_SHARE, NOISE_SHARE_WITH_CLOCK = 0.003, 0.25
CLOCK_PERIOD_S = 1.5
# A key frame looks like noise, but has no other this soon before it.
NOISE_GAP_S = 0.25


class FreezeMonitor:
    """After `update`, describes the newest picture."""

    def __init__(self) -> None:
        self.identical, self._still_s = False, 0.0
        # In grey: the last picture, and the last that showed life.
        self._last: Pixels | None = None
        self._live: Pixels | None = None
        self._last_s = self._live_s = self._noise_s = self._tick_s = -math.inf

    @property
    def repeated(self) -> bool:
        return self.identical or self._still_s > REPEAT_AFTER_S

    @property
    def frozen(self) -> bool:
        return self._still_s > FROZEN_AFTER_S

    def update(self, observation: Observation) -> None:
        image, now_s = observation.image_bgr, observation.stamp_ns / NS_PER_S
        grey = None if image is None else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        last, live = self._last, self._live
        if grey is None or last is None or live is None or grey.shape != last.shape:
            self.identical, alive, self._noise_s = False, True, now_s
        else:
            share = cv2.countNonZero(cv2.absdiff(grey, last)) / grey.size
            self.identical = not share
            alive = not self.identical and self._shows_life(grey, last, live, share, observation)
        if alive or now_s < self._last_s:
            self._live, self._live_s = grey, now_s
        self._last, self._last_s, self._still_s = grey, now_s, now_s - self._live_s

    def _shows_life(
        self,
        grey: Pixels,
        last: Pixels,
        live: Pixels,
        changed_share: float,
        observation: Observation,
    ) -> bool:
        now_s = observation.stamp_ns / NS_PER_S
        steady = self._noise_s == self._last_s or now_s - self._noise_s < NOISE_GAP_S
        if steady and changed_share >= NOISE_SHARE_WITH_CLOCK:  # Nearly every live picture.
            self._noise_s = now_s
            return True
        text, scene = _changed_cells(grey, live)
        ticked = _is_placed_as_text(text) and not _has_flicker(observation, grey, last)
        moved = scene.any() or (text.any() and not ticked)
        if ticked:
            self._tick_s = now_s
        ticking = 0 <= now_s - self._tick_s < CLOCK_PERIOD_S
        if noisy := changed_share >= (NOISE_SHARE_WITH_CLOCK if ticking else NOISE_SHARE):
            self._noise_s = now_s
        return bool(moved or (noisy and steady))


def _changed_cells(grey: Pixels, before: Pixels) -> tuple[Flags, Flags]:
    """Those that changed as sharply as text does, and the others that changed."""
    sharp = _cell_means(cv2.inRange(cv2.absdiff(grey, before), TEXT_CHANGE, 255))
    changed = cv2.absdiff(_cell_means(grey), _cell_means(before)) > CELL_CHANGE
    # Compression smears a character over the cells around it.
    return sharp > 0, changed & (cv2.dilate(sharp, np.ones((5, 5), np.uint8)) == 0)


def _cell_means(grey: Pixels) -> Pixels:
    width, height = size_of(grey)
    return resized(grey, (max(width // CELL_PX, 1), max(height // CELL_PX, 1)))


def _is_placed_as_text(cells: Flags) -> bool:
    rows, columns = cells.shape
    middle = cells[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    return bool(0 < cells.mean() <= MAX_TEXT_SHARE and not middle.any())


def _has_flicker(observation: Observation, grey: Pixels, before: Pixels) -> bool:
    """Whether a detection has flared up in a flame's colour. Digits get weak boxes too."""
    assert observation.image_bgr is not None
    scale = np.tile(np.divide(size_of(grey), observation.source_wh), 2)
    corners = np.nan_to_num(observation.detections.xyxy_px * scale).clip(0, max(grey.shape))
    brighter = cv2.subtract(grey, before) >= TEXT_CHANGE
    for left, top, right, bottom in corners.astype(int).tolist():
        box = np.s_[top : bottom + 1, left : right + 1]
        blue, _, red = observation.image_bgr[box][brighter[box]].sum(0)
        if brighter[box].sum() > FLICKER_SHARE * grey[box].size and blue < FLAME_BLUE * red:
            return True
    return False
