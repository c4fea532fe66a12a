"""What PX4's messages mean. They may be live, from a bag, or rows of a ULog."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.pose.buffer import Fix, GimbalFrame, NoPoseError, PoseBuffer, levelled
from fire_tracking.pose.servo_gimbal import ServoGimbal

# Message types by topic, under fmu/out or fmu/in.
TYPES = {
    "vehicle_local_position": "VehicleLocalPosition",
    "vehicle_attitude": "VehicleAttitude",
    "gimbal_device_attitude_status": "GimbalDeviceAttitudeStatus",
    "vehicle_status": "VehicleStatus",
    "vehicle_command_ack": "VehicleCommandAck",
    "failsafe_flags": "FailsafeFlags",
    "manual_control_setpoint": "ManualControlSetpoint",
    "transponder_report": "TransponderReport",
    "estimator_status_flags": "EstimatorStatusFlags",
    "distance_sensor": "DistanceSensor",
    "offboard_control_mode": "OffboardControlMode",
    "trajectory_setpoint": "TrajectorySetpoint",
    "vehicle_command": "VehicleCommand",
}
ARMED, OFFBOARD = 2, 14
# MAVLink's component ids.
AUTOPILOT, ONBOARD_COMPUTER = 1, 191
GIMBAL_PITCH_YAW, GIMBAL_CONFIGURE, SET_ROI_LOCATION = 1000, 1001, 195
# Every command that sets or clears a region of interest, and DO_MOUNT_CONTROL.
GIMBAL_OVERRIDES = (80, SET_ROI_LOCATION, 196, 197, 201, 205)
ACCEPTED, DENIED = 0, 2
ROLL_LOCK, PITCH_LOCK, YAW_LOCK, YAW_IN_VEHICLE_FRAME, YAW_IN_EARTH_FRAME = 4, 8, 16, 32, 64
RANGE_FINDER = 1
GNSS_HEIGHT_SIGMA_M = 3.0


def topic_name(namespace: str, way: str, topic: str, message_type: type, suffixes: bool) -> str:
    """From PX4 1.16 a message's version, unless 0, ends its topic's name."""
    version = getattr(message_type, "MESSAGE_VERSION", 0) if suffixes else 0
    name = f"fmu/{way}/{topic}" + (f"_v{version}" if version else "")
    return f"/{namespace.strip('/')}/{name}".replace("//", "/") if namespace else name


@dataclass(frozen=True)
class LocalState:
    position: Floats
    velocity: Floats
    yaw_rad: float
    fix: Fix


class LocalPositions:
    """Reads VehicleLocalPosition, and counts its resets, whose own counters wrap."""

    def __init__(self) -> None:
        self.counters: tuple[int, ...] | None = None
        self.resets = 0
        self.origin: Origin | None = None

    def read(self, message: Any) -> LocalState | None:
        counters = (
            message.xy_reset_counter,
            message.z_reset_counter,
            message.heading_reset_counter,
        )
        self.resets += self.counters is not None and counters != self.counters
        self.counters = counters
        position = frames.swap_ned_enu([message.x, message.y, message.z])
        # PX4 leaves an invalid position finite.
        if not (message.xy_valid and message.z_valid and np.isfinite(position).all()):
            return None
        origin = None
        if message.xy_global and math.isfinite(message.ref_lat + message.ref_lon):
            known = message.z_global and math.isfinite(message.ref_alt)
            amsl_m = float(message.ref_alt) if known else None
            origin = Origin(
                message.ref_lat, message.ref_lon, amsl_m, not known, GNSS_HEIGHT_SIGMA_M
            )
        if origin != self.origin:  # Keeping the old one keeps its projection.
            self.origin = origin
        ranged = (
            message.dist_bottom_valid
            and getattr(message, "dist_bottom_sensor_bitfield", 0) & RANGE_FINDER
        )
        fix = Fix(
            self.origin,
            self.resets,
            float(np.nan_to_num(message.eph)),
            bool(getattr(message, "dead_reckoning", False)),
            float(message.dist_bottom) if ranged else math.nan,
        )
        velocity = frames.swap_ned_enu([message.vx, message.vy, message.vz])
        return LocalState(position, velocity, frames.swap_heading_yaw(message.heading), fix)


class Px4Poses:
    """Each method takes the message of the topic that it is named after."""

    def __init__(self, poses: PoseBuffer) -> None:
        self.poses, self.local, self.servo = poses, LocalPositions(), ServoGimbal()

    def vehicle_local_position(self, message: Any) -> None:
        if state := self.local.read(message):
            self.poses.positions.add(_sampled_ns(message), state.position, state.fix)

    def vehicle_attitude(self, message: Any) -> None:
        if np.linalg.norm(message.q) > 0.5:
            fix = Fix(resets=message.quat_reset_counter)
            self.poses.attitudes.add(_sampled_ns(message), frames.attitude_from_px4(message.q), fix)

    def gimbal_device_attitude_status(self, message: Any) -> None:
        if message.failure_flags or not np.linalg.norm(message.q) > 0.5:
            return
        flags, stamp_ns = message.device_flags, _sampled_ns(message)
        # A servo gimbal's yaw is from the nose, even with the yaw lock.
        servo = not getattr(message, "received_from_mavlink", True)
        from_nose = flags & YAW_IN_VEHICLE_FRAME or not flags & YAW_LOCK or servo
        if flags & YAW_IN_EARTH_FRAME or not from_nose:
            self.poses.gimbals.add(stamp_ns, frames.attitude_from_px4(message.q))
            return
        try:  # Not `delta_yaw`, which PX4 leaves at 0.
            body, _, _ = self.poses.attitudes.rotation_at(stamp_ns)
        except NoPoseError:
            return
        w, x, y, z = message.q
        camera, frame = Rotation.from_quat([x, -y, -z, w]), GimbalFrame.HEADING
        if servo:
            camera, frame = self.servo.attitude(camera, body)
        elif flags & YAW_LOCK:  # It holds still as the aircraft turns, so the heading is this one.
            camera, frame = Rotation.from_matrix(levelled(body)) * camera, GimbalFrame.EARTH
        self.poses.gimbals.add(stamp_ns, camera.as_quat(), Fix(gimbal_frame=frame))


def _sampled_ns(message: Any) -> int:
    return 1000 * int(getattr(message, "timestamp_sample", 0) or message.timestamp)
