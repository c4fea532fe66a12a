"""`make demo` on the real node graph: a closed-loop simulated flight, or the user's own clip."""

from contextlib import closing
from pathlib import Path

from fire_perception.errors import DamagedInputError
from fire_perception.nodes.base import LATCHED
from fire_perception.settings import CameraSettings
from fire_perception.sources.source import open_source
from fire_tracking.devtools.nodes.graph import Graph
from fire_tracking.display import progress
from fire_tracking.guidance.guidance import Mode
from fire_tracking.launch_plan import onboard_plan, sim_plan

START_S = 90.0


def fly(out: Path, seconds: int) -> None:
    """Waits for a fire to be confirmed, has guidance orbit the largest, and watches."""
    with closing(Graph()) as graph:
        fixed = {"output.results": str(out), "output.video": True, "simulator.shape": "ring"}
        graph.start(*sim_plan({}, fixed))
        maps = graph.listen("fire/map", "fire_msgs/msg/FireMap", LATCHED)
        if not graph.until(lambda: maps and maps[-1].fires, START_S):
            raise RuntimeError(f"no fire was confirmed:\n{graph.log('onboard')}")
        graph.until(lambda: False, 2)
        fire = max(maps[-1].fires, key=lambda fire: fire.radius)
        answer = graph.call(
            "fire/set_guidance", "fire_msgs/srv/SetGuidance", mode=int(Mode.ORBIT), fire_id=fire.id
        )
        print(
            f"Orbiting fire {fire.id} for {seconds} s."
            if answer.success
            else f"No orbit: {answer.message}",
            flush=True,
        )
        with progress("Flying", seconds) as advance:
            for _ in range(seconds):
                graph.until(lambda: False, 1)
                advance(f"{len(maps[-1].fires)} fires")


def play(out: Path, video: str) -> None:
    """Through separate camera, detector and tracker nodes, with no frame dropped."""
    length = open_source(CameraSettings(source=video)).length
    fixed = {
        "camera.lock_step": True,
        "output.results": str(out),
        "output.video": True,
        "ground.journal": "",
    }
    with closing(Graph()) as graph, progress(Path(video).name, length) as advance:
        graph.start(
            *onboard_plan({"camera": video, "composed": "false", "pose_source": "none"}, fixed)
        )
        tracks = graph.listen("fire/tracks", "fire_msgs/msg/FireTrackArray")
        reports = graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        ending = ""
        while not ending:
            graph.until(lambda: False, 0.2)
            for _ in tracks:
                advance()
            said = (
                status.message
                for report in reports
                for status in report.status
                if status.name.endswith("camera: camera")
            )
            ending = next((message for message in said if message.startswith(video)), "")
            del tracks[:], reports[:]
    if not ending.endswith(": ended"):
        raise DamagedInputError(ending)
