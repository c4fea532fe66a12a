"""What the map reports, and what an operator can tell it."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np
import shapely

from fire_perception.boxes import Flags, Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.columns import Columns
from fire_tracking.geometry.points import one_per_cell

# A rate of spread is forgotten this long after it was measured.
SPREAD_EXPIRY_S = 60.0
# A fire is spreading when its rate is at least this, and this many sigmas.
MIN_RATE_M_S, SPREADING_SIGMAS = 0.05, 2.5
CIRCLE_CELL_M = 10.0


@dataclass
class BurningPoints(Columns):
    """Where a fire's flames were when last seen."""

    positions: Floats
    covariances: Floats
    radii_m: Floats
    last_s: Floats
    # Of each one's seat, or its line.
    keys: Ints
    # The line's direction, east and north; zero where there is none.
    tangents: Floats
    # The spread at right angles to the line, and when that was measured.
    velocities: Floats
    rate_sigmas: Floats
    measured_s: Floats

    @staticmethod
    def at(positions: Floats, last_s: Floats) -> "BurningPoints":
        count = len(positions)
        return BurningPoints(
            positions=positions,
            covariances=np.zeros((count, 3, 3)),
            radii_m=np.ones(count),
            last_s=last_s,
            keys=np.zeros(count, np.int64),
            tangents=np.zeros((count, 2)),
            velocities=np.zeros((count, 2)),
            rate_sigmas=np.zeros(count),
            measured_s=np.full(count, -np.inf),
        )

    @staticmethod
    def none() -> "BurningPoints":
        return BurningPoints.at(np.empty((0, 3)), np.empty(0))

    def spread_known(self, now_s: float) -> Flags:
        return self.measured_s > now_s - SPREAD_EXPIRY_S

    def spreading(self, now_s: float) -> Flags:
        least_m_s = np.maximum(SPREADING_SIGMAS * self.rate_sigmas, MIN_RATE_M_S)
        return self.spread_known(now_s) & (np.linalg.norm(self.velocities, axis=1) > least_m_s)

    def take_spread(self, rows: Ints | Flags, source: "BurningPoints") -> None:
        self.velocities[rows], self.rate_sigmas[rows] = source.velocities, source.rate_sigmas
        self.measured_s[rows] = source.measured_s


def confidence(evidence_s: float, confirm_s: float, confirmed: bool) -> float:
    """A half at the evidence that confirms a fire."""
    share = float(evidence_s / (evidence_s + confirm_s + 1e-9))
    return max(share, 0.5) if confirmed else min(share, 0.49)


@dataclass(frozen=True, eq=False)
class Fire:
    """Connected burning ground, or the origin of a plume. Times are the frames' stamps."""

    # 0 until it is confirmed.
    id: int
    kind: Kind
    position: Floats
    covariance: Floats
    points: BurningPoints = field(repr=False)
    confidence: float
    first_s: float
    last_s: float
    # Seen since the last restart or estimator reset, with a position that was not dead reckoned.
    trusted: bool
    vetoed: bool
    # Only an operator says so.
    out: bool
    # The ground that a line has left behind. None for a small fire.
    burnt: tuple[shapely.Geometry, ...] | None = field(default=None, repr=False)
    # Its radius when an operator called it a false alarm.
    dismissed_radius_m: float | None = None

    @property
    def is_line(self) -> bool:
        return self.burnt is not None

    @property
    def dismissed(self) -> bool:
        return self.dismissed_radius_m is not None

    @cached_property
    def circles(self) -> Floats:
        """Rows of east, north and radius that together hold its flames and its burnt edge."""
        flat = self.points.positions[:, :2]
        if self.burnt is None:
            return np.column_stack([flat, self.points.radii_m])
        edges = shapely.get_coordinates(shapely.segmentize(list(self.burnt), CIRCLE_CELL_M / 2))
        flat = np.vstack([flat, edges])
        centres = (flat[one_per_cell(flat, CIRCLE_CELL_M)] // CIRCLE_CELL_M + 0.5) * CIRCLE_CELL_M
        return np.column_stack([centres, np.full(len(centres), CIRCLE_CELL_M)])

    @cached_property
    def radius_m(self) -> float:
        """Of the circle about `position` that holds all of it."""
        burnt = shapely.get_coordinates(list(self.burnt or ()))
        flat = np.vstack([self.points.positions[:, :2], burnt])
        radii_m = np.append(self.points.radii_m, np.zeros(len(burnt)))
        return float(np.max(np.linalg.norm(flat - self.position[:2], axis=1) + radii_m))


class Action(IntEnum):
    DECLARE_OUT = 1
    VETO = 2
    LIFT_VETO = 3
    DISMISS = 4
    REINSTATE = 5


@dataclass(frozen=True)
class OperatorCommand:
    fire_id: int
    action: Action


class Motion(IntEnum):
    UNKNOWN = 0
    STILL = 1
    SPREADING = 2


@dataclass(frozen=True)
class Spread:
    motion: Motion = Motion.UNKNOWN
    rate_m_s: float = math.nan
    rate_sigma_m_s: float = math.nan
    # Anticlockwise from east.
    direction_rad: float = math.nan
    direction_sigma_rad: float = math.nan


class Reason(IntEnum):
    """In order of rank."""

    SPOT_FIRE = 1
    HEAD = 2
    FIRE = 3


@dataclass(frozen=True, eq=False)
class Target:
    fire_id: int
    reason: Reason
    position: Floats
    covariance: Floats
    error_radius_m: float
    lead_m: float
    last_s: float
    expires_s: float
    # Of the flame line there, anticlockwise from east; NaN if there is none.
    line_direction_rad: float
