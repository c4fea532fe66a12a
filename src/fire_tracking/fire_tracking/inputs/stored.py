"""Stored detections and camera motion, in MOTChallenge's forms."""

from pathlib import Path

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.detector.model_info import ModelInfo
from fire_perception.errors import InputError
from fire_perception.frame import Frame
from fire_perception.mot.table import read_boxes
from fire_perception.observation import Detections, Kind, Observation
from fire_perception.text import read_numbers

MAX_BOXES_PER_FRAME = 2000


class StoredDetections:
    """Every box is taken as a flame. A file without scores counts as certain."""

    def __init__(self, path: Path) -> None:
        table = read_boxes(path)
        scores = table.extras[:, 0]
        if (np.isnan(scores) | (scores == -1)).all():
            scores = np.ones(len(table))
        if not ((scores >= 0) & (scores <= 1)).all():
            raise InputError(f"{path}: its scores, in the seventh column, are not all from 0 to 1")
        crowd = np.unique(table.frames, return_counts=True)[1].max(initial=0)
        if crowd > MAX_BOXES_PER_FRAME:
            raise InputError(
                f"{path}: a frame has {crowd} boxes; the limit is {MAX_BOXES_PER_FRAME}"
            )
        self.frames, self.length = table.frames, table.last_frame
        kinds = np.full(len(table), Kind.FIRE, np.uint8)
        self.boxes = Detections(table.xyxy_px, scores.astype(np.float32), kinds)
        # Stands in for the picture's size when nothing else gives it.
        width, height = np.ceil(table.xyxy_px[:, 2:].max(0, initial=1)).astype(int).tolist()
        self.extent_wh = (width, height)

    def at(self, frame: int) -> Detections:
        start, end = self.frames.searchsorted((frame, frame + 1))
        return self.boxes[start:end]


def observation_with(frame: Frame, found: Detections) -> Observation:
    """Stored boxes, with the picture reduced as the shipped detector would reduce it."""
    size_wh = frame.picture.size_wh
    image = frame.picture.bgr(ModelInfo(architecture="").sizes_for(size_wh)[1])
    return Observation(frame.stamp_ns, size_wh, found, image)


def read_camera_motion(path: Path) -> dict[int, Floats]:
    """Rows of `frame,a11,a12,tx,a21,a22,ty`: the affine map from the frame before."""
    table = read_numbers(path, 7, 7)
    motions = np.tile(np.eye(3), (len(table.rows), 1, 1))
    motions[:, :2] = table.rows[:, 1:].reshape(-1, 2, 3)
    wrong = ~(np.abs(np.log(np.abs(np.linalg.det(motions)) + 1e-12)) < 2)
    if wrong.any():
        line = table.lines[wrong.argmax()]
        raise InputError(f"{path}: line {line} is not a camera motion: frame,a11,a12,tx,a21,a22,ty")
    frames = table.rows[:, 0].astype(int)
    return dict(zip((frames + (0 in frames)).tolist(), motions, strict=True))
