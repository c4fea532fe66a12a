"""The motion filter, with OC-SORT's observation-centric re-update.

Centre x, centre y, width and height are filtered apart, so each has a 2 x 2 covariance, kept as
three numbers in units of the detector's variance. Centres have a velocity; sizes only wander.

A track's filter is never advanced while it is unseen. Predictions are made from its last real
observation, so the re-update has nothing to roll back.
"""

import numpy as np

from fire_perception.boxes import Floats, Ints
from fire_tracking.tracker.settings import TrackerSettings

# Rows: variance of position, covariance, variance of velocity.
FIRST_COVARIANCE = np.array([[1.0] * 4, [0.0] * 4, [1e5, 1e5, 0, 0]])
# More virtual observations than this change the result by less than the detector's noise.
MAX_VIRTUAL_STEPS = 3

Filter = tuple[Floats, Floats, Floats]


class Kalman:
    def __init__(self, settings: TrackerSettings) -> None:
        self.momentum_s = settings.momentum_s
        self.wander = np.repeat([settings.position_noise, settings.size_noise], 2)
        self.acceleration = np.repeat([settings.acceleration_noise, 0], 2)

    def predicted(self, box: Floats, velocity: Floats, unseen_s: Floats) -> Floats:
        coasted_s = -self.momentum_s * np.expm1(unseen_s / -self.momentum_s)
        return box + velocity * coasted_s[:, None]

    def updated(
        self, state: Filter, last_seen: Floats, seen: Floats, gap_s: Floats, missed: Ints
    ) -> Filter:
        """After a gap, walks the filter along the straight line from the last observation."""
        if not missed.any():
            return self._step(state, seen, gap_s[:, None])
        steps = np.minimum(missed + 1, MAX_VIRTUAL_STEPS)
        step_s, step = (gap_s / steps)[:, None], (seen - last_seen) / steps[:, None]
        for remaining in range(steps.max() - 1, 0, -1):
            rows = np.flatnonzero(steps > remaining)
            part = state[0][rows], state[1][rows], state[2][rows]
            stepped = self._step(part, seen[rows] - remaining * step[rows], step_s[rows])
            state[0][rows], state[1][rows], state[2][rows] = stepped
        return self._step(state, seen, step_s)

    def _step(self, state: Filter, seen: Floats, dt_s: Floats) -> Filter:
        box, velocity, covariance = state
        pp, pv, vv = covariance[:, 0], covariance[:, 1], covariance[:, 2]
        added = self.acceleration * dt_s
        pp = pp + dt_s * (2 * pv + self.wander + dt_s * (vv + added / 3))
        pv = pv + dt_s * (vv + added / 2)
        box = box + velocity * dt_s
        # With unit measurement noise, the gains are also the new covariances.
        new = np.empty_like(covariance)
        gain = np.divide(pp, pp + 1, out=new[:, 0])
        velocity_gain = np.multiply(pv, 1 - gain, out=new[:, 1])
        new[:, 2] = vv + added - velocity_gain * pv
        error = seen - box
        return box + gain * error, velocity + velocity_gain * error, new
