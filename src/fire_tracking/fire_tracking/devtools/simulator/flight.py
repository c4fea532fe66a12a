"""One simulated flight: the world, the camera's true path, and what the autopilot believes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_tracking.devtools.simulator.blaze import Blaze
from fire_tracking.devtools.simulator.land import Land
from fire_tracking.devtools.simulator.render import Renderer, Shot
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.devtools.simulator.shake import Shake
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.lens import Lens
from fire_tracking.pose.buffer import CameraPose, Fix, PoseBuffer
from fire_tracking.pose.settings import PoseSettings

ORIGIN = Origin(39.25, -120.75, 1200.0, on_ground=False)
HFOV_DEG, HEIGHT_M, SPEED_M_S = 70.0, 100.0, 8.0
POSE_HZ = 50
GNSS_SIGMA_M, GNSS_DRIFT_S = 1.5, 180.0
ATTITUDE_SIGMA_DEG, ATTITUDE_HOLDS_S, HEADING_BIAS_DEG, JITTER_S = 1.0, 0.1, 1.0, 0.03


@dataclass(frozen=True)
class Telemetry:
    times_s: Floats
    positions: Floats
    # The camera's heading, pitch and roll.
    angles_deg: Floats


class Flight:
    def __init__(self, settings: FlightSettings) -> None:
        self.settings, seed = settings, settings.seed
        rng = np.random.default_rng([seed, 0])
        self.blaze = Blaze(seed, settings.fire_age_s, settings.shape)
        clearings = [self.blaze.start + self.blaze.way * run_m for run_m in (0, 15, 30)]
        if settings.shape == "line":
            clearings += list(self.blaze.flames(20).east_north[::8])
        self.land = Land(seed, np.vstack([self.blaze.spots, clearings]))
        roughness = (0.0, 0.4, 1.0)[seed % 3] if settings.roughness is None else settings.roughness
        self.shake = Shake(seed, roughness, settings.seconds)
        self.orbits = seed % 2 == 0 if settings.path == "any" else settings.path == "orbit"
        self.start_rad, self.radius_m = rng.uniform(0, 2 * np.pi), rng.uniform(75, 105)
        self.centre = self.land.on_ground(np.zeros(2))
        self.lens = Lens.from_hfov(
            HFOV_DEG, (settings.width // 2 * 2, settings.width * 9 // 32 * 2)
        )
        self.times_s = self.shake.frame_times_s(settings.fps)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.land, self.blaze, self.settings.burning)

    def truth_at(self, time_s: float) -> tuple[Floats, Floats]:
        """The camera's position, and its heading, pitch and roll in degrees."""
        angle = self.start_rad + self.orbits * SPEED_M_S * time_s / self.radius_m
        outward = np.array([np.cos(angle), np.sin(angle)])
        # A pass runs to and fro along one side, with the camera looking straight out.
        along_m = 0 if self.orbits else 70 * np.sin(SPEED_M_S * time_s / 70 - 0.6)
        flat = outward * self.radius_m + along_m * np.array([-outward[1], outward[0]])
        position = np.append(flat, self.centre[2] + HEIGHT_M)
        aim_deg = [
            frames.compass_deg(*-outward),
            -np.degrees(np.arctan2(HEIGHT_M, self.radius_m)),
            0,
        ]
        return position, aim_deg + self.shake.angles_deg(time_s)

    def pose_at(self, time_s: float) -> CameraPose:
        return self.pose_of(*self.truth_at(time_s))

    def pose_of(self, position: Floats, angles_deg: Floats) -> CameraPose:
        camera = frames.matrix_of(frames.attitude_from_angles(*angles_deg))
        return CameraPose(position, camera @ frames.FLU_FROM_OPTICAL, self.lens)

    def shots(self) -> Iterator[Shot]:
        for time_s in self.times_s:
            shot = self.renderer.shot(self.pose_at(time_s), time_s)
            image = self.shake.blurred(shot.image_bgr, time_s, self.lens.focal_px[0])
            yield Shot(image, shot.ids, shot.xyxy_px)

    def elevation(self, lonlat_deg: Floats) -> Floats:
        return self.land.heights(self.to_world(ORIGIN.to_map(lonlat_deg))) + (ORIGIN.amsl_m or 0)

    @staticmethod
    def to_world(in_map: Floats) -> Floats:
        """The world is in true metres; `map` is on PX4's sphere."""
        return in_map / ORIGIN.stretch[: in_map.shape[-1]]

    @staticmethod
    def to_map(in_world: Floats) -> Floats:
        return in_world * ORIGIN.stretch[: in_world.shape[-1]]

    def telemetry(self, noisy: bool = True) -> Telemetry:
        """Poses in `map`. Noisy ones drift, jitter and are biased as a real autopilot's are."""
        rng = np.random.default_rng([self.settings.seed, 8])
        times_s = np.arange(-5, self.settings.seconds * POSE_HZ + 5) / POSE_HZ

        def wander(holds_s: float, width: int) -> Floats:
            keep, values = (
                np.exp(-1 / (POSE_HZ * holds_s)),
                rng.standard_normal((len(times_s), width)),
            )
            for i in range(1, len(values)):
                values[i] = keep * values[i - 1] + np.sqrt(1 - keep**2) * values[i]
            return values * noisy

        late_s = JITTER_S * wander(ATTITUDE_HOLDS_S, 1)[:, 0]
        positions, angles = map(np.array, zip(*map(self.truth_at, times_s + late_s), strict=True))
        positions += GNSS_SIGMA_M * wander(GNSS_DRIFT_S, 3)
        angles += ATTITUDE_SIGMA_DEG * wander(ATTITUDE_HOLDS_S, 3)
        angles[:, 0] += HEADING_BIAS_DEG * rng.choice([-1, 1]) * noisy
        return Telemetry(times_s, self.to_map(positions), angles)

    def pose_buffer(self, noisy: bool = True) -> PoseBuffer:
        """The telemetry as a pipeline reads it."""
        poses = PoseBuffer(PoseSettings(gimbal=True, hfov_deg=HFOV_DEG), live=False)
        told, fix = self.telemetry(noisy), Fix(ORIGIN)
        attitudes = frames.attitude_from_angles(*told.angles_deg.T)
        for time_s, position, attitude in zip(told.times_s, told.positions, attitudes, strict=True):
            poses.positions.add(round(time_s * NS_PER_S), position, fix)
            poses.gimbals.add(round(time_s * NS_PER_S), attitude)
        return poses
