"""How well flame lines are mapped, end to end, on simulated flights over real and drawn fires."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from fire_perception.boxes import Floats, Pixels
from fire_perception.detector.detector import Detector
from fire_perception.frame import NS_PER_S, BgrPicture, Frame
from fire_perception.masks import StoredMask
from fire_perception.observation import Detections, Kind, Observation
from fire_tracking.devtools.simulator.blaze import LINE_M
from fire_tracking.devtools.simulator.flight import ORIGIN, Flight
from fire_tracking.devtools.simulator.laid_clip import LaidClip
from fire_tracking.devtools.simulator.render import cones
from fire_tracking.devtools.simulator.settings import FlightSettings, Shape
from fire_tracking.geometry.frames import wrapped
from fire_tracking.geometry.points import one_per_cell
from fire_tracking.localization.localizer import Localizer
from fire_tracking.mapping.fire import Motion
from fire_tracking.mapping.front import Front
from fire_tracking.mapping.mapper import Mapper, Surroundings
from fire_tracking.mapping.site import StoredFire
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings
from fire_tracking.tracker.settings import TrackerSettings
from fire_tracking.tracker.tracker import Tracker

FPS, CLIP_S, SIMULATED_S = 5, 30, 50
# A mapped fire is a true one if it lies this near to it.
NEAR_M = 10.0
SHAPES: tuple[Shape, ...] = ("ring", "fingers", "line")
Scores = dict[str, float]


@dataclass(frozen=True)
class Conditions:
    noisy: bool
    with_dem: bool
    tolerance_m: float


CONDITIONS = {
    "true pose, 3 m": Conditions(False, True, 3.0),
    "noisy, 5 m": Conditions(True, True, 5.0),
    "noisy, no terrain, 5 m": Conditions(True, False, 5.0),
}


def flight_over(seed: int, seconds: float, shape: Shape = "blobs") -> Flight:
    return Flight(FlightSettings(seed=seed, seconds=seconds, fps=FPS, roughness=0.3, shape=shape))


def detected(flight: Flight, images: Iterable[Pixels], detector: Detector) -> list[Observation]:
    return [
        detector.observe(Frame(round(time_s * NS_PER_S), BgrPicture(image)))
        for time_s, image in zip(flight.times_s, images, strict=True)
    ]


def true_masks(flight: Flight) -> Iterator[Observation]:
    """Whole flames, with no tree or smoke before them, and a box round each patch."""
    size_wh, rng = flight.lens.size_wh, np.random.default_rng(flight.settings.seed)
    for time_s in flight.times_s:
        seen = cones(flight.land, flight.blaze, flight.blaze.flames(time_s), flight.pose_at(time_s))
        mask = np.zeros(size_wh[::-1], np.uint8)
        around = 0.8 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        for foot, tip, half in zip(seen.feet_px, seen.tips_px, seen.halves_px, strict=True):
            corners = np.vstack([foot + around * half, tip]).clip(-1e4, 1e4).astype(np.int32)
            cv2.fillConvexPoly(mask, cv2.convexHull(corners), (255,))
        left, top, width, height = cv2.connectedComponentsWithStats(mask)[2][1:, :4].T
        xyxy = np.column_stack([left, top, left + width, top + height]).astype(float)
        found = Detections(xyxy, np.full(len(xyxy), 0.9), np.zeros(len(xyxy), np.uint8))
        # Without grain it would be taken for a frozen picture.
        image = cv2.merge([mask | rng.integers(0, 64, mask.shape, np.uint8)] * 3)
        yield Observation(round(time_s * NS_PER_S), size_wh, found, image, flames=StoredMask(mask))


def mapped(
    flight: Flight, seen: Iterable[Observation], given: Conditions, settings: Settings | None = None
) -> MapSnapshot:
    known = Surroundings(flight.elevation if given.with_dem else None)
    pipeline = Pipeline(settings, flight.pose_buffer(given.noisy), known)
    for observation in seen:
        pipeline.assess(observation)
    final = pipeline.finish()
    assert final
    return final.snapshot


def clip_flights(
    seeds: Iterable[int], clip: Path, first_frame: int, width_m: float, detector: Detector
) -> dict[str, Scores]:
    """Means over the flights."""
    rows: dict[str, list[Scores]] = {name: [] for name in CONDITIONS}
    for seed in seeds:
        flight = flight_over(seed, CLIP_S)
        laid = LaidClip(clip, first_frame, width_m, flight.land)
        shots = (laid.shot(flight.pose_at(time_s), time_s) for time_s in flight.times_s)
        seen, truth = detected(flight, shots, detector), laid.burning()
        for name, given in CONDITIONS.items():
            snapshot = mapped(flight, seen, given)
            rows[name].append(laid_scores(flight, snapshot, truth, given.tolerance_m))
    return {name: means(scores) for name, scores in rows.items()}


def laid_scores(flight: Flight, snapshot: MapSnapshot, truth: Floats, tolerance_m: float) -> Scores:
    """Only flames that were in view for a second count as missed. The clip's fire stands still."""
    truth, fronts = flight.to_map(truth[one_per_cell(truth, 0.5)]), snapshot.fronts.values()
    watched = sum(_in_view(flight, truth, time_s) for time_s in flight.times_s) >= FPS
    points = [front.fire.position[:2] for front in fronts]
    return {
        "F-score": f_score(_along(fronts), truth, truth[watched], tolerance_m),
        "fires": len(fronts),
        "alerts": snapshot.alert_count,
        "spreading": sum(front.spread.motion == Motion.SPREADING for front in fronts),
        "fire points on flame": _share_near(np.reshape(points, (-1, 2)), truth, tolerance_m),
    }


