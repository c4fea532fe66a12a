"""Fits a camera's biases to how the ground moved between pairs of frames.

The log gives each pair's rotation and baseline, and a plane for the ground carries each point from
the first frame to the second. The plane and the log's noise are unknowns of each pair, so the
biases are found only as far as the flight really shows them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats, Ints
from fire_tracking.columns import Columns

# The unknowns that all pairs share: angles in radians, the logarithms of the focal length's and
# of the height's scale, radial distortion, and the ground's slope to the east and north.
HEADING, PITCH, FOCAL, ROLL, DISTORTION, HEIGHT, SLOPE = 0, 1, 2, 3, 4, 5, slice(6, 8)
SHARED = 8
# Each pair's own: the attitude errors of both frames, that of the baseline, and its ground.
FIRST, SECOND, BASELINE = slice(8, 11), slice(11, 14), slice(14, 17)
OWN_HEIGHT, OWN_SLOPE, WIDTH = 17, slice(18, 20), 20
# In hills, the ground may well be several times as far below as take-off is.
HEIGHT_SIGMA, OWN_HEIGHT_SIGMA, SLOPE_SIGMA = 1.0, 0.3, 0.15
# Trees and hollows lie off the plane by this share of the height, which changes their parallax.
RELIEF = 0.08
# Squared sigmas past which a point, and a whole pair, count less and less.
POINT_OUTLIER, PAIR_OUTLIER = 6.0, 40.0
# A pair fits if its own unknowns cost less than this, and most of its points are no outliers.
MAX_OWN_COST = 25.0
ITERATIONS, STEP = 12, 1e-5


@dataclass
class Pairs(Columns):
    """A row for each pair, in `map`. Points are at unit depth, and padded with weights of 0."""

    # Which of the matches each is.
    rows: Ints
    first_xy: Floats
    second_xy: Floats
    weights: Floats
    # The log's `map_from_optical` at each frame.
    first_attitudes: Floats
    second_attitudes: Floats
    # With heights above the ground.
    positions: Floats
    baselines_m: Floats
    attitude_sigmas_rad: Floats
    baseline_sigmas_m: Floats
    point_sigmas_rad: Floats


@dataclass(frozen=True)
class Fit:
    shared: Floats
    covariance: Floats
    # Twice the negative logarithm of the likelihood: of the shared unknowns, and of each pair.
    shared_cost: float
    pair_costs: Floats
    # The share of the pairs that fit.
    explained: float
    # The noise found in attitudes, baselines and points, as shares of what was assumed.
    noise: Floats


def fit(pairs: Pairs, sigmas: Floats, heading_rad: float = 0.0) -> Fit:
    """`sigmas` are the priors of the unknowns before HEIGHT; the search starts at `heading_rad`."""
    priors = np.full((len(pairs), WIDTH), SLOPE_SIGMA)
    priors[:, :HEIGHT], priors[:, HEIGHT] = sigmas, HEIGHT_SIGMA
    priors[:, FIRST] = priors[:, SECOND] = pairs.attitude_sigmas_rad[:, None]
    priors[:, BASELINE], priors[:, OWN_HEIGHT] = pairs.baseline_sigmas_m[:, None], OWN_HEIGHT_SIGMA
    values = np.zeros_like(priors)
    values[:, HEADING] = heading_rad
    for iteration in range(ITERATIONS):
        # The first steps are far from the answer, where every point looks like an outlier.
        step, covariance, determined = _step(pairs, values, priors, max(30 / 3**iteration, 1))
        # No step is longer than the linear model holds for.
        angles = np.abs(np.delete(step, BASELINE, axis=1)).max()
        values += step * min(1, 0.3 / (angles + 1e-12))
        if iteration > 2 and (step[0, :SHARED] ** 2 < 0.01 * covariance.diagonal()).all():
            break
    misfits = np.sum(_residuals(pairs, values[None])[0] ** 2, axis=-1)
    own_costs, costs = _costs(pairs, misfits, values / priors)
    inliers = np.average(misfits < POINT_OUTLIER, axis=1, weights=pairs.weights)
    own = (values / priors)[:, SHARED:] ** 2
    noise2 = [own[:, part].sum() / determined[:, part].sum() for part in (slice(6), slice(6, 9))]
    return Fit(
        values[0, :SHARED],
        covariance,
        float(np.sum((values / priors)[0, :SHARED] ** 2)),
        PAIR_OUTLIER * np.log1p(costs / PAIR_OUTLIER),
        float(np.mean((own_costs < MAX_OWN_COST) & (inliers > 0.5))),
        np.sqrt([*noise2, np.median(misfits[pairs.weights > 0])]),
    )


def raw_misfit(pairs: Pairs, heading_rad: float = 0.0) -> float:
    """A quick measure of how far the log is from the pictures, with nothing fitted."""
    values = np.zeros((1, len(pairs), WIDTH))
    values[..., HEADING] = heading_rad
    carried, _, seen = _carried(pairs, values)
    misses = np.log(0.02 + np.minimum(np.linalg.norm(carried - seen, axis=-1)[0], 1))
    return float(np.average(misses, weights=pairs.weights))


def ground_offsets_m(pairs: Pairs, shared: Floats) -> Floats:
    """Where each pair's points lie, east and north of the aircraft, on level ground."""
    values = np.zeros((1, len(pairs), WIDTH))
    values[..., : HEIGHT + 1] = shared[: HEIGHT + 1]
    rays = _rays(pairs.first_xy, pairs.first_attitudes, values, FIRST)[0][0]
    heights_m = pairs.positions[:, None, 2:] * np.exp(shared[HEIGHT])
    return rays[..., :2] * heights_m / np.maximum(-rays[..., 2:], 0.2)


