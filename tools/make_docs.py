"""Writes the files that are made from the code. A test fails when one is out of date."""

import re
from pathlib import Path

from fire_tracking.cli.reference import settings_markdown, settings_yaml
from fire_tracking.launch_arguments import ARGUMENTS
from fire_tracking.topics import TOPICS

ROOT = Path(__file__).parents[1]
ROS_REQUIREMENTS_HEAD = """\
# FireTrack's libraries beside a ROS 2 from apt: those of pyproject.toml, but with the system's
# OpenCV and NumPy 1. Made by `make docs`.
numpy<2
"""
INTERFACES_HEAD = """\
# Topics, messages and launch arguments

Made from the code by `make docs`. Names are relative, so a namespace moves them all. Every output
carries the stamp of its frame. Units are metres, seconds and radians, and a value that is not
known is NaN.

| Name | Type | Way | Meaning |
| --- | --- | --- | --- |
"""


def ros_requirements() -> str:
    block = (ROOT / "pyproject.toml").read_text().split("dependencies = [")[1].split("\n]")[0]
    names = re.findall(r'"(.+)"', block)
    return ROS_REQUIREMENTS_HEAD + "".join(f"{n}\n" for n in names if not n.startswith("opencv"))


def interfaces() -> str:
    page = INTERFACES_HEAD
    for name, (kind, way, text) in TOPICS.items():
        page += f"| `{name}` | `{kind}` | {way} | {text} |\n"
    for name, arguments in ARGUMENTS.items():
        page += f"\n## {name}.launch.py\n\n| Argument | Default | Meaning |\n| --- | --- | --- |\n"
        page += "".join(
            f"| `{key}` | {default} | {text} |\n" for key, (default, text) in arguments.items()
        )
    page += "\n## fire_msgs\n"
    for path in sorted(ROOT.glob("src/fire_msgs/*/*.*")):
        page += f"\n### {path.name}\n\n```\n{path.read_text()}```\n"
    return page


MADE = {
    "config/firetrack.yaml": settings_yaml,
    "docs/settings.md": settings_markdown,
    "docs/interfaces.md": interfaces,
    "requirements-ros.txt": ros_requirements,
}

if __name__ == "__main__":
    for file, text in MADE.items():
        (ROOT / file).write_text(text())