def simulated_scores(flight: Flight, snapshot: MapSnapshot, tolerance_m: float) -> Scores:
    """At the flight's end. The line is scored where it is then in view."""
    blaze, end_s = flight.blaze, float(flight.times_s[-1])
    flames = blaze.flames(end_s)
    truth, burnt = flight.to_map(flames.east_north), blaze.outline(end_s)
    own = [f for f in snapshot.fronts.values() if f.flame_line.distance(burnt) < NEAR_M / 2]
    line = _along(snapshot.fronts.values())
    points = np.reshape([fire.position[:2] for fire in snapshot.fires.values()], (-1, 2))
    false = shapely.distance(shapely.points(points), shapely.multipoints(truth).union(burnt))
    watched, drawn = (some[_in_view(flight, some, end_s)] for some in (truth, line))
    aims = [(target.position[:2], target.lead_m) for target in snapshot.targets]
    scores = {
        "F-score": f_score(drawn, truth, watched, tolerance_m),
        "front is one fire": len(own) == 1,
        "spot fires mapped": _share_near(blaze.spots, points, NEAR_M),
        "false fires": float(np.sum(false > NEAR_M)),
        "aims on flame": _mean(
            KDTree(truth).query(at)[0] < tolerance_m + lead for at, lead in aims
        ),
        "spread within 15° and 20%": False,
    }
    if front := max(own, key=lambda front: len(front.fire.points), default=None):
        off_rad = abs(wrapped(front.spread.direction_rad - blaze.direction_rad))
        off = abs(front.spread.rate_m_s / blaze.rate_m_s - 1)
        scores["spread within 15° and 20%"] = off_rad <= math.radians(15) and off <= 0.2
        scores["called still"] = front.spread.motion == Motion.STILL
    if flight.settings.shape != "line":  # The ground that a line burnt earlier is never seen.
        scores["area within 15%"] = abs(sum(f.outline.area for f in own) / burnt.area - 1) <= 0.15
    return scores


def simulated_flights(
    seeds: Iterable[int], shape: Shape, detector: Detector | None
) -> dict[str, Scores]:
    """Means over the flights. Without a detector the masks are the true ones."""
    rows: dict[str, list[Scores]] = {name: [] for name in CONDITIONS}
    for seed in seeds:
        flight = flight_over(seed, SIMULATED_S, shape)
        images = (shot.image_bgr for shot in flight.shots())
        seen = detected(flight, images, detector) if detector else list(true_masks(flight))
        for name, given in CONDITIONS.items():
            snapshot = mapped(flight, seen, given)
            rows[name].append(simulated_scores(flight, snapshot, given.tolerance_m))
    return {name: means(scores) for name, scores in rows.items()}


def mapping_ms(front_m: float) -> float:
    """Processor time for a frame at 30 a second, while the end of a front that long is in view."""
    flight = Flight(FlightSettings(seed=1, seconds=20, roughness=0, shape="line"))
    end = flight.blaze.flames(0).east_north[flight.blaze.front_flames - 1]
    way = (flight.blaze.way[::-1] * (-1, 1)) * np.arange(0, max(front_m - LINE_M, 1), 1.3)[:, None]
    seats = np.column_stack([ORIGIN.to_lonlat(end + way), np.tile([0, 1, 0], (len(way), 1))])
    rest = StoredFire(
        id=1,
        kind=Kind.FIRE,
        seats=seats.tolist(),
        amsl=False,
        covariance=[0] * 9,
        first_s=0,
        vetoed=False,
        out=False,
        burnt=[],
    )
    settings, poses = Settings(), flight.pose_buffer()
    localizer = Localizer(settings.ground, flight.elevation)
    mapper = Mapper(settings.ground, settings.targets, Surroundings(fires=[rest], last_fire_id=1))
    tracker, taken_s = Tracker(TrackerSettings(tc=False, pfm=False, camera_motion=False)), []
    for observation in true_masks(flight):
        tracks = tracker.update(observation)
        pose, start_s = poses.at(observation.stamp_ns, observation.source_wh), time.process_time()
        for told in localizer.update(observation, tracks, pose):
            mapper.add(told)
        mapper.snapshot(observation.stamp_ns / NS_PER_S, pose)
        taken_s.append(time.process_time() - start_s)
    return 1e3 * float(np.mean(taken_s[len(taken_s) // 4 :]))  # Terrain is read at first.


def means(rows: list[Scores]) -> Scores:
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: _mean(row.get(key, 0.0) for row in rows) for key in keys}


def f_score(line: Floats, truth: Floats, watched: Floats, tolerance_m: float) -> float:
    """Of the share of the line that is near any flame, and of watched flames near the line."""
    precision = _share_near(line, truth, tolerance_m)
    recall = _share_near(watched[one_per_cell(watched, 1.0)], line, tolerance_m)
    return float(np.nan_to_num(2 * precision * recall / (precision + recall + 1e-9)))


def _along(fronts: Iterable[Front]) -> Floats:
    lines = shapely.get_parts([front.flame_line for front in fronts] or [None])
    steps = [shapely.line_interpolate_point(one, np.arange(0, one.length, 1.0)) for one in lines]
    return shapely.get_coordinates(np.concatenate([[None], *steps]))


def _in_view(flight: Flight, flat: Floats, time_s: float) -> np.ndarray:
    pose = flight.pose_at(time_s)
    return pose.lens.sees(pose.to_optical(flight.land.on_ground(flight.to_world(flat))))


def _share_near(points: Floats, others: Floats, distance_m: float) -> float:
    return _mean(KDTree(others).query(points)[0] <= distance_m)


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return float(np.mean(known)) if known else math.nan
