"""The camera node: a file, device or stream as `camera/image_raw`."""

from typing import Any

from fire_msgs.msg import FireTrackArray
from sensor_msgs.msg import Image

from fire_perception.errors import InputError
from fire_perception.messages import DEFAULT_IMAGE_TOPIC, header_message, image_message, stamp_ns_of
from fire_perception.nodes.base import FireNode, make, run
from fire_perception.nodes.inputs import camera_inbox
from fire_perception.nodes.shared_memory import allow_large_images
from fire_perception.settings import PerceptionSettings


class CameraNode(FireNode):
    def __init__(self) -> None:
        super().__init__("fire_camera")
        settings = self.read_settings(PerceptionSettings, strict=False).camera
        self.inbox = camera_inbox(self, settings)
        if self.inbox.player is None:
            raise InputError("the camera node needs camera.source: a file, device or stream URL")
        self.player = self.inbox.player
        self.images = self.create_publisher(Image, settings.topic or DEFAULT_IMAGE_TOPIC, 2)
        if settings.lock_step:
            self.create_subscription(FireTrackArray, "fire/tracks", self._on_tracks, 10)
        self.repeat(self._send)
        self.player.start()

    def _on_tracks(self, message: Any) -> None:
        self.player.answer(stamp_ns_of(message.header.stamp))

    def _send(self) -> None:
        if taken := self.inbox.take():
            frame, frame_id, _ = taken
            header = header_message(make, frame.stamp_ns, frame_id)
            self.images.publish(
                image_message(make, header, frame.picture.bgr(frame.picture.size_wh))
            )

    def end(self) -> None:
        self.player.stop()
        super().end()


def main() -> None:
    allow_large_images()
    run(CameraNode)


if __name__ == "__main__":
    main()
