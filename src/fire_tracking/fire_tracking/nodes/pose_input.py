"""Fills the pose buffer from whichever topics speak."""

from functools import partial
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from fire_perception.errors import InputError
from fire_perception.messages import DEFAULT_IMAGE_TOPIC, camera_info_topic
from fire_perception.nodes.base import FireNode, message_class
from fire_tracking.nodes.px4_topics import GIMBAL, NO_PX4_MSGS, Px4Topics, has_px4_msgs
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.pose.topics import (
    PX4_TOPICS,
    PoseTopic,
    is_rectified,
    pose_topics,
    take_camera_info,
)


class PoseInput:
    def __init__(self, node: FireNode, poses: PoseBuffer, image_topic: str) -> None:
        self.poses, self.px4 = poses, Px4Topics(node, poses.settings)
        # With `auto`, the first source that speaks is kept, so that two are never mixed.
        self.source: str = poses.settings.source
        if self.source == "px4" and not has_px4_msgs():
            raise InputError(NO_PX4_MSGS)
        for topic in pose_topics(poses, node.resolve_topic_name("gps/fix")):
            if self.source != "auto" and self.source not in topic.sources:
                continue
            callback = partial(self._on_message, topic)
            if topic.name not in PX4_TOPICS:
                node.create_subscription(
                    message_class(topic.type), topic.name, callback, qos_profile_sensor_data
                )
            elif has_px4_msgs() and (poses.settings.gimbal or topic.name != GIMBAL):
                self.px4.listen(topic.name, callback)
        image_topic = image_topic or DEFAULT_IMAGE_TOPIC
        poses.rectified = is_rectified(node.resolve_topic_name(image_topic))
        info_topic = camera_info_topic(image_topic)
        node.create_subscription(
            CameraInfo, info_topic, partial(take_camera_info, poses), qos_profile_sensor_data
        )

    def _on_message(self, topic: PoseTopic, message: Any) -> None:
        if self.source == "auto" and len(topic.sources) == 1:
            self.source = topic.sources[0]
        if self.source in topic.sources:
            topic.read(message)

    def advice(self) -> str:
        """What to check, when the pose is missing or stale."""
        if self.source not in ("auto", "px4"):
            return f"check the topics of pose.source={self.source}"
        if not has_px4_msgs():
            return NO_PX4_MSGS
        if silent := self.px4.first_silent(self.px4.pulses):
            return self.px4.why_silent(silent)
        return "PX4's topics are arriving, but are late or marked as not valid"
