"""Pairs of tracks and boxes, built up stage by stage."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from fire_perception.boxes import Flags, Floats, Ints


class Matching:
    def __init__(self, tracks: int, boxes: int) -> None:
        self.box_of = np.zeros(tracks, np.intp)
        self.free_tracks, self.free_boxes = np.ones(tracks, bool), np.ones(boxes, bool)

    def match(
        self,
        affinity: Callable[[Ints, Ints], Floats],
        boxes: Flags | bool,
        tracks: Flags | bool = True,
    ) -> None:
        """The best assignment among those of `boxes` and `tracks` that are still free."""
        (columns,) = (self.free_boxes & boxes).nonzero()
        if not len(columns) or not len(rows := (self.free_tracks & tracks).nonzero()[0]):
            return
        values = affinity(rows, columns)
        i, j = linear_sum_assignment(values, maximize=True)
        allowed = values[i, j] > 0
        rows, columns = rows[i[allowed]], columns[j[allowed]]
        self.box_of[rows] = columns
        self.free_tracks[rows] = self.free_boxes[columns] = False

    def pairs(self) -> tuple[Ints, Ints]:
        (rows,) = (~self.free_tracks).nonzero()
        return rows, self.box_of[rows]
