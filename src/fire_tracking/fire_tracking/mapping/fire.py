"""What the map reports, and what an operator can tell it."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

from shapely import Polygon

from fire_perception.boxes import Floats, Ints
from fire_perception.observation import Kind
from fire_tracking.columns import Columns


@dataclass
class BurningPoints(Columns):
    """Where a fire's flames were when last seen."""

    positions: Floats
    radii_m: Floats
    last_s: Floats
    # Of each one's seat.
    keys: Ints


@dataclass(frozen=True, eq=False)
class Fire:
    """Connected burning ground, or the origin of a plume. Times are the frames' stamps."""

    id: int
    kind: Kind
    position: Floats
    covariance: Floats
    # Of the circle about `position` that holds all of it.
    radius_m: float
    first_s: float
    last_s: float
    # Seen since the last restart or estimator reset, with a position that was not dead reckoned.
    trusted: bool
    vetoed: bool
    # Only an operator says so.
    out: bool
    points: BurningPoints = field(repr=False)


class Action(IntEnum):
    DECLARE_OUT = 1
    VETO = 2
    LIFT_VETO = 3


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


@dataclass(frozen=True, eq=False)
class Front:
    fire: Fire
    outline: Polygon
    forecast: Polygon
    forecast_s: float
    spread: Spread
    # The leading flame of a spreading fire, and when it was there.
    head: Floats | None = None
    head_s: float = math.nan
    # The spreading fire that this one lies ahead of, or 0.
    spot_of: int = 0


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
