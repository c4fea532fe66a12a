"""The replay node: plays a bag to the live nodes on simulated time, and keeps the tracks."""

import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
from fire_msgs.msg import FireDetection, FireTrack, FireTrackArray
from rosgraph_msgs.msg import Clock

from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S
from fire_perception.messages import (
    DEFAULT_IMAGE_TOPIC,
    camera_info_topic,
    stamp_ns_of,
    time_message,
)
from fire_perception.nodes.base import OK, FireNode, make, message_class, run
from fire_perception.observation import Kind
from fire_tracking.inputs.bag_reader import Bag
from fire_tracking.inputs.surroundings import pose_buffer
from fire_tracking.nodes.px4_topics import Px4Topics, has_px4_msgs
from fire_tracking.outputs.results import TRACK_FILES, check_free, mot_rows
from fire_tracking.pose.topics import PX4_TOPICS, pose_topics
from fire_tracking.settings import Settings

RESEND_S, GIVE_UP_S = 1.0, 60.0


class ReplayNode(FireNode):
    def __init__(self) -> None:
        super().__init__("fire_replay")
        settings = self.read_settings(Settings, strict=True)
        self.camera, self.bag = settings.camera, Bag(Path(settings.camera.source).expanduser())
        if not self.bag.readers[0].is2:
            raise InputError(
                f"{self.bag.path}: is a ROS 1 bag; use `firetrack run`, or rosbags-convert"
            )
        self.image_topic = self.bag.image_topic(settings.camera.topic)
        poses, px4 = pose_buffer(settings.pose, live=True), Px4Topics(self, settings.pose)
        # Whatever the bag calls them, they go out under the names that the nodes listen to.
        names = {topic.type: topic.name for topic in pose_topics(poses)}
        self.out: dict[str, Any] = {}
        for topic in (self.image_topic, *self.bag.pose_readers(poses, self.image_topic)):
            kind = self.bag.topics[topic][0]
            name = (
                DEFAULT_IMAGE_TOPIC
                if topic == self.image_topic
                else names.get(kind, camera_info_topic(DEFAULT_IMAGE_TOPIC))
            )
            if name not in PX4_TOPICS:
                self.out[topic] = self.create_publisher(message_class(kind), name, 10)
            elif has_px4_msgs():
                self.out[topic] = px4.publisher(name, "out")
        self.clock = self.create_publisher(Clock, "/clock", 10)
        folder = Path(settings.output.results or "out/replay").expanduser()
        check_free(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.file = (folder / TRACK_FILES[Kind.FIRE]).open("w")
        # The number of each frame that is out and not yet answered, by its stamp.
        self.awaited: dict[int, int] = {}
        self.answered, self.first_pass = threading.Event(), True
        self.create_subscription(FireTrackArray, "fire/tracks", self._on_tracks, 100)
        self.checks["replay"] = lambda: (OK, "playing", {})
        self.repeat(self._play)

    def _on_tracks(self, message: Any) -> None:
        number = self.awaited.pop(stamp_ns_of(message.header.stamp), None)
        if number and self.first_pass:
            flames = [
                t
                for t in message.tracks
                if t.kind == FireDetection.FIRE and t.state != FireTrack.INACTIVE
            ]
            ids, scores = np.array([t.id for t in flames]), np.array([t.score for t in flames])
            self.file.write(
                mot_rows(number, ids, np.array([t.box for t in flames]).reshape(-1, 4), scores)
            )
        if number:
            self.answered.set()

    def _play(self) -> None:
        number, zero_s = 0, None
        # Opened again, because SQLite serves only the thread that opened it.
        self.bag = Bag(self.bag.path)
        for topic, time_ns, data, decode in self.bag.raw(set(self.out)):
            if zero_s is not None and not self.camera.lock_step:
                self.stopping.wait(zero_s + time_ns / NS_PER_S - time.monotonic())
            if self.stopping.is_set():
                return
            self.clock.publish(Clock(clock=time_message(make, time_ns)))
            if topic != self.image_topic:
                self.out[topic].publish(bytes(data))
                continue
            number += 1
            self.awaited[stamp_ns_of(decode().header.stamp) or time_ns] = number
            self._send(bytes(data), wait=self.camera.lock_step or number == 1)
            zero_s = time.monotonic() - time_ns / NS_PER_S if zero_s is None else zero_s
        self.stopping.wait(0.5)
        self.first_pass = False
        self.awaited.clear()
        if self.bag.damage:
            self.get_logger().warning(self.bag.damage)
        if not self.camera.loop:
            self.stopping.set()

    def _send(self, data: bytes, wait: bool) -> None:
        """The first frame is always waited for, which is how the nodes are known to be up."""
        self.answered.clear()
        for _ in range(round(GIVE_UP_S / RESEND_S)):
            self.out[self.image_topic].publish(data)
            if not wait or self.answered.wait(RESEND_S) or self.stopping.is_set():
                return
        raise InputError(f"no tracks came back in {GIVE_UP_S:.0f} s; see /diagnostics")

    def end(self) -> None:
        super().end()
        self.file.close()


def main() -> None:
    run(ReplayNode)


if __name__ == "__main__":
    main()
