"""A training crop under construction: pixels, boxes, and the places where nothing is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_perception.detector.decode import PADDING_GREY
from fire_perception.frame import Size, resized, size_of
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.decoys import recoloured
from fire_perception.training.flame_labels import FLAME, UNKNOWN, taught
from fire_perception.training.pictures import LabelledPicture

Rect = tuple[int, int, int, int]

# A sliver or a speck is too uncertain to teach as either object or background.
MIN_VISIBLE_SHARE = 0.25
MIN_SIDE_PX = {Kind.FIRE: 3.0, Kind.SMOKE: 10.0}
RECOLOURED_SHARE = 0.35
LESSON_STRIDE_PX = 16


@dataclass
class Canvas:
    image: Pixels
    # Rows of left, top, right, bottom, kind.
    objects: list[list[float]]
    unknown: list[list[float]]
    # The pictures' lessons where they lie, and zeros elsewhere.
    lesson: Floats
    # How much of each pixel is flame, 0 to 255; and 1 where that is known.
    flames: Pixels
    flames_known: Pixels

    @classmethod
    def blank(cls, size_wh: Size, lesson_depth: int = 0) -> "Canvas":
        width, height = size_wh
        cells = (height // LESSON_STRIDE_PX, width // LESSON_STRIDE_PX, lesson_depth)
        image = np.full((height, width, 3), PADDING_GREY, np.uint8)
        flames = np.zeros((height, width), np.uint8)
        return cls(image, [], [], np.zeros(cells, np.float16), flames, np.ones_like(flames))

    def add(self, xyxy: Floats, kind: int, within: Rect) -> None:
        seen = np.clip(xyxy, within[:2] * 2, within[2:] * 2)
        area = boxes.areas(seen)
        if area <= 0:
            return
        large = area > 0.3 * (within[2] - within[0]) * (within[3] - within[1])
        visible = large or area >= MIN_VISIBLE_SHARE * boxes.areas(xyxy)
        clear = visible and area >= MIN_SIDE_PX[Kind(kind)] ** 2 and boxes.sizes(seen).min() >= 2
        (self.objects if clear else self.unknown).append([*seen, kind])

    def place(
        self, rng: np.random.Generator, picture: LabelledPicture, long_side_px: float, rect: Rect
    ) -> None:
        """Fill `rect` with part of a picture, scaled, stretched a little and perhaps mirrored."""
        image, xyxy, lesson, label = _mirrored(rng, picture)
        source_wh = np.array(size_of(image))
        stretch = np.exp(rng.normal(0, 0.08) * np.array([1, -1]))
        scaled_wh = np.maximum(source_wh * stretch * long_side_px / source_wh.max(), 8).astype(int)
        image = resized(image, (int(scaled_wh[0]), int(scaled_wh[1])))
        xyxy = xyxy * np.tile(scaled_wh / source_wh, 2)

        window_wh = np.minimum(np.subtract(rect[2:], rect[:2]), scaled_wh)
        corner = rng.uniform(0, scaled_wh - window_wh + 1e-6)
        if len(xyxy) and rng.random() < 0.85:
            corner = boxes.centres(rng.choice(xyxy)) - window_wh * rng.uniform(0.3, 0.7, 2)
        x, y = np.clip(corner, 0, scaled_wh - window_wh).astype(int)
        (left, top), (width, height) = rect[:2], window_wh.tolist()
        source = np.s_[y : y + height, x : x + width]
        place = np.s_[top : top + height, left : left + width]
        window = image[source]
        if picture.is_empty and rng.random() < RECOLOURED_SHARE:
            window = recoloured(rng, window)
        self.image[place] = window
        if Kind.FIRE not in picture.labelled:
            self.flames_known[place] = 0
        elif label is not None:
            self.flames[place] = resized(cv2.inRange(label, FLAME, FLAME), size_of(image))[source]
            nearest = cv2.resize(label, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)
            self.flames_known[place] = nearest[source] != UNKNOWN

        filled = (left, top, left + width, top + height)
        if lesson is not None:
            self._place_lesson(lesson, filled, np.array([left - x, top - y]), scaled_wh)
        for box, kind in zip(xyxy + (left - x, top - y) * 2, picture.kinds, strict=True):
            self.add(box, kind, filled)
        self.unknown += [[*filled, kind] for kind in Kind if kind not in picture.labelled]

    def _place_lesson(self, lesson: Floats, rect: Rect, corner: Ints, size_wh: Ints) -> None:
        """Each cell in `rect` takes the nearest place of a picture that lies at `corner`."""
        cells, places = [], []
        for axis in (1, 0):
            first, end = (round(edge / LESSON_STRIDE_PX) for edge in rect[axis::2])
            centres_px = (np.arange(first, end) + 0.5) * LESSON_STRIDE_PX
            shares = (centres_px - corner[axis]) / size_wh[axis]
            cells.append(slice(first, end))
            places.append((shares * len(lesson)).astype(int).clip(0, len(lesson) - 1))
        self.lesson[tuple(cells)] = lesson[np.ix_(*places)]


def _mirrored(
    rng: np.random.Generator, picture: LabelledPicture
) -> tuple[Pixels, Floats, Floats | None, Pixels | None]:
    image, xyxy, lesson = read_image(picture.path), picture.xyxy_px.copy(), picture.lesson
    label = taught(picture) if Kind.FIRE in picture.kinds else None
    # Seen from above, a flame leans any way.
    chances = (0.5, 0.2 if picture.is_aerial else 0.0)
    for axis, chance in enumerate(chances):
        if rng.random() < chance:
            image = cv2.flip(image, 1 - axis)
            label = None if label is None else cv2.flip(label, 1 - axis)
            lesson = None if lesson is None else np.flip(lesson, 1 - axis)
            xyxy[:, [axis, axis + 2]] = size_of(image)[axis] - xyxy[:, [axis + 2, axis]]
    return image, xyxy, lesson, label
