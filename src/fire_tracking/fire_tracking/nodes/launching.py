"""Turns a plan into launch actions."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from fire_tracking.launch_plan import Process, is_true, local_discovery

RESPAWN_S = 0.5


def described(
    arguments: Mapping[str, tuple[str, str]], actions: Callable[[dict[str, str]], list[Any]]
) -> Any:
    def setup(context: Any) -> list[Any]:
        given = {name: context.launch_configurations[name] for name in arguments}
        layout = Path(get_package_share_directory("fire_tracking"), "config", "firetrack.rviz")
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            namespace=given["namespace"],
            arguments=["-d", str(layout)],
        )
        return actions(given) + [rviz] * is_true(given, "rviz")

    declared = [
        DeclareLaunchArgument(name, default_value=d, description=text)
        for name, (d, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=setup)])


def node(process: Process, namespace: str, on_exit: Any = None) -> Any:
    """It is started again if it dies, unless it has an `on_exit`."""
    # Without a type, launch would read each string as YAML.
    parameters = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in process.parameters.items()
    }
    return Node(
        package=process.package,
        executable=process.executable,
        namespace=namespace,
        parameters=[parameters],
        output="screen",
        respawn=on_exit is None,
        respawn_delay=RESPAWN_S,
        on_exit=on_exit,
    )


def local_only() -> list[Any]:
    return [SetEnvironmentVariable(name, value) for name, value in local_discovery().items()]
