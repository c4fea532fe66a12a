"""A bag through the live nodes, then its scores: ros2 launch fire_tracking replay.launch.py
bag:=...
"""

from pathlib import Path
from typing import Any

from launch.actions import ExecuteProcess, Shutdown
from launch_ros.substitutions import ExecutableInPackage

from fire_tracking.launch_plan import REPLAY_ARGUMENTS, replay_plan
from fire_tracking.nodes.launching import described, local_only, node
from fire_tracking.records.bags.reader import Bag
from fire_tracking.records.bags.writer import TRUTH_TOPIC
from fire_tracking.records.results import free_folder


def actions(given: dict[str, str]) -> list[Any]:
    out, bag = free_folder(Path(given["out"]).expanduser()), Path(given["bag"]).expanduser()
    *nodes, player = replay_plan(given, out)
    ending = [Shutdown()]
    if TRUTH_TOPIC in Bag(bag).topics:
        command = [ExecutableInPackage("firetrack", "fire_tracking"), "eval", str(bag), str(out)]
        ending = [ExecuteProcess(cmd=command, output="screen", on_exit=ending)]
    started = [node(process, given["namespace"]) for process in nodes]
    return [*local_only(), *started, node(player, given["namespace"], ending)]


def generate_launch_description() -> Any:
    return described(REPLAY_ARGUMENTS, actions)
