"""From an image's stamp to `fire/tracks`, over real DDS."""

import itertools
import os
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from fire_msgs.msg import FireTrackArray
from sensor_msgs.msg import Image

from fire_perception.errors import InputError
from fire_perception.messages import DEFAULT_IMAGE_TOPIC, header_message, image_message, stamp_ns_of
from fire_perception.nodes.base import make
from fire_perception.nodes.shared_memory import allow_large_images
from fire_perception.settings import CameraSettings
from fire_perception.sources.source import open_source
from fire_tracking.devtools.nodes.graph import Graph
from fire_tracking.launch_plan import onboard_plan

START_S, WARM_S = 60.0, 1.5
DRIVER_FRAMES = 30
# Whether the nodes are one process, and the rate of a driver. Without one, they play the video.
WAYS = {
    "One process": (True, 0),
    "Separate nodes": (False, 0),
    "One process, from a driver at 30 Hz": (True, 30),
    "One process, from a driver at 120 Hz": (True, 120),
}


def latencies(video: Path, composed: bool, driver_hz: int, seconds: float) -> dict[str, float]:
    arguments = {"camera": "" if driver_hz else str(video), "composed": str(composed)}
    plan = onboard_plan(arguments, {"ground.journal": "", "camera.loop": True})
    heard: list[tuple[float, int]] = []

    def on_tracks(message: Any) -> None:
        late_ms = (time.time_ns() - stamp_ns_of(message.header.stamp)) / 1e6
        heard.append((late_ms, message.status.frames_dropped))

    allow_large_images()
    with closing(Graph()) as graph:
        graph.node.create_subscription(FireTrackArray, "fire/tracks", on_tracks, 10)
        if driver_hz:
            _drive(graph, video, driver_hz)
        start_s = time.monotonic()
        graph.start(*plan)
        if not graph.until(lambda: heard, START_S):
            raise InputError(f"{video}: the nodes gave no tracks for it")
        first_s = time.monotonic() - start_s
        graph.until(lambda: False, WARM_S)
        before, cpu_before_s = len(heard), _cpu_s(graph)
        graph.until(lambda: False, seconds)
        late_ms, dropped = np.array(heard[before - 1 :]).T
        return {
            "median ms": float(np.median(late_ms)),
            "99th percentile ms": float(np.percentile(late_ms, 99)),
            "frames": len(late_ms) - 1,
            "dropped": int(dropped[-1] - dropped[0]),
            "cores": (_cpu_s(graph) - cpu_before_s) / seconds,
            "first track s": first_s,
            "largest MB": max(map(graph.resident_mb, graph.processes)),
        }


def _drive(graph: Graph, video: Path, hz: int) -> None:
    frames = itertools.islice(open_source(CameraSettings(source=str(video))).frames, DRIVER_FRAMES)
    header = header_message(make, 0, "")
    images = [image_message(make, header, f.picture.bgr(f.picture.size_wh)) for f in frames]
    # To and fro, so that the picture never jumps.
    turns = itertools.cycle(images + images[-2:0:-1])
    publisher = graph.node.create_publisher(Image, DEFAULT_IMAGE_TOPIC, 2)

    def send() -> None:
        image = next(turns)
        image.header = header_message(make, time.time_ns(), "camera_optical")
        publisher.publish(image)

    graph.node.create_timer(1 / hz, send)


def _cpu_s(graph: Graph) -> float:
    stats = (Path(f"/proc/{p.pid}/stat").read_text() for p in graph.processes.values())
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")
