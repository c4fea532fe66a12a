"""The hierarchical association strategy (section 2.4)."""

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.tracker.matching import Matching
from fire_tracking.tracker.scene import Scene

# The paper gives neither its tau_del nor its D_conf.
DELETE_IOU = 0.5
SPARED_SCORE = 0.4


def match_simple_scenes(scene: Scene, matching: Matching, high: Flags) -> None:
    """The first stage's cheap half: a track that touches no other is matched on overlap alone.

    What is left goes on to the full affinity, less the duplicates of the boxes matched here.
    """
    xyxy = boxes.from_centre_size(scene.predicted)
    kinds = scene.table.kinds
    lone = (
        np.count_nonzero(boxes.intersections(xyxy, xyxy) * (kinds[:, None] == kinds), axis=1) <= 1
    )

    def overlap(rows: Ints, columns: Ints) -> Floats:
        values = scene.overlap[rows[:, None], columns]
        return values * (values >= scene.settings.simple_iou)

    matching.match(overlap, high, lone)
    rows, columns = matching.pairs()
    if len(rows) and (matching.free_boxes & high).any():
        duplicate = scene.box_ious(columns).max(0) > scene.settings.duplicate_iou
        matching.free_boxes &= ~(duplicate & high)


def drop_low_duplicates(scene: Scene, matching: Matching, low: Flags) -> None:
    """The second stage's dynamic filter: weak boxes that repeat a stronger one are dropped.

    A part of a flame has a low IoU with the whole, so the threshold follows the ratio of areas.
    """
    if not low.any():
        return
    scores, area = scene.found.scores, boxes.areas(scene.found.xyxy_px)
    (taken,) = (~matching.free_boxes).nonzero()
    ratio = np.minimum(area[taken, None], area) / np.maximum(area[taken, None], area)
    repeats = (scene.box_ious(taken) > DELETE_IOU * ratio).any(0)
    matching.free_boxes &= ~(repeats & low & (scores < SPARED_SCORE))
