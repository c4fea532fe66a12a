"""MOTChallenge sequences, such as FireMOT's, as labelled pictures. Every box is a flame."""

from pathlib import Path

import cv2
import numpy as np

from fire_perception.errors import InputError
from fire_perception.frame import fitted
from fire_perception.mot.sequence import Sequence
from fire_perception.mot.truth import read_truth
from fire_perception.observation import Kind
from fire_perception.sources.video import Video
from fire_perception.training.pictures import LabelledPicture

# Neighbouring frames teach little that is new.
FRAME_STEP = 5
STORED_LIMIT_WH = (1280, 1280)


def read_mot(sequence: Sequence, cache: Path) -> list[LabelledPicture]:
    """Frames of a video are stored as pictures under `cache`."""
    truth = read_truth(sequence.truth).targets
    images, scale = sequence.images[::FRAME_STEP], 1.0
    if sequence.video:
        images, scale = _unpacked(sequence.video, cache / sequence.name)
    if not images:
        raise InputError(f"{sequence.folder}: holds no pictures and no video")
    frames = truth.in_frames(1 + np.arange(len(images)) * FRAME_STEP)
    tags = {"cluster": str(sequence.folder)}
    return [
        LabelledPicture(
            image, rows.xyxy_px * scale, np.full(len(rows), Kind.FIRE), frozenset([Kind.FIRE]), tags
        )
        for image, rows in zip(images, frames, strict=True)
    ]


def _unpacked(video: Path, folder: Path) -> tuple[list[Path], float]:
    folder.mkdir(parents=True, exist_ok=True)
    images, scale = [], 1.0
    for frame in Video(str(video), 0).frames():
        if frame.number % FRAME_STEP == 1:
            size_wh = fitted(frame.picture.size_wh, STORED_LIMIT_WH, 1)
            scale = size_wh[0] / frame.picture.size_wh[0]
            images.append(folder / f"{frame.number:06}.jpg")
            cv2.imencode(".jpg", frame.picture.bgr(size_wh))[1].tofile(images[-1])
    return images, scale
