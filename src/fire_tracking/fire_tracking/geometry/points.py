"""Lines that are known only as unordered points. Only east and north count."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree

from fire_perception.boxes import Flags, Floats, Ints

TANGENT_RADIUS_M = 5.0
# Neighbours form a line when their spread across it is under this share of that along it.
THINNESS = 0.55
BEND_M = 1.2
OPENING_RAD = np.radians(60)


def one_per_cell(points: Floats, cell_m: float) -> Ints:
    """The first row in each square of a grid."""
    cells = np.floor(points[:, :2] / cell_m).astype(np.int64)
    return np.sort(np.unique((cells[:, 0] << 32) + cells[:, 1], return_index=True)[1])


def pairs_within(points: Floats, distance_m: float) -> tuple[Ints, Ints]:
    pairs = KDTree(points[:, :2]).query_pairs(distance_m, output_type="ndarray")
    return pairs[:, 0], pairs[:, 1]


def components(count: int, first: Ints, second: Ints) -> Ints:
    """A label for each row, shared by those that the pairs connect."""
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def local_means(points: Floats, values: Floats, radius_m: float) -> Floats:
    """For each point, the mean of the rows of `values` within the radius."""
    first, second = pairs_within(points, radius_m)
    own = np.arange(len(points))
    rows, others = np.concatenate([first, second, own]), np.concatenate([second, first, own])
    sums = np.column_stack([np.bincount(rows, column[others]) for column in values.T])
    return sums / np.bincount(rows)[:, None]


def tangents(points: Floats) -> Floats:
    """The line's direction at each point, as a unit vector; zero in a patch or at a lone point."""
    x, y = (points[:, :2] - points[0, :2]).T
    moments = np.column_stack([x, y, x * x, y * y, x * y])
    mx, my, xx, yy, xy = local_means(points, moments, TANGENT_RADIUS_M).T
    xx, yy, xy = xx - mx * mx, yy - my * my, xy - mx * my
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    thin = (mean - spread < THINNESS**2 * (mean + spread)) & (mean + spread > 1)
    angle_rad = np.arctan2(2 * xy, xx - yy) / 2
    # At a sharp bend, the line runs at right angles to the way that the point sticks out.
    bend = ~thin & (np.hypot(x - mx, y - my) > BEND_M) & (mean > 1)
    angle_rad[bend] = np.arctan2(x - mx, my - y)[bend]
    return np.column_stack([np.cos(angle_rad), np.sin(angle_rad)]) * (thin | bend)[:, None]


def paths(points: Floats, gap_m: float, spur_m: float) -> list[Ints]:
    """Rows in order along each line and each branch longer than `spur_m`. No step passes `gap_m`.

    A lone point is a path of one row.
    """
    flat, (first, second) = points[:, :2], pairs_within(points, gap_m)
    lengths_m = np.linalg.norm(flat[first] - flat[second], axis=1) + 1e-6
    ends = first.astype(np.int32), second.astype(np.int32)
    tree = minimum_spanning_tree(coo_array((lengths_m, ends), shape=(len(flat),) * 2))
    labels = connected_components(tree, directed=False)[1]
    # The point farthest from any other is an end of the longest line through them.
    roots = np.unique(labels, return_index=True)[1]
    order = np.argsort(-dijkstra(tree, False, roots, min_only=True))
    roots = order[np.unique(labels[order], return_index=True)[1]]
    along_m, parents, _ = dijkstra(tree, False, roots, True, min_only=True)
    found, walked, parents = [], set(), parents.tolist()
    for row in np.argsort(-along_m).tolist():
        path = [row]
        while row not in walked and parents[row] >= 0:
            walked.add(row)
            row = parents[row]
            path.append(row)
        main, length_m = row not in walked, along_m[path[0]] - along_m[row]
        walked.add(row)
        if main and length_m > 4 * gap_m and np.linalg.norm(flat[row] - flat[path[0]]) < gap_m:
            path.append(path[0])
        if main or length_m > spur_m:
            found.append(np.array(path))
    return found


def within(positions: Floats, points: Floats, distances_m: Floats | float) -> Flags:
    """Whether each position is that near to one of the points."""
    if not len(positions) or not len(points):
        return np.zeros(len(positions), bool)
    reach_m = np.max(distances_m)
    low, high = positions[:, :2].min(0) - reach_m, positions[:, :2].max(0) + reach_m
    near = points[((points[:, :2] > low) & (points[:, :2] < high)).all(1), :2]
    return KDTree(near).query(positions[:, :2])[0] < distances_m


def surrounded(positions: Floats, points: Floats) -> Flags:
    """Whether the points lie all round each position."""
    flat = positions[:, :2]
    inside = (flat > points[:, :2].min(0, initial=np.inf)) & (
        flat < points[:, :2].max(0, initial=-np.inf)
    )
    found = inside.all(1)
    for row in np.flatnonzero(found):
        east, north = (points[:, :2] - flat[row]).T
        angles = np.sort(np.arctan2(north, east))
        found[row] = np.diff(angles, append=angles[0] + 2 * np.pi).max() < OPENING_RAD
    return found
