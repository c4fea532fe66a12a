"""Warm things that are not fire. Without them, any orange spot on green ground scores as flame."""

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import size_of
from fire_perception.training.photometric import clouds


def painted_warm(rng: np.random.Generator, image: Pixels, contrast: float) -> Pixels:
    """The same light and shade in one red, orange or yellow: lit from outside, with no hot core."""
    hsv = np.array([[[rng.uniform(-4, 28) % 180, rng.uniform(120, 235), rng.uniform(120, 225)]]])
    paint = cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2BGR)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32) + 10
    shade = np.clip(grey / grey.mean(), 0.2, 1.5) ** contrast
    return (paint * np.minimum(shade, 250 / hsv[0, 0, 2])[..., None]).astype(np.uint8)


def roof(rng: np.random.Generator, patch: Pixels) -> tuple[Pixels, Floats]:
    """A roof, tent or vehicle, and its matte."""
    width, height = size_of(patch)
    sides = (rng.uniform(0.35, 0.75, 2) * min(width, height)).tolist()
    corners = cv2.boxPoints(((width / 2, height / 2), sides, rng.uniform(0, 180)))
    matte = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(matte, (corners * 16).astype(np.int32), (255,), cv2.LINE_AA, 4)
    painted = painted_warm(rng, patch, rng.uniform(0, 0.4))
    ridge = (np.indices((height, width)).T - (height / 2, width / 2)) @ (corners[0] - corners[1])[
        ::-1
    ]
    return (painted * np.where(ridge.T > 0, rng.uniform(0.7, 1), 1)[..., None]).astype(
        np.uint8
    ), matte / 255


def turn_crowns(rng: np.random.Generator, image: Pixels) -> None:
    """Turns scattered clumps of the picture's foliage to autumn colours, in place."""
    green = image[..., 1] >= image[..., 2]
    for _ in range(2):
        clumps = clouds(rng, size_of(image), int(rng.integers(10, 45)))
        matte = np.clip((clumps - rng.uniform(0.8, 0.97)) * 20, 0, 1) * green
        image[:] = cv2.blendLinear(painted_warm(rng, image, 1.0), image, matte, 1 - matte)


def recoloured(rng: np.random.Generator, image: Pixels) -> Pixels:
    """Everything of one hue turned vivid red, orange or yellow, in its own light and shade."""
    hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV))
    # A vivid pixel names the hue, so that cars, roofs and flowers are chosen as well as foliage.
    tried = rng.integers(hue.size, size=int(rng.choice([3, 300])))
    vividness = saturation.flat[tried].astype(int) * value.flat[tried]
    away = (np.arange(256) - int(hue.flat[tried[vividness.argmax()]]) + 90) % 180 - 90
    warm = cv2.merge(
        [
            cv2.LUT(hue, ((rng.uniform(-4, 22) + 0.5 * away) % 180).astype(np.uint8)),
            cv2.convertScaleAbs(saturation, alpha=rng.uniform(1, 1.9)),
            cv2.convertScaleAbs(value, alpha=rng.uniform(1, 1.45)),
        ]
    )
    nearness = np.clip(2 - np.abs(away) / rng.uniform(5, 14), 0, 1).astype(np.float32)
    matte = nearness[hue] * np.clip(saturation / np.float32(40) - 0.5, 0, 1)
    return cv2.blendLinear(cv2.cvtColor(warm, cv2.COLOR_HSV2BGR), image, matte, 1 - matte)
