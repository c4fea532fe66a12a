"""PX4's topics, named and typed by the user's own px4_msgs."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from fire_perception.nodes.base import FireNode, Pulse, message_class
from fire_tracking.pose import px4
from fire_tracking.pose.settings import PoseSettings

NO_PX4_MSGS = "px4_msgs is not installed; build the release that matches your firmware"
GIMBAL = "gimbal_device_attitude_status"
# PX4's slowest topics come twice a second, and a message may be lost.
SILENT_S = 1.2


def has_px4_msgs() -> bool:
    return find_spec("px4_msgs") is not None


class Px4Topics:
    def __init__(self, node: FireNode, settings: PoseSettings) -> None:
        self.node, self.settings = node, settings
        # Of the topics under fmu/out that are listened to.
        self.pulses: dict[str, Pulse] = {}

    def type_of(self, topic: str) -> Any:
        return message_class(f"px4_msgs/msg/{px4.TYPES[topic]}")

    def name_of(self, way: str, topic: str) -> str:
        name = px4.topic_name(
            self.settings.px4_namespace, way, topic, self.type_of(topic), self.settings.px4_suffixes
        )
        return self.node.resolve_topic_name(name)

    def listen(self, topic: str, on_message: Callable[[Any], None], way: str = "out") -> Any:
        pulse = Pulse()
        if way == "out":
            self.pulses[topic] = pulse

        def heard(message: Any) -> None:
            pulse.beat()
            on_message(message)

        # PX4 publishes best-effort, so a reliable subscriber would hear nothing.
        return self.node.create_subscription(
            self.type_of(topic), self.name_of(way, topic), heard, qos_profile_sensor_data
        )

    def publisher(self, topic: str, way: str = "in") -> Any:
        qos = 10 if way == "in" else qos_profile_sensor_data
        return self.node.create_publisher(self.type_of(topic), self.name_of(way, topic), qos)

    def first_silent(self, topics: Iterable[str]) -> str | None:
        return next((topic for topic in topics if not self._speaks(topic)), None)

    def why_silent(self, topic: str) -> str:
        """A listed publisher proves little: it outlives its agent, and needs no gimbal."""
        name, px4_speaks = self.name_of("out", topic), any(map(self._speaks, self.pulses))
        listed = self.node.count_publishers(name)
        if not px4_speaks and any(pulse.count for pulse in self.pulses.values()):
            return "PX4 has fallen silent; check the uXRCE-DDS agent and its link to the autopilot"
        if topic == GIMBAL and px4_speaks:
            return (
                f"the gimbal is silent on {name}; check its power and link, MNT_MODE_IN and "
                "MNT_MODE_OUT, and that PX4 is 1.17 or later"
            )
        if self.pulses[topic].count:
            return f"{name} has stopped, though PX4's other topics go on"
        if listed and px4_speaks:
            return f"{name} is there but gives no message; check that px4_msgs matches the firmware"
        if listed:
            return (
                f"{name} is there but no PX4 topic gives a message; check that the uXRCE-DDS "
                "agent is running and connected, then that it runs as this node's user, and last "
                "that px4_msgs is PX4's own"
            )
        names = (other for other, _ in self.node.get_topic_names_and_types())
        if others := [o for o in names if f"/out/{topic}" in o and self.node.count_publishers(o)]:
            return (
                f"{name} is silent, but {others[0]} is there; "
                "check px4_msgs's version and pose.px4_namespace"
            )
        return f"{name} is silent; check the uXRCE-DDS agent and ROS_DOMAIN_ID"

    def _speaks(self, topic: str) -> bool:
        pulse = self.pulses[topic]
        return bool(pulse.count) and pulse.age_s <= SILENT_S
