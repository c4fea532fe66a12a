"""Physical feature modelling (section 2.3.2): a flame's colour, contour and optical flow.

Every box is resampled to one small patch and all patches go through each step as one image, so
the cost does not grow with the size of a box.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import Size, size_of

SIDE = 16
# A patch shows a little more than its box, so that the contour closes inside it.
MARGIN = 1.25
DIRECTIONS = 8
# A row of features: the share of flame colour, the contour, then the flow in four quadrants.
CONTOUR, FLOW = slice(1, 1 + 4 * DIRECTIONS), slice(1 + 4 * DIRECTIONS, 9 + 4 * DIRECTIONS)
WIDTH = FLOW.stop
# Equation 8, and the wider ranges that also keep deep reds and flames paled by smoke.
PAPER_HSV = (((0, 100, 150), (50, 255, 255)),)
WIDE_HSV = (((0, 60, 130), (32, 255, 255)), ((170, 60, 130), (180, 255, 255)))

_STEPS = (np.arange(SIDE) + 0.5) / SIDE - 0.5
_OFFSETS = MARGIN * np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).astype(np.float32)
_QUADRANTS = (2 * (_STEPS[:, None] > 0) + (_STEPS > 0)).ravel()
_BY_QUADRANT = np.eye(4, dtype=np.float32)[_QUADRANTS]


@dataclass(frozen=True)
class View:
    """This frame and the one before, and the homography between their source pixels."""

    image_bgr: Pixels
    previous_bgr: Pixels
    source_wh: Size
    motion: Floats


def features(view: View, centre_size: Floats, wide: bool) -> Floats:
    count = len(centre_size)
    described = np.zeros((count, WIDTH), np.float32)
    if not count:
        return described
    box = centre_size.astype(np.float32)[:, None, None]
    points = (box[..., :2] + _OFFSETS * box[..., 2:]).reshape(-1, SIDE, 2)
    now = _patches(view.image_bgr, points, view.source_wh)
    earlier = cv2.perspectiveTransform(points, np.linalg.inv(view.motion))
    before = _patches(view.previous_bgr, earlier, view.source_wh)

    mask = colour_mask(now, wide)
    flame = cv2.GaussianBlur(now[..., 2] & mask, (3, 3), 0)  # Equation 9.
    gx, gy = cv2.spatialGradient(flame)  # Equation 10.
    edges = cv2.Canny(gx, gy, 60, 120)
    described[:, 0] = mask.reshape(count, -1).mean(1) / 255
    described[:, CONTOUR] = _contours(gx, gy, edges)
    described[:, FLOW] = _flows(now, before, edges)
    return described


def colour_mask(image_bgr: Pixels, wide: bool) -> Pixels:
    hsv = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2HSV)
    masks = [cv2.inRange(hsv, low, high) for low, high in (WIDE_HSV if wide else PAPER_HSV)]
    return masks[0] | masks[-1]


def similarity(first: Floats, second: Floats) -> Floats:
    """The mean of contour and flow cosines, each in 0..1. NaN where PFM abstains: no flame
    colour.
    """
    contour = np.sum(first[..., CONTOUR] * second[..., CONTOUR], axis=-1)
    flow = np.sum(_unit(first[..., FLOW]) * _unit(second[..., FLOW]), axis=-1)
    coloured = (first[..., 0] > 0) & (second[..., 0] > 0)
    return np.where(coloured, (contour + (1 + flow) / 2) / 2, np.nan)


def mean_flow_px(described: Floats, size_px: Floats) -> Floats:
    return described[:, FLOW].reshape(-1, 2, 4).mean(2) * size_px * MARGIN / SIDE


def _patches(image: Pixels, source_points: Floats, source_wh: Size) -> Pixels:
    points = source_points * np.divide(size_of(image), source_wh).astype(np.float32) - 0.5
    # remap takes fewer than 32,768 rows at a time.
    parts = [points[start : start + 16_000] for start in range(0, len(points), 16_000)]
    return np.concatenate([cv2.remap(image, part, None, cv2.INTER_LINEAR) for part in parts])


def _contours(gx: Floats, gy: Floats, edges: Pixels) -> Floats:
    """A histogram of the contour's directions in each quadrant."""
    on = np.flatnonzero(edges)
    x, y = gx.ravel()[on].astype(np.float32), gy.ravel()[on].astype(np.float32)
    direction = np.rint(np.arctan2(y, x) * (DIRECTIONS / 2 / np.pi)).astype(int) % DIRECTIONS
    patch, place = np.divmod(on, SIDE * SIDE)
    bins = (patch * 4 + _QUADRANTS[place]) * DIRECTIONS + direction
    totals = np.bincount(bins, np.hypot(x, y), len(edges) // SIDE * 4 * DIRECTIONS)
    return _unit(np.sqrt(totals.reshape(-1, 4 * DIRECTIONS)))


def _flows(now: Pixels, before: Pixels, edges: Pixels) -> Floats:
    """Equation 11 over each quadrant's contour pixels, in patch pixels a frame."""
    grey, earlier = (cv2.cvtColor(patches, cv2.COLOR_BGR2GRAY) for patches in (now, before))
    ux, uy = (g * (edges / np.float32(8 * 255)) for g in cv2.spatialGradient(grey))
    change = earlier.astype(np.float32) - grey
    products = np.stack([ux * ux, ux * uy, uy * uy, ux * change, uy * change])
    xx, xy, yy, xt, yt = products.reshape(5, -1, SIDE * SIDE) @ _BY_QUADRANT
    # Shi and Tomasi's test: flow is known only where the smaller eigenvalue is large.
    corner = xx + yy - np.hypot(xx - yy, 2 * xy) > 100
    scale = corner / np.maximum(xx * yy - xy * xy, 1)
    return np.clip(np.hstack([(yy * xt - xy * yt) * scale, (xx * yt - xy * xt) * scale]), -4, 4)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-9)
