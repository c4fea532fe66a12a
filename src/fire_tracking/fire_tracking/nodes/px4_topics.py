"""PX4's topics, named and typed by the user's own px4_msgs."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from fire_perception.nodes.base import FireNode, message_class
from fire_tracking.flight import px4
from fire_tracking.ground.settings import PoseSettings

NO_PX4_MSGS = "px4_msgs is not installed; build the release that matches your firmware"


def has_px4_msgs() -> bool:
    return find_spec("px4_msgs") is not None


class Px4Topics:
    def __init__(self, node: FireNode, settings: PoseSettings) -> None:
        self.node, self.settings = node, settings

    def type_of(self, topic: str) -> Any:
        return message_class(f"px4_msgs/msg/{px4.TYPES[topic]}")

    def name_of(self, way: str, topic: str) -> str:
        name = px4.topic_name(
            self.settings.px4_namespace, way, topic, self.type_of(topic), self.settings.px4_suffixes
        )
        return self.node.resolve_topic_name(name)

    def listen(self, topic: str, on_message: Callable[[Any], None], way: str = "out") -> Any:
        # PX4 publishes best-effort, so a reliable subscriber would hear nothing.
        return self.node.create_subscription(
            self.type_of(topic), self.name_of(way, topic), on_message, qos_profile_sensor_data
        )

    def publisher(self, topic: str, way: str = "in") -> Any:
        qos = 10 if way == "in" else qos_profile_sensor_data
        return self.node.create_publisher(self.type_of(topic), self.name_of(way, topic), qos)

    def why_silent(self, topic: str) -> str:
        name = self.name_of("out", topic)
        if self.node.count_publishers(name):
            return f"{name} is there but gives no message; check that px4_msgs matches the firmware"
        listed = (other for other, _ in self.node.get_topic_names_and_types())
        if others := [o for o in listed if f"/out/{topic}" in o and self.node.count_publishers(o)]:
            return (
                f"{name} is silent, but {others[0]} is there; "
                "check px4_msgs's version and pose.px4_namespace"
            )
        return f"{name} is silent; check the uXRCE-DDS agent and ROS_DOMAIN_ID"
