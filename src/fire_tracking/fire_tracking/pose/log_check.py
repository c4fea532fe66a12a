"""Checks a log against the ground's motion in a video, and corrects what that shows to be wrong.

Each explanation is a set of faults, and each fault must pay for itself by a much better fit. So a
right log is left alone, and explanations that fit alike widen the error.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.pose import bias_fit
from fire_tracking.pose.bias_fit import FOCAL, HEADING, PITCH, Fit, Pairs
from fire_tracking.pose.buffer import Correction
from fire_tracking.pose.logged_pairs import MIN_PAIRS, LoggedPairs

# For heading, pitch, focal length, roll and distortion: the error of a sound log, and the share of
# that which a calibration leaves.
SOUND_SIGMAS = np.array([math.radians(1.5), math.radians(0.7), 0.02, math.radians(1), 0.04])
CALIBRATED_SHARES = np.array([1, 1, 0.25, 1, 0.25])
# For the first three: the size of a fault, and the least that is worth correcting.
FAULT_SIGMAS = np.array([math.radians(90), math.radians(15), 0.3])
MIN_FAULTS = np.array([math.radians(4), math.radians(2), 0.06])
# What a fault must save, in squared sigmas. A shift has many tries at fitting by chance.
FAULT_COST, SHIFT_COST, FAR_SHIFT_COST, NEAR_S = 10.0, 24.0, 36.0, 10.0
# An explanation within the first of the best stops a correction that it contradicts, and within
# the second it widens the error. Beyond that, it fits hardly better than a sound log.
RIVAL_COST, DOUBT_COST = 3.0, 6.0
# Noise alone costs a pair about the first. One that the log does not cover costs the second more.
NOISE_COST, UNCOVERED_COST = 6.0, 2.0
SHIFT_STEP_S, SHIFT_TRIES = 0.5, 5
# The noise that was found is taken with this margin, and within these shares of the usual.
NOISE_MARGIN, NOISE_RANGE = 1.3, (0.25, 2.0)
# An explanation must fit this share of the pairs.
MIN_EXPLAINED = 0.6
HEADING_KNOWN_RAD = math.radians(3)
# The error, as a share of the ground's distance, when nothing explains the pictures.
UNEXPLAINED_SHARE = 0.4
NOTABLE_M = 2.0
TOO_LITTLE = "The pictures show too little motion of the ground to check the log against."
AGREES = "The log agrees with the ground's motion in the pictures, as far as this flight shows."
UNEXPLAINED = (
    "The log disagrees with the ground's motion in the pictures, and no correction reconciles "
    "them, so the error was widened. Check that it is this video's log."
)


@dataclass(frozen=True)
class Explanation:
    faults: tuple[int, ...]
    shift_s: float
    pairs: Pairs
    fit: Fit
    cost: float

    def ground_m(self, nudge: Floats | float = 0.0) -> Floats:
        """Where the pairs' points lie in `map`."""
        offsets_m = bias_fit.ground_offsets_m(self.pairs, self.fit.shared + nudge)
        return self.pairs.positions[:, None, :2] + offsets_m


