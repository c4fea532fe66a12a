"""Where a node's work comes from: its own source, a camera driver, or the detector node."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy

from fire_perception.errors import InputError, one_line
from fire_perception.frame import BgrPicture, Frame
from fire_perception.messages import (
    COMPRESSED_IMAGE,
    DEFAULT_IMAGE_TOPIC,
    IMAGE,
    pixels_of,
    stamp_ns_of,
)
from fire_perception.newest import Newest
from fire_perception.nodes.base import ERROR, OK, WARN, FireNode, Health, Pulse, message_class
from fire_perception.settings import CameraSettings
from fire_perception.sources.player import Player

LOOK_AGAIN_S = 0.25
OVERLOAD_SHOWN_S = 1.0


@dataclass(frozen=True)
class Job:
    frame_id: str
    # Decoding waits until the job is taken, so a dropped one costs nothing.
    load: Callable[[], Any]
    dropped_before: int = 0


class Inbox:
    """The newest job wins, and those that it replaces are counted."""

    def __init__(self, node: FireNode, stage: str, waiting_for: str) -> None:
        self.waiting_for, self.newest, self.pulse = waiting_for, Newest[Job](), Pulse()
        self.player: Player | None = None
        self.unreadable = ""
        self._dropped, self._dropped_s = 0, -OVERLOAD_SHOWN_S
        node.checks[stage] = self._health

    def put(self, job: Job) -> None:
        self.pulse.beat()
        self.newest.put(job)

    def take(self) -> tuple[Any, str, tuple[int, int]] | None:
        """What a job loads, its frame's name, and the frames dropped in all and since the last."""
        if (job := self.newest.take(0.1)) is None:
            return None
        try:
            loaded, self.unreadable = job.load(), ""
        except InputError as error:
            self.unreadable = one_line(error)
            return None
        total = job.dropped_before + self.newest.dropped
        recent, self._dropped = max(total - self._dropped, 0), total
        if recent:
            self._dropped_s = time.monotonic()
        return loaded, job.frame_id, (total, recent)

    def _health(self) -> Health:
        figures = {"rate_hz": self.pulse.hz, "dropped": self._dropped}
        if self.pulse.stopped:
            return (
                ERROR,
                (self.player and self.player.trouble) or f"nothing on {self.waiting_for}",
                figures,
            )
        if self.unreadable:
            return ERROR, self.unreadable, figures
        if time.monotonic() - self._dropped_s < OVERLOAD_SHOWN_S:
            return WARN, "overloaded: dropping frames to stay current", figures
        return OK, "receiving", figures


def camera_inbox(node: FireNode, settings: CameraSettings) -> Inbox:
    """Frames from `settings.source`, or without one, from the image topic."""
    topic = node.resolve_topic_name(settings.topic or DEFAULT_IMAGE_TOPIC)
    inbox = Inbox(node, "camera", topic)
    if settings.source:
        inbox.player = Player(
            settings, node.now_ns, lambda frame: inbox.put(Job(settings.frame_id, lambda: frame))
        )
        inbox.waiting_for = inbox.player.name
        return inbox

    def on_image(message: Any) -> None:
        # Some drivers leave the stamp at zero.
        stamp_ns = stamp_ns_of(message.header.stamp) or node.now_ns()
        inbox.put(
            Job(message.header.frame_id, lambda: Frame(stamp_ns, BgrPicture(pixels_of(message))))
        )

    follow(node, [topic, f"{topic}/compressed"], (IMAGE, COMPRESSED_IMAGE), on_image)
    return inbox


def follow(
    node: FireNode, topics: list[str], types: tuple[str, ...], on_message: Callable[[Any], None]
) -> None:
    """Subscribes to the first of `topics` that has a publisher, as reliably as that allows.

    A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses
    large images that a reliable camera would have sent again.
    """
    current: dict[tuple[str, str, bool], Any] = {}

    def look() -> None:
        for topic in topics:
            offers = [
                info
                for info in node.get_publishers_info_by_topic(topic)
                if info.topic_type in types
            ]
            if offers:
                reliable = all(
                    info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in offers
                )
                wanted = topic, offers[-1].topic_type, reliable
                if wanted not in current:
                    if current:
                        node.destroy_subscription(current.popitem()[1])
                    policy = (
                        ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                    )
                    qos = QoSProfile(depth=2, reliability=policy)
                    current[wanted] = node.create_subscription(
                        message_class(wanted[1]), topic, on_message, qos
                    )
                return

    node.create_timer(LOOK_AGAIN_S, look, clock=Clock(clock_type=ClockType.STEADY_TIME))
