"""FireTrack on the aircraft: ros2 launch fire_tracking onboard.launch.py camera:=/dev/video0"""

from typing import Any

from fire_tracking.nodes.launching import described


def generate_launch_description() -> Any:
    return described("onboard")
