"""How well fires are located, on simulated flights with a noisy autopilot.

Boxes are the true ones with a detector's jitter and misses, so that hundreds of flights run in
minutes and the figures are the geometry's alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import shapely

from fire_perception import boxes
from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Detections, Observation
from fire_tracking.devtools.simulator.flight import SPEED_M_S, Flight
from fire_tracking.devtools.simulator.render import as_labelled, cones
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.geometry import frames
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.triangulation import CHI2_95_2D
from fire_tracking.localization.localizer import Localizer
from fire_tracking.localization.track_rays import base_rays
from fire_tracking.mapping.fire import Fire, Motion
from fire_tracking.mapping.mapper import Mapper, Surroundings
from fire_tracking.mapping.settings import TargetSettings
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.tracker.tracks import State, Tracks

FPS, BOX_JITTER, MISSED = 10, 0.08, 0.15
SPREAD_AT_S, AWAY_S, BACK_S = 60.0, 60.0, 5.0
# A fire farther than this from the truth counts as not found, and as an error of this size.
FOUND_M = 30.0
SPOT_RADIUS_M = 5.0


@dataclass
class Tally:
    errors_m: list[float] = field(default_factory=list)
    single_ray_errors_m: list[float] = field(default_factory=list)
    # The same with the aircraft's own GNSS offset taken off.
    net_errors_m: list[float] = field(default_factory=list)
    net_single_ray_errors_m: list[float] = field(default_factory=list)
    in_ellipse: list[bool] = field(default_factory=list)
    ids_kept: list[bool] = field(default_factory=list)
    still: list[bool] = field(default_factory=list)
    outline_ious: list[float] = field(default_factory=list)
    direction_errors_deg: list[float] = field(default_factory=list)
    rate_errors: list[float] = field(default_factory=list)


def locate_flights(seeds: Iterable[int], with_dem: bool) -> dict[str, float]:
    tally = Tally()
    for seed in seeds:
        _Trial(seed, with_dem).run(tally)
    direction, rate = np.array(tally.direction_errors_deg), 100 * np.array(tally.rate_errors)
    return {
        "median error, m": float(np.median(tally.errors_m)),
        "90th percentile, m": float(np.percentile(tally.errors_m, 90)),
        "single ray: median, m": float(np.median(tally.single_ray_errors_m)),
        "single ray: 90th percentile, m": float(np.percentile(tally.single_ray_errors_m, 90)),
        "beyond the GNSS offset, m": float(np.median(tally.net_errors_m)),
        "single ray: beyond the offset, m": float(np.median(tally.net_single_ray_errors_m)),
        "truth in the 95% ellipse, %": 100 * float(np.mean(tally.in_ellipse)),
        "id kept after 60 s away, %": 100 * float(np.mean(tally.ids_kept)),
        "still fires reported still, %": 100 * float(np.mean(tally.still)),
        "outline IoU, median": float(np.median(tally.outline_ious)),
        "spread direction error, median °": float(np.median(direction)),
        "spread rate error, median %": float(np.median(rate)),
        "within 15° and 20%, % of fronts": 100 * float(np.mean((direction <= 15) & (rate <= 20))),
    }


class _Trial:
    def __init__(self, seed: int, with_dem: bool) -> None:
        seconds = SPREAD_AT_S + AWAY_S + BACK_S
        self.flight = flight = Flight(
            FlightSettings(seed=seed, seconds=seconds, path="orbit", fire_age_s=0, roughness=0.4)
        )
        self.rng = np.random.default_rng([seed, 10])
        self.poses = flight.pose_buffer()
        self.localizer = Localizer(GroundSettings(), flight.elevation if with_dem else None)
        self.mapper = Mapper(GroundSettings(), TargetSettings(), Surroundings())
        self.spots = flight.to_map(flight.blaze.spots)

    def run(self, tally: Tally) -> None:
        half_orbit_s = np.pi * self.flight.radius_m / SPEED_M_S
        *_, (time_s, pose, tracks) = self._fly(0, half_orbit_s)
        self._score_positions(tally, time_s, pose, tracks)
        list(self._fly(half_orbit_s, SPREAD_AT_S))
        self.mapper.add(*self.localizer.flush())
        self.mapper.catch_up()
        self._score_fronts(tally)
        before = [self._nearest(spot) for spot in self.spots]
        *_, (_, _, tracks) = self._fly(SPREAD_AT_S + AWAY_S, SPREAD_AT_S + AWAY_S + BACK_S, 1000)
        rows = self.mapper.map.small.rows_of(tracks.ids)
        owners = self.flight.blaze.flames(0).fire_ids[tracks.ids - 1001]
        front = self.flight.blaze.outline(SPREAD_AT_S + AWAY_S + BACK_S)
        for number, (spot, fire) in enumerate(zip(self.spots, before, strict=True), 2):
            # A fire that the front has reached meanwhile is rightly part of it.
            apart = (
                front.distance(shapely.Point(spot)) > self.mapper.settings.link_m + SPOT_RADIUS_M
            )
            if fire and apart and (own := rows[owners == number]).size:
                tally.ids_kept.append(
                    fire.id in self.mapper.map.small.seats.fire_ids[own[own >= 0]]
                )

    def _fly(
        self, start_s: float, end_s: float, first_id: int = 0
    ) -> Iterator[tuple[float, CameraPose, Tracks]]:
        flight, size_wh = self.flight, self.flight.lens.size_wh
        for time_s in np.arange(start_s, end_s, 1 / FPS):
            flames = flight.blaze.flames(time_s)
            xyxy = cones(flight.land, flight.blaze, flames, flight.pose_at(time_s)).xyxy_px
            ids, xyxy = as_labelled(flames.ids + first_id, xyxy, xyxy)
            xyxy += self.rng.normal(0, BOX_JITTER, xyxy.shape) * np.tile(boxes.sizes(xyxy), 2)
            inside = np.flatnonzero(
                ((boxes.centres(xyxy) > 0) & (boxes.centres(xyxy) < size_wh)).all(1)
            )
            states = np.where(self.rng.random(len(ids)) < MISSED, State.INACTIVE, State.ACTIVE)
            ones = np.ones(len(ids))
            tracks = Tracks(ids, 0 * ids, states, xyxy, ones, ones, ones, 0 * xyxy[:, :2])[inside]
            stamp_ns = round(time_s * NS_PER_S)
            pose = self.poses.at(stamp_ns, size_wh)
            observation = Observation(stamp_ns, size_wh, Detections.none())
            for told in self.localizer.update(observation, tracks, pose):
                self.mapper.add(told)
            yield time_s, pose, tracks

    def _nearest(self, spot: Floats) -> Fire | None:
        apart = [
            (np.linalg.norm(f.position[:2] - spot), f.id)
            for f in self.mapper.map.list.fires.values()
        ]
        distance_m, fire_id = min(apart, default=(np.inf, 0))
        return self.mapper.map.list.fires[fire_id] if distance_m < FOUND_M else None

    def _score_positions(
        self, tally: Tally, time_s: float, pose: CameraPose, tracks: Tracks
    ) -> None:
        offset = (pose.position - self.flight.to_map(self.flight.truth_at(time_s)[0]))[:2]
        for spot in self.spots:
            fire = self._nearest(spot)
            error = fire.position[:2] - spot if fire else np.array([FOUND_M, 0])
            tally.errors_m.append(float(np.linalg.norm(error)))
            tally.net_errors_m.append(float(np.linalg.norm(error - offset)))
            sigmas2 = error @ np.linalg.solve(fire.covariance[:2, :2], error) if fire else np.inf
            tally.in_ellipse.append(bool(sigmas2 <= CHI2_95_2D))
        owners = self.flight.blaze.flames(time_s).fire_ids[tracks.ids - 1]
        hits, _ = self.localizer.single_rays(pose, base_rays(pose, tracks.xyxy_px)[0])
        for number, spot in enumerate(self.spots, 2):
            if (owners == number).any():
                error = hits[owners == number, :2].mean(0) - spot
                tally.single_ray_errors_m.append(float(np.linalg.norm(error)))
                tally.net_single_ray_errors_m.append(float(np.linalg.norm(error - offset)))

    def _score_fronts(self, tally: Tally) -> None:
        blaze, fronts = self.flight.blaze, self.mapper.fronts.fronts
        for fire in filter(None, map(self._nearest, self.spots)):
            tally.still.append(fronts[fire.id].spread.motion == Motion.STILL)
        outline = blaze.outline(SPREAD_AT_S)
        front = max(fronts.values(), key=lambda front: front.outline.intersection(outline).area)
        tally.outline_ious.append(
            front.outline.intersection(outline).area / front.outline.union(outline).area
        )
        spreads = front.spread.motion == Motion.SPREADING
        off_deg = np.degrees(abs(frames.wrapped(front.spread.direction_rad - blaze.direction_rad)))
        tally.direction_errors_deg.append(off_deg if spreads else 180.0)
        tally.rate_errors.append(
            abs(front.spread.rate_m_s / blaze.rate_m_s - 1) if spreads else 1.0
        )
