"""The localization stage: tracks, masks and a pose in; sightings out."""

import math
from dataclasses import replace

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Kind, Observation, Sight
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Elevation, Level, Relief, Terrain, relief_at
from fire_tracking.geometry.triangulation import ray_covariances
from fire_tracking.localization.scan import Scan, scan_of
from fire_tracking.localization.sighting import FrameChange, Sighting
from fire_tracking.localization.track_rays import Window, base_rays
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.tracker.tracks import State, Tracks

WINDOW_S, SCAN_S = 0.5, 0.19
# The error that dead reckoning adds each second, unless the autopilot says more.
DRIFT_M_S = 0.5
# A frame stands for no more time than this as evidence, however slow the camera.
MAX_FRAME_S = 1.0
MIN_RESET_SIGMA_M = 3.0


class Localizer:
    def __init__(self, settings: GroundSettings, elevation: Elevation | None = None) -> None:
        self.settings, self.elevation = settings, elevation
        self.dem_trouble = ""
        # To the foot of each track of the last frame, in `map`; NaN without a pose.
        self.rays: Floats = np.empty((0, 3))
        self._origin: Origin | None = None
        self._relief: Relief | None = None
        self._pose: CameraPose | None = None
        self._window, self._track_ids, self._resets = Window(), np.empty(0, int), 0
        self._scans: list[Scan] = []
        self._now_s = self._window_s = self._scanned_s = self._aided_s = -math.inf

    def update(
        self,
        observation: Observation,
        tracks: Tracks,
        pose: CameraPose | None,
        repeated: bool = False,
    ) -> list[FrameChange | Sighting]:
        """A `repeated` picture is no evidence, and shows nothing of where the camera looks now."""
        now_s, last_s = observation.stamp_ns / NS_PER_S, self._now_s
        self._now_s, self._track_ids = now_s, tracks.ids
        told: list[FrameChange | Sighting] = []
        if now_s < last_s:  # A replay began again, or the clock stepped back.
            told += [self._jump(self._pose, 0.0, last_s - now_s)] if self._pose else []
            self._window_s = self._scanned_s = self._aided_s = last_s = -math.inf
        if pose is None:
            self.rays = np.full((len(tracks), 3), np.nan)
            return told
        told += self._follow_frame(pose)
        self.rays, widths = base_rays(pose, tracks.xyxy_px)
        real = (tracks.states == State.ACTIVE) & (not repeated)
        step_s = min(now_s - last_s, MAX_FRAME_S) if last_s > -math.inf else 0.0
        step_s = max(step_s, self.settings.confirm_s) if pose.fix.photograph else step_s
        # A weak box keeps a track going, but an autumn crown can stay weak for minutes.
        confident = real & (tracks.scores >= self.settings.confirm_score)
        evidence_s = step_s * confident[real]
        self._window.add(tracks[real], pose, self.rays[real], widths[real], evidence_s, now_s)
        clear = observation.sight == Sight.CLEAR and not repeated
        image = observation.image_bgr if clear else None
        if image is not None and observation.flames and now_s - self._scanned_s >= SCAN_S:
            self._scanned_s, mask = now_s, observation.flames.over(image)
            flames = tracks[confident & (tracks.kinds == Kind.FIRE)]
            limit_m = self.settings.max_range_m
            if scan := scan_of(mask, flames, pose, self.terrain(pose), limit_m, now_s):
                self._scans.append(scan)
        if now_s - self._window_s >= WINDOW_S:
            told.append(self._sighting(pose, 0 if image is None else image.shape[1]))
        return told

    def flush(self) -> list[FrameChange | Sighting]:
        """The last frames of a recording."""
        return [self._sighting(self._pose, 0)] if self._pose else []

    def notes(self) -> list[str]:
        """What the positions had to assume."""
        if self._pose and not self.elevation:
            return ["there was no elevation model, so the ground's height is from parallax"]
        return [self.dem_trouble] if self.dem_trouble else []

    def terrain(self, pose: CameraPose) -> Terrain:
        if self._relief:
            return self._relief
        if pose.fix.above_ground_m > 0:
            up_m = pose.position[2] - pose.fix.above_ground_m
            return Level(up_m, self.settings.level_sigma_m, pose.position[:2])
        return Level(0.0, self.settings.level_sigma_m)

    def single_rays(self, pose: CameraPose, rays: Floats) -> tuple[Floats, Floats]:
        """Where rays meet the terrain, with the covariance of one look."""
        terrain = self.terrain(pose)
        ranges = terrain.ranges(pose.position, rays, self.settings.max_range_m)
        points = pose.position + rays * ranges[:, None]
        errors = *self._errors(pose), terrain.sigmas(points[:, :2])
        return points, ray_covariances(rays, ranges, *errors, self.settings)

    def _follow_frame(self, pose: CameraPose) -> list[FrameChange]:
        """Notices when the estimator resets or its origin moves."""
        last, self._pose = self._pose, pose
        if not pose.fix.dead_reckoning or self._aided_s == -math.inf:
            self._aided_s = self._now_s
        origin = pose.fix.origin
        if last and last.fix.origin == origin:
            if last.fix.resets == pose.fix.resets:
                return []
            jump_m = float(np.linalg.norm(pose.position - last.position))
            return [self._jump(pose, max(jump_m, MIN_RESET_SIGMA_M))]
        self._relief = relief = relief_at(self.elevation, origin, self.settings.dem_sigma_m)
        self._origin = replace(origin, amsl_m=relief.amsl_m) if origin and relief else origin
        if last:
            return [self._jump(pose, MIN_RESET_SIGMA_M)]
        return [FrameChange(self._now_s, self._origin, self.terrain(pose), 0.0, 0)]

    def _jump(self, pose: CameraPose, sigma_m: float, back_s: float = 0.0) -> FrameChange:
        self._resets += 1
        self._window, self._scans = Window(), []
        terrain = self.terrain(pose)
        return FrameChange(self._now_s, self._origin, terrain, sigma_m, self._resets, back_s)

    def _errors(self, pose: CameraPose) -> tuple[float, float]:
        stated_m = math.sqrt(max(pose.fix.sigma_m**2 - self.settings.gnss_sigma_m**2, 0))
        sigma_rad = math.hypot(math.radians(self.settings.attitude_sigma_deg), pose.sigma_rad)
        drift_m = DRIFT_M_S * (self._now_s - self._aided_s) if pose.fix.dead_reckoning else 0.0
        return sigma_rad, max(stated_m, drift_m)

    def _sighting(self, pose: CameraPose, clear_width_px: int) -> Sighting:
        self._window_s, scans, self._scans = self._now_s, tuple(self._scans), []
        if self.elevation:
            self.dem_trouble = self._dem_trouble(pose)
        return Sighting(
            self._now_s,
            pose,
            self.terrain(pose),
            self._window.close(),
            scans,
            self._track_ids,
            *self._errors(pose),
            clear_width_px,
        )

    def _dem_trouble(self, pose: CameraPose) -> str:
        if not self._relief:
            return "the elevation model is unused: the aircraft's altitude is not known"
        height_m = pose.position[2] - self._relief.heights(pose.position[None, :2])[0]
        if np.isnan(height_m):
            return "the elevation model ends here, and flames off it are not located"
        under = height_m < -2 * self._relief.sigma_m
        return "the aircraft is below the elevation model's ground" if under else ""
