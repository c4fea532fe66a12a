"""Still pictures, alone or in a folder."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from fire_perception import MAX_IMAGE_PIXELS
from fire_perception.boxes import Pixels
from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import NS_PER_S, BgrPicture, Frame

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def decode_image(data: Pixels, name: object) -> Pixels:
    """BGR, turned upright by its EXIF orientation."""
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
    except cv2.error:
        raise InputError(f"{name}: over the limit of {MAX_IMAGE_PIXELS:,} pixels") from None
    if image is None:
        raise InputError(f"{name}: not a picture that can be read")
    return image


def read_image(path: Path) -> Pixels:
    # cv2.imread fails on non-ASCII paths on Windows.
    return decode_image(np.fromfile(path, np.uint8), path)


def files_in_order(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Files of those types as people number them: 2 before 10. Hidden files are left out."""

    def key(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.as_posix().lower())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)]

    wanted = (p for p in paths if p.suffix.lower() in suffixes and not p.name.startswith("."))
    return sorted((path for path in wanted if path.is_file()), key=key)


def image_frames(paths: Sequence[Path], fps: float) -> Iterator[Frame]:
    """An unreadable picture is passed over and reported last, so that it costs no other frame."""
    errors = []
    for index, path in enumerate(paths):
        try:
            yield Frame(round(index * NS_PER_S / fps), BgrPicture(read_image(path)), index + 1)
        except InputError as error:
            errors.append(error)
    if errors:
        raise DamagedInputError(f"{errors[0]} ({len(errors)} of {len(paths)} pictures left out)")
