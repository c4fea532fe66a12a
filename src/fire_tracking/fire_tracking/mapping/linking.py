"""Which points of flame belong to one line."""

import numpy as np

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.geometry.points import components, one_per_cell, pairs_within

# Flames that reach less far than this are a small fire, which its seats locate better.
MIN_LINE_M = 14.0
# A line goes on across a gap of this many linking distances, if its end points across the gap.
# To a small fire, only half as far.
GAP_LINKS, GAP_COSINE = 4.0, 0.8
# The tip of a finger is wider than this, and is no end.
END_WIDTH_M = 2.0


def linked(positions: Floats, keys: Ints, link_m: float) -> tuple[Ints, Flags]:
    """A label for each point, and whether each label is a line. A key of 0 is no line yet."""
    first, second = pairs_within(positions, link_m)
    (known,) = keys.nonzero()
    _, leaders, own = np.unique(keys[known], return_index=True, return_inverse=True)
    first, second = np.append(first, known), np.append(second, known[leaders][own])
    labels = components(len(keys), first, second)
    count = labels.max() + 1
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, labels, positions[:, :2])
    np.maximum.at(high, labels, positions[:, :2])
    is_line = np.linalg.norm(high - low, axis=1) >= MIN_LINE_M
    is_line[labels[known]] = True
    if count == 1 or not is_line.any():
        return labels, is_line

    some = one_per_cell(positions, 3.0)
    first, second = (some[rows] for rows in pairs_within(positions[some], GAP_LINKS * link_m))
    apart = labels[first] != labels[second]
    ends = np.stack([first[apart], second[apart]])
    gaps = positions[ends[0], :2] - positions[ends[1], :2]
    lengths_m = np.linalg.norm(gaps, axis=1)
    # Only the narrowest gap between two parts counts.
    order, parts = np.argsort(lengths_m), np.sort(labels[ends], axis=0)
    rows = order[np.unique((parts[0] * count + parts[1])[order], return_index=True)[1]]
    bridged = [
        row
        for row in rows
        for end, other in (ends[:, row], ends[::-1, row])
        if is_line[labels[end]]
        and (is_line[labels[other]] or lengths_m[row] < GAP_LINKS * link_m / 2)
        and _points_at(
            positions[labels == labels[end], :2] - positions[end, :2],
            positions[other, :2] - positions[end, :2],
        )
    ]
    groups = components(count, *labels[ends[:, bridged]])
    return groups[labels], np.bincount(groups, is_line) > 0


def _points_at(line: Floats, other: Floats) -> bool:
    """Whether a line ends at the origin, and heads for `other` there."""
    last = line[np.linalg.norm(line, axis=1) < MIN_LINE_M]
    way = -last.mean(0)
    length_m = float(np.linalg.norm(way))
    if length_m < MIN_LINE_M / 3:
        return False
    thin = np.std(last @ (way[::-1] * (-1, 1))) / length_m < END_WIDTH_M
    return bool(thin and way @ other > GAP_COSINE * length_m * np.linalg.norm(other))
