"""Outlines from points and lines."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely import Polygon

from fire_perception.boxes import Floats

TILE_M = 100.0
SIMPLIFY_M = 0.3
# Slivers between pieces of burnt ground up to twice this wide have burnt too.
SLIVER_M = 2.0


class BurntGround:
    """In pieces of bounded size, so that adding to it costs the same however large it is."""

    def __init__(self, tiles: Sequence[shapely.Geometry] = ()) -> None:
        self.tiles = list(tiles)
        self._rows: dict[tuple[int, ...], int] = {}

    def add(self, areas: np.ndarray) -> None:
        cells = (shapely.bounds(areas)[:, :2] // TILE_M).astype(int)
        for cell in np.unique(cells, axis=0):
            row = self._rows.setdefault(tuple(cell.tolist()), len(self.tiles))
            tile = shapely.union_all([*self.tiles[row : row + 1], *areas[(cells == cell).all(1)]])
            grown = tile.buffer(SLIVER_M, join_style="mitre", mitre_limit=2)
            closed = grown.buffer(-SLIVER_M, join_style="mitre", mitre_limit=2)
            self.tiles[row : row + 1] = [closed.simplify(SIMPLIFY_M)]


def closed(areas: Sequence[shapely.Geometry] | np.ndarray, bridge_m: float) -> shapely.Geometry:
    """Their union, with gaps up to twice `bridge_m` closed, and all that they go round filled."""
    grown = shapely.union_all(shapely.buffer(areas, bridge_m, quad_segs=6))
    filled = shapely.union_all([Polygon(part.exterior) for part in shapely.get_parts(grown)])
    return filled.buffer(-bridge_m, quad_segs=6).simplify(SIMPLIFY_M)


def discs_outline(centres: Floats, radii_m: Floats, bridge_m: float) -> Polygon:
    discs = shapely.buffer(shapely.points(centres), radii_m, quad_segs=4)
    outline = discs[0] if len(discs) == 1 else closed(discs, bridge_m)
    if isinstance(outline, Polygon) and not outline.is_empty:
        return outline
    return shapely.union_all(discs).convex_hull


def one_ring(area: shapely.Geometry) -> Polygon:
    """For a message that holds one ring: the parts joined by threads of next to no area."""
    if isinstance(area, Polygon):
        return area
    first, *rest = sorted(shapely.get_parts(area), key=lambda part: -part.area)
    joined = [first]
    for part in sorted(rest, key=first.distance):
        nearest = joined[int(shapely.distance(part, joined).argmin())]
        joined += [shapely.shortest_line(part, nearest).buffer(0.05, cap_style="square"), part]
    whole = shapely.union_all(joined)
    return whole if isinstance(whole, Polygon) else whole.convex_hull


def lines_of(lines: shapely.Geometry) -> list[Floats]:
    return [shapely.get_coordinates(line) for line in shapely.get_parts(lines)]
