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
    # Rows of east, north and radius that hold it more closely than its one circle does.
    parts: Floats | None = None

    @classmethod
    def of(cls, position: Floats, circles: Floats, error_m: float, smoke: bool) -> "MappedFire":
        """About the middle of its circles, since a ring's own position is on its edge."""
        centres, radii_m = circles[:, :2], circles[:, 2] + error_m
        middle = (centres.min(0) + centres.max(0)) / 2
        radius_m = float(np.max(np.linalg.norm(centres - middle, axis=1) + radii_m))
        parts = np.column_stack([centres, radii_m])
        return cls(np.append(middle, position[2]), radius_m, None, smoke, parts)

    def point(self, follow_head: bool) -> Floats:
        return self.head if follow_head and self.head is not None else self.position

    def distance_m(self, position: Floats) -> float:
        """Over the ground, to its nearest edge."""
        apart_m = np.linalg.norm(self.circles[:, :2] - position[:2], axis=1)
        return float(np.min(apart_m - self.circles[:, 2]))

    @cached_property
    def circles(self) -> Floats:
        return np.array([[*self.position[:2], self.radius_m]]) if self.parts is None else self.parts

    @cached_property
    def is_finite(self) -> bool:
        """Every step asks every fire."""
        numbers = [*self.position, self.radius_m, *(() if self.head is None else self.head)]
        return bool(np.isfinite(numbers).all())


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

    def nearest_fire(self) -> int:
        """The id of the nearest flames, or 0, which is never on the map."""
        flames = {key: fire for key, fire in self.fires.items() if not fire.smoke}
        if not (vehicle := self.vehicle):
            return 0
        return min(flames, key=lambda key: flames[key].distance_m(vehicle.position), default=0)

    def why_stale(self, limit_s: float) -> str | None:
        vehicle = self.vehicle
        if vehicle is None or self.vehicle_age_s > limit_s or vehicle.fix.dead_reckoning:
            return "the aircraft's position is stale, invalid or dead reckoned"
        if not np.isfinite([*vehicle.position, *vehicle.velocity, vehicle.yaw_rad]).all():
            return "the aircraft's state is not a number"
        if self.map_age_s > limit_s:
            return "the fire map is stale"
        if not all(fire.is_finite for fire in self.fires.values()):
            return "the fire map holds a position that is not a number"
        ours, theirs = (
            o and (o.latitude_deg, o.longitude_deg) for o in (vehicle.fix.origin, self.map_origin)
        )
        if ours != theirs and not (
            ours and theirs and np.allclose(ours, theirs, 0, SAME_ORIGIN_DEG)
        ):
            return "the fire map's origin is not the autopilot's"
        return None
