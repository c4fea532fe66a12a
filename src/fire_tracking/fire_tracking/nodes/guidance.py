"""The guidance node: the only one that writes to PX4. It starts off, and stays off until asked."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from fire_msgs.msg import FireDetection, FireFrontArray, FireMap, Status
from fire_msgs.srv import SetGuidance
from rclpy.clock import Clock, ClockType
from rclpy.qos import qos_profile_sensor_data

from fire_perception.errors import InputError
from fire_perception.nodes.base import ERROR, LATCHED, OK, WARN, FireNode, Health, run
from fire_tracking.geometry import frames
from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.guidance.autopilot import FlightMode
from fire_tracking.guidance.gimbal import Command, GimbalControl
from fire_tracking.guidance.guidance import Guidance, Mode, Orders
from fire_tracking.guidance.hazards import HazardMonitor
from fire_tracking.guidance.orbit import Setpoint
from fire_tracking.guidance.situation import MappedFire, Situation
from fire_tracking.inputs.surroundings import elevation
from fire_tracking.nodes.px4_topics import NO_PX4_MSGS, Px4Topics, has_px4_msgs
from fire_tracking.pose import px4
from fire_tracking.pose.odometry import origin_of
from fire_tracking.settings import Settings
from fire_tracking.topics import MAP_PERIOD_S

PERIOD_S = 0.05
# What an orbit cannot do without.
NEEDED = ("vehicle_status", "vehicle_local_position", "failsafe_flags")
RANGE_LAGGING = "PX4 distrusts the range finder, whose readings may be 5 s late"


class GuidanceNode(FireNode):
    def __init__(self) -> None:
        super().__init__("fire_guidance")
        settings = self.read_settings(Settings, strict=True)
        if not has_px4_msgs():
            raise InputError(NO_PX4_MSGS)
        self.guidance, self.orders = Guidance(settings.guidance, elevation(settings)), Orders("off")
        self.px4, self.local = Px4Topics(self, settings.pose), px4.LocalPositions()
        self.has_gimbal, self.gimbal = settings.pose.gimbal, GimbalControl()
        self.hazards = HazardMonitor(settings.guidance.traffic_m)
        self.vehicle: px4.LocalState | None = None
        self.flight_mode, self.system_id = FlightMode(), 0
        self.fires: dict[int, MappedFire] = {}
        self.heads: dict[int, Any] = {}
        self.map_origin: frames.Origin | None = None
        # When each input last came, on the wall clock.
        self.at_s = dict.fromkeys(("vehicle", "status", "map", "frame"), -math.inf)
        self.at_s["step"] = time.monotonic()
        self.px4.listen("vehicle_local_position", self._on_position)
        self.px4.listen("vehicle_status", self._on_status)
        self.px4.listen("vehicle_command_ack", self.gimbal.vehicle_command_ack)
        self._listen_for_hazards()
        self.create_subscription(FireMap, "fire/map", self._on_map, LATCHED)
        self.create_subscription(
            FireFrontArray, "fire/fronts", self._on_fronts, qos_profile_sensor_data
        )
        self.out = {
            t: self.px4.publisher(t)
            for t in ("offboard_control_mode", "trajectory_setpoint", "vehicle_command")
        }
        self.create_service(SetGuidance, "fire/set_guidance", self._on_request)
        self.create_timer(PERIOD_S, self._step, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.checks["guidance"] = self._health

    def _listen_for_hazards(self) -> None:
        hazards, listen, now_s = self.hazards, self.px4.listen, time.monotonic
        listen("failsafe_flags", lambda m: hazards.failsafe_flags(m, now_s()))
        listen("manual_control_setpoint", lambda m: hazards.manual_control_setpoint(m, now_s()))
        listen("transponder_report", lambda m: hazards.transponder_report(m, now_s(), self.vehicle))
        listen("estimator_status_flags", lambda m: hazards.estimator_status_flags(m, now_s()))
        # Firmware can be built to export it, and a range finder on this computer sends it in.
        for way in ("out", "in"):
            listen("distance_sensor", lambda m: hazards.distance_sensor(m, now_s()), way)

    def _age_s(self, what: str) -> float:
        return time.monotonic() - self.at_s[what]

    def _on_position(self, message: Any) -> None:
        self.vehicle, self.at_s["vehicle"] = self.local.read(message), time.monotonic()

    def _on_status(self, message: Any) -> None:
        self.flight_mode, self.system_id = FlightMode.of(message), message.system_id
        self.at_s["status"] = time.monotonic()

    def _on_map(self, message: Any) -> None:
        self.fires = {
            fire.id: _mapped(fire)
            for fire in message.fires
            if fire.location.valid and not fire.declared_out
        }
        self.map_origin, self.at_s["map"] = origin_of(message.origin), time.monotonic()

    def _on_fronts(self, message: Any) -> None:
        """It comes with every frame, so it also shows that perception is alive."""
        self.heads = {
            front.fire_id: front.head.position for front in message.fronts if front.head.valid
        }
        if message.status.pose == Status.POSE_OK and message.status.sight != Status.SIGHT_FROZEN:
            self.at_s["frame"] = time.monotonic()

    def _situation(self) -> Situation:
        fires = self.fires | {
            fire_id: replace(self.fires[fire_id], head=head)
            for fire_id, head in self.heads.items()
            if fire_id in self.fires
        }
        map_age_s = max(self._age_s("frame"), self._age_s("map") - 1.5 * MAP_PERIOD_S)
        return Situation(
            self.vehicle,
            self._age_s("vehicle"),
            self.flight_mode,
            self._age_s("status"),
            fires,
            self.map_origin,
            map_age_s,
            self.hazards.at(time.monotonic()),
        )

    def _on_request(self, request: Any, response: Any) -> Any:
        if request.mode not in list(Mode):
            why = f"{request.mode} is not a mode"
        elif request.mode == Mode.POINT_GIMBAL and not self.has_gimbal:
            why = "there is no gimbal: pose.gimbal is not set"
        elif request.mode != Mode.OFF and (silent := self.px4.first_silent(NEEDED)):
            why = self.px4.why_silent(silent)
        else:
            now = self._situation()
            fire_id = now.nearest_fire() if request.nearest else request.fire_id
            why = self.guidance.select(Mode(request.mode), fire_id, request.follow_head, now) or ""
        if not why and request.mode != Mode.OFF and self.has_gimbal:
            self.gimbal.request()
        response.success, response.message = not why, why
        return response

    def _step(self) -> None:
        dt_s, self.at_s["step"] = self._age_s("step"), time.monotonic()
        self.orders = orders = self.guidance.step(self._situation(), dt_s)
        # A stamp of 0 is taken by PX4 as the time of arrival.
        if orders.heartbeat:
            self.out["offboard_control_mode"].publish(
                self.px4.type_of("offboard_control_mode")(position=True)
            )
        if orders.setpoint:
            self._send(orders.setpoint)
        if self.guidance.mode == Mode.OFF:
            commands = self.gimbal.release()
        else:
            commands = self.gimbal.commands(orders.gimbal_deg, self.system_id, time.monotonic())
        for command in commands:
            self._command(command)
        if self.gimbal.lost_because and self.guidance.mode == Mode.POINT_GIMBAL:
            self.orders = self.guidance.stop(self.gimbal.lost_because)

    def _send(self, setpoint: Setpoint) -> None:
        """Zero would command the origin, so what is not used is NaN."""
        position, velocity, unused = (
            frames.swap_ned_enu(vector).astype(np.float32)
            for vector in (setpoint.position, setpoint.velocity, [math.nan] * 3)
        )
        fields = {
            "position": position,
            "velocity": velocity,
            "acceleration": unused,
            "jerk": unused,
        }
        yaw = frames.swap_heading_yaw(setpoint.yaw_rad)
        self.out["trajectory_setpoint"].publish(
            self.px4.type_of("trajectory_setpoint")(yaw=yaw, yawspeed=math.nan, **fields)
        )

    def _command(self, command: Command) -> None:
        command_id, values = command
        # The seventh names the gimbal, and 0 is any.
        parameters = [*values, *[math.nan] * (6 - len(values)), 0]
        self.out["vehicle_command"].publish(
            self.px4.type_of("vehicle_command")(
                command=command_id,
                target_system=self.system_id,
                target_component=px4.AUTOPILOT,
                source_system=self.system_id,
                source_component=px4.ONBOARD_COMPUTER,
                from_external=True,
                **{f"param{number}": float(value) for number, value in enumerate(parameters, 1)},
            )
        )

    def end(self) -> None:
        for command in self.gimbal.release():
            self._command(command)
        super().end()

    def _health(self) -> Health:
        mode, orders = self.guidance.mode, self.orders
        figures = {"mode": mode.name.lower(), "offboard": self.flight_mode.offboard}
        if mode == Mode.ORBIT and not orders.trouble:
            lagging = RANGE_LAGGING if self.hazards.at(time.monotonic()).range_lagging else ""
            if warnings := list(filter(None, (self.gimbal.lost_because, lagging))):
                return WARN, "; ".join([orders.note, *warnings]), figures
        return ERROR if orders.trouble else OK, orders.note, figures


def _mapped(fire: Any) -> MappedFire:
    """A map from another source may give no circles, and then its radius holds."""
    position, circles = fire.location.position, np.reshape(fire.circles, (-1, 3)).astype(float)
    if not len(circles):
        circles = np.array([[*position[:2], fire.radius]])
    error_m = ellipse_95(fire.location.covariance.reshape(3, 3))[0]
    return MappedFire.of(position, circles, error_m, fire.kind == FireDetection.SMOKE)


def main() -> None:
    run(GuidanceNode)


if __name__ == "__main__":
    main()
