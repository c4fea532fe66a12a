"""The mapping stage: sightings and the operator's commands in; snapshots out."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Elevation
from fire_tracking.localization.sighting import FrameChange, Sighting
from fire_tracking.mapping import site
from fire_tracking.mapping.coverage import Coverage
from fire_tracking.mapping.fire import Fire, OperatorCommand, Target
from fire_tracking.mapping.fire_map import FireMap
from fire_tracking.mapping.fronts import Fronts
from fire_tracking.mapping.settings import TargetSettings
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.mapping.spread import Moment
from fire_tracking.mapping.targets import ranked_targets
from fire_tracking.mapping.zones import Zone, placed
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.tracker.tracks import Tracks

SURVEY_S = 2.0
# Fronts are the slowest step, so each sighting takes only some, and no frame waits for them all.
FRONTS_SHARE = 0.25


@dataclass(frozen=True)
class Located:
    """A row for each track; NaN, or fire 0, for what is not known."""

    rays: Floats
    positions: Floats
    covariances: Floats
    fire_ids: Ints

    @classmethod
    def nowhere(cls, count: int) -> "Located":
        shapes = ((count, 3), (count, 3), (count, 3, 3))
        rays, positions, covariances = (np.full(shape, np.nan) for shape in shapes)
        return cls(rays, positions, covariances, np.zeros(count, int))


@dataclass(frozen=True)
class Surroundings:
    """What is known of the site before the flight."""

    elevation: Elevation | None = None
    zones_lonlat: list[Zone] = field(default_factory=list)
    fires: list[site.StoredFire] = field(default_factory=list)
    last_fire_id: int = 0


class Mapper:
    def __init__(
        self, settings: GroundSettings, targets: TargetSettings, known: Surroundings
    ) -> None:
        self.settings, self.target_settings, self.zones = settings, targets, known.zones_lonlat
        self.map = FireMap(settings, known.last_fire_id)
        self.fronts, self.coverage = Fronts(settings), Coverage()
        self.origin: Origin | None = None
        self.exclusions, self.resets = placed(self.zones, None), 0
        self._waiting, self._surveyed_s = known.fires, -math.inf
        self._now_s = self._expired_s = -math.inf
        self._targets: list[Target] = []
        self._last, self._changed = MapSnapshot(), True

    def add(self, told: FrameChange | Sighting) -> None:
        self._changed, self._now_s = True, told.time_s
        if isinstance(told, FrameChange):
            self._change_frame(told)
            return
        keys = self.map.update(told)
        self.fronts.meter.add(Moment(told.time_s, told.pose, keys, told.rays))
        fires = self._fires()
        self.fronts.update(fires, told.time_s, FRONTS_SHARE)
        if self.origin and told.clear_width_px and abs(told.time_s - self._surveyed_s) >= SURVEY_S:
            self._surveyed_s = told.time_s
            self.coverage.add(told.pose, self.origin, told.terrain, told.clear_width_px)
        self._targets = ranked_targets(
            self.fronts.fronts, fires, self.exclusions, told.time_s, self.target_settings
        )

    def apply(self, command: OperatorCommand) -> None:
        self.map.apply(command)
        self._targets = [target for target in self._targets if target.fire_id != command.fire_id]
        self.catch_up()

    def catch_up(self) -> None:
        """Brings every front up to date."""
        self.fronts.update(self._fires(), self._now_s)
        self._changed = True

    def snapshot(self, now_s: float, pose: CameraPose | None) -> MapSnapshot:
        """A lost or dead-reckoned pose withdraws every target."""
        usable = pose is not None and not pose.fix.dead_reckoning
        self._targets = [t for t in self._targets if usable and t.expires_s > now_s]
        if abs(now_s - self._expired_s) >= SURVEY_S:
            self._expired_s = now_s
            self._changed |= self.fronts.expire(now_s)
        listed = self.map.list
        if self._changed:
            self._last = MapSnapshot(
                origin=self.origin,
                resets=self.resets,
                fires=self._fires(),
                candidates=self.map.candidates(),
                fronts=dict(self.fronts.fronts),
                exclusions=self.exclusions,
                alert_count=self._last.alert_count + len(listed.alerts),
                merged=dict(listed.merged),
                last_fire_id=listed.last_id,
                seen_cells=self.coverage.batches,
            )
        alerts, listed.alerts, self._changed = tuple(listed.alerts), [], False
        return replace(self._last, targets=self._targets, alerts=alerts)

    def located(self, tracks: Tracks, rays: Floats) -> Located:
        """Each track's fire and position. Smoke has none until it is confirmed."""
        located, seats = replace(Located.nowhere(len(tracks)), rays=rays), self.map.small.seats
        rows = self.map.small.rows_of(tracks.ids)
        (seated,) = (rows >= 0).nonzero()
        located.fire_ids[seated] = seats.fire_ids[rows[seated]]
        seated = seated[(tracks.kinds[seated] == Kind.FIRE) | (located.fire_ids[seated] > 0)]
        located.positions[seated] = seats.positions[rows[seated]]
        located.covariances[seated] = seats.covariances[rows[seated]]
        for row, track_id in enumerate(tracks.ids.tolist()):
            point = self.map.long.on_line.get(track_id)
            if point and (line := self.map.long.lines.get(point.keys[0])):
                located.fire_ids[row] = line.fire_id
                located.positions[row], located.covariances[row] = (
                    point.positions,
                    point.covariances,
                )
        return located

    def _fires(self) -> dict[int, Fire]:
        return {key: fire for key, fire in self.map.list.fires.items() if not fire.dismissed}

    def _change_frame(self, change: FrameChange) -> None:
        self.resets, self._targets = change.resets, []
        self.fronts = Fronts(self.settings)
        self.map.settle(change.sigma_m, change.back_s)
        if change.origin != self.origin:
            if self.origin:
                self._waiting = [
                    site.stored(fire, self.origin) for fire in self.map.list.fires.values()
                ]
                self.map.clear()
            self.origin, self.exclusions = change.origin, placed(self.zones, change.origin)
            if self.origin:
                site.restore(self._waiting, self.map, self.origin, change.terrain, change.time_s)
        self.catch_up()
