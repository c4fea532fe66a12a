"""Crops to learn from: labelled flames and smoke, and whatever else the detector takes for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.detector.detector import Detector
from fire_perception.frame import BgrPicture, Frame, fitted, resized, size_of
from fire_perception.observation import Detections, Kind
from fire_perception.second_look.crops import cropped
from fire_perception.sources.images import read_image
from fire_perception.training.batches import LARGE_CROP_WH, Batches
from fire_perception.training.photometric import degraded
from fire_perception.training.pictures import LabelledPicture
from fire_perception.training.settings import TrainingSettings

# A crop, the kind that it was taken for, and whether it is that.
Sample = tuple[Pixels, Kind, bool]

MAX_TRUE, MAX_FALSE = 3, 4
# A box is on an object when this much of the smaller of the two is shared.
TRUE_SHARE = 0.6
# Seen from further away, more things look like flame, and flames look less like themselves.
FAR_SCALES = (0.2, 0.6)
MIN_FLAME_PX = 5


def from_pictures(
    rng: np.random.Generator, detector: Detector, pictures: Sequence[LabelledPicture], far: bool
) -> Iterator[list[Sample]]:
    """For each picture as it is and, if `far`, as a distant camera would see it."""
    for picture in pictures:
        image, truth = read_image(picture.path), _as_found(picture.xyxy_px, picture.kinds)
        # Flames and smoke are often left unboxed, so only a fire-free picture shows false boxes.
        whole = np.tile([0, 0, *size_of(image)], (len(Kind), 1))[: 0 if picture.is_empty else None]
        unknown = _as_found(whole, np.arange(len(whole)))
        samples = _mined(rng, detector, image, truth, unknown)
        if far:
            scale = rng.uniform(*FAR_SCALES)
            small = degraded(rng, resized(image, fitted(size_of(image), size_of(image), scale)))
            truth = replace(truth, xyxy_px=truth.xyxy_px * scale)
            samples += _mined(rng, detector, small, truth, unknown)
        yield samples


def from_pastes(
    rng: np.random.Generator, detector: Detector, pictures: Sequence[LabelledPicture], count: int
) -> Iterator[list[Sample]]:
    """Real flames and decoys on the fire-free ground, so that no ground is itself a cue."""
    batches = Batches(pictures, np.zeros(len(pictures)), TrainingSettings(paste_share=1))
    for _ in range(count if batches.ground else 0):
        canvas = batches.crop(rng, LARGE_CROP_WH)
        rows = (np.array(rows).reshape(-1, 5) for rows in (canvas.objects, canvas.unknown))
        truth, unknown = (_as_found(table[:, :4], table[:, 4]) for table in rows)
        yield _mined(rng, detector, canvas.image, truth, unknown)


def _as_found(xyxy_px: Floats, kinds: np.ndarray) -> Detections:
    return Detections(xyxy_px.astype(float), np.ones(len(kinds)), kinds.astype(int))


def _mined(
    rng: np.random.Generator,
    detector: Detector,
    image: Pixels,
    truth: Detections,
    unknown: Detections,
) -> list[Sample]:
    picture = BgrPicture(image)
    found = detector.observe(Frame(0, picture)).detections
    on_truth = _shared(found, truth)
    true = found[on_truth >= TRUE_SHARE]
    true = true[boxes.areas(true.xyxy_px) >= MIN_FLAME_PX**2][:MAX_TRUE]
    false = found[(on_truth == 0) & (_shared(found, unknown) == 0)][:MAX_FALSE]
    return [
        (cropped(picture, image, _jittered(rng, box), Kind(kind)), Kind(kind), real)
        for chosen, real in ((true, True), (false, False))
        for box, kind in zip(chosen.xyxy_px, chosen.kinds, strict=True)
    ]


def _shared(found: Detections, others: Detections) -> Floats:
    smaller = np.minimum(boxes.areas(found.xyxy_px)[:, None], boxes.areas(others.xyxy_px))
    shares = boxes.intersections(found.xyxy_px.astype(float), others.xyxy_px) / (smaller + 1e-9)
    return (shares * (found.kinds[:, None] == others.kinds)).max(1, initial=0)


def _jittered(rng: np.random.Generator, xyxy_px: Floats) -> Floats:
    """Each detector draws its boxes a little differently."""
    size_wh = boxes.sizes(xyxy_px)
    centre = boxes.centres(xyxy_px) + size_wh * rng.normal(0, 0.05, 2)
    return boxes.from_centres(centre, size_wh * np.exp(rng.normal(0, 0.15)))
