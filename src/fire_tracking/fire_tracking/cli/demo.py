"""`firetrack demo`."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

from fire_tracking.devtools.simulator.sequence import TRUTH_FILE
from fire_tracking.outputs.results import earlier_results, free_folder


def show(out: Path, video: str | None, seconds: int) -> None:
    earlier = [*earlier_results(out), *out.glob(TRUTH_FILE)]
    if earlier:
        kept = free_folder(out / "earlier")
        kept.mkdir(exist_ok=True)
        for path in earlier:
            path.rename(kept / path.name)
        print(f"The last results are now in {kept}")
    if not all(
        map(find_spec, ("rclpy", "fire_msgs") if video else ("rclpy", "fire_msgs", "px4_msgs"))
    ):
        print("Without ROS 2, fire_msgs and px4_msgs, the demo runs offline.")
        _offline(out, video, seconds)
        return
    from fire_tracking.devtools.nodes import demo

    if video:
        demo.play(out, video)
    else:
        demo.fly(out, seconds)
    print(json.loads((out / "summary.json").read_text())["finding"])
    print(
        f"Open {out / 'report.html'} and {out / 'video.mp4'}; "
        f"the tracks are in {out / 'tracks.txt'}"
    )


def _offline(out: Path, video: str | None, seconds: int) -> None:
    from fire_tracking.cli.make_data import simulate_flight
    from fire_tracking.cli.run import run_job
    from fire_tracking.inputs.config import read_settings
    from fire_tracking.offline import Job
    from fire_tracking.settings import Settings

    flight = free_folder(out / "flight")
    if not video:
        options = {"simulator.seconds": seconds, "simulator.fps": 10, "simulator.shape": "ring"}
        simulate_flight(flight, [], options)
        shutil.copy(flight / TRUTH_FILE, out)
    settings = read_settings(Settings, options={"camera.source": video or flight})
    run_job(Job(settings, out, video=True))
