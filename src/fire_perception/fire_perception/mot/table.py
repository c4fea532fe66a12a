"""Box files: MOTChallenge's, and the forms in which DarkLabel and VisDrone save it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.errors import InputError
from fire_perception.text import NumberTable, read_numbers

MAX_FRAME = 10_000_000
COLUMN_NAMES = {
    "frame": ("frame", "frameid", "frameindex", "framenumber", "fn"),
    "id": ("id", "trackid", "targetid", "objectid"),
    "left": ("left", "bbleft", "bboxleft", "x1", "xmin", "x"),
    "top": ("top", "bbtop", "bboxtop", "y1", "ymin", "y"),
    "width": ("width", "bbwidth", "bboxwidth", "w"),
    "height": ("height", "bbheight", "bboxheight", "h"),
    "score": ("score", "conf", "confidence", "consider"),
    "class": ("class", "classid", "category", "objectcategory"),
}


@dataclass(frozen=True)
class BoxTable:
    frames: Ints
    ids: Ints
    xyxy_px: Floats
    # Columns seven to ten, whose meaning varies; NaN where the file has fewer.
    extras: Floats

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | Flags | slice) -> "BoxTable":
        return BoxTable(self.frames[rows], self.ids[rows], self.xyxy_px[rows], self.extras[rows])

    @property
    def last_frame(self) -> int:
        return int(self.frames.max(initial=0))

    def in_frames(self, frames: Ints) -> Iterator["BoxTable"]:
        """The rows of each of `frames`, be they none."""
        starts, ends = (np.searchsorted(self.frames, frames, side) for side in ("left", "right"))
        return (self[start:end] for start, end in zip(starts, ends, strict=True))


def read_boxes(path: Path, first_frame: int | None = None) -> BoxTable:
    """Sorted by frame, from 1. Unless told, a file that has a frame 0 is taken to count from 0."""
    table = read_numbers(path, 5, 12)
    rows = _in_mot_order(path, table)
    for wrong, what in (
        (np.isnan(rows[:, :6]).any(1), "has fewer numbers than the other lines"),
        ((rows[:, :2] % 1 != 0).any(1), "has a frame or id that is not a whole number"),
        ((rows[:, 0] < 0) | (rows[:, 0] > MAX_FRAME), f"has a frame outside 0 to {MAX_FRAME:,}"),
        ((rows[:, 4:6] < 0).any(1), "has a negative width or height"),
    ):
        if wrong.any():
            raise InputError(f"{path}: line {table.lines[wrong.argmax()]} {what}")
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    frames, ids = rows[:, :2].astype(np.int64).T
    found = BoxTable(frames, ids, boxes.from_ltwh(rows[:, 2:6]), rows[:, 6:10])
    if first_frame == 1 and 0 in frames:
        raise InputError(f"{path}: has a frame 0, yet its frames were said to start at 1")
    return replace(found, frames=frames + 1) if first_frame == 0 or 0 in frames else found


def _in_mot_order(path: Path, table: NumberTable) -> Floats:
    rows = table.rows
    columns = {
        column: next((table.header.index(n) for n in names if n in table.header[:12]), None)
        for column, names in COLUMN_NAMES.items()
    }
    if {"x2", "xmax", "right", "cx", "xcenter"} & set(table.header):
        raise InputError(f"{path}: boxes must be given as left, top, width, height")
    order = list(columns.values())
    if None not in order[:1] + order[2:6] and order[:6] != list(range(6)):
        named = np.full((len(rows), 10), np.nan)
        named[:, 1] = 1
        for target, column in enumerate(order):
            if column is not None:
                named[:, target] = rows[:, column]
        return named
    if np.isnan(rows[:, 5]).all():  # DarkLabel's single-object form has no id.
        return np.insert(rows, 1, 1, axis=1)
    return rows
