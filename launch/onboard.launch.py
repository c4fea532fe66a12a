"""FireTrack on the aircraft: ros2 launch fire_tracking onboard.launch.py camera:=/dev/video0"""

from typing import Any

from fire_tracking.launch_plan import ARGUMENTS, onboard_plan
from fire_tracking.nodes.launching import described, node


def generate_launch_description() -> Any:
    return described(
        ARGUMENTS,
        lambda given: [node(process, given["namespace"]) for process in onboard_plan(given)],
    )
