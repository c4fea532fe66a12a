"""The fire map in geographic terms, which outlast any one flight's `map`."""

import numpy as np
from pydantic import BaseModel, Field

from fire_perception.observation import Kind
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.mapping.fire import Fire
from fire_tracking.mapping.fire_map import REALERT_S, FireMap

# Fires farther from the origin belong to another site.
SITE_RADIUS_M = 20_000.0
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

    def is_old(self, now_s: float) -> bool:
        return now_s - max(seat[-1] for seat in self.seats) > ARCHIVE_S


def stored(fire: Fire, origin: Origin) -> StoredFire:
    points = fire.points
    heights = points.positions[:, 2] + (origin.amsl_m or 0)
    rest = np.column_stack([heights, points.radii_m, points.last_s]).round(2)
    return StoredFire(
        id=fire.id,
        kind=fire.kind,
        seats=np.hstack([origin.to_lonlat(points.positions).round(8), rest]).tolist(),
        amsl=origin.amsl_m is not None,
        covariance=fire.covariance.ravel().tolist(),
        first_s=fire.first_s,
        vetoed=fire.vetoed,
        out=fire.out,
    )


def restore(
    fires: list[StoredFire], into: FireMap, origin: Origin, terrain: Terrain, now_s: float
) -> None:
    """Adds the recent fires of this site, under their old ids and without an alert."""
    fires = [fire for fire in fires if not fire.is_old(now_s)]
    if not fires:
        return
    owners = [fire for fire in fires for _ in fire.seats]
    rows = np.array([seat for fire in fires for seat in fire.seats])
    flat = origin.to_map(rows)
    near = np.linalg.norm(flat, axis=1) < SITE_RADIUS_M
    owners, rows, flat = (
        [f for f, keep in zip(owners, near, strict=True) if keep],
        rows[near],
        flat[near],
    )
    if not owners:
        return
    positions = np.column_stack([flat, rows[:, 2] - (origin.amsl_m or 0)])
    seats = into.new_seats(np.array([fire.kind for fire in owners]), positions, 0.0)
    seats.covariances = np.array([fire.covariance for fire in owners]).reshape(-1, 3, 3)
    # A height above another take-off point says little here.
    (lost,) = np.array([not (fire.amsl and origin.amsl_m is not None) for fire in owners]).nonzero()
    seats.positions[lost, 2] = np.nan_to_num(terrain.heights(flat[lost]))
    seats.covariances[lost, 2, 2] += terrain.sigmas(flat[lost]) ** 2
    seats.radii_m, seats.last_s = rows[:, 3], rows[:, 4]
    seats.fire_ids = np.array([fire.id for fire in owners])
    seats.first_s = np.array([fire.first_s for fire in owners])
    # Times ahead of the clock are of unknown age: they are put as far behind it.
    ahead_s = max(float(seats.last_s.max()) - now_s, 0)
    seats.first_s -= ahead_s + min(ahead_s, REALERT_S)
    seats.last_s -= ahead_s + min(ahead_s, REALERT_S)
    seats.vetoed = np.array([fire.vetoed for fire in owners])
    seats.out = np.array([fire.out for fire in owners])
    seats.settle(0.0)
    into.seats = into.seats.joined(seats)
    into.describe(set(seats.fire_ids.tolist()))
