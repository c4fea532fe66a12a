"""What guidance asks of the autopilot, moment by moment.

It has no way to arm, to change flight mode or to release anything: `Orders` is all it can say.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.flight import orbit
from fire_tracking.flight.airspace import Airspace
from fire_tracking.flight.autopilot import FlightMode
from fire_tracking.flight.orbit import Setpoint
from fire_tracking.flight.px4 import LocalState
from fire_tracking.flight.settings import GuidanceSettings
from fire_tracking.ground import frames
from fire_tracking.ground.frames import Origin
from fire_tracking.ground.terrain import Elevation, Relief, relief_at

# PX4 sends its status twice a second, and at once when it changes.
STATUS_STALE_S = 1.2
# PX4 starts its failsafe 1 s after the last heartbeat that reached it (COM_OF_LOSS_T). After a gap
# this long it may have done so, and one more heartbeat would undo that.
HEARTBEAT_GAP_S = 0.8
MAX_STEP_S = 0.2
# The path waits for an aircraft that is this far behind it.
LEASH_M = 12.0
SAME_ORIGIN_DEG = 1e-7


class Mode(IntEnum):
    OFF = 0
    POINT_GIMBAL = 1
    ORBIT = 2


@dataclass(frozen=True)
class MappedFire:
    place: Floats
    # With the position's error.
    radius_m: float
    head: Floats | None = None

    @cached_property
    def circle(self) -> tuple[float, ...] | None:
        """East, north and radius, unless some part is not a number. Every step asks every fire."""
        numbers = [*self.place, self.radius_m, *(() if self.head is None else self.head)]
        return (*self.place[:2].tolist(), self.radius_m) if np.isfinite(numbers).all() else None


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


@dataclass(frozen=True)
class Orders:
    note: str
    heartbeat: bool = False
    setpoint: Setpoint | None = None
    # Pitch, and compass heading.
    gimbal_deg: tuple[float, float] | None = None
    trouble: bool = False


class Guidance:
    def __init__(self, settings: GuidanceSettings, elevation: Elevation | None = None) -> None:
        self.settings, self.elevation = settings, elevation
        self.mode, self.fire_id, self.follow_head = Mode.OFF, 0, False
        self.off_because = ""
        self._path: Setpoint | None = None
        self._heartbeat = False
        self._home: Floats = np.zeros(3)
        self._frame: tuple[int, Origin | None] = (0, None)
        self._relief: tuple[Origin | None, Relief | None] = (None, None)
        self._last_place: Floats | None = None
        self._stale_s = 0.0

    def select(self, mode: Mode, fire_id: int, follow_head: bool, now: Situation) -> str | None:
        """Why it refuses, or None."""
        if mode != Mode.OFF:
            if fire_id not in now.fires:
                return f"fire {fire_id} is not on the map, or is out"
            if why := self._stale(now) or (
                mode == Mode.ORBIT
                and (self._offboard_barred(now) or self._too_low(now, now.fires[fire_id]))
            ):
                return why
        self.mode, self.fire_id, self.follow_head = mode, fire_id, follow_head
        if mode != Mode.ORBIT:
            self._path, self._heartbeat = None, False
        self.off_because, self._stale_s, self._last_place = "", 0.0, None
        return None

    def stop(self, why: str) -> Orders:
        """Off until an operator chooses a mode again."""
        self.mode, self.off_because = Mode.OFF, why
        self._path, self._heartbeat = None, False
        return Orders(f"off: {why}", trouble=True)

    def step(self, now: Situation, dt_s: float) -> Orders:
        orders = self._orders(now, dt_s)
        self._heartbeat = orders.heartbeat
        return orders

    def _orders(self, now: Situation, dt_s: float) -> Orders:
        if self.mode == Mode.OFF:
            return self.stop(self.off_because) if self.off_because else Orders("off")
        if self._heartbeat and dt_s > HEARTBEAT_GAP_S:
            return self.stop(f"guidance was held up for {dt_s:.1f} s")
        if self.mode == Mode.ORBIT and (why := self._offboard_barred(now)):
            return self.stop(why)
        fire, stale = self._chosen(now), self._stale(now)
        if fire is None:
            stale = stale or f"fire {self.fire_id} is no longer on the map"
        self._stale_s = self._stale_s + dt_s if stale else 0.0
        if stale and self._stale_s > self.settings.give_up_s:
            return self.stop(stale)
        if self.mode == Mode.ORBIT:
            return self._orbit(now, None if stale else fire, stale, min(dt_s, MAX_STEP_S))
        if stale or fire is None or now.vehicle is None:
            return Orders(f"waiting: {stale}", trouble=True)
        return Orders(f"pointing at fire {self.fire_id}", gimbal_deg=self._aim(now.vehicle, fire))

    def _orbit(
        self, now: Situation, fire: MappedFire | None, stale: str | None, dt_s: float
    ) -> Orders:
        vehicle, flying = now.vehicle, now.flight_mode.offboard
        if self._path and not flying:
            return self.stop("the aircraft left offboard")
        if self._path and vehicle and self._frame != (vehicle.fix.resets, vehicle.fix.origin):
            return self.stop("the estimator was reset")
        if fire is None or vehicle is None:
            if self._path:
                self._path = orbit.held(self._path, dt_s, self.settings)
            return Orders(f"holding: {stale}", bool(self._path), self._path, trouble=True)
        if self._path is None:
            if why := self._too_low(now, fire) or self._too_fast(vehicle):
                return self.stop(why) if flying else Orders(f"not ready: {why}", trouble=True)
            if not flying:
                return Orders("ready for the pilot to switch to offboard", heartbeat=True)
            self._home, self._frame = vehicle.position, (vehicle.fix.resets, vehicle.fix.origin)
            self._path = Setpoint(vehicle.position, vehicle.velocity * (1, 1, 0), vehicle.yaw_rad)
        if vehicle.fix.above_ground_m < self.settings.min_height_m:
            return self.stop("the range finder sees the canopy or the ground too near")
        circles = np.array([f.circle for f in now.fires.values()], float)
        circles[:, 2] += self.settings.clearance_m
        space = Airspace(self.settings, self._home, circles, self._relief_for(vehicle))
        centre = self._point(fire)
        radius_m = self.settings.standoff_m + (fire.radius_m if centre is fire.place else 0)
        lags = bool(np.linalg.norm(self._path.position - vehicle.position) > LEASH_M)
        self._path = orbit.orbited(self._path, centre, radius_m, space, dt_s, lags)
        return Orders(f"orbiting fire {self.fire_id}", True, self._path, self._aim(vehicle, fire))

    def _offboard_barred(self, now: Situation) -> str | None:
        """Why no heartbeat may be sent. Offboard must follow a fresh choice by the pilot."""
        mode, silent_s = now.flight_mode, min(now.vehicle_age_s, now.status_age_s)
        if now.status_age_s > STATUS_STALE_S or silent_s > HEARTBEAT_GAP_S:
            return "PX4's status is stale"
        if not mode.armed:
            return "the aircraft is not armed"
        if mode.failsafe:
            return "PX4 is in a failsafe; the pilot must choose a flight mode first"
        if (mode.offboard_chosen or mode.offboard) and not self._heartbeat:
            return "offboard is still selected; the pilot must choose another flight mode first"
        return None

    def _chosen(self, now: Situation) -> MappedFire | None:
        """The chosen fire or, once it has joined an older one, that one."""
        if self.fire_id not in now.fires and self._last_place is not None:
            for fire_id, fire in now.fires.items():
                covers = np.linalg.norm(fire.place[:2] - self._last_place[:2]) <= fire.radius_m
                if covers and fire_id < self.fire_id:
                    self.fire_id = fire_id
        chosen = now.fires.get(self.fire_id)
        self._last_place = chosen.place if chosen else self._last_place
        return chosen

    def _stale(self, now: Situation) -> str | None:
        vehicle, limit_s = now.vehicle, self.settings.stale_s
        if vehicle is None or now.vehicle_age_s > limit_s or vehicle.fix.dead_reckoning:
            return "the aircraft's position is stale, invalid or dead reckoned"
        if not np.isfinite([*vehicle.position, *vehicle.velocity, vehicle.yaw_rad]).all():
            return "the aircraft's state is not a number"
        if now.map_age_s > limit_s:
            return "the fire map is stale"
        if not all(fire.circle for fire in now.fires.values()):
            return "the fire map holds a position that is not a number"
        ours, theirs = (
            o and (o.latitude_deg, o.longitude_deg) for o in (vehicle.fix.origin, now.map_origin)
        )
        if ours != theirs and not (
            ours and theirs and np.allclose(ours, theirs, 0, SAME_ORIGIN_DEG)
        ):
            return "the fire map's origin is not the autopilot's"
        return None

    def _too_low(self, now: Situation, fire: MappedFire) -> str | None:
        """Without an elevation model here, the pilot's height must clear the fire's own canopy."""
        assert now.vehicle
        position, relief = now.vehicle.position, self._relief_for(now.vehicle)
        ground_m = float(relief.heights(position[None, :2])[0]) if relief else math.nan
        height_m = position[2] - (ground_m if math.isfinite(ground_m) else fire.place[2])
        needed_m = self.settings.canopy_m + self.settings.min_height_m
        return None if height_m >= needed_m else f"climb to {needed_m:.0f} m above the ground first"

    def _too_fast(self, vehicle: LocalState) -> str | None:
        limit = self.settings.max_speed_m_s
        return (
            f"slow to {limit:g} m/s first" if np.linalg.norm(vehicle.velocity[:2]) > limit else None
        )

    def _relief_for(self, vehicle: LocalState) -> Relief | None:
        if self._relief[0] != vehicle.fix.origin:
            self._relief = vehicle.fix.origin, relief_at(self.elevation, vehicle.fix.origin, 0.0)
        return self._relief[1]

    def _point(self, fire: MappedFire) -> Floats:
        return fire.head if self.follow_head and fire.head is not None else fire.place

    def _aim(self, vehicle: LocalState, fire: MappedFire) -> tuple[float, float]:
        east, north, up = self._point(fire) - vehicle.position
        heading_deg = (frames.compass_deg(east, north) + 180) % 360 - 180
        return math.degrees(math.atan2(up, math.hypot(east, north))), heading_deg
