"""What guidance asks of the autopilot, moment by moment.

It has no way to arm, to change flight mode or to release anything: `Orders` is all it can say.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.terrain import Elevation, Relief, relief_at
from fire_tracking.guidance import orbit
from fire_tracking.guidance.airspace import Airspace
from fire_tracking.guidance.gimbal import aim_deg
from fire_tracking.guidance.hazards import RANGE_REJECTED_S
from fire_tracking.guidance.orbit import Circle, Path, Setpoint
from fire_tracking.guidance.settings import GuidanceSettings
from fire_tracking.guidance.situation import MappedFire, Situation
from fire_tracking.pose.px4 import LocalState

# PX4 sends its status twice a second, and at once when it changes.
STATUS_STALE_S = 1.2
# PX4 starts its failsafe 1 s after the last heartbeat that reached it (COM_OF_LOSS_T). After a gap
# this long it may have done so, and one more heartbeat would undo that.
HEARTBEAT_GAP_S = 0.8
MAX_STEP_S = 0.2
# The path waits for an aircraft that is this far behind it.
LEASH_M = 12.0
# When a mission ends, PX4 takes the gimbal 0.25 s later to centre it. Ours must come after that.
GIMBAL_DELAY_S = 1.0
RANGE_REJECTED = "the range finder's reading has jumped, and PX4 has not yet accepted it"


class Mode(IntEnum):
    OFF = 0
    POINT_GIMBAL = 1
    ORBIT = 2


@dataclass(frozen=True)
class Orders:
    note: str
    heartbeat: bool = False
    setpoint: Setpoint | None = None
    # Pitch, and yaw to the right of the nose.
    gimbal_deg: tuple[float, float] | None = None
    trouble: bool = False


class Guidance:
    def __init__(self, settings: GuidanceSettings, elevation: Elevation | None = None) -> None:
        self.settings, self.elevation = settings, elevation
        self.mode, self.fire_id, self.follow_head = Mode.OFF, 0, False
        self.off_because = ""
        self._path: Path | None = None
        self._heartbeat = False
        self._home: Floats = np.zeros(3)
        self._frame: tuple[int, Origin | None] = (0, None)
        self._relief: tuple[Origin | None, Relief | None] = (None, None)
        self._last_position: Floats | None = None
        self._waited_s = self._flown_s = 0.0

    def select(self, mode: Mode, fire_id: int, follow_head: bool, now: Situation) -> str | None:
        """Why it refuses, or None."""
        if mode != Mode.OFF:
            if why := self._barred(mode, now):
                return why
            if fire_id not in now.fires:
                return f"fire {fire_id} is not on the map, or is out"
            if why := now.why_stale(self.settings.stale_s):
                return why
        if mode == Mode.ORBIT:
            assert now.vehicle
            circle = self._circle(now, now.fires[fire_id], follow_head)
            if why := self._too_low(now, circle.space) or circle.why_too_far():
                return why
            if not orbit.reachable(now.vehicle.position, circle):
                return orbit.NO_WAY
        else:
            self._path, self._heartbeat = None, False
        self.mode, self.fire_id, self.follow_head = mode, fire_id, follow_head
        self.off_because, self._waited_s, self._last_position = "", 0.0, None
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
        if why := self._barred(self.mode, now) or self._interrupted(now):
            return self.stop(why)
        fire, vehicle = self._chosen(now), now.vehicle
        if (why := now.why_stale(self.settings.stale_s)) or fire is None or vehicle is None:
            return self._wait(why or f"fire {self.fire_id} is no longer on the map", dt_s)
        if self.mode == Mode.POINT_GIMBAL:
            self._waited_s = 0.0
            return Orders(f"pointing at fire {self.fire_id}", gimbal_deg=self._aim(vehicle, fire))
        circle = self._circle(now, fire, self.follow_head)
        if self._path is None:
            self._waited_s = 0.0
            start = Setpoint(vehicle.position, vehicle.velocity * (1, 1, 0), vehicle.yaw_rad)
            why = self._too_low(now, circle.space) or circle.why_too_far()
            why = why or self._cannot_brake(start, circle.space)
            if not now.flight_mode.offboard:
                ready = "ready for the pilot to switch to offboard"
                return Orders(f"not ready: {why}", trouble=True) if why else Orders(ready, True)
            if why:
                return self.stop(why)
            self._home, self._frame = vehicle.position, (vehicle.fix.resets, vehicle.fix.origin)
            self._path, self._flown_s = Path(start, self.settings), 0.0
        if why := circle.why_too_far():
            return self._wait(why, dt_s)
        if now.hazards.range_rejected and math.isfinite(vehicle.fix.above_ground_m):
            return self._wait(RANGE_REJECTED, dt_s, RANGE_REJECTED_S)
        self._waited_s, self._flown_s = 0.0, self._flown_s + dt_s
        return self._fly(self._path, circle, vehicle, fire, min(dt_s, MAX_STEP_S))

    def _fly(
        self, path: Path, circle: Circle, vehicle: LocalState, fire: MappedFire, dt_s: float
    ) -> Orders:
        lags = math.dist(path.setpoint.position, vehicle.position) > LEASH_M
        path.orbit(circle, dt_s, lags)
        if path.stalled:
            return self.stop("the aircraft is not following its path" if lags else orbit.NO_WAY)
        off_m = abs(circle.inside_m(vehicle.position))
        joining = f": {off_m:.0f} m to go to the circle" if off_m > orbit.ON_CIRCLE_M else ""
        aim = self._aim(vehicle, fire) if self._flown_s >= GIMBAL_DELAY_S else None
        return Orders(f"orbiting fire {self.fire_id}{joining}", True, path.setpoint, aim)

    def _wait(self, why: str, dt_s: float, longer_s: float = 0.0) -> Orders:
        """Brakes if it is flying, and gives up if the cause lasts."""
        self._waited_s += dt_s
        if self._waited_s > self.settings.give_up_s + longer_s:
            return self.stop(why)
        if self._path is None:
            return Orders(f"waiting: {why}", trouble=True)
        self._path.hold(min(dt_s, MAX_STEP_S))
        return Orders(f"holding: {why}", True, self._path.setpoint, trouble=True)

    def _barred(self, mode: Mode, now: Situation) -> str | None:
        """Why this mode may neither begin nor go on."""
        flight, hazards = now.flight_mode, now.hazards
        if hazards.links_lost:
            return "the pilot's radio and the ground station are both lost"
        if mode != Mode.ORBIT:
            return None
        silent_s = min(now.vehicle_age_s, now.status_age_s)
        if now.status_age_s > STATUS_STALE_S or silent_s > HEARTBEAT_GAP_S:
            return "PX4's status is stale"
        if not hazards.links_known:
            return "PX4's failsafe flags are stale, so a lost link would go unnoticed"
        if not flight.armed:
            return "the aircraft is not armed"
        if flight.failsafe:
            return "PX4 is in a failsafe; the pilot must choose a flight mode first"
        # Offboard must follow a choice that the pilot made during this run of heartbeats.
        if (flight.offboard_chosen or flight.offboard) and not self._heartbeat:
            return "offboard is still selected; the pilot must choose another flight mode first"
        return "a crewed aircraft is near" if hazards.traffic_near else None

    def _interrupted(self, now: Situation) -> str | None:
        """Why an orbit that is being flown must end at once."""
        if self._path is None:
            return None
        if not now.flight_mode.offboard:
            return "the aircraft left offboard"
        if now.hazards.sticks_moving:
            return "the pilot moved the sticks"
        if now.vehicle and self._frame != (now.vehicle.fix.resets, now.vehicle.fix.origin):
            return "the estimator was reset"
        return self._too_near(now)

    def _chosen(self, now: Situation) -> MappedFire | None:
        """The chosen fire or, once it has joined an older one, that one."""
        if self.fire_id not in now.fires and self._last_position is not None:
            for fire_id, fire in now.fires.items():
                covers = (
                    np.linalg.norm(fire.position[:2] - self._last_position[:2]) <= fire.radius_m
                )
                if covers and fire_id < self.fire_id:
                    self.fire_id = fire_id
        chosen = now.fires.get(self.fire_id)
        self._last_position = chosen.position if chosen else self._last_position
        return chosen

    def _circle(self, now: Situation, fire: MappedFire, follow_head: bool) -> Circle:
        """From the handover point or, until there is one, from where the aircraft is."""
        assert now.vehicle
        settings, home = self.settings, self._home if self._path else now.vehicle.position
        keep_out = np.concatenate([known.circles for known in now.fires.values()], dtype=float)
        keep_out[:, 2] += settings.clearance_m
        flames_m = [
            known.position[2]
            for known in now.fires.values()
            if not known.smoke
            and math.dist(known.position[:2], home[:2]) - known.radius_m <= settings.max_distance_m
        ]
        # Take-off level is 0.
        highest_m = max(0.0, fire.position[2], *flames_m)
        space = Airspace(settings, home, keep_out, self._relief_for(now.vehicle), highest_m)
        centre = fire.point(follow_head)
        wanted_m = settings.standoff_m + (fire.radius_m if centre is fire.position else 0)
        return Circle(centre, space.orbit_radius_m(centre[:2], wanted_m), space)

    def _too_near(self, now: Situation) -> str | None:
        estimated_m = now.vehicle.fix.above_ground_m if now.vehicle else math.nan
        if np.fmin(now.hazards.range_m, estimated_m) < self.settings.min_height_m:
            return "the range finder sees the canopy or the ground too near"
        return None

    def _too_low(self, now: Situation, space: Airspace) -> str | None:
        assert now.vehicle
        position = now.vehicle.position
        short_m = space.floor_m(position[None, :2])[0] - position[2]
        if short_m <= 0:
            return self._too_near(now)
        needed_m = self.settings.canopy_m + self.settings.min_height_m
        return (
            f"climb to {needed_m:.0f} m above the highest known ground first, "
            f"which is {math.ceil(short_m)} m higher"
        )

    def _cannot_brake(self, start: Setpoint, space: Airspace) -> str | None:
        fast = orbit.too_fast(start, self.settings)
        if fast and not orbit.can_stop(start.position, start.velocity, space, MAX_STEP_S):
            return "slow down first: from this speed it could not stop within the limits"
        return None

    def _relief_for(self, vehicle: LocalState) -> Relief | None:
        if self._relief[0] != vehicle.fix.origin:
            self._relief = vehicle.fix.origin, relief_at(self.elevation, vehicle.fix.origin, 0.0)
        return self._relief[1]

    def _aim(self, vehicle: LocalState, fire: MappedFire) -> tuple[float, float]:
        heading_deg, pitch_deg = aim_deg(fire.point(self.follow_head) - vehicle.position)
        yaw_rad = math.radians(heading_deg) - frames.swap_heading_yaw(vehicle.yaw_rad)
        return pitch_deg, math.degrees(frames.wrapped(yaw_rad))
