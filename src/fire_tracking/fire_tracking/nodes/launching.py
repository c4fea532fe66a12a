"""Turns a plan into launch actions.

This runs inside `ros2 launch`, under the system's Python, which has none of our libraries. So
the plan comes from a program of ours, which starts with the same Python as the nodes.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix, get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
)
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from fire_perception.command_line import hide_secrets_from_ps
from fire_perception.errors import InputError
from fire_tracking.launch_arguments import ARGUMENTS

PACKAGE = "fire_tracking"
RESPAWN_S = 0.5


def described(name: str) -> Any:
    hide_secrets_from_ps()

    def setup(context: Any) -> list[Any]:
        given = {key: context.launch_configurations[key] for key in ARGUMENTS[name]}
        return _actions(_planned(name, given), given["namespace"])

    declared = [
        DeclareLaunchArgument(key, default_value=default, description=text)
        for key, (default, text) in ARGUMENTS[name].items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=setup)])


def _program(name: str) -> str:
    return str(Path(get_package_prefix(PACKAGE), "lib", PACKAGE, name))


def _planned(name: str, given: dict[str, str]) -> dict[str, Any]:
    """The fields of a `launch_plan.Launch`."""
    answer = subprocess.run(
        [_program("plan_launch")], input=json.dumps([name, given]), capture_output=True, text=True
    )
    if answer.returncode:
        raise InputError(answer.stderr.strip())
    return json.loads(answer.stdout)


def _actions(plan: dict[str, Any], namespace: str) -> list[Any]:
    ending = [Shutdown()] if plan["ends_with_last_process"] else None
    if plan["closing_command"]:
        command = [_program("firetrack"), *plan["closing_command"]]
        ending = [ExecuteProcess(cmd=command, output="screen", on_exit=ending)]
    *others, last = plan["processes"]
    actions = [
        *(SetEnvironmentVariable(name, value) for name, value in plan["environment"].items()),
        *(_node(process, namespace) for process in others),
        _node(last, namespace, ending),
    ]
    if plan["rviz"]:
        layout = ["-d", str(Path(get_package_share_directory(PACKAGE), "config", "firetrack.rviz"))]
        actions += [
            Node(package="rviz2", executable="rviz2", namespace=namespace, arguments=layout)
        ]
    return actions


def _node(process: dict[str, Any], namespace: str, on_exit: Any = None) -> Any:
    """It is started again if it dies, unless it has an `on_exit`."""
    # Without a type, launch would read each string as YAML.
    parameters = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in process["parameters"].items()
    }
    return Node(
        package=process["package"],
        executable=process["executable"],
        namespace=namespace,
        parameters=[parameters],
        output="screen",
        respawn=on_exit is None,
        respawn_delay=RESPAWN_S,
        on_exit=on_exit,
    )
