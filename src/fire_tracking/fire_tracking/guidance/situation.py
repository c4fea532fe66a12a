"""What guidance knows at one moment, and whether it is fit to act on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import Origin
from fire_tracking.guidance.autopilot import FlightMode
from fire_tracking.guidance.hazards import Hazards
from fire_tracking.pose.px4 import LocalState

SAME_ORIGIN_DEG = 1e-7


@dataclass(frozen=True)
class MappedFire:
    position: Floats
    # With the position's error.
    radius_m: float
    head: Floats | None = None
    # A plume's origin, whose height may not be the ground's.
    smoke: bool = False

    def point(self, follow_head: bool) -> Floats:
        return self.head if follow_head and self.head is not None else self.position

    @cached_property
    def circle(self) -> tuple[float, ...] | None:
        """East, north and radius, unless some part is not a number. Every step asks every fire."""
        numbers = [*self.position, self.radius_m, *(() if self.head is None else self.head)]
        return (*self.position[:2].tolist(), self.radius_m) if np.isfinite(numbers).all() else None


@dataclass(frozen=True)
class Situation:
    """Each input with its age in seconds, infinite if it has never come."""

    vehicle: LocalState | None
    vehicle_age_s: float
    flight_mode: FlightMode
    status_age_s: float
    fires: dict[int, MappedFire]
    map_origin: Origin | None
    # Since the pipeline last had a frame with a pose.
    map_age_s: float
    hazards: Hazards

    def why_stale(self, limit_s: float) -> str | None:
        vehicle = self.vehicle
        if vehicle is None or self.vehicle_age_s > limit_s or vehicle.fix.dead_reckoning:
            return "the aircraft's position is stale, invalid or dead reckoned"
        if not np.isfinite([*vehicle.position, *vehicle.velocity, vehicle.yaw_rad]).all():
            return "the aircraft's state is not a number"
        if self.map_age_s > limit_s:
            return "the fire map is stale"
        if not all(fire.circle for fire in self.fires.values()):
            return "the fire map holds a position that is not a number"
        ours, theirs = (
            o and (o.latitude_deg, o.longitude_deg) for o in (vehicle.fix.origin, self.map_origin)
        )
        if ours != theirs and not (
            ours and theirs and np.allclose(ours, theirs, 0, SAME_ORIGIN_DEG)
        ):
            return "the fire map's origin is not the autopilot's"
        return None
