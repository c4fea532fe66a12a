"""The topics that a pose can come from, live or in a bag, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fire_perception.errors import InputError
from fire_tracking.geometry.lens import Lens
from fire_tracking.pose import px4
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.pose.odometry import RosPoses
from fire_tracking.topics import TYPES

PX4_TOPICS = ("vehicle_local_position", "vehicle_attitude", "gimbal_device_attitude_status")


@dataclass(frozen=True)
class PoseTopic:
    name: str
    type: str
    # The values of pose.source that it serves.
    sources: tuple[str, ...]
    read: Callable[[Any], None]


def pose_topics(poses: PoseBuffer) -> list[PoseTopic]:
    """Best source first."""
    ros, autopilot = RosPoses(poses), px4.Px4Poses(poses)
    return [
        PoseTopic("camera/pose", TYPES["camera/pose"], ("camera",), ros.camera),
        *(
            PoseTopic(name, f"px4_msgs/msg/{px4.TYPES[name]}", ("px4",), getattr(autopilot, name))
            for name in PX4_TOPICS
        ),
        PoseTopic("odom", TYPES["odom"], ("odometry",), ros.odometry),
        PoseTopic("pose", TYPES["pose"], ("pose",), ros.pose),
        PoseTopic("gps/fix", TYPES["gps/fix"], ("odometry", "pose"), ros.gps_fix),
    ]


def take_camera_info(poses: PoseBuffer, message: Any) -> None:
    """A driver's calibration, which may follow its zoom. The user's own settings come first."""
    if poses.settings.calibration or poses.settings.hfov_deg:
        return
    # ROS 1 spells them in capitals.
    k, d = (message.k, message.d) if hasattr(message, "k") else (message.K, message.D)
    k, size_wh, window = np.array(k, float), (message.width, message.height), message.roi
    if window.width and window.height:
        k[[2, 5]] -= (window.x_offset, window.y_offset)
        size_wh = (window.width, window.height)
    try:
        poses.lens = Lens.from_calibration(size_wh, k, message.distortion_model, np.array(d))
    except InputError:
        poses.lens = None
