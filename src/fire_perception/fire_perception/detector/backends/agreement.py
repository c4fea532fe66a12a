"""Whether a back end computes what the CPU does."""

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels

# Half precision moves outputs by about a thousandth of their range; a broken engine, by most of it.
TOLERANCE = 0.05


def glowing_card(width: int, height: int) -> Pixels:
    """Glowing blobs on green, so that the scores span their range."""
    rng = np.random.default_rng(0)
    image = (rng.random((height, width, 3)) * (40, 60, 40) + (30, 60, 40)).astype(np.uint8)
    for x, y, radius in (rng.random((8, 3)) * (width, height, 14) + (0, 0, 4)).astype(int).tolist():
        for share, colour in ((1, (20, 80, 230)), (0.7, (40, 160, 255)), (0.35, (170, 240, 255))):
            cv2.ellipse(
                image,
                (x, y),
                (int(radius * share), int(2 * radius * share)),
                10,
                0,
                360,
                colour,
                -1,
            )
    return cv2.GaussianBlur(image, (5, 5), 0)


def disagreement(outputs: list[Floats], expected: list[Floats]) -> float:
    """The largest difference, as a share of its column's range; infinite if any is not a number."""
    worst = 0.0
    for got, wanted in zip(outputs, expected, strict=True):
        if got.shape != wanted.shape or not np.isfinite(got).all():
            return np.inf
        scale = np.maximum(np.abs(wanted).max(axis=int(np.argmax(wanted.shape)), keepdims=True), 1)
        worst = max(worst, float((np.abs(got - wanted) / scale).max()))
    return worst
