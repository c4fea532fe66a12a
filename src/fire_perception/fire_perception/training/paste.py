"""Real flames and smoke, shrunk to the size a drone sees and pasted onto fire-free ground.

Pieces of fire-free pictures are cut and pasted in the same ways, so that pasting is no cue.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import resized, size_of
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.canvas import Canvas
from fire_perception.training.decoys import painted_warm, roof
from fire_perception.training.flame_labels import FLAME, taught
from fire_perception.training.photometric import clouds
from fire_perception.training.pictures import LabelledPicture

SIDE_RANGE_PX = {Kind.FIRE: (4, 44), Kind.SMOKE: (28, 220)}
# How much of the surroundings comes along, as a share of the box on each side.
MARGIN = {Kind.FIRE: 0.4, Kind.SMOKE: 0.15}
# Smoke is evidence of flame, but it drifts over harmless things too.
WISP_SHARE = {True: 0.55, False: 0.1}


def paste(
    rng: np.random.Generator, canvas: Canvas, donor: LabelledPicture, kind: Kind, copies: int
) -> None:
    """Paste objects of `kind` from the donor; from an empty donor, harmless look-alikes."""
    image = read_image(donor.path)
    real = not donor.is_empty
    burning = cv2.inRange(taught(donor), FLAME, FLAME) if real and kind == Kind.FIRE else None
    for _ in range(copies):
        box = rng.choice(donor.xyxy_px[donor.kinds == kind]) if real else _decoy(rng, image, kind)
        side_px = np.exp(rng.uniform(*np.log(SIDE_RANGE_PX[kind])))
        patch, inner = _cut(image, box, MARGIN[kind], side_px)
        flames = np.zeros(patch.shape[:2], np.uint8)
        if burning is not None:
            flames = _cut(burning, box, MARGIN[kind], side_px)[0]
        # A thin flame in a loose box can shrink to a dull speck, which would teach false alarms.
        if burning is not None and flames.sum() / FLAME < max(4, 0.08 * float(boxes.areas(inner))):
            continue
        alpha = _feathered(rng, patch)
        if kind == Kind.FIRE and not real and rng.random() < 0.55:
            crown = painted_warm(rng, patch, 1.0), alpha
            patch, alpha = crown if rng.random() < 0.55 else roof(rng, patch)
        elif kind == Kind.FIRE and rng.random() < 0.6:
            matte = flames / np.float32(FLAME) if real else _warmth(patch)
            alpha, inner = _boxed_part(matte, inner) or (alpha, inner)
        if kind == Kind.SMOKE:
            alpha *= rng.uniform(0.6, 1.0)
        if rng.random() < 0.5:
            patch, alpha, flames = patch[:, ::-1], alpha[:, ::-1], flames[:, ::-1]
            inner[[0, 2]] = patch.shape[1] - inner[[2, 0]]

        room = np.subtract(size_of(canvas.image), size_of(patch))
        if room.min() < 0:
            continue
        x, y = rng.integers(room + 1)
        if _covers_a_flame(canvas, [x, y, x + patch.shape[1], y + patch.shape[0]]):
            continue
        place = np.s_[y : y + patch.shape[0], x : x + patch.shape[1]]
        canvas.flames[place] = np.maximum(canvas.flames[place], flames * np.minimum(1.5 * alpha, 1))
        under = canvas.image[place]
        under[:] = under + (patch.astype(np.float32) - under) * alpha[..., None]
        whole = (0, 0, *size_of(canvas.image))
        if real:
            canvas.add(inner + (x, y) * 2, kind, whole)
        if real and kind == Kind.FIRE:
            canvas.unknown.append([x, y, x + patch.shape[1], y + patch.shape[0], Kind.SMOKE])
        if kind == Kind.FIRE and rng.random() < WISP_SHARE[real]:
            add_wisp(rng, canvas, inner + (x, y) * 2)


def shows_no_flame_in_smoke(picture: LabelledPicture) -> bool:
    """Whether its smoke can be pasted without carrying an unboxed flame along."""
    if picture.tags.get("view") == "tower":
        return True
    smoke, fire = (picture.xyxy_px[picture.kinds == kind] for kind in (Kind.SMOKE, Kind.FIRE))
    return Kind.FIRE in picture.labelled and not boxes.intersections(smoke, fire).any()


def add_wisp(rng: np.random.Generator, canvas: Canvas, flame: Floats) -> None:
    """Thin painted smoke that veils the flame and trails away. It is not taught as smoke."""
    centre, radius_px = boxes.centres(flame), float(boxes.sizes(flame).max()) / 2 + 3
    length_px = min(radius_px * rng.uniform(4, 10), 90)
    reach = boxes.from_centres(centre, np.full(2, 2 * length_px))
    left, top, right, bottom = boxes.clipped(reach, size_of(canvas.image)).astype(int)
    under = canvas.image[top:bottom, left:right]
    offset = np.arange(left, right) - centre[0] + 1j * (np.arange(top, bottom)[:, None] - centre[1])
    offset *= np.exp(1j * rng.uniform(0, 2 * np.pi))
    width_px = radius_px + 0.3 * np.maximum(offset.real, 0)
    density = np.exp(
        -((offset.imag / width_px) ** 2) - (np.minimum(offset.real, 0) / width_px) ** 2
    )
    density *= np.clip(1.5 - 1.5 * np.abs(offset) / length_px, 0, 1)
    density *= np.clip(0.45 + 0.3 * offset.real / radius_px, 0, 1)
    matte = (density * (0.3 + 0.7 * clouds(rng, size_of(under), 12))).astype(np.float32)
    smoke = np.full_like(under, rng.uniform(60, 215) * np.array([rng.uniform(0.92, 1.12), 1, 1]))
    under[:] = cv2.blendLinear(smoke, under, matte, 1 - matte)
    x, y, width, height = cv2.boundingRect((matte > 0.15).astype(np.uint8))
    canvas.unknown.append([left + x, top + y, left + x + width, top + y + height, Kind.SMOKE])


def _covers_a_flame(canvas: Canvas, rect: Sequence[float]) -> bool:
    flames = np.array([row[:4] for row in canvas.objects if row[4] == Kind.FIRE]).reshape(-1, 4)
    return bool(boxes.intersections(flames, np.array([rect], float)).any())


def _warmth(image: Pixels) -> Floats:
    """0..1: how much each pixel has the colour of flame, its white core included."""
    blue, green, red = (image[..., channel].astype(np.float32) for channel in range(3))
    glow = np.maximum((red - blue - 35) / 55, (np.minimum(red, green) - 235) / 15)
    return np.clip(glow, 0, 1) * np.clip((red - 130) / 60, 0, 1) * (red + 8 >= green)


def _decoy(rng: np.random.Generator, image: Pixels, kind: Kind) -> Floats:
    """A box in a fire-free picture; for flames, usually around its warmest colours."""
    size_wh = np.array(size_of(image))
    centre = rng.uniform(0.15, 0.85, 2) * size_wh
    if kind == Kind.FIRE and rng.random() < 0.7:
        weight = _warmth(image[::8, ::8]).astype(float) + 1e-4
        row, column = divmod(
            rng.choice(weight.size, p=weight.ravel() / weight.sum()), len(weight.T)
        )
        centre = np.array([column, row]) * 8.0
    share = rng.uniform(0.08, 0.3, 2) * (1 if kind == Kind.FIRE else 2)
    return boxes.clipped(boxes.from_centres(centre, share * size_wh.min()), size_of(image))


def _cut(image: Pixels, box: Floats, margin: float, side_px: float) -> tuple[Pixels, Floats]:
    """The box with its surroundings, scaled towards `side_px`, and the box's place in that."""
    wide = boxes.from_centres(boxes.centres(box), boxes.sizes(box) * (1 + 2 * margin) + 2)
    left, top, right, bottom = boxes.clipped(wide, size_of(image)).astype(int)
    patch = image[top:bottom, left:right]
    scale = min(side_px / float(np.sqrt(boxes.areas(box) + 1)), 1.5)
    width, height = np.maximum(np.multiply(size_of(patch), scale).round(), 3).astype(int).tolist()
    scale_xy = np.divide((width, height), size_of(patch))
    return resized(patch, (width, height)), (box - (left, top) * 2) * np.tile(scale_xy, 2)


def _feathered(rng: np.random.Generator, patch: Pixels) -> Floats:
    """Solid in the middle, fading out along a ragged edge."""
    width, height = size_of(patch)
    x, y = np.linspace(-1, 1, width + 2)[1:-1], np.linspace(-1, 1, height + 2)[1:-1]
    radius = (np.abs(x) ** 3 + np.abs(y[:, None]) ** 3) ** (1 / 3)
    return np.clip((1 - radius) * (1.8 + 3 * clouds(rng, (width, height), 5)), 0, 1)


def _boxed_part(matte: Floats, inner: Floats) -> tuple[Floats, Floats] | None:
    """The matte inside the box and its own extent, if there is enough of it."""
    alpha = np.zeros_like(matte)
    left, top, right, bottom = np.maximum(inner.round().astype(int), 0)
    alpha[top:bottom, left:right] = matte[top:bottom, left:right]
    solid = alpha > 0.4
    if solid.sum() < max(6, 0.15 * float(boxes.areas(inner))):
        return None
    extent = np.array(cv2.boundingRect(solid.astype(np.uint8)), float)
    return np.maximum(alpha, cv2.GaussianBlur(alpha, (3, 3), 0)), boxes.from_ltwh(extent)
