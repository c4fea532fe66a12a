"""Refines the attitudes of overlapping photographs, so that their rays to the same ground meet."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import lil_array

from fire_perception.boxes import Floats, Pixels
from fire_perception.frame import fitted, resized, size_of
from fire_tracking.geometry.lens import unit
from fire_tracking.pose.buffer import CameraPose, Correction

WORKING_WH, FEATURES, RATIO = (1400, 1400), 4000, 0.8
# Each photograph is matched with this many others, at least this far away.
NEIGHBOURS, MIN_BASELINE_M = 3, 5.0
# The share of one photograph's ground that the other must show.
MIN_OVERLAP = 0.08
MIN_MATCHES, MAX_MATCHES = 20, 60
# How far a match may be from where the log allows, and from where the other matches do.
GATE_RAD, INLIER_RAD = math.radians(5), 0.0015
# Of heading, pitch and roll in the log.
ATTITUDE_SIGMAS_RAD = np.radians([2.0, 0.7, 0.5])
# A pair's matches share the error of the lens, so together they count as this many.
MATCHES_WORTH, MATCH_SIGMA_RAD = 12, 0.001


@dataclass(frozen=True)
class _Pair:
    first: int
    second: int
    # In each camera's optical frame.
    first_rays: Floats
    second_rays: Floats


def align_photographs(
    poses: list[CameraPose], images: list[Callable[[], Pixels]], position_sigma_m: float
) -> dict[int, Correction]:
    """A correction for each photograph that the others hold in place. All are in one `map`."""

    @lru_cache(maxsize=16)
    def features(index: int) -> tuple[Floats, Floats]:
        return _features(images[index](), poses[index])

    pairs = []
    for first, second in _overlapping(poses):
        rays = _matched(poses[first], poses[second], features(first), features(second))
        pairs += [_Pair(first, second, *rays)] if len(rays[0]) >= MIN_MATCHES else []
    return _adjusted(poses, pairs, position_sigma_m) if pairs else {}


def _overlapping(poses: list[CameraPose]) -> list[tuple[int, int]]:
    grid, pairs = (np.mgrid[:8, :8].reshape(2, -1).T + 0.5) / 8, set()
    positions = np.array([pose.position for pose in poses])
    for first, pose in enumerate(poses):
        rays = pose.lens.rays(grid * pose.lens.size_wh) @ pose.map_from_optical.T
        ground = pose.position + rays * pose.position[2] / np.maximum(-rays[:, 2:], 0.1)
        apart_m = np.linalg.norm(positions - pose.position, axis=1)
        near = [i for i in np.argsort(apart_m).tolist() if apart_m[i] > MIN_BASELINE_M][:30]
        overlaps = {i: poses[i].lens.sees(poses[i].to_optical(ground)).mean() for i in near}
        for second in sorted(near, key=overlaps.__getitem__)[-NEIGHBOURS:]:
            if overlaps[second] >= MIN_OVERLAP:
                pairs.add((min(first, second), max(first, second)))
    return sorted(pairs)


def _features(image_bgr: Pixels, pose: CameraPose) -> tuple[Floats, Floats]:
    """Rays, and their descriptors."""
    grey = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY)
    grey = resized(grey, fitted(size_of(grey), WORKING_WH, 1))
    points, descriptors = cv2.SIFT_create(FEATURES).detectAndCompute(grey, None)
    if descriptors is not None:
        descriptors = np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-9))
    points_px = np.array([point.pt for point in points]).reshape(-1, 2) + 0.5
    return pose.lens.rays(points_px * pose.lens.size_wh / size_of(grey)), descriptors


def _matched(
    first: CameraPose, second: CameraPose, *features: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Rays that look alike, that the log roughly allows, and that one rigid motion explains."""
    (a, a_descriptors), (b, b_descriptors) = features
    if min(len(a), len(b)) < MIN_MATCHES:
        return a[:0], b[:0]
    # RootSIFT descriptors are unit vectors, so one product gives all their distances.
    likeness = a_descriptors @ b_descriptors.T
    nearest = likeness.argmax(1)
    best = likeness.max(1)
    likeness[np.arange(len(a)), nearest] = 0
    (a_rows,) = (1 - best < RATIO**2 * (1 - likeness.max(1))).nonzero()
    b_rows = nearest[a_rows]
    a, b = a[a_rows], b[b_rows]
    in_map = a @ first.map_from_optical.T, b @ second.map_from_optical.T
    allowed = np.abs(_misses_rad(*in_map, second.position - first.position)) < GATE_RAD
    a, b = a[allowed], b[allowed]
    if len(a) < MIN_MATCHES:
        return a, b
    flat = (rays[:, :2] / rays[:, 2:] for rays in (a, b))
    _, inliers = cv2.findEssentialMat(*flat, np.eye(3), cv2.RANSAC, 0.999, INLIER_RAD)
    kept = np.flatnonzero([] if inliers is None else inliers)
    kept = kept[:: 1 + len(kept) // MAX_MATCHES]
    return a[kept], b[kept]


def _misses_rad(first_rays: Floats, second_rays: Floats, baseline: Floats) -> Floats:
    """How far each pair of rays is from lying in one plane with the baseline."""
    normals = np.cross(unit(baseline), [first_rays, second_rays])
    return np.sum(normals[0] * second_rays, 1) / np.sqrt(np.sum(normals**2, axis=(0, 2)) + 1e-12)


def _adjusted(
    poses: list[CameraPose], pairs: list[_Pair], position_sigma_m: float
) -> dict[int, Correction]:
    """Each photograph has six unknowns, in sigmas: its three angles, and its position."""
    used = sorted({index for pair in pairs for index in (pair.first, pair.second)})
    slots = {index: slice(6 * place, 6 * place + 6) for place, index in enumerate(used)}

    def correction(values: Floats) -> Correction:
        return Correction(0.0, *(values[:3] * ATTITUDE_SIGMAS_RAD).tolist())

    def misses(values: Floats, pair: _Pair) -> Floats:
        rays, places = [], []
        for index, optical in ((pair.first, pair.first_rays), (pair.second, pair.second_rays)):
            own, pose = values[slots[index]], poses[index]
            rays.append(optical @ correction(own).turned(pose.map_from_optical).T)
            places.append(pose.position + own[3:] * (pose.fix.sigma_m or position_sigma_m))
        return _misses_rad(rays[0], rays[1], places[1] - places[0]) / MATCH_SIGMA_RAD

    def residuals(values: Floats) -> Floats:
        parts = [misses(values, pair) for pair in pairs]
        # A false match that got this far pulls less and less.
        softened = (np.arcsinh(part) * math.sqrt(MATCHES_WORTH / len(part)) for part in parts)
        return np.concatenate([*softened, values])

    counts = np.cumsum([0, *(len(pair.first_rays) for pair in pairs)])
    depends = lil_array((counts[-1] + 6 * len(used), 6 * len(used)), dtype=bool)
    for pair, start, end in zip(pairs, counts, counts[1:], strict=False):
        depends[start:end, slots[pair.first]] = depends[start:end, slots[pair.second]] = True
    depends.setdiag(True, -counts[-1])
    values = least_squares(residuals, np.zeros(6 * len(used)), jac_sparsity=depends, max_nfev=60).x
    # Where the fit is poor or strains the log, the lens or the matches are wrong.
    doubtful = {index for index in used if np.abs(values[slots[index]]).max() > 4}
    for pair in pairs:
        if np.median(np.abs(misses(values, pair))) > 2:
            doubtful |= {pair.first, pair.second}
    return {index: correction(values[slots[index]]) for index in used if index not in doubtful}
