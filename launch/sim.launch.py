"""The whole graph around a simulated aircraft: ros2 launch fire_tracking sim.launch.py
rviz:=true
"""

from typing import Any

from fire_tracking.nodes.launching import described


def generate_launch_description() -> Any:
    return described("sim")