def check_log(logged: LoggedPairs, shifts_s: tuple[float, float]) -> tuple[Correction, str]:
    """The correction, and a note. The video may be anything within `shifts_s` later in the log."""
    if logged.moving < MIN_PAIRS:
        return Correction(), TOO_LITTLE
    search = _Search(logged, np.ones(3))
    found = search.explanations([0.0])
    if not found or found[0].faults or search.slack(found[0]) > SHIFT_COST:
        shifted = search.explanations(search.best_shifts(shifts_s))
        # With nothing to compare it to, a shift must fit every pair.
        shifted = [
            e for e in shifted if (_is_much_better(e, found[0]) if found else e.fit.explained == 1)
        ]
        found = sorted(found + shifted, key=_cost)
    if not found:  # The log covers too little of the video, which the run reports.
        return Correction(), ""
    best = found[0]
    if best.fit.explained < MIN_EXPLAINED:
        reach_m = np.linalg.norm(best.ground_m() - best.pairs.positions[:, None, :2], axis=-1)
        sigma_m = UNEXPLAINED_SHARE * np.average(reach_m, weights=best.pairs.weights)
        return Correction(sigma_m=float(sigma_m)), UNEXPLAINED

    # A log that is steadier than usual shows smaller faults.
    free = search.explained(search.possible, best.shift_s, best.fit.shared[HEADING])
    search = _Search(logged, np.clip(NOISE_MARGIN * free.fit.noise, *NOISE_RANGE))
    found = search.explanations([e.shift_s for e in found if e.cost < best.cost + SHIFT_COST])
    best = _safest(found)
    heading, pitch, focal = (float(best.fit.shared[i]) * (i in best.faults) for i in range(3))
    known = math.sqrt(free.fit.covariance[HEADING, HEADING]) < HEADING_KNOWN_RAD
    correction = Correction(
        best.shift_s, heading, pitch, 0.0, math.exp(focal), _spread_m(best, found)
    )
    return replace(correction, heading_known=known), _described(correction)


def _cost(explanation: Explanation) -> float:
    return explanation.cost


def _is_much_better(shifted: Explanation, unshifted: Explanation) -> bool:
    """On the pairs that both cover, so that a shift gains nothing by leaving out the worst."""
    _, mine, theirs = np.intersect1d(shifted.pairs.rows, unshifted.pairs.rows, return_indices=True)
    cost, before = shifted.fit.pair_costs[mine].sum(), unshifted.fit.pair_costs[theirs].sum()
    before += unshifted.fit.shared_cost + FAULT_COST * len(unshifted.faults)
    return bool(len(mine)) and cost < min(before / 2, before - SHIFT_COST)


class _Search:
    def __init__(self, logged: LoggedPairs, noise: Floats) -> None:
        self.logged, self.noise = logged, noise
        self.possible = (HEADING, PITCH) if logged.calibrated else (HEADING, PITCH, FOCAL)

    def slack(self, explanation: Explanation) -> float:
        """The most that another explanation could save."""
        return explanation.cost - NOISE_COST * len(self.logged.matches)

    def explanations(self, shifts_s: list[float]) -> list[Explanation]:
        """Best first."""
        found: list[Explanation] = []
        for shift_s in sorted(set(shifts_s)):
            if not (pairs := self.logged.at(shift_s)):
                continue
            headings = np.radians(np.arange(-180, 180, 30))
            start = min(headings, key=lambda heading: bias_fit.raw_misfit(pairs, heading))
            here = [self.explained((), shift_s, 0.0)]
            for count in range(1, len(self.possible) + 1):
                if count > 1 and self.slack(min(here, key=_cost)) < count * FAULT_COST:
                    break
                for faults in itertools.combinations(self.possible, count):
                    explanation = self.explained(faults, shift_s, start * (HEADING in faults))
                    if all(abs(explanation.fit.shared[i]) > MIN_FAULTS[i] for i in faults):
                        here.append(explanation)
            found += here
        return sorted(found, key=_cost)

    def explained(self, faults: tuple[int, ...], shift_s: float, heading_rad: float) -> Explanation:
        pairs = self.logged.at(shift_s, self.noise)
        sigmas = SOUND_SIGMAS * (CALIBRATED_SHARES if self.logged.calibrated else 1)
        sigmas[list(faults)] = FAULT_SIGMAS[list(faults)]
        fit = bias_fit.fit(pairs, sigmas, heading_rad)
        uncovered = len(self.logged.matches) - len(pairs)
        cost = fit.shared_cost + fit.pair_costs.sum() + FAULT_COST * len(faults)
        cost += uncovered * (fit.pair_costs.mean() + UNCOVERED_COST)
        if shift_s:
            cost += SHIFT_COST if abs(shift_s) <= NEAR_S else FAR_SHIFT_COST
        return Explanation(faults, shift_s, pairs, fit, float(cost))

    def best_shifts(self, shifts_s: tuple[float, float]) -> list[float]:
        """The best two, refined, of the shifts that fit better than those beside them."""
        grid = SHIFT_STEP_S * np.arange(*(round(end_s / SHIFT_STEP_S) for end_s in shifts_s))
        logs = map(self.logged.at, grid.tolist())
        misfits = np.array([bias_fit.raw_misfit(pairs) if pairs else np.inf for pairs in logs])
        padded = np.pad(misfits, 1, constant_values=np.inf)
        (dips,) = ((misfits < padded[:-2]) & (misfits <= padded[2:])).nonzero()
        tries = grid[dips[np.argsort(misfits[dips])[:SHIFT_TRIES]]].tolist()

        @cache
        def cost(shift_s: float) -> float:
            if not self.logged.at(shift_s):
                return math.inf
            return self.explained(self.possible, shift_s, 0.0).cost + SHIFT_COST * (not shift_s)

        refined = []
        for shift_s in sorted(tries, key=cost)[:2]:
            for step_s in (0.4, 0.1):
                while True:
                    beside = (round(shift_s + sign * step_s, 1) for sign in (-1, 1))
                    if cost(better_s := min(beside, key=cost)) >= cost(shift_s):
                        break
                    shift_s = better_s
            refined.append(shift_s)
        return [shift_s for shift_s in refined if shift_s]


