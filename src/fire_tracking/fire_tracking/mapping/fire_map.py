"""The fire map: seats from sightings, and fires from seats."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.localization.sighting import Sighting
from fire_tracking.localization.track_rays import TrackRays
from fire_tracking.mapping.fire import Action, BurningPoints, Fire, OperatorCommand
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
# Flames where none were seen for this long are news, and raise an alert again.
REALERT_S = 6 * 3600.0


class FireMap:
    def __init__(self, settings: GroundSettings, last_id: int) -> None:
        self.settings, self.last_key, self.last_id = settings, 0, last_id
        self.alerts: list[Fire] = []
        # By each id that is gone, the older fire that it joined.
        self.merged: dict[int, int] = {}
        self.seat_of_track: dict[int, int] = {}
        self.clear()

    def clear(self) -> None:
        self.seats = Seats.none()
        self.fires: dict[int, Fire] = {}

    def settle(self, added_sigma_m: float, back_s: float) -> None:
        """After a jump of `map`, or a step of the clock, which all times then take too."""
        self.seats.settle(added_sigma_m)
        self.seats.first_s -= back_s
        self.seats.last_s -= back_s
        self.seat_of_track = {}
        self.describe(list(self.fires))

    def rows_of(self, track_ids: Ints) -> Ints:
        """The row of each track's seat, or -1."""
        keys = np.array([self.seat_of_track.get(track, -1) for track in track_ids.tolist()], int)
        if not len(self.seats):
            return np.full(len(keys), -1)
        rows = np.minimum(self.seats.keys.searchsorted(keys), len(self.seats) - 1)
        return np.where(self.seats.keys[rows] == keys, rows, -1)

    def new_seats(self, kinds: Ints, positions: Floats, now_s: float) -> Seats:
        keys = self.last_key + 1 + np.arange(len(kinds))
        self.last_key += len(kinds)
        return Seats.at(keys, kinds, positions, now_s)

    def update(self, sighting: Sighting) -> Ints:
        """Gives the key of each ray's seat, or -1."""
        seen, terrain, sigma_rad = sighting.rays, sighting.terrain, sighting.sigma_rad
        known = self.seat_of_track
        self.seat_of_track = {i: known[i] for i in sighting.track_ids.tolist() if i in known}
        if not len(seen):
            return np.empty(0, int)
        now_s = float(seen.last_s.max())
        rows = self.seats.choose(seen, self.rows_of(seen.track_ids), sigma_rad)
        self._found_seats(seen, rows, terrain, now_s)
        seats, placed = self.seats, rows >= 0
        keys = np.full(len(rows), -1)
        keys[placed] = seats.keys[rows[placed]]
        self.seat_of_track |= dict(zip(seen.track_ids.tolist(), keys.tolist(), strict=True))
        seats.observe(rows[placed], seen[placed], sigma_rad, sighting.sigma_m)
        rows = np.unique(rows[placed])
        seats.refine(rows, terrain, self.settings)
        seats.trusted[rows] = not sighting.pose.fix.dead_reckoning
        self.regroup(self._confirmed(rows))
        stale = (seats.fire_ids == 0) & (now_s - seats.last_s > TENTATIVE_S)
        if stale.any():
            self.seats = seats[~stale]
        return keys

    def apply(self, command: OperatorCommand) -> None:
        """A fire that is out must prove itself again to relight."""
        rows = self.seats.fire_ids == command.fire_id
        if command.action == Action.DECLARE_OUT:
            self.seats.out[rows], self.seats.seen_s[rows] = True, 0
        else:
            self.seats.vetoed[rows] = command.action == Action.VETO
        self.describe([command.fire_id])

    def _found_seats(self, seen: TrackRays, rows: Ints, terrain: Terrain, now_s: float) -> None:
        """Gives a new seat to each sighting that has none and meets the ground."""
        (new,) = (rows < 0).nonzero()
        if not len(new):
            return
        cameras, rays, limit_m = seen.cameras[new], seen.rays[new], self.settings.max_range_m
        ranges = terrain.ranges(cameras.mean(0), rays, limit_m)
        ranges[np.isnan(ranges) & (seen.kinds[new] == Kind.SMOKE)] = SMOKE_GUESS_M
        hit = np.isfinite(ranges)
        positions = (cameras + rays * ranges[:, None])[hit]
        if len(positions):
            rows[new[hit]] = len(self.seats) + np.arange(len(positions))
            fresh = self.new_seats(seen.kinds[new[hit]], positions, now_s)
            fresh.first_s = (seen.last_s - seen.seen_s)[new[hit]]
            self.seats = self.seats.joined(fresh)

    def _confirmed(self, rows: Ints) -> Ints:
        seats, settings = self.seats, self.settings
        proven = seats.seen_s[rows] >= settings.confirm_s
        (smoke,) = (seats.kinds[rows] == Kind.SMOKE).nonzero()
        flames = seats.positions[(seats.kinds == Kind.FIRE) & ~seats.out, :2]
        for i in smoke:
            row = rows[i]
            crossed = seats.parallax_rad(rows[i : i + 1])[0] >= SMOKE_PARALLAX_RAD
            alone = not (
                np.linalg.norm(flames - seats.positions[row, :2], axis=1) < SMOKE_LINK_M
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
            self.merged |= dict.fromkeys(ids - {fire_id}, fire_id)
            seats.fire_ids[group] = fire_id
            taken.add(fire_id)
        since_s = seats.last_s[rows].max() - REALERT_S
        burning = {i for i in before if not self.fires[i].out and self.fires[i].last_s > since_s}
        for fire_id in taken:
            self.merged.pop(fire_id, None)
        self.describe(before | taken)
        lit = (self.fires[fire_id] for fire_id in sorted(taken - burning))
        self.alerts += [fire for fire in lit if not fire.out and fire.last_s > since_s]

    def _neighbourhood(self, rows: Ints) -> Ints:
        """`rows`, with all the seats of their own fires and of fires within reach of them."""
        seats = self.seats
        reach_m = SMOKE_LINK_M + self.settings.link_m * STICKINESS + 2 * seats.radii_m[rows].max()
        low, high = (
            seats.positions[rows, :2].min(0) - reach_m,
            seats.positions[rows, :2].max(0) + reach_m,
        )
        near = ((seats.positions[:, :2] > low) & (seats.positions[:, :2] < high)).all(1)
        included = np.isin(seats.fire_ids, seats.fire_ids[near & (seats.fire_ids > 0)])
        included[rows] = True
        return included.nonzero()[0]

    def _linked(self, seats: Seats) -> list[Ints]:
        positions, flame = seats.positions[:, :2], seats.kinds == Kind.FIRE
        reach_m = np.where(
            flame, seats.radii_m + max(self.settings.link_m, SAME_M) / 2, SMOKE_LINK_M / 2
        )
        a, b = (
            KDTree(positions).query_pairs(2 * STICKINESS * reach_m.max(), output_type="ndarray").T
        )
        together = (seats.fire_ids[a] == seats.fire_ids[b]) & (seats.fire_ids[a] > 0)
        limit_m = (reach_m[a] + reach_m[b]) * np.where(together, STICKINESS, 1)
        linked = (np.linalg.norm(positions[a] - positions[b], axis=1) < limit_m) & (
            flame[a] == flame[b]
        )
        graph = coo_array(
            (np.ones(linked.sum()), (a[linked], b[linked])), shape=(len(positions),) * 2
        )
        count, labels = connected_components(graph, directed=False)
        return [(labels == label).nonzero()[0] for label in range(count)]

    def describe(self, fire_ids: Iterable[int]) -> None:
        for fire_id in fire_ids:
            (rows,) = (self.seats.fire_ids == fire_id).nonzero()
            if len(rows):
                self.fires[fire_id] = _fire(fire_id, self.seats, rows)
            else:
                self.fires.pop(fire_id, None)


def _fire(fire_id: int, seats: Seats, rows: Ints) -> Fire:
    positions, radii_m, covariances = (
        seats.positions[rows],
        seats.radii_m[rows],
        seats.covariances[rows],
    )
    # The best-known seats count for most. They share their errors, so the covariance is a mean.
    weights = 1 / (covariances[:, 0, 0] + covariances[:, 1, 1] + 1e-9) ** 2
    weights /= weights.sum()
    position, last_s = weights @ positions, seats.last_s[rows]
    return Fire(
        id=fire_id,
        kind=Kind(seats.kinds[rows[0]]),
        position=position,
        covariance=np.tensordot(weights, covariances, 1),
        radius_m=float(np.max(np.linalg.norm(positions[:, :2] - position[:2], axis=1) + radii_m)),
        first_s=float(seats.first_s[rows].min()),
        last_s=float(last_s.max()),
        trusted=bool(seats.trusted[rows[last_s.argmax()]]),
        vetoed=bool(seats.vetoed[rows].any()),
        out=bool(seats.out[rows].all()),
        points=BurningPoints(positions, radii_m, last_s, seats.keys[rows]),
    )
