"""The fire map: seats from sightings, and fires from seats."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.localization.sightings import Sightings
from fire_tracking.mapping.fire import Fire
from fire_tracking.mapping.seats import SAME_M, Seats

# An unconfirmed seat is forgotten after this long unseen.
TENTATIVE_S = 20.0
SMOKE_PARALLAX_RAD = np.radians(12)
# Smoke this near a flame or other smoke is the same fire's.
SMOKE_LINK_M = 80.0
# Where smoke is first put when its ray meets no ground.
SMOKE_GUESS_M = 1000.0
# Seats of one fire stay one until this many times the linking distance apart.
STICKINESS = 1.6


@dataclass
class Changes:
    alerts: list[Fire] = field(default_factory=list)
    # Fires that changed, and ids that are gone because they joined an older fire.
    updated: set[int] = field(default_factory=set)
    merged: dict[int, int] = field(default_factory=dict)


class FireMap:
    def __init__(self, settings: GroundSettings) -> None:
        self.settings, self.seats = settings, Seats.none()
        self.fires: dict[int, Fire] = {}
        self.changes = Changes()
        self.seat_of_track: dict[int, int] = {}
        self.last_key = self.last_id = 0

    def rows_of(self, track_ids: Ints) -> Ints:
        """The row of each track's seat, or -1."""
        keys = np.array([self.seat_of_track.get(track, -1) for track in track_ids.tolist()], int)
        if not len(self.seats):
            return np.full(len(keys), -1)
        rows = np.minimum(self.seats.keys.searchsorted(keys), len(self.seats) - 1)
        return np.where(self.seats.keys[rows] == keys, rows, -1)

    def new_seats(self, kinds: Ints, places: Floats, now_s: float) -> Seats:
        keys = self.last_key + 1 + np.arange(len(kinds))
        self.last_key += len(kinds)
        return Seats.at(keys, kinds, places, now_s)

    def update(
        self, seen: Sightings, terrain: Terrain, sigma_rad: float, sigma_m: float, trusted: bool
    ) -> Ints:
        """Takes one window's sightings, and gives the key of each one's seat, or -1."""
        if not len(seen):
            return np.empty(0, int)
        now_s = float(seen.last_s.max())
        rows = self.seats.choose(seen, self.rows_of(seen.track_ids), sigma_rad)
        self._found_seats(seen, rows, terrain, now_s)
        seats, placed = self.seats, rows >= 0
        keys = np.full(len(rows), -1)
        keys[placed] = seats.keys[rows[placed]]
        self.seat_of_track |= dict(zip(seen.track_ids.tolist(), keys.tolist(), strict=True))
        seats.observe(rows[placed], seen[placed], sigma_rad, sigma_m)
        rows = np.unique(rows[placed])
        seats.refine(rows, terrain, self.settings)
        seats.trusted[rows] = trusted
        self.regroup(self._confirmed(rows))
        stale = (seats.fire_ids == 0) & (now_s - seats.last_s > TENTATIVE_S)
        if stale.any():
            self.seats = seats[~stale]
        return keys

    def keep_tracks(self, track_ids: Ints) -> None:
        known = self.seat_of_track
        self.seat_of_track = {track: known[track] for track in track_ids.tolist() if track in known}

    def mark(self, fire_id: int, *, out: bool | None = None, vetoed: bool | None = None) -> None:
        """The operator's word on a fire. One that is out must prove itself again to relight."""
        rows = self.seats.fire_ids == fire_id
        if out is not None:
            self.seats.out[rows], self.seats.seen_s[rows] = out, 0
        if vetoed is not None:
            self.seats.vetoed[rows] = vetoed
        self.describe([fire_id])

    def _found_seats(self, seen: Sightings, rows: Ints, terrain: Terrain, now_s: float) -> None:
        """Gives a new seat to each sighting that has none and meets the ground."""
        (new,) = (rows < 0).nonzero()
        if not len(new):
            return
        cameras, rays, limit_m = seen.cameras[new], seen.rays[new], self.settings.max_range_m
        ranges = terrain.ranges(cameras.mean(0), rays, limit_m)
        ranges[np.isnan(ranges) & (seen.kinds[new] == Kind.SMOKE)] = SMOKE_GUESS_M
        hit = np.isfinite(ranges)
        places = (cameras + rays * ranges[:, None])[hit]
        if len(places):
            rows[new[hit]] = len(self.seats) + np.arange(len(places))
            fresh = self.new_seats(seen.kinds[new[hit]], places, now_s)
            fresh.first_s = (seen.last_s - seen.seen_s)[new[hit]]
            self.seats = self.seats.joined(fresh)

    def _confirmed(self, rows: Ints) -> Ints:
        seats, settings = self.seats, self.settings
        proven = seats.seen_s[rows] >= settings.confirm_s
        (smoke,) = (seats.kinds[rows] == Kind.SMOKE).nonzero()
        flames = seats.places[(seats.kinds == Kind.FIRE) & ~seats.out, :2]
        for i in smoke:
            row = rows[i]
            crossed = seats.parallax_rad(rows[i : i + 1])[0] >= SMOKE_PARALLAX_RAD
            alone = not (
                np.linalg.norm(flames - seats.places[row, :2], axis=1) < SMOKE_LINK_M
            ).any()
            proven[i] = crossed and alone and seats.seen_s[row] >= settings.smoke_confirm_s
        return rows[proven | ((seats.fire_ids[rows] > 0) & ~seats.out[rows])]

    def regroup(self, rows: Ints) -> None:
        """Works out again which seats make up the fires in and around `rows`."""
        if not len(rows):
            return
        seats = self.seats
        seats.out[rows] = False
        members = self._neighbourhood(rows)
        groups = [members[group] for group in self._linked(seats[members])]
        before = set(seats.fire_ids[members].tolist()) - {0}
        taken: set[int] = set()
        for group in sorted(groups, key=lambda group: seats.first_s[group].min()):
            ids = set(seats.fire_ids[group].tolist()) - {0} - taken
            if not ids:
                self.last_id += 1
            fire_id = min(ids, default=self.last_id)
            self.changes.merged |= dict.fromkeys(ids - {fire_id}, fire_id)
            seats.fire_ids[group] = fire_id
            taken.add(fire_id)
        burning = {fire_id for fire_id in before if not self.fires[fire_id].out}
        for fire_id in taken:
            self.changes.merged.pop(fire_id, None)
        self.describe(before | taken)
        lit = (self.fires[fire_id] for fire_id in sorted(taken - burning))
        self.changes.alerts += [fire for fire in lit if not fire.out]

    def _neighbourhood(self, rows: Ints) -> Ints:
        """`rows`, with all the seats of their own fires and of fires within reach of them."""
        seats = self.seats
        reach_m = SMOKE_LINK_M + self.settings.link_m * STICKINESS + 2 * seats.radii_m[rows].max()
        low, high = seats.places[rows, :2].min(0) - reach_m, seats.places[rows, :2].max(0) + reach_m
        near = ((seats.places[:, :2] > low) & (seats.places[:, :2] < high)).all(1)
        included = np.isin(seats.fire_ids, seats.fire_ids[near & (seats.fire_ids > 0)])
        included[rows] = True
        return included.nonzero()[0]

    def _linked(self, seats: Seats) -> list[Ints]:
        places, flame = seats.places[:, :2], seats.kinds == Kind.FIRE
        reach_m = np.where(
            flame, seats.radii_m + max(self.settings.link_m, SAME_M) / 2, SMOKE_LINK_M / 2
        )
        a, b = KDTree(places).query_pairs(2 * STICKINESS * reach_m.max(), output_type="ndarray").T
        together = (seats.fire_ids[a] == seats.fire_ids[b]) & (seats.fire_ids[a] > 0)
        limit_m = (reach_m[a] + reach_m[b]) * np.where(together, STICKINESS, 1)
        linked = (np.linalg.norm(places[a] - places[b], axis=1) < limit_m) & (flame[a] == flame[b])
        graph = coo_array((np.ones(linked.sum()), (a[linked], b[linked])), shape=(len(places),) * 2)
        count, labels = connected_components(graph, directed=False)
        return [(labels == label).nonzero()[0] for label in range(count)]

    def describe(self, fire_ids: Iterable[int]) -> None:
        for fire_id in fire_ids:
            (rows,) = (self.seats.fire_ids == fire_id).nonzero()
            self.changes.updated.add(fire_id)
            if len(rows):
                self.fires[fire_id] = _fire(fire_id, self.seats, rows)
            else:
                self.fires.pop(fire_id, None)


def _fire(fire_id: int, seats: Seats, rows: Ints) -> Fire:
    places, radii_m, covariances = seats.places[rows], seats.radii_m[rows], seats.covariances[rows]
    # The best-known seats count for most. They share their errors, so the covariance is a mean.
    weights = 1 / (covariances[:, 0, 0] + covariances[:, 1, 1] + 1e-9) ** 2
    weights /= weights.sum()
    place, last_s = weights @ places, seats.last_s[rows]
    return Fire(
        id=fire_id,
        kind=Kind(seats.kinds[rows[0]]),
        place=place,
        covariance=np.tensordot(weights, covariances, 1),
        radius_m=float(np.max(np.linalg.norm(places[:, :2] - place[:2], axis=1) + radii_m)),
        first_s=float(seats.first_s[rows].min()),
        last_s=float(last_s.max()),
        trusted=bool(seats.trusted[rows[last_s.argmax()]]),
        vetoed=bool(seats.vetoed[rows].any()),
        out=bool(seats.out[rows].all()),
        seats=np.column_stack([places, radii_m, last_s, seats.keys[rows]]),
    )
