"""What the ground stages report."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

from shapely import Polygon

from fire_perception.boxes import Floats
from fire_perception.observation import Kind


@dataclass(frozen=True, eq=False)
class Fire:
    """Connected burning ground, or the origin of a plume. Times are the frames' stamps."""

    id: int
    kind: Kind
    place: Floats
    covariance: Floats
    # Of the circle about `place` that holds all of it.
    radius_m: float
    first_s: float
    last_s: float
    # Seen since the last restart or estimator reset, with a position that was not dead reckoned.
    trusted: bool
    vetoed: bool
    # Only an operator says so.
    out: bool
    # A row for each seat: east, north, up, radius, last sighting, key.
    seats: Floats = field(repr=False)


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
    place: Floats
    covariance: Floats
    error_radius_m: float
    lead_m: float
    last_s: float
    expires_s: float
