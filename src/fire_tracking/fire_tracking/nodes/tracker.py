"""The tracker node: observations and poses in; tracks, fires, fronts and targets out."""

import secrets
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fire_msgs.msg import FireDetectionArray
from fire_msgs.srv import MarkFire
from rclpy.qos import DurabilityPolicy, QoSProfile

from fire_perception.frame import NS_PER_S
from fire_perception.messages import observation_of
from fire_perception.nodes.base import (
    ERROR,
    LATCHED,
    OK,
    WARN,
    FireNode,
    Health,
    Pulse,
    make,
    message_class,
    run,
)
from fire_perception.nodes.inputs import Inbox, Job
from fire_perception.observation import Observation, Sight
from fire_tracking.inputs.surroundings import pose_buffer, surroundings
from fire_tracking.messages.conversions import Outputs
from fire_tracking.nodes.markers import Display
from fire_tracking.nodes.pose_input import PoseInput
from fire_tracking.nodes.watchdog import watch_watchdog
from fire_tracking.outputs.keeper import Keeper
from fire_tracking.pipeline import Assessment, Pipeline
from fire_tracking.pose.buffer import PoseState
from fire_tracking.settings import Settings
from fire_tracking.topics import MAP_PERIOD_S, TYPES

QOS = {
    "fire/tracks": 10,
    "fire/fronts": 10,
    "fire/suppression_targets": 10,
    "fire/map": LATCHED,
    "fire/alerts": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}
MAP_PERIOD_NS = round(MAP_PERIOD_S * NS_PER_S)
MARKS = {1: {"out": True}, 2: {"vetoed": True}, 3: {"vetoed": False}}


