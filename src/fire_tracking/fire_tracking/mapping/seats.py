"""Seats of fire: patches of ground, a few metres across, where flame or smoke has been seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.columns import Columns
from fire_tracking.geometry import triangulation
from fire_tracking.geometry.lens import unit
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.geometry.triangulation import (
    AIM,
    CAMERA,
    SIGMA_M,
    SIGMA_RAD,
    TIME_S,
    VIEW_WIDTH,
    WEIGHT,
)
from fire_tracking.localization.track_rays import TrackRays

VIEWS = 12
# Attitude noise is taken to hold for this long, so a window counts as so many looks.
NOISE_TIME_S = 0.25
# A plume's foot is vague, and may stand well above the ground.
SMOKE_SIGMA_RAD, SMOKE_HEIGHT_SIGMA_M = 0.06, 25.0
# Squared sigmas: within the first a track may join a seat; past the second it has moved on.
JOIN_GATE, LEAVE_GATE = 11.0, 16.0
# Seats closer than this are the same.
SAME_M = 3.0


@dataclass
class Seats(Columns):
    keys: Ints
    kinds: Ints
    # 0 until the seat is confirmed.
    fire_ids: Ints
    positions: Floats
    covariances: Floats
    radii_m: Floats
    views: Floats
    prior_positions: Floats
    prior_information: Floats
    seen_s: Floats
    first_s: Floats
    last_s: Floats
    # Seen since the last restart or estimator reset, with a position that was not dead reckoned.
    trusted: Flags
    vetoed: Flags
    out: Flags

    @classmethod
    def at(cls, keys: Ints, kinds: Ints, positions: Floats, now_s: float) -> "Seats":
        count = len(keys)
        return cls(
            keys=keys,
            kinds=kinds,
            fire_ids=np.zeros(count, np.int64),
            positions=positions,
            covariances=np.zeros((count, 3, 3)),
            radii_m=np.zeros(count),
            views=np.zeros((count, VIEWS, VIEW_WIDTH)),
            prior_positions=positions.copy(),
            prior_information=np.zeros((count, 3, 3)),
            seen_s=np.zeros(count),
            first_s=np.full(count, now_s),
            last_s=np.full(count, now_s),
            trusted=np.zeros(count, bool),
            vetoed=np.zeros(count, bool),
            out=np.zeros(count, bool),
        )

    @classmethod
    def none(cls) -> "Seats":
        return cls.at(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3)), 0.0)

    def settle(self, added_sigma_m: float) -> None:
        """Keeps each position but not its views, which belong to a frame that no longer holds."""
        self.covariances = self.covariances + np.eye(3) * added_sigma_m**2
        self.prior_positions = self.positions.copy()
        # Doubled, because the next views may share this estimate's errors.
        self.prior_information = np.linalg.inv(2 * self.covariances + np.eye(3) * 1e-6)
        self.views[:], self.trusted[:] = 0, False

    def observe(self, rows: Ints, seen: TrackRays, sigma_rad: float, sigma_m: float) -> None:
        distance_m = np.linalg.norm(self.positions[rows] - seen.cameras, axis=1)
        views = np.empty((len(rows), VIEW_WIDTH))
        views[:, CAMERA], views[:, AIM] = (
            seen.cameras,
            seen.cameras + seen.rays * distance_m[:, None],
        )
        views[:, WEIGHT] = np.clip(seen.seen_s / NOISE_TIME_S, 1, 2)
        views[:, SIGMA_RAD], views[:, SIGMA_M] = angular_sigmas(seen, sigma_rad), sigma_m
        views[:, TIME_S] = seen.last_s - seen.seen_s / 2
        # Where two tracks share a seat, the last one's view stands for both.
        self.views[rows] = _with_view(self.views[rows], views, self.positions[rows])
        share = seen.seen_s / (np.minimum(self.seen_s[rows], 5) + seen.seen_s + 1e-9)
        share[self.radii_m[rows] == 0] = 1
        self.radii_m[rows] += share * (seen.half_widths_rad * distance_m - self.radii_m[rows])
        self.seen_s[rows] += seen.seen_s
        self.last_s[rows] = seen.last_s

    def refine(self, rows: Ints, terrain: Terrain, settings: GroundSettings) -> None:
        if not len(rows):
            return
        smoke = self.kinds[rows] == Kind.SMOKE
        sigmas_m = np.hypot(terrain.sigmas(self.positions[rows, :2]), smoke * SMOKE_HEIGHT_SIGMA_M)
        priors = triangulation.Priors(self.prior_positions[rows], self.prior_information[rows])
        self.positions[rows], self.covariances[rows] = triangulation.solve(
            self.positions[rows],
            self.last_s[rows],
            self.views[rows],
            priors,
            terrain,
            sigmas_m,
            settings,
        )

    def parallax_rad(self, rows: Ints) -> Floats:
        """The widest angle between two compass bearings of each."""
        views = self.views[rows]
        sight = unit(views[..., AIM][..., :2] - views[..., CAMERA][..., :2])
        used = views[..., WEIGHT] > 0
        cosines = np.where(used[:, None] & used[..., None], sight @ sight.transpose(0, 2, 1), 1)
        return np.arccos(np.clip(cosines.min((1, 2), initial=1), -1, 1))

    def misfits(self, rows: Ints, seen: TrackRays, sigma_rad: float) -> tuple[Floats, Floats]:
        """How far each ray passes from the seat in the same row: in squared sigmas, and in
        metres.
        """
        offset = self.positions[rows] - seen.cameras
        along_m = np.sum(offset * seen.rays, axis=1)
        miss = offset - seen.rays * along_m[:, None]
        noise_m2 = (angular_sigmas(seen, sigma_rad) * along_m) ** 2 / 2 + (
            self.radii_m[rows] / 2
        ) ** 2
        # Any distance along the ray is as good as another.
        free = seen.rays[:, :, None] * seen.rays[:, None] * 1e8
        covariance = self.covariances[rows] + free + np.eye(3) * (noise_m2[:, None, None] + 0.01)
        sigmas2 = np.sum(miss * np.linalg.solve(covariance, miss[..., None])[..., 0], axis=1)
        return np.where(along_m > 0, sigmas2, np.inf), np.linalg.norm(miss, axis=1)

    def choose(self, seen: TrackRays, held: Ints, sigma_rad: float) -> Ints:
        """The row that each sighting belongs to, or -1. `held` is its track's row so far, or -1."""
        rows = held.copy()
        (kept,) = (held >= 0).nonzero()
        rows[kept[self.misfits(held[kept], seen[kept], sigma_rad)[0] > LEAVE_GATE]] = -1
        (free,) = (rows < 0).nonzero()
        if not len(free) or not len(self):
            return rows
        offset = self.positions - seen.cameras[free[0]]
        near = seen.rays[free] @ offset.T > np.cos(0.4) * np.linalg.norm(offset, axis=1)
        i, j = np.nonzero(near & (seen.kinds[free, None] == self.kinds))
        sigmas2, miss_m = self.misfits(j, seen[free[i]], sigma_rad)
        # A seat that another track is on takes a second only if that is right beside it.
        shared = np.isin(j, rows)
        close = miss_m < np.maximum(SAME_M, self.radii_m[j])
        allowed = (sigmas2 < JOIN_GATE) & (~shared | close | (self.kinds[j] == Kind.SMOKE))
        candidates, column = np.unique(j[allowed], return_inverse=True)
        fit = np.zeros((len(free), len(candidates)))
        fit[i[allowed], column] = JOIN_GATE - sigmas2[allowed]
        a, b = linear_sum_assignment(fit, maximize=True)
        good = fit[a, b] > 0
        rows[free[a[good]]] = candidates[b[good]]
        return rows


