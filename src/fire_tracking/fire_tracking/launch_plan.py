"""Which nodes a launch file starts, and with what. It imports no ROS, so that it can be tested."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fire_perception.errors import InputError
from fire_perception.settings import flattened, validated
from fire_perception.sources.address import is_live
from fire_tracking.records.config import given_values
from fire_tracking.records.kinds import bag_parts
from fire_tracking.settings import Settings

# Each argument's default and help. Empty leaves the setting to the config file.
ARGUMENTS = {
    "camera": (
        "",
        "A video file, V4L2 device, stream URL or gst: pipeline. Empty listens to a driver.",
    ),
    "image_topic": ("", "The driver's image topic, raw or compressed. Default: camera/image_raw."),
    "namespace": ("", "Moves every topic but /diagnostics and /tf."),
    "config": ("", "A YAML file of settings; start from config/firetrack.yaml."),
    "model": ("", "An ONNX detector in place of the shipped one."),
    "backend": ("", "auto, tensorrt, cuda, openvino or onnxruntime."),
    "pose_source": ("", "auto, px4, odometry, pose, camera or none."),
    "guidance": (
        "false",
        "Start the guidance node. It stays off until fire/set_guidance is called.",
    ),
    "rviz": ("false", "Open rviz2 with a ready layout."),
    "record": ("", "true records a bag that can replay the flight."),
    "composed": ("true", "false runs camera, detector and tracker as separate processes."),
}
REPLAY_ARGUMENTS = {
    "bag": ("", "The ROS 2 bag to play."),
    "lock_step": (
        "true",
        "Wait for each frame's tracks, so that none is dropped. false plays in real time.",
    ),
    "loop": ("false", "Play it again when it ends."),
    "out": ("out/replay", "The folder for tracks.txt; a number is added if it is in use."),
    **{
        name: ARGUMENTS[name]
        for name in ("image_topic", "namespace", "config", "model", "backend", "rviz", "composed")
    },
}
SIM_ARGUMENTS = {
    "seed": ("0", "Chooses the land and the fire."),
    **{
        name: ARGUMENTS[name]
        for name in ("namespace", "config", "model", "backend", "rviz", "record", "composed")
    },
}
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