class TrackingNode(FireNode):
    """All but where the observations come from."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings = settings = self.read_settings(Settings, strict=True)
        run_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(2)}"
        poses, known = pose_buffer(settings.pose, live=True), surroundings(settings)
        self.keeper = Keeper(settings, self.get_namespace().strip("/"), run_id)
        self.pipeline = Pipeline(settings, poses, self.keeper.with_stored(known))
        self.pose_input = PoseInput(self, poses, settings.camera.topic)
        self.outputs = Outputs(make, self.pipeline.ground, run_id, self.keeper.map_id)
        self.topics = {
            t: self.create_publisher(message_class(TYPES[t]), t, qos) for t, qos in QOS.items()
        }
        self.display = Display(self, self.pipeline.ground)
        self.create_service(MarkFire, "fire/mark", self._mark)
        self.lock, self.pulse = threading.Lock(), Pulse()
        self.last: Assessment | None = None
        self.latency_ms, self.dropped, self._mapped_ns = 0.0, 0, 0
        self.checks |= {
            "tracker": self._tracker_health,
            "pose": self._pose_health,
            "disk": self._disk_health,
        }
        if known.zones_lonlat:
            self.checks["exclusions"] = self._exclusions_health
        watch_watchdog(self)

    def work_on(self, next_observed: Callable[[], Any]) -> None:
        def work() -> None:
            if observed := next_observed():
                with self.lock:
                    self.process(*observed)

        self.keeper.attach(self.pipeline)
        self.repeat(work)

    def process(self, observation: Observation, frame_id: str, dropped: tuple[int, int]) -> None:
        assessment, stamp_ns = self.pipeline.assess(observation), observation.stamp_ns
        self.outputs.begin(assessment, frame_id, dropped)
        fresh = not (self.last and self.last.observation is assessment.observation)
        # A new fire's id is kept before it is told; nothing else waits for the disk.
        if assessment.changes.alerts:
            self.keeper.add(assessment)
        self.topics["fire/tracks"].publish(self.outputs.tracks())
        self.latency_ms += 0.1 * ((self.now_ns() - stamp_ns) / 1e6 - self.latency_ms)
        self.last, self.dropped = assessment, dropped[0]
        self.pulse.beat()
        for topic, message in (
            ("fire/suppression_targets", self.outputs.targets),
            ("fire/fronts", self.outputs.fronts),
        ):
            if self.topics[topic].get_subscription_count():
                self.topics[topic].publish(message())
        for alert in self.outputs.alerts():
            self.topics["fire/alerts"].publish(alert)
        if assessment.changes.alerts or abs(stamp_ns - self._mapped_ns) >= MAP_PERIOD_NS:
            self._mapped_ns = stamp_ns
            self.topics["fire/map"].publish(self.outputs.map())
        self.display.show(assessment, frame_id)
        if fresh and not assessment.changes.alerts:
            self.keeper.add(assessment)

    def end(self) -> None:
        super().end()
        self.keeper.close(
            {
                "frames_dropped": self.dropped,
                "stage_ms": self.pipeline.stopwatch.ms_per_frame(self.pulse.count),
            }
        )

    def _mark(self, request: Any, response: Any) -> Any:
        with self.lock:
            if request.action not in MARKS:
                response.message = f"{request.action} is not an action"
            elif request.fire_id not in self.pipeline.ground.map.fires:
                response.message = f"fire {request.fire_id} is not on the map"
            else:
                self.pipeline.ground.mark(request.fire_id, **MARKS[request.action])
                self.keeper.save_map(wait=True)
                self.topics["fire/suppression_targets"].publish(self.outputs.targets())
                self.topics["fire/map"].publish(self.outputs.map())
                response.success = True
        return response

    def _tracker_health(self) -> Health:
        times_ms = {
            f"{stage}_ms": 1e3 * taken
            for stage, taken in list(self.pipeline.stopwatch.recent_s.items())
        }
        figures = {"rate_hz": self.pulse.hz, "latency_ms": self.latency_ms, **times_ms}
        if self.pulse.stopped or self.last is None:
            return ERROR, "no output: no frames are reaching it", figures
        if self.last.observation.sight == Sight.FROZEN:
            return ERROR, "the camera is frozen: it repeats one picture", figures
        if self.pipeline.second_look.trouble:
            return WARN, self.pipeline.second_look.trouble, figures
        return OK, "tracking", figures

    def _pose_health(self) -> Health:
        last, ground = self.last, self.pipeline.ground
        figures = {
            "source": self.pose_input.source,
            "resets": ground.resets,
            "fires": len(ground.map.fires),
        }
        if last is None or self.pose_input.source == "none":
            return OK, "not needed yet" if last is None else "not used", figures
        if last.pose_state in (PoseState.MISSING, PoseState.STALE):
            return WARN, f"{last.pose_detail}; {self.pose_input.advice()}", figures
        if last.pose_state != PoseState.OK:
            return WARN, last.pose_detail, figures
        if ground.origin is None:
            return WARN, "no geographic origin: positions are local", figures
        return (
            (WARN, ground.dem_trouble, figures) if ground.dem_trouble else (OK, "locating", figures)
        )

    def _exclusions_health(self) -> Health:
        ground = self.pipeline.ground
        troubled = ERROR if ground.origin else WARN
        return troubled if ground.exclusions.trouble else OK, ground.exclusions.summary, {}

    def _disk_health(self) -> Health:
        troubles = "; ".join(
            f"{what} not written: {why}" for what, why in list(self.keeper.troubles.items())
        )
        return (ERROR, troubles, {}) if troubles else (OK, "writing", {})


class TrackerNode(TrackingNode):
    def __init__(self) -> None:
        super().__init__("fire_tracker")
        inbox = Inbox(self, "observations", self.resolve_topic_name("fire/observations"))

        def on_observation(message: Any) -> None:
            inbox.put(
                Job(
                    message.header.frame_id,
                    partial(observation_of, message),
                    message.status.frames_dropped,
                )
            )

        self.create_subscription(FireDetectionArray, "fire/observations", on_observation, 2)
        self.work_on(inbox.take)


def main() -> None:
    run(TrackerNode)


if __name__ == "__main__":
    main()
