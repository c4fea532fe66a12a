"""For colcon. pip installs the whole project from the root's pyproject.toml."""

from setuptools import find_packages, setup

NAME = "fire_perception"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["weights/*", "nodes/*.xml", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [f"{node} = {NAME}.nodes.{node}:main" for node in ("camera", "detector")]
    },
)
