"""Small fires: seats from sightings, and fires from seats."""

from collections.abc import Callable, Iterable

import numpy as np

from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.geometry.points import components, pairs_within, within
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.localization.localizer import MAX_FRAME_S
from fire_tracking.localization.sighting import Sighting
from fire_tracking.localization.track_rays import TrackRays
from fire_tracking.mapping.coverage import seen_well
from fire_tracking.mapping.fire import BurningPoints, Fire, confidence
from fire_tracking.mapping.fire_list import FireList
from fire_tracking.mapping.seats import SAME_M, Seats
from fire_tracking.mapping.travel import Travel

# An unconfirmed seat is forgotten after this long unseen.
TENTATIVE_S = 20.0
SMOKE_PARALLAX_RAD = np.radians(12)
# Smoke this near a flame or other smoke is the same fire's.
SMOKE_LINK_M = 80.0
# Where smoke is first put when its ray meets no ground.
SMOKE_GUESS_M = 1000.0
# Seats of one fire stay one until this many times the linking distance apart.
STICKINESS = 1.6
# A clear, close view without flame takes this share of its time from a candidate's evidence.
CLEAR_WEIGHT = 0.15
# What travels is held at this share of the evidence that would confirm it.
TRAVELLING_SHARE = 0.1
MAX_CANDIDATES = 50


class SeatMap:
    def __init__(self, settings: GroundSettings, fires: FireList) -> None:
        self.settings, self.list, self.seats, self.last_key = settings, fires, Seats.none(), 0
        self.seat_of_track: dict[int, int] = {}
        self._travel, self._updated_s = Travel(), -np.inf

    def settle(self, added_sigma_m: float, back_s: float) -> None:
        self.seats.settle(added_sigma_m)
        self.seats.first_s -= back_s
        self.seats.last_s -= back_s
        self.seat_of_track, self._travel, self._updated_s = {}, Travel(), -np.inf
        self.describe(set(self.seats.fire_ids.tolist()) - {0})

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

    def update(
        self, sighting: Sighting, seen: TrackRays, near_a_line: Callable[[Floats, Floats], Flags]
    ) -> Ints:
        """Takes some of the sighting's rays, and gives the key of each one's seat, or -1."""
        known, now_s = self.seat_of_track, sighting.time_s
        self.seat_of_track = {i: known[i] for i in sighting.track_ids.tolist() if i in known}
        keys = self._observe(sighting, seen) if len(seen) else np.empty(0, int)
        seats, step_s = self.seats, min(now_s - self._updated_s, MAX_FRAME_S)
        self._updated_s, (rows,) = now_s, np.isin(seats.keys, keys).nonzero()
        proven = self._confirmed(rows)
        # New flames or smoke beside a line are part of it, and no fire of their own.
        new = proven[seats.fire_ids[proven] == 0]
        link_m = np.where(seats.kinds[new] == Kind.FIRE, self.settings.link_m, SMOKE_LINK_M)
        self.regroup(np.setdiff1d(proven, new[near_a_line(seats.positions[new], link_m)]))
        (missed,) = ((seats.fire_ids == 0) & ~np.isin(seats.keys, keys)).nonzero()
        clear = missed[seen_well(sighting.pose, seats.positions[missed], sighting.clear_width_px)]
        seats.seen_s[clear] = np.maximum(seats.seen_s[clear] - CLEAR_WEIGHT * step_s, 0)
        stale = (seats.fire_ids == 0) & (now_s - seats.last_s > TENTATIVE_S)
        if stale.any():
            self.seats = seats[~stale]
        return keys

    def candidates(self) -> list[Fire]:
        """Unconfirmed flames that have some evidence and are not beside a fire."""
        seats = self.seats
        (rows,) = (
            (seats.fire_ids == 0) & (seats.kinds == Kind.FIRE) & (seats.seen_s > 0)
        ).nonzero()
        rows = rows[np.argsort(-seats.seen_s[rows], kind="stable")[:MAX_CANDIDATES]]
        fires = seats.positions[seats.fire_ids > 0]
        rows = rows[~within(seats.positions[rows], fires, self.settings.link_m)]
        return [_fire(0, seats, row[None], self.settings.confirm_s) for row in rows]

    def _observe(self, sighting: Sighting, seen: TrackRays) -> Ints:
        terrain, sigma_rad = sighting.terrain, sighting.sigma_rad
        travels = self._travel.judge(sighting, seen, self.settings.max_range_m)
        rows = self.seats.choose(seen, self.rows_of(seen.track_ids), sigma_rad)
        self._found_seats(seen, rows, terrain, float(seen.last_s.max()))
        seats, placed = self.seats, rows >= 0
        # What travels is no evidence for a new fire, and does not move a confirmed one.
        placed[placed] = ~(travels[placed] & (seats.fire_ids[rows[placed]] > 0))
        keys = np.full(len(rows), -1)
        keys[placed] = seats.keys[rows[placed]]
        self.seat_of_track |= dict(zip(seen.track_ids.tolist(), keys.tolist(), strict=True))
        seats.observe(rows[placed], seen[placed], sigma_rad, sighting.sigma_m)
        seats.seen_s[rows[placed & travels]] = TRAVELLING_SHARE * self.settings.confirm_s
        rows = np.unique(rows[placed])
        seats.refine(rows, terrain, self.settings)
        seats.trusted[rows] = not sighting.pose.fix.dead_reckoning
        return keys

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
        now_s = float(seats.last_s[rows].max())
        burning = {fire_id for fire_id in before if self.list.is_burning(fire_id, now_s)}
        taken: dict[int, bool] = {}
        for group in sorted(groups, key=lambda group: seats.first_s[group].min()):
            ids = set(seats.fire_ids[group].tolist()) - {0} - taken.keys()
            fire_id = self.list.join(ids) if ids else self.list.new_id()
            seats.fire_ids[group] = fire_id
            taken[fire_id] = not ids & burning and bool(np.isin(group, rows).any())
        for fire_id, alert in sorted(taken.items()):
            self.describe([fire_id], alert)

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
        a, b = pairs_within(positions, 2 * STICKINESS * reach_m.max())
        together = (seats.fire_ids[a] == seats.fire_ids[b]) & (seats.fire_ids[a] > 0)
        limit_m = (reach_m[a] + reach_m[b]) * np.where(together, STICKINESS, 1)
        linked = (np.linalg.norm(positions[a] - positions[b], axis=1) < limit_m) & (
            flame[a] == flame[b]
        )
        labels = components(len(positions), a[linked], b[linked])
        return [(labels == label).nonzero()[0] for label in range(labels.max() + 1)]

    def describe(self, fire_ids: Iterable[int], alert: bool = False) -> None:
        for fire_id in fire_ids:
            (rows,) = (self.seats.fire_ids == fire_id).nonzero()
            self.list.put(_fire(fire_id, self.seats, rows, self.settings.confirm_s), alert)


