"""The detector node, and the part of it that the onboard node shares."""

from fire_msgs.msg import FireDetectionArray

from fire_perception.detector.loading import load_detector
from fire_perception.messages import detections_message, header_message, status_message
from fire_perception.nodes.base import OK, WARN, FireNode, Health, Pulse, make, run
from fire_perception.nodes.inputs import camera_inbox
from fire_perception.observation import Observation, Sight
from fire_perception.settings import PerceptionSettings
from fire_perception.stopwatch import Stopwatch

# An observation, its camera's frame, and the frames dropped in all and since the last.
Observed = tuple[Observation, str, tuple[int, int]]


class Detecting:
    def __init__(self, node: FireNode, settings: PerceptionSettings) -> None:
        self.inbox, self.detector = (
            camera_inbox(node, settings.camera),
            load_detector(settings.detector),
        )
        node.get_logger().info(f"detector: {self.detector}")
        self.publishers = {
            with_image: node.create_publisher(FireDetectionArray, topic, 2 if with_image else 10)
            for with_image, topic in ((True, "fire/observations"), (False, "fire/detections"))
        }
        self.stopwatch, self.pulse, self.sight, self.saturated = (
            Stopwatch(),
            Pulse(),
            Sight.CLEAR,
            False,
        )
        node.checks["detector"] = self._health
        if self.inbox.player:
            self.inbox.player.start()

    def next(self) -> Observed | None:
        """Waits briefly for a frame, detects, and publishes to whoever listens."""
        if (taken := self.inbox.take()) is None:
            return None
        frame, frame_id, dropped = taken
        with self.stopwatch("detect"):
            observation = self.detector.observe(frame)
        self.pulse.beat()
        self.sight, self.saturated = observation.sight, observation.saturated
        for with_image, publisher in self.publishers.items():
            if publisher.get_subscription_count():
                header = header_message(make, observation.stamp_ns, frame_id)
                status = status_message(make, observation, dropped)
                publisher.publish(detections_message(make, header, status, observation, with_image))
        return observation, frame_id, dropped

    def stop(self) -> None:
        if self.inbox.player:
            self.inbox.player.stop()

    def _health(self) -> Health:
        taken_ms = 1e3 * self.stopwatch.recent_s.get("detect", 0.0)
        figures = {
            "backend": self.detector.backend.name,
            "rate_hz": self.pulse.hz,
            "time_ms": taken_ms,
        }
        if self.sight != Sight.CLEAR:
            return WARN, f"cannot assess: the picture is {self.sight.words}", figures
        return (
            (WARN, "more boxes than can be kept", figures)
            if self.saturated
            else (OK, "ready", figures)
        )


class DetectorNode(FireNode):
    def __init__(self) -> None:
        super().__init__("fire_detector")
        settings = self.read_settings(PerceptionSettings, strict=False)
        # The source is the camera node's to open.
        camera = settings.camera.model_copy(update={"source": ""})
        self.repeat(Detecting(self, settings.model_copy(update={"camera": camera})).next)


def main() -> None:
    run(DetectorNode)


if __name__ == "__main__":
    main()
