"""The tracker node: observations and poses in; tracks, fires, fronts and targets out."""

import secrets
import threading
import time
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from typing import Any

from fire_msgs.msg import FireDetectionArray
from fire_msgs.srv import MarkFire
from rclpy.qos import DurabilityPolicy, QoSProfile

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
from fire_tracking.mapping.fire import Action, OperatorCommand
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.messages.conversions import Outputs
from fire_tracking.nodes.markers import Display
from fire_tracking.nodes.pose_input import PoseInput
from fire_tracking.nodes.watchdog import watch_watchdog
from fire_tracking.outputs.recorder import Recorder
from fire_tracking.pipeline import Assessment, Pipeline
from fire_tracking.pose.buffer import PoseState
from fire_tracking.settings import Settings
from fire_tracking.topics import TYPES

QOS = {
    "fire/tracks": 10,
    "fire/fronts": 10,
    "fire/lines": 2,
    "fire/suppression_targets": 10,
    "fire/map": LATCHED,
    "fire/alerts": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}
# Made even while nobody listens, for whoever subscribes later.
ALWAYS = ("fire/tracks", "fire/map", "fire/alerts")


class TrackingNode(FireNode):
    """All but where the observations come from."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings = settings = self.read_settings(Settings, strict=True)
        run_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(2)}"
        poses, known = pose_buffer(settings.pose, live=True), surroundings(settings)
        self.recorder = Recorder(settings, self.get_namespace().strip("/"), run_id)
        self.pipeline = Pipeline(settings, poses, self.recorder.with_stored(known))
        self.pose_input = PoseInput(self, poses, settings.camera.topic)
        self.outputs = Outputs(make, run_id, self.recorder.map_id)
        self.topics = {
            t: self.create_publisher(message_class(TYPES[t]), t, qos) for t, qos in QOS.items()
        }
        self.display = Display(self, self.pipeline.localizer.terrain)
        self.create_service(MarkFire, "fire/mark", self._mark)
        self.lock, self.pulse = threading.Lock(), Pulse()
        self.last: Assessment | None = None
        self.latency_ms, self.frames = 0.0, 0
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

        self.recorder.start(self.pipeline.poses)
        self.repeat(work)

    def process(self, observation: Observation, frame_id: str, dropped: tuple[int, int]) -> None:
        assessment = self.pipeline.assess(observation)
        fresh = not (self.last and self.last.observation is assessment.observation)
        self.frames += fresh
        self.last = assessment = replace(
            assessment,
            number=self.frames,
            frame_id=frame_id,
            dropped=dropped,
            picture_bgr=observation.image_bgr,
        )
        if fresh:
            self.recorder.write(assessment)
        self._publish(assessment, QOS)
        self.latency_ms += 0.1 * ((self.now_ns() - observation.stamp_ns) / 1e6 - self.latency_ms)
        self.pulse.beat()
        self.display.show(assessment)

    def end(self) -> None:
        super().end()
        facts = {
            "frames_dropped": self.last.dropped[0] if self.last else 0,
            "stage_ms": self.pipeline.stopwatch.ms_per_frame(self.pulse.count),
        }
        self.recorder.close(self.pipeline.finish(), self.pipeline.notes(), facts)

    def _publish(self, assessment: Assessment, topics: Container[str]) -> None:
        for topic, made in self.outputs.due(assessment):
            if topic in topics and (topic in ALWAYS or self.topics[topic].get_subscription_count()):
                self.topics[topic].publish(made())

    def _mark(self, request: Any, response: Any) -> Any:
        with self.lock:
            if request.action not in list(Action):
                response.message = f"{request.action} is not an action"
            elif not self.last or request.fire_id not in self.last.snapshot.numbered:
                response.message = f"fire {request.fire_id} is not on the map"
            else:
                command = OperatorCommand(request.fire_id, Action(request.action))
                changed = replace(self.last, snapshot=self.pipeline.command(command), urgent=True)
                self.last = changed
                self.recorder.write_map(changed)
                self._publish(changed, ("fire/suppression_targets", "fire/map"))
                response.success = True
        return response

    def _snapshot(self) -> MapSnapshot:
        if self.last:
            return self.last.snapshot
        return MapSnapshot(exclusions=self.pipeline.mapper.exclusions)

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
        if self.pipeline.tracker.second_look.trouble:
            return WARN, self.pipeline.tracker.second_look.trouble, figures
        return OK, "tracking", figures

    def _pose_health(self) -> Health:
        last, snapshot, dem_trouble = (
            self.last,
            self._snapshot(),
            self.pipeline.localizer.dem_trouble,
        )
        figures = {
            "source": self.pose_input.source,
            "resets": snapshot.resets,
            "fires": len(snapshot.fires),
        }
        if last is None or self.pose_input.source == "none":
            return OK, "not needed yet" if last is None else "not used", figures
        if last.pose_state in (PoseState.MISSING, PoseState.STALE):
            return WARN, f"{last.pose_detail}; {self.pose_input.advice()}", figures
        if last.pose_state != PoseState.OK:
            return WARN, last.pose_detail, figures
        if snapshot.origin is None:
            return WARN, "no geographic origin: positions are local", figures
        return (WARN, dem_trouble, figures) if dem_trouble else (OK, "locating", figures)

    def _exclusions_health(self) -> Health:
        snapshot = self._snapshot()
        troubled = ERROR if snapshot.origin else WARN
        return troubled if snapshot.exclusions.trouble else OK, snapshot.exclusions.summary, {}

    def _disk_health(self) -> Health:
        troubles = "; ".join(
            f"{what} not written: {why}" for what, why in self.recorder.troubles.items()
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
