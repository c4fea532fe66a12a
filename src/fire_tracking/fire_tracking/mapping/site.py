"""The fire map in geographic terms, which outlast any one flight's `map`."""

from typing import Annotated

import numpy as np
import shapely
from pydantic import BaseModel, Field

from fire_perception.observation import Kind
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.mapping.fire import BurningPoints, Fire
from fire_tracking.mapping.fire_list import REALERT_S
from fire_tracking.mapping.fire_map import FireMap
from fire_tracking.mapping.lines import BURNT_S, Line
from fire_tracking.mapping.shapes import BurntGround

# Fires farther from the origin belong to another site.
SITE_RADIUS_M = 20_000.0
# A restored line is taken to have been seen from this high above it.
SEEN_FROM_M = 500.0
# A fire unseen for this long leaves the map, so that it cannot silence a new one.
ARCHIVE_S = 3 * 86_400.0


class StoredFire(BaseModel, allow_inf_nan=False):
    id: int = Field(ge=1)
    kind: Kind
    # A row for each seat: longitude, latitude, height, radius, last sighting.
    seats: list[tuple[float, float, float, float, float]] = Field(min_length=1)
    # Whether heights are above sea level. If not, they were above that flight's take-off.
    amsl: bool
    covariance: list[float] = Field(min_length=9, max_length=9)
    first_s: float
    vetoed: bool
    out: bool
    # A line's `seats` are its points, and this is its burnt ground as rings of longitude and
    # latitude. A small fire has None.
    burnt: list[Annotated[list[tuple[float, float]], Field(min_length=4)]] | None = None
    dismissed_radius_m: float | None = None

    def is_old(self, now_s: float) -> bool:
        return now_s - max(seat[-1] for seat in self.seats) > ARCHIVE_S


def stored(fire: Fire, origin: Origin) -> StoredFire:
    points = fire.points
    heights = points.positions[:, 2] + (origin.amsl_m or 0)
    rest = np.column_stack([heights, points.radii_m, points.last_s]).round(2)
    rings = shapely.get_exterior_ring(shapely.get_parts(list(fire.burnt or ())))
    return StoredFire(
        id=fire.id,
        kind=fire.kind,
        seats=np.hstack([origin.to_lonlat(points.positions).round(8), rest]).tolist(),
        amsl=origin.amsl_m is not None,
        covariance=fire.covariance.ravel().tolist(),
        first_s=fire.first_s,
        vetoed=fire.vetoed,
        out=fire.out,
        burnt=[origin.to_lonlat(shapely.get_coordinates(ring)).round(7).tolist() for ring in rings]
        if fire.is_line
        else None,
        dismissed_radius_m=fire.dismissed_radius_m,
    )


def restore(
    fires: list[StoredFire], into: FireMap, origin: Origin, terrain: Terrain, now_s: float
) -> None:
    """Adds the recent fires of this site, under their old ids and without an alert."""
    fires = [fire for fire in fires if not fire.is_old(now_s)]
    if not fires:
        return
    owners = np.repeat(np.arange(len(fires)), [len(fire.seats) for fire in fires])
    rows = np.array([seat for fire in fires for seat in fire.seats])
    flat = origin.to_map(rows)
    near = np.linalg.norm(flat, axis=1) < SITE_RADIUS_M
    owners, rows, flat = owners[near], rows[near], flat[near]
    if not len(owners):
        return

    def column(field: str) -> np.ndarray:
        return np.array([getattr(fire, field) for fire in fires])[owners]

    # Times ahead of the clock are of unknown age: they are put as far behind it.
    ahead_s = max(float(rows[:, 4].max()) - now_s, 0)
    back_s = ahead_s + min(ahead_s, REALERT_S)
    positions = np.column_stack([flat, rows[:, 2] - (origin.amsl_m or 0)])
    points = BurningPoints.at(positions, rows[:, 4] - back_s)
    points.radii_m, points.covariances = rows[:, 3], column("covariance").reshape(-1, 3, 3)
    # A height above another take-off point says little here.
    lost = ~column("amsl") | (origin.amsl_m is None)
    points.positions[lost, 2] = np.nan_to_num(terrain.heights(flat[lost]))
    points.covariances[lost, 2, 2] += terrain.sigmas(flat[lost]) ** 2

    for index in np.unique(owners):
        fire = fires[index]
        if fire.dismissed_radius_m is not None:
            into.list.dismissed[fire.id] = fire.dismissed_radius_m
        if fire.burnt is not None:
            rings = [shapely.Polygon(origin.to_map(np.array(ring))) for ring in fire.burnt]
            burnt = BurntGround([ring.buffer(0) for ring in rings])
            line = Line(fire.first_s - back_s, fire.id, 0, False, fire.vetoed, fire.out, burnt)
            own = points[owners == index]
            above = own.positions + (0, 0, SEEN_FROM_M)
            into.long.extend(into.long.new(line), own, above, seen_s=BURNT_S)
    seats = into.small.new_seats(column("kind"), points.positions, 0.0)
    seats.covariances, seats.radii_m, seats.last_s = points.covariances, rows[:, 3], points.last_s
    seats.fire_ids, seats.first_s = column("id"), column("first_s") - back_s
    seats.vetoed, seats.out = column("vetoed"), column("out")
    seats = seats[np.array([fire.burnt is None for fire in fires])[owners]]
    into.small.seats = into.small.seats.joined(seats)
    into.settle(0.0, 0.0)
