"""The whole graph around a simulated aircraft: ros2 launch fire_tracking sim.launch.py
rviz:=true
"""

from typing import Any

from fire_tracking.launch_plan import SIM_ARGUMENTS, sim_plan
from fire_tracking.nodes.launching import described, local_only, node


def actions(given: dict[str, str]) -> list[Any]:
    return [*local_only(), *(node(process, given["namespace"]) for process in sim_plan(given))]


def generate_launch_description() -> Any:
    return described(SIM_ARGUMENTS, actions)