def _rays(
    xy: Floats, attitudes: Floats, values: Floats, own: slice
) -> tuple[Floats, Floats, Floats]:
    """Rays in `map`, the corrected attitudes and the corrected points, for each set of values."""
    radius2 = np.sum(xy**2, axis=-1, keepdims=True)
    xy = xy * np.exp(
        -values[..., FOCAL, None, None] - values[..., DISTORTION, None, None] * radius2
    )
    in_camera, in_map = values[..., own].copy(), np.zeros((*values.shape[:-1], 3))
    in_camera[..., 0] += values[..., PITCH]
    in_camera[..., 2] += values[..., ROLL]
    in_map[..., 2] = -values[..., HEADING]
    turns = Rotation.from_rotvec(np.stack([in_map, in_camera]).reshape(-1, 3)).as_matrix()
    heading, tilt = turns.reshape(2, *values.shape[:-1], 3, 3)
    attitudes = heading @ attitudes @ tilt
    rays = xy @ attitudes[..., :2].swapaxes(-1, -2) + attitudes[..., None, :, 2]
    return rays, attitudes, xy


def _carried(pairs: Pairs, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Where the first frame's points should be in the second, their parallax, and where they are.

    All three are in the logged lens's units, so that no focal length is favoured for its scale.
    """
    rays, _, _ = _rays(pairs.first_xy, pairs.first_attitudes, values, FIRST)
    _, attitudes, seen = _rays(pairs.second_xy, pairs.second_attitudes, values, SECOND)
    slopes = values[..., SLOPE] + values[..., OWN_SLOPE]
    heights_m = pairs.positions[:, 2] * np.exp(values[..., HEIGHT] + values[..., OWN_HEIGHT])
    descent = np.sum(rays[..., :2] * slopes[..., None, :], axis=-1) - rays[..., 2]
    nearness = np.maximum(descent, 0)[..., None] / heights_m[..., None, None]
    travel = nearness * (pairs.baselines_m + values[..., BASELINE])[..., None, :]
    near, far = (optical @ attitudes for optical in (rays - travel, rays))
    near, far = (points[..., :2] / np.maximum(points[..., 2:], 0.1) for points in (near, far))
    scale = np.exp(values[..., FOCAL, None, None])
    return near * scale, (near - far) * scale, seen * scale


def _residuals(pairs: Pairs, values: Floats) -> Floats:
    """In sigmas, which are those of the first set of values."""
    carried, parallax, seen = _carried(pairs, values)
    length = np.linalg.norm(parallax[0], axis=-1, keepdims=True)
    along = parallax[0] / (length + 1e-12)
    miss = carried - seen
    sigmas = pairs.point_sigmas_rad[:, None, None]
    loosened = 1 - sigmas / np.hypot(sigmas, RELIEF * length)
    return (miss - loosened * along * np.sum(miss * along, -1, keepdims=True)) / sigmas


def _costs(pairs: Pairs, misfits: Floats, in_sigmas: Floats) -> tuple[Floats, Floats]:
    """Each pair's cost of its own unknowns, and that with its points'."""
    own = np.sum(in_sigmas[:, SHARED:] ** 2, axis=1)
    return own, own + np.sum(pairs.weights * POINT_OUTLIER * np.log1p(misfits / POINT_OUTLIER), 1)


def _step(
    pairs: Pairs, values: Floats, priors: Floats, leniency: float
) -> tuple[Floats, Floats, Floats]:
    """Gauss-Newton's step, the shared unknowns' covariance, and how far the points determine each
    of a pair's own, from 0 to 1.
    """
    nudges = np.vstack([np.zeros(WIDTH), STEP * np.eye(WIDTH)])[:, None]
    residuals = _residuals(pairs, values + nudges)
    misfits = np.sum(residuals[0] ** 2, axis=-1)
    root = np.sqrt(pairs.weights / (1 + misfits / POINT_OUTLIER / leniency**2))[..., None]
    residuals = (residuals * root).reshape(WIDTH + 1, len(pairs), -1).transpose(1, 0, 2)
    jacobian = (residuals[:, 1:] - residuals[:, :1]) / STEP
    prior_information = np.where(np.arange(WIDTH) < SHARED, 0, priors**-2.0)
    information = jacobian @ jacobian.swapaxes(1, 2) + prior_information[:, None] * np.eye(WIDTH)
    pull = -jacobian @ residuals[:, 0, :, None] - (prior_information * values)[..., None]

    system = np.concatenate([information[:, :, :SHARED], pull], axis=2)
    own_covariances = np.linalg.inv(information[:, SHARED:, SHARED:])
    solved = own_covariances @ system[:, SHARED:]
    reduced = system[:, :SHARED] - information[:, :SHARED, SHARED:] @ solved
    costs = _costs(pairs, misfits, values / priors)[1]
    total = np.tensordot(1 / (1 + costs / PAIR_OUTLIER / leniency**2), reduced, 1)
    shared_priors = priors[0, :SHARED]
    covariance = np.linalg.inv(total[:, :SHARED] + np.diag(shared_priors**-2.0))
    shared = covariance @ (total[:, SHARED] - values[0, :SHARED] / shared_priors**2)
    own = solved[..., SHARED] - solved[..., :SHARED] @ shared
    determined = 1 - own_covariances.diagonal(0, 1, 2) * prior_information[:, SHARED:]
    return np.hstack([np.tile(shared, (len(pairs), 1)), own]), covariance, determined