def _safest(found: list[Explanation]) -> Explanation:
    """The best of those that have only the faults that all the good ones share."""
    rivals = [other for other in found if other.cost < found[0].cost + RIVAL_COST]
    faults = set.intersection(*(set(other.faults) for other in rivals))
    shift_s = found[0].shift_s if all(other.shift_s for other in rivals) else 0.0
    return next(e for e in found if set(e.faults) <= faults and e.shift_s == shift_s)


def _spread_m(best: Explanation, found: list[Explanation]) -> float:
    """How far the ground may be from where `best` puts it."""
    found, variances = [e for e in found if e.cost < found[0].cost + DOUBT_COST], []
    for other in found:
        ground_m, covariance = other.ground_m(), other.fit.covariance
        # A fault's own error takes the other unknowns with it, such as the ground's height.
        nudges = (covariance[i] / math.sqrt(covariance[i, i]) for i in other.faults)
        moved_m = [other.ground_m(nudge) - ground_m for nudge in nudges]
        variance = sum(_mean_square(moved, other.pairs.weights) for moved in moved_m)
        _, mine, theirs = np.intersect1d(best.pairs.rows, other.pairs.rows, return_indices=True)
        if len(mine):
            apart_m = ground_m[theirs] - best.ground_m()[mine]
            variance += _mean_square(apart_m, best.pairs.weights[mine])
        variances.append(variance)
    # Tempered, as the pairs' errors are not independent.
    weights = np.exp((found[0].cost - np.array([other.cost for other in found])) / 4)
    return math.sqrt(np.average(variances, weights=weights))


def _mean_square(vectors: Floats, weights: Floats) -> float:
    return float(np.average(np.sum(vectors**2, axis=-1), weights=weights))


def _described(correction: Correction) -> str:
    shift_s, sigma_m = correction.shift_s, correction.sigma_m
    parts = [
        f"{name} by {value:{form}}{unit}"
        for name, value, form, unit in (
            ("the video's time in the log", shift_s, "+.1f", " s"),
            ("the camera's heading", math.degrees(correction.heading_rad), "+.0f", "°"),
            ("the camera's pitch", math.degrees(correction.pitch_rad), "+.1f", "°"),
            ("the focal length", correction.focal_scale - 1, "+.0%", ""),
        )
        if value
    ]
    left = f" The doubt adds {sigma_m:.0f} m to the error." if sigma_m > NOTABLE_M else ""
    if parts:
        return f"The pictures corrected {' and '.join(parts)}.{left}"
    return (
        f"The pictures hint at a fault in the log, but do not prove it.{left}" if left else AGREES
    )