def angular_sigmas(seen: TrackRays, sigma_rad: float) -> Floats:
    return np.hypot(sigma_rad, (seen.kinds == Kind.SMOKE) * SMOKE_SIGMA_RAD)


def _with_view(views: Floats, new: Floats, positions: Floats) -> Floats:
    """Adds a view to each row. A full row merges its two most alike, keeping the spread of
    angle and time.
    """
    views = np.concatenate([views, new[:, None]], axis=1)
    sight, empty = unit(positions[:, None] - views[..., CAMERA]), views[..., WEIGHT] == 0
    apart_s = views[..., TIME_S, None] - views[:, None, :, TIME_S]
    alike = sight @ sight.transpose(0, 2, 1) - np.minimum((apart_s / 150) ** 2, 0.5)
    # Views from much the same position are merged even while there is room: they share their error.
    alike[empty[:, :, None] | empty[:, None]] = -2
    alike[:, :, -1][empty] = np.cos(0.05)
    alike[:, np.tri(VIEWS + 1, dtype=bool)] = -3
    first, second = np.divmod(alike.reshape(len(views), (VIEWS + 1) ** 2).argmax(1), VIEWS + 1)
    rows = np.arange(len(views))
    a, b = views[rows, first], views[rows, second]
    total = a[:, WEIGHT] + b[:, WEIGHT]
    merged = a + (b - a) * (b[:, WEIGHT] / total)[:, None]
    merged[:, WEIGHT] = total
    views[rows, first], views[rows, second] = merged, views[:, -1].copy()
    return views[:, :-1]
