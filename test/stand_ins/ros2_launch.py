"""Stands in for `ros2 launch PACKAGE FILE NAME:=VALUE...`, and prints what it would start."""

import json
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace


def prefix(package):
    marker = f"share/ament_index/resource_index/packages/{package}"
    return next(p for p in os.environ["AMENT_PREFIX_PATH"].split(":") if Path(p, marker).exists())


def share(package):
    return f"{prefix(package)}/share/{package}"


def declare(name, default_value, description):
    given.setdefault(name, default_value)


_, package, file, *pairs = sys.argv
given = dict(pair.split(":=", 1) for pair in pairs)
modules = {
    "ament_index_python.packages": dict(
        get_package_prefix=prefix, get_package_share_directory=share
    ),
    "launch": dict(LaunchDescription=list),
    "launch.actions": dict(
        DeclareLaunchArgument=declare,
        ExecuteProcess=dict,
        OpaqueFunction=lambda function: function,
        SetEnvironmentVariable=lambda name, value: {name: value},
        Shutdown=lambda: "shutdown",
    ),
    "launch_ros.actions": dict(Node=dict),
    "launch_ros.parameter_descriptions": dict(ParameterValue=lambda value, value_type: value),
}
sys.modules.update({name: SimpleNamespace(**members) for name, members in modules.items()})
*_, setup = runpy.run_path(f"{share(package)}/launch/{file}")["generate_launch_description"]()
actions = setup(SimpleNamespace(launch_configurations=given))
print(json.dumps({"actions": actions, "ps": Path("/proc/self/cmdline").read_text()}))
