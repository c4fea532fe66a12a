"""How the ground moved in the picture between two frames."""

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Pixels
from fire_perception.frame import Size, resized, size_of
from fire_perception.observation import Detections, Kind, Observation

GRID = (11, 7)
MIN_POINTS = 8
# With fewer points than this a homography bends to fit noise, so a similarity is fitted.
HOMOGRAPHY_POINTS = 30
INLIER_PX = 1.0
MASKED_SCORE = 0.3
FLOW = {"winSize": (12, 12), "maxLevel": 3, "criteria": (3, 8, 0.03), "minEigThreshold": 2e-4}


class CameraMotion:
    """Follows a grid of points on a half-size grey image, away from flames and smoke."""

    def __init__(self) -> None:
        self.previous: tuple[Pixels, Floats] | None = None
        columns, rows = ((np.arange(count) + 0.5) / count for count in GRID)
        self.grid = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)

    def estimate(self, observation: Observation) -> Floats | None:
        """The homography from the last frame's source pixels to this one's, if it can be told."""
        if observation.image_bgr is None:
            return None
        grey = cv2.cvtColor(observation.image_bgr, cv2.COLOR_BGR2GRAY)
        grey = resized(grey, (max(grey.shape[1] // 2, 1), max(grey.shape[0] // 2, 1)))
        points = self.grid[self._on_ground(observation.detections, observation.source_wh)]
        previous, self.previous = self.previous, (grey, (points * size_of(grey)).astype(np.float32))
        if previous is None or previous[0].shape != grey.shape or min(grey.shape) < 16:
            return None
        motion = _followed(*previous, grey, np.zeros(2))
        if motion is None:  # A jerk beyond the pyramid's reach: find the shift first.
            motion = _followed(*previous, grey, _shift(previous[0], grey))
        if motion is None:
            return None
        scale = np.append(np.divide(observation.source_wh, size_of(grey)), 1)
        return motion * scale[:, None] / scale

    def _on_ground(self, found: Detections, source_wh: Size) -> Flags:
        found = found[found.scores >= MASKED_SCORE]
        inside = (
            boxes.intersections(np.tile(self.grid * source_wh, 2) + (0, 0, 1, 1), found.xyxy_px) > 0
        )
        # A plume's box may cover the frame, and the ground still shows in most of it.
        for masked in (inside, inside[:, found.kinds == Kind.FIRE]):
            if np.count_nonzero(free := masked.sum(1) == 0) >= HOMOGRAPHY_POINTS:
                break
        return free


def _shift(before: Pixels, after: Pixels) -> Floats:
    first, second = (cv2.pyrDown(image).astype(np.float32) for image in (before, after))
    window = cv2.createHanningWindow(first.shape[::-1], cv2.CV_32F)
    return 2 * np.array(cv2.phaseCorrelate(first, second, window)[0])


def _followed(before: Pixels, points: Floats, after: Pixels, guess_px: Floats) -> Floats | None:
    if len(points) < MIN_POINTS:
        return None
    guess = (points + guess_px).astype(np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, guess, flags=cv2.OPTFLOW_USE_INITIAL_FLOW, **FLOW
    )
    points, moved = points[found[:, 0] == 1], moved[found[:, 0] == 1]
    if len(points) < MIN_POINTS:
        return None
    similarity, agree = cv2.estimateAffinePartial2D(
        points, moved, ransacReprojThreshold=2 * INLIER_PX, maxIters=100, refineIters=3
    )
    if similarity is None or agree.sum() < max(MIN_POINTS, 0.3 * len(points)):
        return None
    motion = np.vstack([similarity, (0, 0, 1)])
    if agree.sum() >= HOMOGRAPHY_POINTS:
        fitted, _ = cv2.findHomography(points, moved, cv2.RANSAC, INLIER_PX, maxIters=40)
        motion = motion if fitted is None else fitted
    return motion if 0.5 < cv2.determinant(motion) < 2 else None
