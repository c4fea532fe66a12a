"""A process of its own, so that a dead or blind pipeline never looks like "no fire"."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from fire_msgs.msg import FireTrackArray
from rclpy.qos import qos_profile_sensor_data

from fire_perception.nodes.base import ERROR, OK, FireNode, Health, Pulse, run
from fire_perception.observation import Sight

NAME = "fire_watchdog"
# Nodes report five times a second.
SILENT_S = 0.65


class Roll:
    """The other FireTrack nodes of this namespace, by their diagnostics."""

    def __init__(self, node: FireNode) -> None:
        self.place, self.own = f"firetrack:{node.get_namespace()}", node.get_fully_qualified_name()
        self.heard: dict[str, tuple[float, list[str]]] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 50)

    def _on_report(self, report: Any) -> None:
        ours = [status for status in report.status if status.hardware_id == self.place]
        if ours and (name := ours[0].name.partition(":")[0]) != self.own:
            errors = [
                f"{status.name}: {status.message}" for status in ours if status.level == ERROR
            ]
            self.heard = self.heard | {name: (time.monotonic(), errors)}

    def silent(self) -> list[str]:
        return [
            name
            for name, (heard_s, _) in self.heard.items()
            if time.monotonic() - heard_s > SILENT_S
        ]

    def errors(self) -> list[str]:
        return [error for _, errors in self.heard.values() for error in errors]


def watch_watchdog(node: FireNode) -> None:
    roll = Roll(node)

    def health() -> Health:
        dead = any(name.endswith(NAME) for name in roll.silent())
        return (ERROR, "the watchdog has stopped", {}) if dead else (OK, "", {})

    node.checks["watchdog"] = health


class WatchdogNode(FireNode):
    def __init__(self) -> None:
        super().__init__(NAME)
        self.roll, self.tracks = Roll(self), Pulse()
        self.sight = Sight.CLEAR
        self.create_subscription(
            FireTrackArray, "fire/tracks", self._on_tracks, qos_profile_sensor_data
        )
        self.checks["output"] = self._health

    def _on_tracks(self, message: Any) -> None:
        self.sight = Sight(message.status.sight or Sight.CLEAR)
        self.tracks.beat()

    def _health(self) -> Health:
        causes = [f"{name} has stopped" for name in self.roll.silent()]
        figures = {"rate_hz": self.tracks.hz, "age_s": self.tracks.age_s}
        if self.tracks.stopped:
            unknown = "tracks have stopped" if self.tracks.count else "the pipeline has not started"
            why = "; ".join(causes or self.roll.errors()[:1]) or unknown
            return ERROR, f"NOT LOOKING FOR FIRE: {why}", figures
        if self.sight != Sight.CLEAR:
            return ERROR, f"NOT LOOKING FOR FIRE: the picture is {self.sight.words}", figures
        return (
            (ERROR, "; ".join(causes), figures) if causes else (OK, "tracks are flowing", figures)
        )


def main() -> None:
    run(WatchdogNode)


if __name__ == "__main__":
    main()
