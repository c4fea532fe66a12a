"""The simulator node: a camera and a PX4-like aircraft over a burning forest, with a willing
pilot.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import CameraInfo, Image

from fire_perception.errors import InputError
from fire_perception.messages import (
    DEFAULT_IMAGE_TOPIC,
    camera_info_topic,
    header_message,
    image_message,
)
from fire_perception.nodes.base import OK, FireNode, make, run
from fire_tracking.devtools.simulator.flight import ORIGIN, Flight
from fire_tracking.devtools.simulator.sequence import TRUTH_FILE, write_truth
from fire_tracking.devtools.simulator.vehicle import HOLD, Vehicle
from fire_tracking.geometry import frames
from fire_tracking.messages.conversions import camera_info_message
from fire_tracking.nodes.px4_topics import NO_PX4_MSGS, Px4Topics, has_px4_msgs
from fire_tracking.pose import px4
from fire_tracking.settings import Settings

STEP_S, STATUS_S = 0.04, 0.5
# After this long without a heartbeat, the pilot takes the aircraft out of its failsafe.
PILOT_REACTS_S = 4.0
SYSTEM_ID = 1
OUTPUTS = (
    "vehicle_local_position",
    "vehicle_attitude",
    "gimbal_device_attitude_status",
    "vehicle_status",
    "vehicle_command_ack",
    "failsafe_flags",
)


class SimulatorNode(FireNode):
    def __init__(self) -> None:
        super().__init__("fire_simulator")
        settings = self.read_settings(Settings, strict=True)
        if not has_px4_msgs():
            raise InputError(NO_PX4_MSGS)
        self.flight, self.px4 = Flight(settings.simulator), Px4Topics(self, settings.pose)
        self.results = (
            Path(settings.output.results).expanduser() if settings.output.results else None
        )
        self.flight.renderer.shot(self.flight.pose_at(0), 0)  # The first one draws the forest.
        self.vehicle = vehicle = Vehicle(*self.flight.truth_at(0))
        self.out = {topic: self.px4.publisher(topic, "out") for topic in OUTPUTS}
        self.px4.listen("offboard_control_mode", lambda _: vehicle.heartbeat(), "in")
        self.px4.listen("trajectory_setpoint", self._on_setpoint, "in")
        self.px4.listen("vehicle_command", self._on_command, "in")
        self.images = self.create_publisher(Image, DEFAULT_IMAGE_TOPIC, 2)
        self.infos = self.create_publisher(CameraInfo, camera_info_topic(DEFAULT_IMAGE_TOPIC), 2)
        self.start_s = self.stepped_s = time.monotonic()
        self.status_s, self.told_status = 0.0, vehicle.status()
        self.exposure: tuple[int, float, Any] | None = None
        self.create_timer(STEP_S, self._step, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.repeat(self._shoot)
        self.checks["simulator"] = lambda: (
            OK,
            "simulated flight",
            {"nav_state": vehicle.nav_state},
        )

    def end(self) -> None:
        """Leaves the true fires beside the results, to compare the map with."""
        super().end()
        if self.results and self.results.is_dir() and not (self.results / TRUTH_FILE).exists():
            write_truth(self.results, self.flight, time.monotonic() - self.start_s, path=False)

    def _publish(self, topic: str, stamp_ns: int, **fields: Any) -> None:
        self.out[topic].publish(self.px4.type_of(topic)(timestamp=stamp_ns // 1000, **fields))

    def _on_setpoint(self, message: Any) -> None:
        position, velocity = (
            self.flight.to_world(frames.swap_ned_enu(v))
            for v in (message.position, message.velocity)
        )
        self.vehicle.setpoint(position, velocity, message.yaw)

    def _on_command(self, message: Any) -> None:
        sender = (message.source_system, message.source_component)
        parameters = [getattr(message, f"param{number}") for number in range(1, 8)]
        result = self.vehicle.gimbal.command(message.command, sender, parameters)
        answer = {
            "command": message.command,
            "result": result,
            "target_system": sender[0],
            "target_component": sender[1],
        }
        self._publish("vehicle_command_ack", self.now_ns(), **answer)

    def _step(self) -> None:
        vehicle, now_s, stamp_ns = self.vehicle, time.monotonic(), self.now_ns()
        vehicle.step(min(now_s - self.stepped_s, 0.2))
        self.stepped_s = now_s
        if vehicle.user_intention != px4.OFFBOARD and vehicle.heartbeat_age_s < 0.3:
            vehicle.switch(px4.OFFBOARD)
        elif vehicle.user_intention == px4.OFFBOARD and vehicle.heartbeat_age_s > PILOT_REACTS_S:
            vehicle.switch(HOLD)
        shake_deg = self.flight.shake.angles_deg(now_s - self.start_s)
        self.exposure = (
            stamp_ns,
            now_s - self.start_s,
            self.flight.pose_of(vehicle.position, vehicle.camera_deg + shake_deg),
        )

        (x, y, z), (vx, vy, vz) = (
            frames.swap_ned_enu(self.flight.to_map(v)).tolist()
            for v in (vehicle.position, vehicle.velocity)
        )
        self._publish(
            "vehicle_local_position",
            stamp_ns,
            x=x,
            y=y,
            z=z,
            vx=vx,
            vy=vy,
            vz=vz,
            heading=vehicle.heading_rad,
            xy_valid=True,
            z_valid=True,
            xy_global=True,
            z_global=True,
            ref_lat=ORIGIN.latitude_deg,
            ref_lon=ORIGIN.longitude_deg,
            ref_alt=ORIGIN.amsl_m,
        )
        body = frames.attitude_from_angles(np.degrees(vehicle.heading_rad), 0, 0)
        self._publish(
            "vehicle_attitude", stamp_ns, q=frames.attitude_to_px4(body).astype(np.float32)
        )
        self._publish("gimbal_device_attitude_status", stamp_ns, **vehicle.gimbal.status(shake_deg))
        if now_s - self.status_s >= STATUS_S or self.told_status != vehicle.status():
            self.status_s, self.told_status = now_s, vehicle.status()
            self._publish("vehicle_status", stamp_ns, system_id=SYSTEM_ID, **self.told_status)
            self._publish("failsafe_flags", stamp_ns)

    def _shoot(self) -> None:
        due_s = time.monotonic() + 1 / self.flight.settings.fps
        exposure, self.exposure = self.exposure, None
        if exposure:
            stamp_ns, time_s, pose = exposure
            header = header_message(make, stamp_ns, "camera_optical")
            self.infos.publish(camera_info_message(make, header, pose.lens))
            self.images.publish(
                image_message(make, header, self.flight.renderer.shot(pose, time_s).image_bgr)
            )
        self.stopping.wait(due_s - time.monotonic() if exposure else STEP_S / 4)


def main() -> None:
    run(SimulatorNode)


if __name__ == "__main__":
    main()
