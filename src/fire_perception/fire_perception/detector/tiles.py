"""Which full-resolution parts of a large frame to search next."""

import math

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_perception.frame import Size

OVERLAP_PX = 48
# A tile is watched this many frames past its last find, which carries a flame through flicker.
WATCH_FRAMES = 8


class TileScan:
    """Sweeps the frame a few tiles at a time, and stays on what it finds.

    A flame seen once a sweep could never be tracked, so finds are followed in every frame by
    tiles centred on them, up to as many again as the sweep uses.
    """

    def __init__(self, per_frame: int) -> None:
        self.per_frame, self.swept = per_frame, 0
        # Rows of centre x, centre y and frames left.
        self.watched: Floats = np.empty((0, 3))

    def next_tiles(self, source_wh: Size, tile_wh: Size) -> Ints:
        """Rows of left, top, right, bottom."""
        size = np.minimum(tile_wh, source_wh)
        room = np.subtract(source_wh, size)
        steps = [
            np.linspace(0, free, 1 + math.ceil(free / (side - OVERLAP_PX)) if free else 1)
            for free, side in zip(room, size, strict=True)
        ]
        grid = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
        count = min(self.per_frame, len(grid))
        corners = list(grid[(self.swept + np.arange(count)) % len(grid)])
        self.swept += count
        for centre in self.watched[:, :2] if count < len(grid) else ():
            wanted = np.clip(centre - size / 2, 0, room)
            covered = any((np.abs(wanted - c) < size / 2 - OVERLAP_PX).all() for c in corners)
            if not covered and len(corners) < 2 * self.per_frame:
                corners.append(wanted)
        top_left = np.array(corners).astype(int)
        return np.hstack([top_left, top_left + size])

    def watch(self, xyxy_px: Floats) -> None:
        """Takes the boxes that only the tiles found, best first."""
        fresh = np.column_stack([boxes.centres(xyxy_px), np.full(len(xyxy_px), WATCH_FRAMES)])
        older = self.watched[self.watched[:, 2] > 1] - (0, 0, 1)
        self.watched = np.concatenate([fresh, older])[:200]
