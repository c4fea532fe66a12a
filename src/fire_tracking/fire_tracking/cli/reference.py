"""The settings as a YAML file and as a page of the docs, both made from their declarations."""

import json
import textwrap
from itertools import groupby
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from fire_perception.settings import declared
from fire_perception.training.settings import TrainingSettings
from fire_tracking.settings import Settings
from fire_tracking.tracker.settings import PRESETS

YAML_HEAD = """\
# Every setting, at its default. Remove the # from those that you change.
# For `ros2 launch ... config:=FILE`, `firetrack run --config FILE` and `--params-file`.
# Made by `firetrack settings`.
/**:
  ros__parameters:
    use_sim_time: false
"""
PAGE_HEAD = """\
# Settings

Made by `firetrack settings --format markdown`. Give a setting as `--set NAME=VALUE`, in a YAML file
(start from [config/firetrack.yaml](../config/firetrack.yaml)), or as a ROS parameter. An unknown
name or a value out of range is an error. Nodes read their settings once, as they start.
"""


def _allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    return " to ".join(
        f"{getattr(limit, 'ge', getattr(limit, 'le', 0)):g}" for limit in field.metadata
    )


def settings_yaml() -> str:
    lines = []
    for name, field in declared(Settings):
        allowed = _allowed(field)
        text = f"{field.description} ({allowed})" if allowed else f"{field.description}"
        lines += [
            "",
            *textwrap.wrap(text, 100, initial_indent="    ## ", subsequent_indent="    ## "),
        ]
        lines.append(f"    # {name}: {json.dumps(field.default)}")
    return YAML_HEAD + "\n".join(lines) + "\n"


def settings_markdown() -> str:
    groups = {
        title: list(rows)
        for title, rows in groupby(declared(Settings), lambda row: row[0].split(".")[0])
    }
    groups["firetrack train"] = list(declared(TrainingSettings))
    page = PAGE_HEAD
    for title, rows in groups.items():
        page += (
            f"\n## {title}\n\n| Name | Default | Allowed | Meaning |\n| --- | --- | --- | --- |\n"
        )
        for name, field in rows:
            default = "unset" if field.default is None else f"`{json.dumps(field.default)}`"
            page += f"| `{name}` | {default} | {_allowed(field)} | {field.description} |\n"
    presets = [name for name in PRESETS if PRESETS[name]]
    page += (
        f"\n## What the tracker's presets change\n\n| Name | {' | '.join(presets)} "
        f"|\n|{' --- |' * (len(presets) + 1)}\n"
    )
    for key in dict.fromkeys(key for name in presets for key in PRESETS[name]):
        cells = (json.dumps(PRESETS[name][key]) if key in PRESETS[name] else "" for name in presets)
        page += f"| `tracker.{key}` | {' | '.join(cells)} |\n"
    return page
