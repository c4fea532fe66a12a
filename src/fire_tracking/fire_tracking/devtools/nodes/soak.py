"""A long simulated flight through the live nodes, with faults on the way.

The camera sees a small part of the picture, and the network's input is as small, so that hours of
flight take minutes. All else is as in use.
"""

import itertools
import resource
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from fire_msgs.msg import CameraPose, FireDetection, FireMap, FireTrackArray
from sensor_msgs.msg import CameraInfo, Image

from fire_perception.detector.model_file import read_graph, read_model, shipped_model, write_model
from fire_perception.frame import NS_PER_S
from fire_perception.messages import (
    DEFAULT_IMAGE_TOPIC,
    camera_info_topic,
    header_message,
    image_message,
    stamp_ns_of,
)
from fire_perception.mot.table import read_boxes
from fire_perception.nodes.base import LATCHED, OK, make
from fire_tracking.devtools.nodes.graph import Graph
from fire_tracking.devtools.simulator.flight import ORIGIN, SPEED_M_S, Flight
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.geometry.lens import Lens
from fire_tracking.launch_plan import onboard_plan
from fire_tracking.messages.conversions import camera_info_message, camera_pose_message
from fire_tracking.outputs.journal import Journal

SIZE_WH, FPS = (192, 128), 30
LAP_FRAMES = 700
PATIENCE_S, RESEND_S, DROPOUT_S = 60.0, 1.0, 1.0
# Each part of the flight has them all, in these twentieths of it.
FAULTS = {3: "dropout", 7: "no pose", 11: "bad frames", 15: "full disk"}


class Soak:
    def __init__(self, folder: Path, frames: int, parts: int) -> None:
        self.folder, self.parts, self.part_frames = folder, parts, frames // parts
        self.rows: dict[str, dict[str, float]] = {}
        # How often each stage reported trouble.
        self.troubles = Counter[str]()
        self.fault: str | None = None
        self.answered_ns = self.boxes = self.fires = 0

    def frames(self) -> Iterator[None]:
        """Yields after each frame. A node that dies or falls silent raises."""
        shipped, model = shipped_model(int8=True), self.folder / "small.onnx"
        info = read_model(shipped).info.model_copy(update={"input_sizes_wh": (SIZE_WH,)})
        write_model(read_graph(shipped), info, model)
        fixed = {"ground.journal": str(self.folder), "output.results": str(self.folder / "out")}
        with closing(Graph()) as graph:
            graph.start(*onboard_plan({"model": str(model), "pose_source": "camera"}, fixed))
            self._connect(graph)
            shots = _shots()
            for part in range(1, self.parts + 1):
                taken_ms = []
                for index, shot in enumerate(itertools.islice(shots, self.part_frames)):
                    fault = FAULTS.get(20 * index // self.part_frames)
                    taken_ms += self._send(graph, shot, fault)
                    yield
                self.rows[f"To frame {part * self.part_frames}"] = {
                    "median ms": float(np.median(taken_ms)),
                    "99th percentile ms": float(np.percentile(taken_ms, 99)),
                    "MB": graph.resident_mb("onboard"),
                    "fires": self.fires,
                }
            if status := graph.stop("onboard"):
                raise RuntimeError(f"it ended with status {status}:\n{graph.log('onboard')}")

    def kept(self) -> tuple[int, int]:
        """The boxes and the fires that can be read back from the disk."""
        journal = Journal(self.folder / "map.jsonl", "")
        return len(read_boxes(self.folder / "out" / "tracks.txt")), len(journal.fires)

    def _connect(self, graph: Graph) -> None:
        node = graph.node
        self.images = node.create_publisher(Image, DEFAULT_IMAGE_TOPIC, 2)
        self.lenses = node.create_publisher(CameraInfo, camera_info_topic(DEFAULT_IMAGE_TOPIC), 2)
        self.poses = node.create_publisher(CameraPose, "camera/pose", 10)
        node.create_subscription(FireTrackArray, "fire/tracks", self._on_tracks, 10)
        node.create_subscription(FireMap, "fire/map", self._on_map, LATCHED)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def _send(self, graph: Graph, shot: tuple[int, Any, Any], fault: str | None) -> list[float]:
        """The time to this frame's tracks, if it is to have any."""
        stamp_ns, pose, pixels = shot
        begins, self.fault = fault != self.fault, fault
        if begins:  # A limit of no bytes fails every write, as a full disk does.
            limit = 0 if fault == "full disk" else resource.RLIM_INFINITY
            pid = graph.processes["onboard"].pid
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        header = header_message(make, stamp_ns, "camera_optical")
        image = image_message(make, header, pixels)
        if fault != "no pose":
            self.poses.publish(camera_pose_message(make, stamp_ns, pose, ORIGIN))
        if begins or not self.fires:
            self.lenses.publish(camera_info_message(make, header, pose.lens))
        if fault == "bad frames":
            image.height += 1
            self.images.publish(image)
        if fault in ("dropout", "bad frames"):
            graph.until(lambda: False, DROPOUT_S if begins else 0.001)
            return []
        start_s = time.perf_counter()
        while time.perf_counter() - start_s < PATIENCE_S:
            self.images.publish(image)
            if graph.until(lambda: self.answered_ns == stamp_ns, RESEND_S):
                return [1e3 * (time.perf_counter() - start_s)]
        raise RuntimeError(f"the node fell silent:\n{graph.log('onboard')}")

    def _on_tracks(self, message: Any) -> None:
        stamp_ns = stamp_ns_of(message.header.stamp)
        if stamp_ns != self.answered_ns and self.fault != "full disk":
            flames = (track for track in message.tracks if track.kind == FireDetection.FIRE)
            self.boxes += sum(track.state != track.INACTIVE for track in flames)
        self.answered_ns = stamp_ns

    def _on_map(self, message: Any) -> None:
        self.fires = len(message.fires)

    def _on_diagnostics(self, message: Any) -> None:
        if self.answered_ns:
            self.troubles.update(s.name.split(": ")[-1] for s in message.status if s.level != OK)


def _shots() -> Iterator[tuple[int, Any, Any]]:
    """Stamps, poses and pictures of one orbit, round and round."""
    flight = Flight(FlightSettings(path="orbit", roughness=0))
    lens = Lens(SIZE_WH, flight.lens.focal_px, (SIZE_WH[0] / 2, SIZE_WH[1] / 2))
    times_s = np.arange(LAP_FRAMES) / LAP_FRAMES * 2 * np.pi * flight.radius_m / SPEED_M_S
    poses = (replace(flight.pose_at(time_s), lens=lens) for time_s in times_s)
    # The fire is held at one moment but for its flicker, so that each lap joins the next.
    lap = ((p, flight.renderer.shot(p, i % FPS / FPS).image_bgr) for i, p in enumerate(poses))
    start_ns = time.time_ns()
    for index, (pose, pixels) in enumerate(itertools.cycle(lap)):
        yield start_ns + index * NS_PER_S // FPS, pose, pixels
