"""Fires that are long enough to be lines: their points, their identity and their burnt ground."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy.spatial import KDTree

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.geometry.points import components, pairs_within, tangents
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.localization.scan import Scan
from fire_tracking.localization.sighting import Sighting
from fire_tracking.mapping import shapes
from fire_tracking.mapping.fire import BurningPoints
from fire_tracking.mapping.line_points import (
    ACROSS_M,
    MAX_MISSED_S,
    STEADY_SHARE,
    Aligner,
    LinePoints,
    fused,
    in_view,
)
from fire_tracking.mapping.line_spread import MEMORY_S, NEIGHBOURS_M, STATION_M, LineSpreadMeter
from fire_tracking.mapping.linking import GAP_LINKS, linked

# A line that has left the ground where it was last seen may have run this fast, and this far.
RUN_M_S, MAX_RUN_M = 1.0, 150.0
# Ground has burnt once flame was seen on it for this long.
BURNT_S = 3.0
MAX_STEP_S = 0.5
# A track whose mask has not been on a line for this long is located by its box again.
ON_LINE_S = 3.0
# What is left of the attitude noise after `Aligner`.
NOISE_SHARE = 1 / 3


@dataclass
class Line:
    first_s: float
    # 0 until it is confirmed.
    fire_id: int = 0
    evidence_s: float = 0.0
    trusted: bool = False
    vetoed: bool = False
    out: bool = False
    burnt: shapes.BurntGround = field(default_factory=shapes.BurntGround)
    # Fires that it has taken in, and that the list of fires does not yet know of.
    joined_ids: set[int] = field(default_factory=set)

    def take_in(self, other: "Line") -> None:
        self.joined_ids |= other.joined_ids | {other.fire_id}
        self.first_s = min(self.first_s, other.first_s)
        self.vetoed |= other.vetoed
        # Unconfirmed flames do not relight a fire that is out, and a burning fire does.
        confirmed = [line for line in (self, other) if line.fire_id or line.joined_ids - {0}]
        self.out = bool(confirmed) and all(line.out for line in confirmed)
        self.evidence_s = max(self.evidence_s, other.evidence_s)
        self.burnt.tiles += other.burnt.tiles


class Lines:
    def __init__(self, settings: GroundSettings) -> None:
        self.settings, self.lines, self._last_key = settings, dict[int, Line](), 0
        self.points = LinePoints.of(BurningPoints.none(), np.zeros(3))
        self.settle(0.0, 0.0)

    def settle(self, added_sigma_m: float, back_s: float) -> None:
        """After a jump of `map` or of the clock."""
        self._aligner, self._meter = Aligner(), LineSpreadMeter(self.settings.heading_sigma_deg)
        self._scanned_s = -math.inf
        # For each track that is on a line, a point of that line.
        self.on_line: dict[int, LinePoints] = {}
        self.points.covariances += np.eye(3) * added_sigma_m**2
        self.points.last_s -= back_s
        self.points.measured_s[:] = -np.inf
        for line in self.lines.values():
            line.trusted, line.first_s = False, line.first_s - back_s

    def update(self, sighting: Sighting) -> set[int]:
        """Gives the keys of the lines that were seen."""
        added = [(scan, fresh) for scan in sighting.scans if (fresh := self._add(scan, sighting))]
        if added:
            self._identify(*added[-1], sighting)
        stale = (self.points.keys == 0) & (self.points.last_s < sighting.time_s - MAX_MISSED_S)
        if stale.any():
            self.points = self.points[~stale]
        self.on_line = {
            track_id: point
            for track_id in sighting.track_ids.tolist()
            if (point := self.on_line.get(track_id))
            and point.keys[0] in self.lines
            and point.last_s[0] > sighting.time_s - ON_LINE_S
        }
        keys = np.array([self.key_of(track_id) for track_id in sighting.rays.track_ids.tolist()])
        since_s = added[0][0].time_s if added else math.inf
        seen = set(self.points.keys[self.points.last_s >= since_s].tolist()) - {0}
        for key in seen:
            line = self.lines[key]
            line.evidence_s += sighting.rays.seen_s[keys == key].max(initial=0)
            line.trusted = not sighting.pose.fix.dead_reckoning
        return seen

    def key_of(self, track_id: int) -> int:
        return int(self.on_line[track_id].keys[0]) if track_id in self.on_line else 0

    def points_of(self, key: int) -> LinePoints:
        return self.points[self.points.keys == key]

    def new(self, line: Line) -> int:
        self._last_key += 1
        self.lines[self._last_key] = line
        return self._last_key

    def extend(self, key: int, points: BurningPoints, cameras: Floats, seen_s: float = 0.0) -> None:
        added = LinePoints.of(points, cameras)
        added.keys, added.seen_s = np.full(len(added), key), added.seen_s + seen_s
        added.steady[:], added.support[:] = True, STEADY_SHARE
        self.points = self.points.joined(added)

    def join(self, keys: list[int]) -> int:
        kept, *others = sorted(keys)
        for key in others:
            self.lines[kept].take_in(self.lines.pop(key))
            for points in (self.points, *self.on_line.values()):
                points.keys[points.keys == key] = kept
        return kept

    def forget(self, key: int) -> None:
        del self.lines[key]
        self.points = self.points[self.points.keys != key]

    def _add(self, scan: Scan, sighting: Sighting) -> LinePoints | None:
        """Gives the scan's points without the attitude noise, or None if none was of use."""
        step_s, self._scanned_s = min(scan.time_s - self._scanned_s, MAX_STEP_S), scan.time_s
        fresh = self._points_in(scan, sighting)
        near = self._around(fresh, scan)
        old = self.points[near]
        fresh.positions = self._aligner.steadied(fresh, old, sighting.sigma_rad)
        on_line = _keys_near(fresh, old, ACROSS_M + scan.pixel_m / 2) > 0
        # A mask may hold lamps and roofs, so flames must touch a confident track or a line.
        patches = components(len(fresh), *pairs_within(fresh.positions, ACROSS_M))
        tied = np.isin(patches, patches[scan.in_box.any(1) | on_line])
        if not tied.any():
            return None
        gain = 1 - math.exp(-step_s / max(self.settings.confirm_s, 1e-3))
        local, gone = fused(old, fresh[tied], scan.pixel_m[tied], scan.pose, step_s, gain)
        self.points = self.points[~near].joined(local)
        gone = gone[(gone.seen_s >= BURNT_S) & (gone.keys > 0)]
        self._burn(gone.keys, shapely.buffer(shapely.points(gone.positions[:, :2]), 1, quad_segs=1))
        return fresh

    def _around(self, fresh: LinePoints, scan: Scan) -> Flags:
        flat, reach_m = self.points.positions[:, :2], GAP_LINKS * self.settings.link_m
        low, high = fresh.positions[:, :2].min(0), fresh.positions[:, :2].max(0)
        near = ((flat > low - reach_m) & (flat < high + reach_m)).all(1)
        return near | in_view(self.points, scan.pose)

    def _points_in(self, scan: Scan, sighting: Sighting) -> LinePoints:
        settings, count = self.settings, len(scan.points)
        points = LinePoints.of(
            BurningPoints.at(scan.points.copy(), np.full(count, scan.time_s)), scan.pose.position
        )
        slides = points.slides
        points.positions += slides * self._meter.height_m
        points.tangents = tangents(points.positions)
        rays, noise_rad = points.positions - points.cameras, NOISE_SHARE * sighting.sigma_rad
        sigma_m = math.hypot(settings.gnss_sigma_m, sighting.sigma_m)
        height_m = np.minimum(
            sighting.terrain.sigmas(scan.points[:, :2]), self._meter.height_sigma_m
        )
        heading_rad = math.hypot(math.radians(settings.heading_sigma_deg), noise_rad)
        tilt_rad = math.hypot(math.radians(settings.tilt_sigma_deg), noise_rad)
        level = rays * (1, 1, 0) / (np.linalg.norm(rays[:, :2], axis=1, keepdims=True) + 1e-9)
        # What one sigma of heading, of tilt and of the ground's height does to each point.
        moves = np.stack(
            [
                np.cross((0, 0, heading_rad), rays),
                level * tilt_rad * np.sum(rays * slides, axis=1, keepdims=True),
                slides * np.hypot(height_m, sigma_m)[:, None],
            ],
            axis=2,
        )
        points.covariances = moves @ moves.transpose(0, 2, 1) + np.diag([1, 1, 0]) * sigma_m**2
        return points

    def _identify(self, scan: Scan, fresh: LinePoints, sighting: Sighting) -> None:
        """Gives keys to the steady points that form lines, and to the tracks on them."""
        (rows,) = (self._around(fresh, scan) & self.points.steady).nonzero()
        if not len(rows):
            return
        local = self.points[rows]
        labels, is_line = linked(local.positions, local.keys, self.settings.link_m)
        burning = np.unique(labels[local.last_s >= sighting.scans[0].time_s])
        left = ~np.isin(labels, burning) & (local.keys > 0) & in_view(local, scan.pose)
        for label in burning[is_line[burning]]:
            own = labels == label
            keys = set(self.points.keys[rows[own]].tolist()) - {0}
            if not keys:
                seen_s = float(np.median(local.seen_s[own]))
                line = Line(scan.time_s - seen_s, evidence_s=max(seen_s - MAX_STEP_S, 0))
                keys = {self._moved_from(self.points[rows[left]], local[own]) or self.new(line)}
            self.points.keys[rows[own]] = self.join(list(keys))
        fresh.keys = _keys_near(fresh, self.points[rows], ACROSS_M + scan.pixel_m / 2)
        for track_id, inside in zip(scan.track_ids.tolist(), scan.in_box.T, strict=True):
            (on,) = (inside & (fresh.keys > 0)).nonzero()
            if len(on):
                self.on_line[track_id] = fresh[on[len(on) // 2, None]]
        if fresh.keys.any() and self._meter.is_due(scan.time_s):
            self._measure(fresh[fresh.keys > 0], sighting)

    def _moved_from(self, left: LinePoints, fresh: LinePoints) -> int:
        """The line, of those in view with no flame on them, that could have run to `fresh`."""
        if not len(left):
            return 0
        apart_m = KDTree(fresh.positions[:, :2]).query(left.positions[:, :2])[0]
        unseen_s = fresh.last_s.max() - left.last_s - left.missed_s
        could = apart_m < np.minimum(RUN_M_S * unseen_s, MAX_RUN_M)
        return int(left.keys[could][apart_m[could].argmin()]) if could.any() else 0

    def _measure(self, fresh: LinePoints, sighting: Sighting) -> None:
        points, meter, now_s = self.points, self._meter, float(fresh.last_s[0])
        before_m, sigmas_m = meter.height_m, sighting.terrain.sigmas(fresh.positions[:, :2])
        stations = meter.measure(fresh, now_s, float(sigmas_m.mean()))
        recent = points.last_s > now_s - MEMORY_S
        points.positions[recent] += points[recent].slides * (meter.height_m - before_m)
        if stations is None:
            return
        measured = fresh[stations.rows]
        measured.velocities, measured.rate_sigmas = stations.velocities, stations.sigmas_m_s
        measured.measured_s[:] = now_s
        (rows,) = recent.nonzero()
        apart_m, nearest = KDTree(measured.positions[:, :2]).query(points.positions[rows, :2])
        close = apart_m < NEIGHBOURS_M
        points.take_spread(rows[close], measured[nearest[close]])

        moving = measured.spreading(now_s)
        ends = measured.positions[moving, :2]
        starts = ends - (stations.velocities * stations.spans_s[:, None])[moving]
        swept = shapely.linestrings(np.stack([starts, ends], axis=1))
        self._burn(measured.keys[moving], shapely.buffer(swept, STATION_M / 2, cap_style="flat"))

    def _burn(self, keys: Ints, areas: np.ndarray) -> None:
        for key in np.unique(keys).tolist():
            self.lines[key].burnt.add(areas[keys == key])


def _keys_near(points: LinePoints, others: LinePoints, distances_m: Floats) -> Ints:
    """For each point, the key of the line that is that near to it, or 0."""
    (keyed,) = others.keys.nonzero()
    apart_m, nearest = KDTree(others.positions[keyed, :2]).query(points.positions[:, :2])
    return np.append(others.keys[keyed], 0)[nearest] * (apart_m < distances_m)
