"""Fire lines and rings, built from real flames so that their masks are known."""

from itertools import pairwise

import cv2
import numpy as np

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import Size, resized, size_of
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.canvas import Canvas
from fire_perception.training.decoys import painted_warm
from fire_perception.training.flame_labels import FLAME, taught
from fire_perception.training.paste import add_wisp
from fire_perception.training.photometric import clouds
from fire_perception.training.pictures import LabelledPicture

THICKNESS_RANGE_PX = (2.5, 14)
CUT_OUT_PX = 32
# Shrunk, a duller flame looks like bare soil, and would teach false alarms.
MIN_RED, MIN_WARMTH = 205, 80
RING_SHARE = 0.3


def cut_out(rng: np.random.Generator, donor: LabelledPicture) -> Pixels | None:
    """One flame alone, as BGR times its matte and the matte. None if it is too thin or dull."""
    left, top, right, bottom = rng.choice(donor.xyxy_px[donor.kinds == Kind.FIRE]).astype(int)
    matte = (taught(donor)[top:bottom, left:right] == FLAME).astype(np.uint8)
    if matte.sum() < max(30, 0.2 * matte.size):
        return None
    colours = read_image(donor.path)[top:bottom, left:right] * matte[..., None]
    blue, _, red, _ = cv2.mean(colours, matte)
    if red < MIN_RED or red - blue < MIN_WARMTH:
        return None
    return resized(np.dstack([colours, matte * 255]), (CUT_OUT_PX, CUT_OUT_PX))


def paste_line(rng: np.random.Generator, canvas: Canvas, flame: Pixels) -> None:
    """Flames side by side along a curve, with burnt ground behind and their glow around."""
    size_wh, thickness_px = size_of(canvas.image), np.exp(rng.uniform(*np.log(THICKNESS_RANGE_PX)))
    curve = _curve(rng, size_wh, 0.45 * thickness_px)
    if rng.random() < 0.7:
        _burn(rng, canvas.image, curve)
    sides = [
        np.maximum(thickness_px * rng.uniform(0.7, 1.5, 2), 2).round().astype(int) for _ in "abcde"
    ]
    stamps = [resized(flame, (int(width), int(height))) for width, height in sides]
    layer = np.zeros((*canvas.flames.shape, 4), np.uint8)
    breaks = np.sort(rng.integers(len(curve), size=rng.integers(6)))
    for start, end in pairwise([0, *breaks, len(curve)]):
        laid = []
        for x, y in curve[start + rng.integers(4, 14) : end].astype(int).tolist():
            stamp = stamps[rng.integers(len(stamps))][:, :: rng.choice([-1, 1])]
            under = layer[max(y - len(stamp), 0) : max(y, 0), max(x, 0) : max(x + len(stamp[0]), 0)]
            if under.shape == stamp.shape:
                np.maximum(under, stamp, out=under)
                laid.append([x, y - len(stamp), x + len(stamp[0]), y])
        if laid:
            extent = np.concatenate([np.min(laid, 0)[:2], np.max(laid, 0)[2:]]).astype(float)
            canvas.add(extent, Kind.FIRE, (0, 0, *size_wh))
            if rng.random() < 0.6:
                add_wisp(rng, canvas, np.array(laid[len(laid) // 2], float))
    _glow(rng, canvas.image, layer[..., 3])
    _lay(canvas, layer)


def paint_stripe(rng: np.random.Generator, image: Pixels) -> None:
    """A road marking, fence or hose: long and warm, but even."""
    curve, matte = _curve(rng, size_of(image), 12), np.zeros(image.shape[:2], np.uint8)
    cv2.polylines(matte, [curve.astype(np.int32)], False, (255,), rng.integers(1, 5), cv2.LINE_AA)
    share = matte / np.float32(255)
    image[:] = cv2.blendLinear(painted_warm(rng, image, 0.3), image, share, 1 - share)


def _curve(rng: np.random.Generator, size_wh: Size, step_px: float) -> Floats:
    """Points `step_px` apart along a wandering line or a ring, foreshortened as from the air."""
    length_px = rng.uniform(0.3, 1.3) * max(size_wh)
    count = max(round(length_px / step_px), 8)
    bends = np.interp(np.linspace(0, 11, count), np.arange(12), rng.normal(0, 0.45, 12))
    turn = 2 * np.pi if rng.random() < RING_SHARE else rng.normal(0, 1)
    headings = rng.uniform(0, 2 * np.pi) + np.linspace(0, turn, count) + bends
    steps = np.column_stack([np.cos(headings), np.sin(headings) * rng.uniform(0.4, 1)])
    points = np.cumsum(steps * step_px, axis=0)
    return points - points.mean(0) + rng.uniform(0.25, 0.75, 2) * size_wh


def _burn(rng: np.random.Generator, image: Pixels, curve: Floats) -> None:
    behind = curve[::-1] + rng.normal(0, 40, 2)
    scar = np.zeros(image.shape[:2], np.float32)
    cv2.fillPoly(scar, [np.concatenate([curve, behind]).astype(np.int32)], (1.0,))
    scar = cv2.blur(scar, (5, 5)) * (0.6 + 0.4 * clouds(rng, size_of(image), 30))
    image[:] = cv2.blendLinear(np.full_like(image, rng.integers(10, 70)), image, scar, 1 - scar)


def _glow(rng: np.random.Generator, image: Pixels, matte: Pixels) -> None:
    """The darker the ground, the more that flame lights it and the smoke above it."""
    width, height = size_of(image)
    small = resized(matte, (width // 4, height // 4))
    light = cv2.GaussianBlur(small.astype(np.float32), (0, 0), rng.uniform(0.7, 5))
    light *= clouds(rng, size_of(small), 12)
    strength = rng.uniform(40, 260) * max(1 - cv2.mean(image)[1] / 110, 0.1) / (light.max() + 1e-3)
    tinted = light[..., None] * strength * (rng.uniform(0, 0.2), rng.uniform(0.25, 0.55), 1)
    cv2.add(image, cv2.resize(cv2.convertScaleAbs(tinted), (width, height)), image)


def _lay(canvas: Canvas, layer: Pixels) -> None:
    matte = np.ascontiguousarray(layer[..., 3])
    clear = cv2.cvtColor(255 - matte, cv2.COLOR_GRAY2BGR)
    behind = cv2.multiply(canvas.image, clear, scale=1 / 255)
    canvas.image = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR))
    canvas.flames = np.maximum(canvas.flames, matte)
