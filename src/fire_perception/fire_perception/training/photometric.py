"""What air, light, lens, sensor and codec do to a picture. Boxes stay where they are."""

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import size_of


def clouds(rng: np.random.Generator, size_wh: tuple[int, int], cells: int) -> Floats:
    """Smooth noise in 0..1."""
    coarse = rng.random((cells, cells), dtype=np.float32)
    return np.clip(cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC), 0, 1)


def relit(rng: np.random.Generator, image: Pixels) -> Pixels:
    """Exposure, white balance, saturation and haze. Hue barely moves: it is evidence of flame."""
    saturation = rng.uniform(0.65, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    image = cv2.transform(image, mix * rng.uniform(0.94, 1.06, (3, 1)))
    tone = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2)) * rng.uniform(0.8, 1.2)
    haze = rng.uniform(0, 0.5) if rng.random() < 0.3 else 0.0
    air = rng.uniform(0.45, 0.85) * np.array([rng.uniform(0.95, 1.12), 1, rng.uniform(0.9, 1.03)])
    table = np.clip(255 * (tone * (1 - haze) + air * haze), 0, 255).astype(np.uint8)
    return cv2.LUT(image, table[None])


def degraded(rng: np.random.Generator, image: Pixels) -> Pixels:
    """Blur, sensor noise and compression."""
    if rng.random() < 0.12:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.2))
    elif rng.random() < 0.1:
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(-3, 4, 2).tolist()
        cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), (1.0,))
        image = cv2.filter2D(image, -1, streak / streak.sum())
    if rng.random() < 0.12:
        noise = rng.standard_normal(image.shape, dtype=np.float32) * rng.uniform(2, 12)
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))]
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    return image


def relit_in_halves(rng: np.random.Generator, image: Pixels) -> Pixels:
    """YOCO (FSNet, section 3.2): cut once, and augment each half on its own."""
    axis = int(rng.integers(2))
    halves = np.split(image, [size_of(image)[1 - axis] // 2], axis)
    changed = [degraded(rng, relit(rng, np.ascontiguousarray(half))) for half in halves]
    return np.concatenate(changed, axis)
