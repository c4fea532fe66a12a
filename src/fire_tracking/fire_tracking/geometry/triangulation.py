"""The best position for a flame, given its views and the terrain, with an honest covariance.

The GNSS offset and the heading and tilt biases are unknowns beside the position. More views
cannot average them out, so they stay in its covariance unless the geometry reveals them. So is the
flame's velocity, which is kept only where the views leave no doubt that it moves.
"""

import math
from dataclasses import dataclass

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.lens import unit
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.geometry.terrain import Terrain

# A row of views: camera (3), a point on the ray near the flame (3), then these.
CAMERA, AIM, WEIGHT, SIGMA_RAD, SIGMA_M, TIME_S = slice(0, 3), slice(3, 6), 6, 7, 8, 9
VIEW_WIDTH = 10
# A flame's foot looks a little different from each side, however long it is watched.
FOOT_SIGMA_M = 0.8
SPEED_SIGMA_M_S = 0.4
# The GNSS offset drifts, which makes everything seem to move this fast.
DRIFT_M_S = 0.03
MOVING_SIGMAS2 = 9.0
ITERATIONS = 2
SLOPE_STEP_M = 4.0
CHI2_95_2D = 5.991


@dataclass(frozen=True)
class Priors:
    """What was known before these views: from an earlier flight, or before a reset."""

    positions: Floats
    information: Floats


def solve(
    positions: Floats,
    now_s: Floats,
    views: Floats,
    priors: Priors,
    terrain: Terrain,
    ground_sigmas_m: Floats,
    settings: GroundSettings,
) -> tuple[Floats, Floats]:
    """Positions at each flame's `now_s`, and covariances, by Gauss-Newton from `positions`.

    Views of weight 0 are empty.
    """
    count = len(positions)
    cameras, weights = views[..., CAMERA], views[..., WEIGHT]
    measured = unit(views[..., AIM] - cameras)
    since_s = np.where(weights > 0, views[..., TIME_S] - now_s[:, None], 0)
    extra_m = np.sum(views[..., SIGMA_M] * weights, 1) / np.sum(weights, 1)
    # Unknowns: the position (3), the GNSS offset (3), heading and tilt bias, and velocity (2).
    sigmas = np.full((count, 10), 1e4)
    sigmas[:, 3:6] = np.maximum(np.hypot(settings.gnss_sigma_m, extra_m), 0.01)[:, None]
    sigmas[:, 6:8] = np.radians([settings.heading_sigma_deg, settings.tilt_sigma_deg])
    sigmas[:, 8:] = SPEED_SIGMA_M_S
    for _ in range(ITERATIONS):
        offset = positions[:, None] - cameras
        distance = np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1.0)
        sight = offset / distance
        level = unit(np.stack([sight[..., 1], 1e-9 - sight[..., 0], 0 * weights], axis=-1))
        axes = np.stack([level, np.cross(level, sight)], axis=2)
        residual = axes @ measured[..., None]
        jacobian = np.zeros((*axes.shape[:3], 10))
        jacobian[..., :3] = axes / distance[..., None]
        jacobian[..., 3:6] = -jacobian[..., :3]
        jacobian[..., 0, 6], jacobian[..., 1, 7] = np.hypot(sight[..., 0], sight[..., 1]), 1
        jacobian[..., 8:] = jacobian[..., :2] * since_s[..., None, None]
        variance = views[..., SIGMA_RAD] ** 2 + weights * (FOOT_SIGMA_M / distance[..., 0]) ** 2
        weighted = jacobian * (weights / np.maximum(variance, 1e-12))[..., None, None]
        flat = weighted.reshape(count, -1, 10).transpose(0, 2, 1)
        information = flat @ jacobian.reshape(count, -1, 10) + np.eye(10) / sigmas[:, None] ** 2
        pull = flat @ residual.reshape(count, -1, 1)

        normal, above_m = _ground_plane(positions, terrain)
        ground_gain = normal / ground_sigmas_m[:, None] ** 2
        information[:, :3, :3] += ground_gain[:, :, None] * normal[:, None] + priors.information
        pull[:, :3] += priors.information @ (priors.positions - positions)[..., None]
        pull[:, :3, 0] -= ground_gain * above_m[:, None]
        step, covariance = _still_unless_sure(np.linalg.inv(information), pull)
        # Never more than half way to the nearest camera, where the linear model means nothing.
        reach = np.where(weights > 0, distance[..., 0], np.inf).min(1) / 2
        positions = (
            positions + step * np.minimum(reach / (np.linalg.norm(step, axis=1) + 1e-9), 1)[:, None]
        )
    return positions, covariance


def _still_unless_sure(covariance: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The step of the position and its covariance, given no velocity unless that is significant."""
    step = covariance @ pull
    velocity, of_velocity = step[:, 8:], covariance[:, 8:, 8:]
    sigmas2 = np.sum(
        velocity * np.linalg.solve(of_velocity + np.eye(2) * DRIFT_M_S**2, velocity), 1
    )
    gain = covariance[:, :3, 8:] @ np.linalg.inv(of_velocity) * (sigmas2 < MOVING_SIGMAS2)[:, None]
    return (step[:, :3] - gain @ velocity)[..., 0], covariance[:, :3, :3] - gain @ covariance[
        :, 8:, :3
    ]


def _ground_plane(positions: Floats, terrain: Terrain) -> tuple[Floats, Floats]:
    """The gradient of the height above ground, and that height. Zero where there is no data."""
    steps = SLOPE_STEP_M * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
    heights = terrain.heights(positions[:, None, :2] + steps)
    slope = np.nan_to_num((heights[:, 1:3] - heights[:, 3:]) / (2 * SLOPE_STEP_M))
    known = np.isfinite(heights[:, :1])
    normal = np.column_stack([-slope, np.ones(len(positions))]) * known
    return normal, np.nan_to_num(positions[:, 2] - heights[:, 0])


def ray_covariances(
    rays: Floats,
    ranges_m: Floats,
    sigma_rad: float,
    sigma_m: float,
    height_sigmas_m: Floats,
    settings: GroundSettings,
) -> Floats:
    """Of the points where rays from one place meet the ground."""
    angle_rad = math.hypot(sigma_rad, math.radians(settings.heading_sigma_deg))
    sideways_m2 = (ranges_m * angle_rad) ** 2 + settings.gnss_sigma_m**2 + sigma_m**2
    # An error across the ray, or in the ground's height, slides the point along the ray.
    slide = rays / np.minimum(rays[:, 2:], -1e-3)
    onto_ground = np.eye(3) - slide[:, :, None] * (0, 0, 1)
    across = onto_ground @ onto_ground.transpose(0, 2, 1) * sideways_m2[:, None, None]
    return across + slide[:, :, None] * slide[:, None] * height_sigmas_m[:, None, None] ** 2


def ellipse_95(covariance: Floats) -> tuple[float, float, float]:
    """The horizontal half-axes in metres, and the long one's angle anticlockwise from east."""
    (xx, xy), (_, yy) = covariance[:2, :2].tolist()
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    long_m, short_m = (math.sqrt(CHI2_95_2D * max(mean + sign * spread, 0)) for sign in (1, -1))
    return long_m, short_m, math.atan2(2 * xy, xx - yy) / 2
