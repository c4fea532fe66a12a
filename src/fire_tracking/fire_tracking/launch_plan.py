"""Which nodes a launch file starts, and with what. It imports no ROS, so that it can be tested."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fire_perception.errors import InputError
from fire_perception.settings import flattened, validated
from fire_perception.sources.address import is_live
from fire_tracking.inputs.config import given_values
from fire_tracking.inputs.kinds import bag_parts
from fire_tracking.settings import Settings

SETTING_OF = {
    "camera": "camera.source",
    "image_topic": "camera.topic",
    "model": "detector.model",
    "backend": "detector.backend",
    "pose_source": "pose.source",
    "record": "output.record",
    "seed": "simulator.seed",
}
FILE_SETTINGS = (
    "camera.source",
    "detector.model",
    "ground.dem",
    "pose.calibration",
    "targets.exclusions",
)
SIM_PX4_NAMESPACE = "simulated_px4"


@dataclass(frozen=True)
class Process:
    package: str
    executable: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Launch:
    processes: list[Process]
    rviz: bool
    environment: dict[str, str] = field(default_factory=dict)
    ends_with_last_process: bool = False
    # The arguments of a `firetrack` command to run at that end.
    closing_command: list[str] = field(default_factory=list)


def planned_launch(name: str, arguments: Mapping[str, str]) -> Launch:
    rviz = is_true(arguments, "rviz")
    if name == "onboard":
        return Launch(onboard_plan(arguments), rviz)
    if name == "sim":
        return Launch(sim_plan(arguments), rviz, local_discovery())
    # Only here, since these are slow to import.
    from fire_tracking.inputs.bag_reader import Bag
    from fire_tracking.outputs.bag_writer import TRUTH_TOPIC
    from fire_tracking.outputs.results import free_folder

    out = free_folder(Path(arguments["out"]).expanduser())
    bag = Path(arguments["bag"]).expanduser()
    processes = replay_plan(arguments, out)
    scoring = ["eval", str(bag), str(out)] if TRUTH_TOPIC in Bag(bag).topics else []
    return Launch(processes, rviz, local_discovery(), True, scoring)


def local_discovery() -> dict[str, str]:
    """The environment in which a simulated or replayed flight cannot be heard by a real one."""
    if os.environ.get("ROS_DISTRO") == "humble":
        return {"ROS_LOCALHOST_ONLY": "1"}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}


def is_true(arguments: Mapping[str, str], name: str) -> bool:
    value = arguments.get(name, "false").strip().lower()
    if value not in ("true", "false", "1", "0"):
        raise InputError(f"{name}:={value}: must be true or false")
    return value in ("true", "1")


def onboard_plan(
    arguments: Mapping[str, str], fixed: Mapping[str, Any] | None = None
) -> list[Process]:
    values = _values(arguments, fixed or {})
    if is_true({"composed": "true", **arguments}, "composed"):
        nodes = [("fire_tracking", "onboard")]
    else:
        nodes = [("fire_perception", "camera")] * bool(values.get("camera.source"))
        nodes += [("fire_perception", "detector"), ("fire_tracking", "tracker")]
    nodes += [("fire_tracking", "watchdog")] + [("fire_tracking", "guidance")] * is_true(
        arguments, "guidance"
    )
    return [Process(*node, values) for node in nodes]


def sim_plan(arguments: Mapping[str, str], fixed: Mapping[str, Any] | None = None) -> list[Process]:
    simulated = {
        "camera.source": "",
        "camera.topic": "",
        "pose.source": "px4",
        "pose.px4_namespace": f"{arguments.get('namespace', '')}/{SIM_PX4_NAMESPACE}",
        "pose.gimbal": True,
        # Simulated fires must not get into the real map.
        "ground.journal": "",
        "simulator.fps": 10,
        "simulator.seconds": 3600,
    }
    plan = onboard_plan({**arguments, "guidance": "true"}, simulated | dict(fixed or {}))
    return [*plan, Process("fire_tracking", "simulator", plan[0].parameters)]


def replay_plan(arguments: Mapping[str, str], out: Path) -> list[Process]:
    """The player is last."""
    bag = Path(arguments["bag"]).expanduser()
    if not arguments["bag"] or not bag_parts(bag):
        raise InputError(f"bag:={arguments['bag']}: not a bag")
    # A recording's fires must not get into the live map, nor its poses reach a real aircraft's
    # topics.
    apart = {
        "ground.journal": "",
        "pose.px4_namespace": f"{arguments.get('namespace', '')}/replayed_px4",
    }
    nodes = onboard_plan(
        arguments, apart | {"camera.source": "", "camera.topic": "", "output.results": ""}
    )
    playing: dict[str, Any] = {"camera.source": str(bag), "output.results": str(out)}
    playing |= {f"camera.{name}": is_true(arguments, name) for name in ("lock_step", "loop")}
    timed = [
        Process(node.package, node.executable, node.parameters | {"use_sim_time": True})
        for node in nodes
    ]
    return [*timed, Process("fire_tracking", "replay", _values(arguments, apart | playing))]


def _values(arguments: Mapping[str, str], fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Only what was given, checked and in its proper type, so that a mistake stops the launch."""
    config = arguments.get("config")
    given = given_values(Settings, Path(config).expanduser() if config else None)
    given |= {
        SETTING_OF[name]: value for name, value in arguments.items() if name in SETTING_OF and value
    }
    given |= fixed
    typed = flattened(validated(Settings, given).model_dump())
    for name in FILE_SETTINGS:  # A node would fail on it, and be started again for ever.
        if typed[name] and not is_live(typed[name]) and not Path(typed[name]).expanduser().exists():
            raise InputError(f"{typed[name]}: no such file, for {name}")
    return {name: typed[name] for name in given if typed[name] is not None}
