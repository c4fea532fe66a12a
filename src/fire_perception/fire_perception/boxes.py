"""Geometry of axis-aligned boxes, each a row of left, top, right, bottom."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def centres(xyxy: Floats) -> Floats:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sizes(xyxy: Floats) -> Floats:
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def from_centres(centre_xy: Floats, size_wh: Floats) -> Floats:
    return np.concatenate([centre_xy - size_wh / 2, centre_xy + size_wh / 2], axis=-1)


def from_ltwh(ltwh: Floats) -> Floats:
    return np.concatenate([ltwh[..., :2], ltwh[..., :2] + ltwh[..., 2:]], axis=-1)


def to_ltwh(xyxy: Floats) -> Floats:
    return np.concatenate([xyxy[..., :2], sizes(xyxy)], axis=-1)


def clipped(xyxy: Floats, size_wh: tuple[int, int]) -> Floats:
    return np.clip(xyxy, 0, size_wh * 2)


def intersections(first: Floats, second: Floats) -> Floats:
    """The area shared by every box of `first` (rows) and of `second` (columns)."""
    # With each side's values side by side in memory, NumPy takes several at a time.
    a, b = first.T.copy()[:, :, None], second.T.copy()[:, None, :]
    overlap = np.minimum(a[2:], b[2:])
    overlap -= np.maximum(a[:2], b[:2])
    np.maximum(overlap, 0, out=overlap)
    return overlap[0] * overlap[1]


def ious(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every box of `first` (rows) and of `second` (columns)."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared + 1e-9)


def to_centre_size(xyxy: Floats) -> Floats:
    return xyxy @ _TO_CENTRE_SIZE


def from_centre_size(centre_size: Floats) -> Floats:
    return centre_size @ _FROM_CENTRE_SIZE


_TO_CENTRE_SIZE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_FROM_CENTRE_SIZE = np.linalg.inv(_TO_CENTRE_SIZE)
