"""Writes rosbag2 folders."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fire_perception.errors import InputError
from fire_perception.messages import camera_info_topic, header_message, jpeg_message
from fire_tracking.messages.conversions import Outputs, camera_info_message, camera_pose_message
from fire_tracking.pipeline import Assessment

IMAGE_TOPIC, POSE_TOPIC, TRUTH_TOPIC = "/camera/image_raw/compressed", "/camera/pose", "/fire/truth"
# Version 9 changed how QoS is stored, to a form that Humble cannot read.
VERSION = 8


@cache
def typestore() -> Any:
    """The standard types and ours."""
    package = Path(__file__).parents[1]
    installed = [
        Path(prefix, "share")
        for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    ]
    # In a wheel, in the source tree, or where colcon put them.
    folders = [package, *(root / "fire_msgs" for root in (package.parents[1], *installed))]
    files = next(filter(None, (sorted(folder.glob("msg/*.msg")) for folder in folders)), [])
    store = get_typestore(Stores.ROS2_JAZZY)
    types: dict[str, Any] = {}
    for file in files:
        types |= get_types_from_msg(file.read_text(), f"fire_msgs/msg/{file.stem}")
    store.register(types)
    return store


def make(message_type: str, /, **fields: Any) -> Any:
    return typestore().types[message_type](**fields)


class BagWriter:
    def __init__(self, path: Path, mcap: bool) -> None:
        """sqlite3 plays on every release as it comes; MCAP needs a plugin on Humble."""
        if path.exists():
            raise InputError(f"{path}: already exists")
        plugin = StoragePlugin.MCAP if mcap else StoragePlugin.SQLITE3
        self.bag = Writer(path, version=VERSION, storage_plugin=plugin)
        with _as_os_error(path):
            self.bag.open()
        self.path = path
        self.connections: dict[str, Any] = {}
        self.size_bytes = 0

    def write(self, topic: str, stamp_ns: int, message: Any) -> None:
        kind = message.__msgtype__
        data = typestore().serialize_cdr(message, kind)
        with _as_os_error(self.path):
            if topic not in self.connections:
                self.connections[topic] = self.bag.add_connection(
                    topic, kind, typestore=typestore()
                )
            self.bag.write(self.connections[topic], stamp_ns, data)
        self.size_bytes += len(data)

    def close(self) -> None:
        with _as_os_error(self.path):
            self.bag.close()


@contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    """SQLite reports a full or failing disk in its own terms."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise OSError(errno.EIO, str(error), str(path)) from error


class ResultMessages:
    """A frame's results, with the reduced picture and the pose, which are enough to replay it."""

    def __init__(self, run_id: str, map_id: str) -> None:
        self.outputs = Outputs(make, run_id, map_id)

    def of(self, assessment: Assessment) -> list[tuple[str, Any]]:
        observation, pose = assessment.observation, assessment.pose
        stamp_ns, image = observation.stamp_ns, observation.image_bgr
        header, messages = header_message(make, stamp_ns, assessment.frame_id), []
        if pose:
            messages.append(
                (camera_info_topic(IMAGE_TOPIC), camera_info_message(make, header, pose.lens))
            )
            messages.append(
                (POSE_TOPIC, camera_pose_message(make, stamp_ns, pose, pose.fix.origin))
            )
        if image is not None:
            messages.append((IMAGE_TOPIC, jpeg_message(make, header, image)))
        return messages + [(f"/{topic}", made()) for topic, made in self.outputs.due(assessment)]


class ResultBag:
    def __init__(self, path: Path, run_id: str, map_id: str) -> None:
        self.bag, self.messages = BagWriter(path, mcap=False), ResultMessages(run_id, map_id)

    def write(self, assessment: Assessment) -> None:
        for topic, message in self.messages.of(assessment):
            self.bag.write(topic, assessment.observation.stamp_ns, message)

    def close(self) -> None:
        self.bag.close()
