"""What the rows of a truth file stand for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fire_perception.mot.table import BoxTable, read_boxes

MOT17_DISTRACTORS = (2, 7, 8, 12)
VISDRONE_IGNORED = (0, 11)


@dataclass(frozen=True)
class Truth:
    targets: BoxTable
    # A reported box is neither right nor wrong if it matches a distractor or lies in a region.
    distractors: BoxTable
    regions: BoxTable
    # Switched off, but no excuse: they only compete with distractors for a reported box.
    bystanders: BoxTable


def read_truth(path: Path, first_frame: int | None = None) -> Truth:
    table = read_boxes(path, first_frame)
    considered, classes, ninth, tenth = table.extras.T
    off = considered == 0
    if off.all() and not (classes > 0).any():  # The column is only filler.
        off[:] = False
    mot17 = bool(np.isnan(tenth).all() and np.isfinite(ninth).all())
    distractor = off & np.isin(classes, MOT17_DISTRACTORS) & mot17
    region = off & np.isin(classes, VISDRONE_IGNORED) & (not mot17)
    beside = path.with_name("ignore.txt")  # UAVDT keeps its regions apart.
    apart = path.name == "gt.txt" and beside.exists()
    regions = read_boxes(beside, first_frame) if apart else table[region]
    return Truth(table[~off], table[distractor], regions, table[off & ~distractor & ~region])