def _fire(fire_id: int, seats: Seats, rows: Ints, confirm_s: float) -> Fire:
    positions, radii_m, covariances = (
        seats.positions[rows],
        seats.radii_m[rows],
        seats.covariances[rows],
    )
    # The best-known seats count for most. They share their errors, so the covariance is a mean.
    weights = 1 / (covariances[:, 0, 0] + covariances[:, 1, 1] + 1e-9) ** 2
    weights /= weights.sum()
    position, last_s = weights @ positions, seats.last_s[rows]
    # The middle of a ring, or of a bent row, does not burn.
    outside_m = np.linalg.norm((positions - position)[:, :2], axis=1) - radii_m
    if outside_m.min() > SAME_M / 2:
        position = positions[outside_m.argmin()]
    points = BurningPoints.at(positions, last_s)
    points.covariances, points.radii_m, points.keys = covariances, radii_m, seats.keys[rows]
    return Fire(
        id=fire_id,
        kind=Kind(seats.kinds[rows[0]]),
        position=position,
        covariance=np.tensordot(weights, covariances, 1),
        points=points,
        confidence=confidence(float(seats.seen_s[rows].max()), confirm_s, fire_id > 0),
        first_s=float(seats.first_s[rows].min()),
        last_s=float(last_s.max()),
        trusted=bool(seats.trusted[rows[last_s.argmax()]]),
        vetoed=bool(seats.vetoed[rows].any()),
        out=bool(seats.out[rows].all()),
    )
