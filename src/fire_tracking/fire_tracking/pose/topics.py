"""The topics that a pose can come from, live or in a bag, and the choice among them."""

import re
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


def pose_topics(poses: PoseBuffer, fix_topic: str = "") -> list[PoseTopic]:
    """Best source first. `fix_topic` is the real name of `gps/fix`, which tells who sends it."""
    # Unlike other senders, ArduPilot's DDS client puts a height above sea level in its fix.
    from_ardupilot = bool(re.search(r"(^|/)ap/(v\d+/)?navsat", fix_topic))
    ros, autopilot = RosPoses(poses, from_ardupilot), px4.Px4Poses(poses)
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


def is_rectified(image_topic: str) -> bool:
    """By the names that image_proc and stereo cameras' drivers give such topics."""
    return bool(re.search(r"(^|[/_])(rect|rectified|undistorted)($|[/_])", image_topic))


def take_camera_info(poses: PoseBuffer, message: Any) -> None:
    """A driver's calibration, which may follow its zoom. The user's own settings come first."""
    if poses.settings.calibration or poses.settings.hfov_deg:
        return
    # ROS 1 spells them in capitals.
    names = "kdp" if hasattr(message, "k") else "KDP"
    k, d, p = (np.array(getattr(message, name), float) for name in names)
    size_wh, window = (message.width, message.height), message.roi
    if window.width and window.height:
        k[[2, 5]] -= (window.x_offset, window.y_offset)
        p[[2, 6]] -= (window.x_offset, window.y_offset)
        size_wh = (window.width, window.height)
    try:
        poses.lens = Lens.from_calibration(size_wh, k, message.distortion_model, d, p)
    except InputError:
        poses.lens = None
