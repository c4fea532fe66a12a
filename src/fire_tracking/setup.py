"""For colcon. pip installs the whole project from the root's pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "fire_tracking"
NODES = ("onboard", "tracker", "guidance", "watchdog")
DEVTOOL_NODES = ("replay", "simulator")
# Links to the repository's own two folders. No path here may climb with "..": a symlink install
# follows it from the build folder too, and replaces whatever it finds there.
SHARED = [
    (f"share/{NAME}/{folder}", [str(path) for path in Path(folder).iterdir() if path.is_file()])
    for folder in ("launch", "config")
]

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["weights/*", "outputs/report.css", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *SHARED,
    ],
    entry_points={
        "console_scripts": [
            f"firetrack = {NAME}.cli.main:main",
            f"plan_launch = {NAME}.cli.plan_launch:main",
            *(f"{node} = {NAME}.nodes.{node}:main" for node in NODES),
            *(f"{node} = {NAME}.devtools.nodes.{node}:main" for node in DEVTOOL_NODES),
        ]
    },
)
