"""Points of the ground that two pictures both show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception.boxes import Flags, Floats, Pixels
from fire_perception.frame import NS_PER_S, Frame, Size, fitted, size_of
from fire_perception.observation import Detections, Observation
from fire_tracking.tracker.camera_motion import CameraMotion

WORKING_WH = (640, 640)
# Frames are followed this often, and paired until this long or this share of the picture apart.
STEP_S, PAIR_S, MAX_SHIFT = 0.09, 2.0, 0.3
MIN_PAIR_S = 0.4
MAX_POINTS, MIN_POINTS = 48, 16
# Smoke, flame and water look different after a second. The ground correlates at least this well.
PATCH_PX, MIN_CORRELATION = 15, 0.75
# A burnt-in overlay or a part of the aircraft moves less than this while the ground moves more.
STILL_PX, MOVING_PX = 0.5, 5.0
NO_BOXES = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, np.uint8))


@dataclass(frozen=True)
class Matches:
    """The same points in two frames, in the pixels of their source."""

    stamps_ns: tuple[int, int]
    size_wh: Size
    first_px: Floats
    second_px: Floats


def video_matches(frames: Iterable[Frame]) -> Iterator[Matches]:
    """For one pair after another of a run of frames."""
    motion, start, last_ns, carried = CameraMotion(), None, None, np.eye(3)
    for frame in frames:
        if last_ns is not None and frame.stamp_ns - last_ns < STEP_S * NS_PER_S:
            continue
        size_wh, last_ns = frame.picture.size_wh, frame.stamp_ns
        image = frame.picture.bgr(fitted(size_wh, WORKING_WH, 1))
        step = motion.estimate(Observation(last_ns, size_of(image), NO_BOXES, image))
        if start and step is not None:
            carried, apart_s = step @ carried, (last_ns - start[0]) / NS_PER_S
            middle = np.divide(size_of(image), 2)
            shift = np.abs(_moved(middle[None], carried) - middle) / size_of(image)
            if apart_s < PAIR_S - STEP_S / 2 and shift.max() < MAX_SHIFT:
                continue
            first, second = _matched(start[1], image, carried)
            if apart_s >= MIN_PAIR_S and len(first) >= MIN_POINTS:
                scale = np.divide(size_wh, size_of(image))
                first, second = (first + 0.5) * scale, (second + 0.5) * scale
                yield Matches((start[0], last_ns), size_wh, first, second)
        start, carried = (last_ns, image), np.eye(3)


def _moved(points_px: Floats, homography: Floats) -> Floats:
    return cv2.perspectiveTransform(points_px[None].astype(float), homography)[0]


def _matched(first_bgr: Pixels, second_bgr: Pixels, homography: Floats) -> tuple[Floats, Floats]:
    """With the ground's overall motion undone, each corner's own parallax is small to follow."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (first_bgr, second_bgr))
    size_wh, inverse = size_of(first), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    undone = cv2.warpPerspective(second, homography, size_wh, flags=inverse)
    shown = cv2.warpPerspective(np.ones_like(second), homography, size_wh, flags=inverse)
    shown = cv2.erode(shown, np.ones((PATCH_PX, PATCH_PX), np.uint8), borderValue=0)
    corners = cv2.goodFeaturesToTrack(first, 3 * MAX_POINTS, 0.003, size_wh[0] / 24, mask=shown)
    if corners is None:
        return np.empty((0, 2)), np.empty((0, 2))
    followed, found, _ = cv2.calcOpticalFlowPyrLK(
        first, undone, corners, None, winSize=(PATCH_PX, PATCH_PX), maxLevel=2
    )
    inside = ((followed >= 0) & (followed < size_wh)).all(axis=(1, 2))
    corners, followed = (points[inside & (found[:, 0] == 1), 0] for points in (corners, followed))
    if not len(corners):
        return np.empty((0, 2)), np.empty((0, 2))
    moved = _moved(followed, homography)
    flow_px = np.linalg.norm(moved - corners, axis=1)
    overlay = (flow_px < STILL_PX) & (np.median(flow_px) > MOVING_PX)
    (rows,) = (_look_alike(first, corners, undone, followed) & ~overlay).nonzero()
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_POINTS)).astype(int)]
    return corners[rows].astype(float), moved[rows]


def _look_alike(first: Pixels, first_px: Floats, second: Pixels, second_px: Floats) -> Flags:
    a, b = (
        np.array([cv2.getRectSubPix(image, (PATCH_PX,) * 2, point) for point in points.tolist()])
        for image, points in ((first, first_px), (second, second_px))
    )
    a, b = (patches - patches.mean((1, 2), keepdims=True) for patches in (a, b))
    return (a * b).mean((1, 2)) > MIN_CORRELATION * a.std((1, 2)) * b.std((1, 2))
