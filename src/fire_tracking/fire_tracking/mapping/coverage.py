"""The ground that the camera has really seen, as cells of latitude and longitude."""

from collections.abc import Iterable

import numpy as np
import shapely

from fire_perception.boxes import Flags, Floats
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.pose.buffer import CameraPose

CELL_DEG = 2e-4
# Ground counts as seen only where a flame two metres wide would cover three of the detector's
# pixels.
PIXEL_M = 2 / 3
CELLS_EACH_WAY = 40
SIGHT_LINE = np.linspace(0.2, 0.95, 8)[:, None, None]

Cell = tuple[int, int]


def seen_well(pose: CameraPose, points: Floats, detector_width_px: int) -> Flags:
    """In the picture, and near enough for a flame there to be detected."""
    optical = pose.to_optical(points)
    near = np.linalg.norm(optical, axis=1) < _range_m(pose, detector_width_px)
    return pose.lens.sees(optical) & near


def _range_m(pose: CameraPose, detector_width_px: int) -> float:
    return pose.lens.focal_px[0] * detector_width_px / pose.lens.size_wh[0] * PIXEL_M


class Coverage:
    def __init__(self) -> None:
        self.cells: set[Cell] = set()
        # The same, as they were added.
        self.batches: tuple[list[Cell], ...] = ()

    def add(
        self, pose: CameraPose, origin: Origin, terrain: Terrain, detector_width_px: int
    ) -> None:
        range_m = _range_m(pose, detector_width_px)
        here = np.floor(origin.to_lonlat(pose.position) / CELL_DEG)
        corner, east, north = origin.to_map(
            (here + np.array([[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]])) * CELL_DEG
        )
        axes = np.array([east - corner, north - corner])
        counts = np.minimum(range_m / np.linalg.norm(axes, axis=1), CELLS_EACH_WAY).astype(int) + 1
        steps = np.mgrid[-counts[0] : counts[0] + 1, -counts[1] : counts[1] + 1].reshape(2, -1).T
        flat = corner + steps @ axes
        points = np.column_stack([flat, terrain.heights(flat)])
        (rows,) = seen_well(pose, points, detector_width_px).nonzero()
        cells = [(x, y) for x, y in (steps[rows] + here).astype(int).tolist()]
        new = [i for i, cell in enumerate(cells) if cell not in self.cells]
        if new:
            line = pose.position + (points[rows[new]] - pose.position) * SIGHT_LINE
            hidden = (line[..., 2] < terrain.heights(line[..., :2])).any(0)
            seen = [cells[i] for i, behind in zip(new, hidden, strict=True) if not behind]
            self.cells.update(seen)
            self.batches += (seen,) if seen else ()


def shape_lonlat(cells: Iterable[Cell]) -> shapely.Geometry:
    x, y = np.array(sorted(set(cells), key=lambda cell: cell[::-1])).reshape(-1, 2).T
    # Runs of cells along each row, far fewer than the cells.
    starts = np.flatnonzero((np.diff(x, prepend=np.nan) != 1) | (np.diff(y, prepend=np.nan) != 0))
    ends = np.append(starts[1:], len(x))[: len(starts)] - 1
    runs = shapely.box(x[starts], y[starts], x[ends] + 1, y[starts] + 1)
    return shapely.transform(shapely.union_all(runs).simplify(0), lambda cells: cells * CELL_DEG)
