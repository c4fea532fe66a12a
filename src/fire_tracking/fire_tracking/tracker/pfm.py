"""Physical feature modelling (section 2.3.2): a flame's colour, contour and optical flow.

Every box is resampled to one small patch and all patches go through each step as one image, so
the cost does not grow with the size of a box.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception import boxes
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

# A flame's contour is where its glow, twice red less blue, is this share of the way to its peak.
FIT_SIDE, CONTOUR_LEVEL, MIN_CONTRAST = 24, 0.32, 50
# A large box often holds a whole fire, with flames too faint for that contour.
FIT_FADES_PX = (48, 96)

_HALVES = np.arange(SIDE) >= SIDE // 2
_QUADRANTS = (2 * _HALVES[:, None] + _HALVES).ravel()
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
    points = _grid(centre_size, SIDE)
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


def fitted(view: View, xyxy_px: Floats) -> Floats:
    """Small boxes drawn in to the contour of the glow inside them."""
    centre_size = boxes.to_centre_size(xyxy_px)
    patches = _patches(view.image_bgr, _grid(centre_size, FIT_SIDE), view.source_wh)
    # Judged against the box's own rim, so that it holds at night and through smoke.
    glow = (2 * patches[..., 2].astype(np.int16) - patches[..., 0]).reshape(-1, FIT_SIDE, FIT_SIDE)
    rim = np.hstack([glow[:, 0], glow[:, -1], glow[:, :, 0], glow[:, :, -1]])
    ground, inner = np.partition(rim, 2 * FIT_SIDE)[:, 2 * FIT_SIDE], glow[:, 1:-1, 1:-1]
    contrast = inner.max((1, 2)) - ground
    lit = inner > (ground + CONTOUR_LEVEL * contrast)[:, None, None]
    spans = np.stack([lit.any(1), lit.any(2)], axis=1)
    cells = np.hstack([1 + spans.argmax(2), FIT_SIDE - 1 - spans[..., ::-1].argmax(2)])
    centre, size = np.tile(centre_size[:, :2], 2), np.tile(centre_size[:, 2:], 2)
    contour = centre + (cells / FIT_SIDE - 0.5) * MARGIN * size
    side_px = np.sqrt(boxes.areas(xyxy_px)) * view.image_bgr.shape[1] / view.source_wh[0]
    share = np.interp(side_px, FIT_FADES_PX, (1, 0)) * (contrast >= MIN_CONTRAST)
    return xyxy_px + share[:, None] * (contour - xyxy_px)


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


def _grid(centre_size: Floats, side: int) -> Floats:
    """The source pixel of each patch pixel, with the patches one below the other."""
    box = centre_size.astype(np.float32)[..., None]
    steps = MARGIN * ((np.arange(side, dtype=np.float32) + 0.5) / side - 0.5)
    lines = box[:, :2] + box[:, 2:] * steps
    points = np.empty((len(box), side, side, 2), np.float32)
    points[..., 0], points[..., 1] = lines[:, 0, None], lines[:, 1, :, None]
    return points.reshape(-1, side, 2)


def _patches(image: Pixels, source_points: Floats, source_wh: Size) -> Pixels:
    x, y = np.divide(size_of(image), source_wh)
    points = cv2.transform(source_points, np.array([[x, 0, -0.5], [0, y, -0.5]]))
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
