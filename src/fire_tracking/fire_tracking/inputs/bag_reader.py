"""Reads ROS 1 and ROS 2 bags, and finds their picture, calibration and pose topics."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError

from fire_perception.errors import DamagedInputError, InputError, one_line
from fire_perception.frame import NS_PER_S, Frame
from fire_perception.messages import camera_info_topic
from fire_perception.mot.table import BoxTable
from fire_tracking.inputs.bag_pictures import PICTURE_TYPES, PictureDecoder
from fire_tracking.inputs.kinds import bag_parts
from fire_tracking.outputs.bag_writer import TRUTH_TOPIC, typestore
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.pose.topics import is_rectified, pose_topics, take_camera_info

# A picture waits this long in the bag's time for the poses that follow it.
LOOK_AHEAD_NS, MAX_WAITING = NS_PER_S // 4, 30
CAMERA_INFO, NAV_SAT_FIX = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/NavSatFix"
_TRANSPORT = re.compile(r"/(compressed|ffmpeg|foxglove|h26[45])$")


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.readers, self.damage = path, [], ""
        for part in bag_parts(path):
            try:
                reader = AnyReader([part], default_typestore=typestore())
                reader.open()
                self.readers.append(reader)
            except Exception as error:  # Each storage format raises its own.
                self.damage = self.damage or _damage(part, error)
        if not self.readers:
            raise InputError(self.damage)
        # For each topic: its type, and how many messages it has.
        self.topics: dict[str, tuple[str, int]] = {}
        for connection in (c for reader in self.readers for c in reader.connections if c.msgcount):
            count = self.topics.get(connection.topic, ("", 0))[1] + connection.msgcount
            self.topics[connection.topic] = connection.msgtype, count
        # Humble's bags hold no definitions, so only standard types and ours can be read there.
        defined = self.readers[0].typestore.fielddefs
        self.undefined = [topic for topic, (kind, _) in self.topics.items() if kind not in defined]

    def of_type(self, *kinds: str) -> list[str]:
        named = (topic for topic, (kind, _) in self.topics.items() if kind in kinds)
        return sorted(set(named) - set(self.undefined))

    def raw(self, topics: set[str]) -> Iterator[tuple[str, int, bytes, Callable[[], Any]]]:
        """Topic, time of recording, bytes, and a function that decodes them."""
        for reader in self.readers:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            try:
                for connection, time_ns, data in reader.messages(wanted) if wanted else ():
                    yield (
                        connection.topic,
                        time_ns,
                        data,
                        partial(reader.deserialize, data, connection.msgtype),
                    )
            except Exception as error:
                self.damage = self.damage or _damage(reader.paths[0], error)

    def image_topic(self, wanted: str) -> str:
        topics = [t for t in self.of_type(*PICTURE_TYPES) if not t.endswith("fire/image_annotated")]
        if not topics:
            kinds = sorted({kind.rpartition("/")[2] for kind, _ in self.topics.values()})
            raise InputError(
                f"{self.path}: has no pictures, only {', '.join(kinds[:8]) or 'empty topics'}"
            )
        # A picture and its compressed copy are one choice.
        topics = [t for t in topics if wanted or _TRANSPORT.sub("", t) not in set(topics) - {t}]
        return self._chosen(topics, wanted, "camera.topic")

    def pose_readers(self, poses: PoseBuffer, image_topic: str) -> dict[str, Callable[[Any], None]]:
        """What to do with each topic that the pose and the lens come from."""
        readers: dict[str, Callable[[Any], None]] = {}
        infos, beside = (
            self.of_type(CAMERA_INFO),
            camera_info_topic(_TRANSPORT.sub("", image_topic)),
        )
        poses.rectified = is_rectified(image_topic)
        if beside in infos or (len(infos) == 1 and len(self.of_type(*PICTURE_TYPES)) == 1):
            readers[beside if beside in infos else infos[0]] = partial(take_camera_info, poses)
        settings = poses.settings
        source: str = settings.source
        # MAVROS has a raw fix beside the one that it has fused.
        fixes = [name for name in self.of_type(NAV_SAT_FIX) if "groundtruth" not in name]
        fix_topic = min(fixes, key=lambda name: "/raw/" in name, default="")
        for topic in pose_topics(poses, fix_topic):
            names = [name for name in self.of_type(topic.type) if "groundtruth" not in name]
            if "px4" in topic.sources:
                names = [
                    name for name in names if f"{settings.px4_namespace.strip('/')}/fmu/out" in name
                ]
            # A fix alone is no pose, and a topic that the user names decides the source.
            leads = len(topic.sources) == 1 and settings.topic.strip("/") in (
                "",
                *(n.strip("/") for n in names),
            )
            if names and source == "auto" and leads:
                source = topic.sources[0]
            if not names or source not in topic.sources:
                continue
            if topic.type == NAV_SAT_FIX:
                readers[fix_topic] = topic.read
            else:
                option = "pose.px4_namespace" if source == "px4" else "pose.topic"
                readers[self._chosen(names, "" if source == "px4" else settings.topic, option)] = (
                    topic.read
                )
        return readers

    def frames(
        self, image_topic: str, readers: dict[str, Callable[[Any], None]]
    ) -> Iterator[Frame]:
        number, unread, waiting = 0, list[str](), deque[tuple[int, int, Callable[[], Any]]]()
        decoder = PictureDecoder()

        def due(now_ns: float) -> Iterator[Frame]:
            while waiting and (
                now_ns - waiting[0][1] > LOOK_AHEAD_NS or len(waiting) > MAX_WAITING
            ):
                frame_number, time_ns, decode = waiting.popleft()
                try:
                    yield from decoder.frames(decode(), time_ns, frame_number)
                except (InputError, AnyReaderError) as error:
                    unread.append(one_line(error) if not unread else "")

        for topic, time_ns, _, decode in self.raw({image_topic, *readers}):
            if topic == image_topic:
                number += 1
                waiting.append((number, time_ns, decode))
            else:
                with contextlib.suppress(AnyReaderError):
                    readers[topic](decode())
            yield from due(time_ns)
        yield from due(np.inf)
        yield from decoder.flush()
        unread += ["the video lacks a key frame, or is damaged"] * decoder.lost()
        if unread:
            failure = InputError if len(unread) == number else DamagedInputError
            raise failure(
                f"{self.path}: {len(unread)} of {number} pictures on {image_topic} cannot be "
                f"read: {unread[0]}"
            )
        if self.damage:
            raise DamagedInputError(self.damage)

    def truth(self) -> BoxTable:
        """The boxes that `firetrack convert` stored, one message a frame."""
        if TRUTH_TOPIC not in self.topics:
            raise InputError(f"{self.path}: has no {TRUTH_TOPIC} topic")
        rows = [
            (frame, track.id, *track.box)
            for frame, (*_, decode) in enumerate(self.raw({TRUTH_TOPIC}), 1)
            for track in decode().tracks
        ]
        table = np.array(rows, float).reshape(-1, 6)
        frames, ids = table[:, :2].astype(int).T
        return BoxTable(frames, ids, table[:, 2:], np.full((len(table), 4), np.nan))

    def _chosen(self, topics: list[str], wanted: str, setting: str) -> str:
        matching = [
            topic for topic in topics if not wanted or topic.strip("/") == wanted.strip("/")
        ]
        if len(matching) != 1:
            raise InputError(
                f"{self.path}: choose with --set {setting}= one of {', '.join(topics[:12])}"
            )
        return matching[0]


def _damage(path: Path, error: Exception) -> str:
    if path.suffix == ".bag":
        cure = "rosbag reindex"
    elif path.suffix == ".db3" or any(path.glob("*.db3")):
        cure = "sqlite3 FILE .recover | sqlite3 NEW.db3"
    else:
        cure = "mcap recover FILE -o NEW.mcap"
    return f"{path}: damaged or cut off ({one_line(error)[:120]}); try `{cure}`"
