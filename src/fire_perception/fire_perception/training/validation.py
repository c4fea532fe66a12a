"""Runs a detector over labelled pictures, and calibrates its scores on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from fire_perception import boxes
from fire_perception.detector.backends.interface import Backend
from fire_perception.detector.detector import Detector
from fire_perception.detector.model_info import Calibration, ModelInfo
from fire_perception.frame import BgrPicture, Frame
from fire_perception.observation import Detections, Kind
from fire_perception.settings import DetectorSettings
from fire_perception.sources.images import read_image
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.scoring import FALSE_ALARM_SHARE, Results

NIGHT_LEVEL = 50
MIN_SCORE, MIN_PICTURES = 0.003, 50
# A calibrated score, and the share of fire-free pictures in which some box reaches it.
ANCHORS = {0.5: FALSE_ALARM_SHARE, 0.1: 0.2}
# The least raw scores that may be given those. A model that has learnt to be silent on such
# pictures still puts weak boxes all over any picture with fire in it.
FLOORS = (0.15, 0.03)


def with_night(picture: LabelledPicture) -> LabelledPicture:
    dark = np.median(read_image(picture.path)[::8, ::8].max(axis=-1)) < NIGHT_LEVEL
    return replace(picture, tags=picture.tags | {"night": bool(dark)})


def detected(info: ModelInfo, backend: Backend, pictures: Sequence[LabelledPicture]) -> Results:
    detector = Detector(info, backend, DetectorSettings(min_score=MIN_SCORE))
    frames = (Frame(0, BgrPicture(read_image(picture.path))) for picture in pictures)
    return list(zip(pictures, (detector.observe(f).detections for f in frames), strict=True))


def calibration(results: Results) -> dict[str, Calibration]:
    """Maps each class's scores so that they mean a rate of false alarms: see ANCHORS.

    A data set is mostly fire and a flight mostly not, so the share of boxes that are right does
    not carry over from one to the other. The share of harmless pictures that raise a box does.
    """
    empty = [result for result in results if result[0].is_empty]
    # The 2% point rests on a handful of pictures, so the line is fitted between both anchors.
    (high, rare), (low, common) = ANCHORS.items()
    wanted, shares = np.linspace(logit(high), logit(low), 20), np.geomspace(rare, common, 20)
    floors, curves = np.geomspace(*FLOORS, 20), {}
    for kind in Kind:
        judged = [
            r for r in (empty if len(empty) >= MIN_PICTURES else results) if kind in r[0].labelled
        ]
        if len(judged) >= MIN_PICTURES:
            tops = [_best_false_score(picture, found, kind) for picture, found in judged]
            raw = logit(np.clip(np.quantile(tops, 1 - shares), floors, 0.99))
            slope = float(np.clip(1 / max(np.polyfit(wanted, raw, 1)[0], 1e-9), 0.5, 4))
            bias = float(np.mean(wanted - slope * raw))
            curves[kind.name.lower()] = Calibration(slope=round(slope, 4), bias=round(bias, 4))
    return curves


def _best_false_score(picture: LabelledPicture, found: Detections, kind: Kind) -> float:
    astray = ~boxes.intersections(found.xyxy_px, picture.xyxy_px[picture.kinds == kind]).any(1)
    return float(found.scores[astray & (found.kinds == kind)].max(initial=0))
