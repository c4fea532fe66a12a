"""The ground stage: tracks and a pose in; places, fires, fronts and targets out."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fire_perception.boxes import Floats, Ints
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Kind, Observation, Sight
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Elevation, Level, Relief, Terrain, relief_at
from fire_tracking.localization.sightings import Window, base_rays
from fire_tracking.mapping import site
from fire_tracking.mapping.coverage import Coverage
from fire_tracking.mapping.fire import Fire, Front, Target
from fire_tracking.mapping.fire_map import Changes, FireMap
from fire_tracking.mapping.fronts import Fronts
from fire_tracking.mapping.seats import Seats
from fire_tracking.mapping.settings import TargetSettings
from fire_tracking.mapping.spread import Moment
from fire_tracking.mapping.targets import ranked_targets
from fire_tracking.mapping.zones import Zone, placed
from fire_tracking.pose.buffer import CameraPose, Fix
from fire_tracking.tracker.tracks import State, Tracks

WINDOW_S, SURVEY_S = 0.5, 2.0
# Fronts are the slowest step, so each window takes only some, and no frame waits for them all.
FRONTS_SHARE = 0.25
# The error that dead reckoning adds each second, unless the autopilot says more.
DRIFT_M_S = 0.5
# A frame stands for no more time than this as evidence, however slow the camera.
MAX_FRAME_S = 1.0
MIN_RESET_SIGMA_M = 3.0


@dataclass(frozen=True)
class Located:
    """A row for each track; NaN, or fire 0, for what is not known."""

    rays: Floats
    places: Floats
    covariances: Floats
    fire_ids: Ints

    @classmethod
    def nowhere(cls, count: int) -> "Located":
        shapes = ((count, 3), (count, 3), (count, 3, 3))
        rays, places, covariances = (np.full(shape, np.nan) for shape in shapes)
        return cls(rays, places, covariances, np.zeros(count, int))


@dataclass(frozen=True)
class Surroundings:
    """What is known of the site before the flight."""

    elevation: Elevation | None = None
    zones_lonlat: list[Zone] = field(default_factory=list)
    fires: list[site.StoredFire] = field(default_factory=list)
    last_fire_id: int = 0


class Ground:
    def __init__(
        self, settings: GroundSettings, targets: TargetSettings, known: Surroundings | None = None
    ) -> None:
        self.settings, self.target_settings, self.known = settings, targets, known or Surroundings()
        self.map, self.fronts, self.coverage = FireMap(settings), Fronts(settings), Coverage()
        self.map.last_id = self.known.last_fire_id
        self.origin: Origin | None = None
        self.relief: Relief | None = None
        self.exclusions = placed(self.known.zones_lonlat, None)
        self.resets, self.dem_trouble = 0, ""
        self.targets: list[Target] = []
        self._pose: CameraPose | None = None
        self._window, self._unfronted = Window(), set[int]()
        self._waiting = self.known.fires
        self._now_s = self._window_s = self._surveyed_s = self._aided_s = -math.inf

    def update(
        self,
        observation: Observation,
        tracks: Tracks,
        pose: CameraPose | None,
        repeated: bool = False,
    ) -> Located:
        """A `repeated` picture is no evidence, and shows nothing of where the camera looks now."""
        now_s, last_s = observation.stamp_ns / NS_PER_S, self._now_s
        if now_s < last_s:  # A replay began again, or the clock stepped back.
            self._break(0.0)
            self._window_s = self._surveyed_s = last_s = -math.inf
        self._now_s = now_s
        if pose is None:
            self.targets = []
            return Located.nowhere(len(tracks))
        self._follow_frame(pose)
        rays, widths = base_rays(pose, tracks.xyxy_px)
        real = (tracks.states == State.ACTIVE) & (not repeated)
        step_s = min(now_s - last_s, MAX_FRAME_S) if last_s > -math.inf else 0.0
        # A weak box keeps a track going, but an autumn crown can stay weak for minutes.
        evidence_s = step_s * (tracks.scores[real] >= self.settings.confirm_score)
        self._window.add(
            tracks.ids[real], tracks.kinds[real], pose, rays[real], widths[real], evidence_s, now_s
        )
        if now_s - self._window_s >= WINDOW_S:
            self.map.keep_tracks(tracks.ids)
            self._close_window(pose)
            self._update_fronts(FRONTS_SHARE)
            if now_s - self._surveyed_s >= SURVEY_S:
                self._survey(observation, pose)
            self._update_targets()
        withheld = pose.fix.dead_reckoning
        self.targets = [t for t in self.targets if t.expires_s > now_s and not withheld]
        return self._located(tracks, pose, rays)

    def flush(self) -> None:
        """Takes in the last frames of a recording."""
        if self._pose:
            self._close_window(self._pose)
            self._update_fronts()

    def mark(self, fire_id: int, *, out: bool | None = None, vetoed: bool | None = None) -> None:
        self.map.mark(fire_id, out=out, vetoed=vetoed)
        self._update_fronts()
        self.targets = [target for target in self.targets if target.fire_id != fire_id]

    def take_changes(self) -> Changes:
        changes, self.map.changes = self.map.changes, Changes()
        self._unfronted |= changes.updated
        return changes

    def notes(self) -> list[str]:
        """What the positions had to assume, as sentences."""
        heights = self.dem_trouble
        if self._pose and not self.known.elevation:
            heights = "there was no elevation model, so the ground's height is from parallax"
        return [f"{n[0].upper()}{n[1:]}." for n in (heights, self.exclusions.summary) if n]

    def current_fronts(self) -> list[Front]:
        return [front for fire_id, front in self.fronts.fronts.items() if fire_id in self.map.fires]

    def terrain(self, pose: CameraPose) -> Terrain:
        if self.relief:
            return self.relief
        if pose.fix.above_ground_m > 0:
            up_m = pose.position[2] - pose.fix.above_ground_m
            return Level(up_m, self.settings.level_sigma_m, pose.position[:2])
        return Level(0.0, self.settings.level_sigma_m)

    def _follow_frame(self, pose: CameraPose) -> None:
        """Keeps the map true when the estimator resets or its origin moves."""
        last, self._pose = self._pose, pose
        if not pose.fix.dead_reckoning or self._aided_s == -math.inf:
            self._aided_s = self._now_s
        if last and last.fix.origin == pose.fix.origin:
            if last.fix.resets != pose.fix.resets:
                jump_m = float(np.linalg.norm(pose.position - last.position))
                self._break(max(jump_m, MIN_RESET_SIGMA_M))
            return
        if last:
            self._break(MIN_RESET_SIGMA_M)
        if self.origin:
            self._waiting = [site.stored(fire, self.origin) for fire in self.map.fires.values()]
            self.map.changes.updated |= set(self.map.fires)
            self.map.seats, self.map.fires, self.fronts.fronts = Seats.none(), {}, {}
        self._settle_at(pose.fix)
        if self.origin:
            site.restore(self._waiting, self.map, self.origin, self.terrain(pose))
            self.map.changes.updated |= set(self.map.fires)

    def _settle_at(self, fix: Fix) -> None:
        origin = fix.origin
        self.relief = relief_at(self.known.elevation, origin, self.settings.dem_sigma_m)
        self.origin = (
            replace(origin, amsl_m=self.relief.amsl_m) if origin and self.relief else origin
        )
        self.exclusions = placed(self.known.zones_lonlat, origin)

    def _break(self, sigma_m: float) -> None:
        """Nothing measured so far may be mixed with what follows, and every target is withdrawn."""
        self.resets += 1
        self._window.close()
        self.fronts.meter.moments.clear()
        self.map.seats.settle(sigma_m)
        self.map.seat_of_track = {}
        self.map.describe(list(self.map.fires))
        self.targets = []

    def _errors(self, pose: CameraPose) -> tuple[float, float]:
        """The attitude noise, and the position error beyond the usual GNSS offset."""
        stated_m = math.sqrt(max(pose.fix.sigma_m**2 - self.settings.gnss_sigma_m**2, 0))
        sigma_rad = math.hypot(math.radians(self.settings.attitude_sigma_deg), pose.sigma_rad)
        return sigma_rad, max(stated_m, DRIFT_M_S * (self._now_s - self._aided_s))

    def _close_window(self, pose: CameraPose) -> None:
        seen, self._window_s = self._window.close(), self._now_s
        trusted = not pose.fix.dead_reckoning
        keys = self.map.update(seen, self.terrain(pose), *self._errors(pose), trusted)
        self.fronts.meter.add(Moment(self._now_s, pose, keys, seen))

    def _update_fronts(self, share: float = 1.0) -> None:
        """Fires that have come or gone, and this share of those that only changed, stalest
        first.
        """
        fronts, due = self.fronts.fronts, self._unfronted | self.map.changes.updated
        known = sorted(
            due & fronts.keys() & self.map.fires.keys(), key=lambda i: fronts[i].fire.last_s
        )
        self._unfronted = set(known[math.ceil(share * len(known)) :])
        self.fronts.update(self.map.fires, due - self._unfronted)

    def _survey(self, observation: Observation, pose: CameraPose) -> None:
        self._surveyed_s, image = self._now_s, observation.image_bgr
        if self.known.elevation:
            self._check_dem(pose)
        if self.origin and observation.sight == Sight.CLEAR and image is not None:
            self.coverage.add(pose, self.origin, self.terrain(pose), image.shape[1])

    def _check_dem(self, pose: CameraPose) -> None:
        if not self.relief:
            self.dem_trouble = "the elevation model is unused: the aircraft's altitude is not known"
            return
        height_m = pose.position[2] - self.relief.heights(pose.position[None, :2])[0]
        if np.isnan(height_m):
            self.dem_trouble = "the elevation model ends here, and flames off it are not located"
        else:
            under = height_m < -2 * self.relief.sigma_m
            self.dem_trouble = "the aircraft is below the elevation model's ground" * bool(under)

    def _update_targets(self) -> None:
        seats, since_s = self.map.seats, self._now_s - self.target_settings.expiry_s
        recent = set(seats.fire_ids[seats.last_s > since_s].tolist()) & self.fronts.fronts.keys()
        pairs: list[tuple[Front, Fire]] = [
            (self.fronts.fronts[i], self.map.fires[i]) for i in recent
        ]
        self.targets = ranked_targets(pairs, self.exclusions, self._now_s, self.target_settings)

    def _located(self, tracks: Tracks, pose: CameraPose, rays: Floats) -> Located:
        """A track has its seat's place or, until it has a seat, that of this frame's ray alone."""
        located, seats = replace(Located.nowhere(len(tracks)), rays=rays), self.map.seats
        rows = self.map.rows_of(tracks.ids)
        (seated,) = (rows >= 0).nonzero()
        located.fire_ids[seated] = seats.fire_ids[rows[seated]]
        flame = tracks.kinds == Kind.FIRE
        seated = seated[flame[seated] | (located.fire_ids[seated] > 0)]
        located.places[seated] = seats.places[rows[seated]]
        located.covariances[seated] = seats.covariances[rows[seated]]
        (new,) = ((rows < 0) & flame & (tracks.states == State.ACTIVE)).nonzero()
        if len(new):
            located.places[new], located.covariances[new] = self.single_rays(pose, rays[new])
        return located

    def single_rays(self, pose: CameraPose, rays: Floats) -> tuple[Floats, Floats]:
        """Where rays meet the terrain, with the covariance of one look."""
        terrain, (sigma_rad, extra_m) = self.terrain(pose), self._errors(pose)
        ranges = terrain.ranges(pose.position, rays, self.settings.max_range_m)
        places = pose.position + rays * ranges[:, None]
        angle_rad = math.hypot(sigma_rad, math.radians(self.settings.heading_sigma_deg))
        sideways_m2 = (ranges * angle_rad) ** 2 + self.settings.gnss_sigma_m**2 + extra_m**2
        # An error across the ray, or in the ground's height, slides the point along the ray.
        slide = rays / np.minimum(rays[:, 2:], -1e-3)
        onto_ground = np.eye(3) - slide[:, :, None] * (0, 0, 1)
        covariances = onto_ground @ onto_ground.transpose(0, 2, 1) * sideways_m2[:, None, None]
        height_m2 = terrain.sigmas(places[:, :2]) ** 2
        return places, covariances + slide[:, :, None] * slide[:, None] * height_m2[:, None, None]
