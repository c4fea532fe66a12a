"""Where a network's output rows sit in its input. Training and inference share this order."""

from functools import lru_cache

import numpy as np

from fire_perception.boxes import Floats


@lru_cache(maxsize=32)
def anchor_grid(input_wh: tuple[int, int], strides: tuple[int, ...]) -> Floats:
    """One row of centre x, centre y and stride for each cell: finest level first, row by row."""
    levels = []
    for stride in strides:
        row, column = np.mgrid[: -(-input_wh[1] // stride), : -(-input_wh[0] // stride)]
        cells = np.stack([column + 0.5, row + 0.5, np.ones_like(row)], axis=-1)
        levels.append(cells.reshape(-1, 3) * stride)
    return np.concatenate(levels).astype(np.float32)
