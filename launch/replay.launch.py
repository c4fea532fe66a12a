"""A bag through the live nodes, then its scores: ros2 launch fire_tracking replay.launch.py
bag:=...
"""

from typing import Any

from fire_tracking.nodes.launching import described


def generate_launch_description() -> Any:
    return described("replay")
