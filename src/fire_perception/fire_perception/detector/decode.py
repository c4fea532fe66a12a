"""Into a network and out again: the arrangement of its input and of its output rows."""

from dataclasses import replace

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Pixels
from fire_perception.detector.anchors import anchor_grid
from fire_perception.detector.model_info import Calibration, ModelInfo
from fire_perception.errors import InputError
from fire_perception.frame import Size
from fire_perception.observation import Detections, kind_named

PADDING_GREY = 114
# Bounds the cost of suppression, which grows with the square of the number of boxes.
MAX_CANDIDATES = 4000
AVERAGED_IOU = 0.45
# What a box that lies wholly inside a better one loses, in log odds.
NESTED_PENALTY = 0.8
# Offsets from a cell stay under the first; only shares of the picture all stay under the second.
MAX_OFFSET_CELLS, MAX_SHARE = 64, 2


def calibrated(scores: Floats, slope: Floats | float, bias: Floats | float) -> Floats:
    scores = np.clip(scores, 1e-6, 1 - 1e-6)
    return 1 / (1 + np.exp(-bias) * (1 / scores - 1) ** slope)


class Codec:
    def __init__(self, info: ModelInfo, min_score: float) -> None:
        self.info = info
        kinds = [kind_named(name) for name in info.classes]
        self.kinds = np.array([kind or 0 for kind in kinds], np.uint8)
        curves = [info.calibration.get(name, Calibration()) for name in info.classes]
        self.slopes, self.biases = np.array([(curve.slope, curve.bias) for curve in curves]).T
        # The threshold in each class's raw terms, so that only the survivors are calibrated.
        raw = calibrated(np.array(min_score), 1 / self.slopes, -self.biases / self.slopes)
        self.raw_min_scores = np.where([kind is None for kind in kinds], np.inf, raw)

    def encode(self, image_bgr: Pixels, input_wh: Size) -> Pixels | Floats:
        """The image at the top left of the input, so that coordinates need no offset."""
        below, right = input_wh[1] - image_bgr.shape[0], input_wh[0] - image_bgr.shape[1]
        grey = (PADDING_GREY,) * 3
        image = cv2.copyMakeBorder(image_bgr, 0, below, 0, right, cv2.BORDER_CONSTANT, value=grey)
        if self.info.layout == "firetrack":
            return image[None]
        if self.info.layout in ("megvii", "megvii-decoded"):
            return cv2.dnn.blobFromImage(image)
        return cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)

    def decode(self, outputs: list[Floats], input_wh: Size) -> Detections:
        """The boxes that score enough, best first, in the input's pixels."""
        scores, rows = self._scores_and_rows(outputs)
        cells, classes = np.nonzero(scores >= self.raw_min_scores)
        chance = calibrated(scores[cells, classes], self.slopes[classes], self.biases[classes])
        best = np.argsort(-chance, kind="stable")[:MAX_CANDIDATES]
        cells, rows = cells[best], rows[cells[best]]
        if self.info.layout == "firetrack":
            rows[:, :2] += anchor_grid(input_wh, self.info.strides)[cells, :2]
        elif self.info.layout == "megvii":
            centre, stride = np.split(anchor_grid(input_wh, self.info.strides)[cells], [2], axis=1)
            rows = np.hstack([centre + (rows[:, :2] - 0.5) * stride, np.exp(rows[:, 2:]) * stride])
        corners = self.info.layout == "ultralytics-end2end"
        xyxy = rows if corners else boxes.from_centres(rows[:, :2], rows[:, 2:])
        return Detections(xyxy, chance[best].astype(np.float32), self.kinds[classes[best]])

    def check_units(self, outputs: list[Floats]) -> None:
        """Many exporters share a shape of output, but not what its numbers mean."""
        scores, rows = self._scores_and_rows(outputs)
        furthest = float(np.abs(rows[:, :2]).max())
        if self.info.layout == "megvii":
            wrong = furthest > MAX_OFFSET_CELLS
        else:
            wrong = self.info.layout != "firetrack" and 0 < furthest < MAX_SHARE
        if wrong or scores.min() < -0.01 or scores.max() > 1.01:
            raise InputError(f"its boxes or scores are not in the units of {self.info.layout}")

    def _scores_and_rows(self, outputs: list[Floats]) -> tuple[Floats, Floats]:
        first = outputs[0][0]
        match self.info.layout:
            case "firetrack":
                return first, outputs[1][0]
            case "megvii" | "megvii-decoded":
                return first[:, 4:5] * first[:, 5:], first[:, :4]
            case "ultralytics":
                return first[4:].T, first[:4].T
            case "ultralytics-end2end":
                return first[:, 4:5] * (first[:, 5:6] == np.arange(len(self.kinds))), first[:, :4]


def suppressed(found: Detections, max_iou: float) -> Detections:
    """Non-maximum suppression within each class, best score first."""
    ltwh, kept = boxes.to_ltwh(found.xyxy_px).astype(np.float64), np.zeros(len(found), bool)
    for rows in (np.flatnonzero(found.kinds == kind) for kind in set(found.kinds.tolist())):
        kept[rows[list(cv2.dnn.NMSBoxes(ltwh[rows], found.scores[rows], 0.0, max_iou))]] = True
    return _best_first(found, kept)


def averaged(kept: Detections, found: Detections) -> Detections:
    """Each kept box as the mean of those it stood for, which jumps less from frame to frame."""
    means = np.empty_like(kept.xyxy_px)
    for kind in set(kept.kinds.tolist()):
        rows, rivals = kept.kinds == kind, found[found.kinds == kind]
        alike = boxes.ious(kept.xyxy_px[rows], rivals.xyxy_px) >= AVERAGED_IOU
        weights = alike * np.square(rivals.scores)
        means[rows] = weights @ rivals.xyxy_px / weights.sum(1, keepdims=True)
    return replace(kept, xyxy_px=means)


def demoted(found: Detections, min_score: float) -> Detections:
    """Parts of a flame or plume are too small to be suppressed by the whole, so they score less."""
    inside = boxes.intersections(found.xyxy_px, found.xyxy_px) / boxes.areas(found.xyxy_px)
    inside *= (found.kinds[:, None] == found.kinds) & (found.scores[:, None] > found.scores)
    scores = calibrated(found.scores, 1, -NESTED_PENALTY * inside.max(0, initial=0) ** 2)
    return _best_first(replace(found, scores=scores), scores >= min_score)


def _best_first(found: Detections, kept: Flags) -> Detections:
    order = np.argsort(-found.scores, kind="stable")
    return found[order[kept[order]]]
