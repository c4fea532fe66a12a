"""Settings from a YAML file and from KEY=VALUE pairs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fire_perception.errors import InputError
from fire_perception.settings import AnyGroup, flattened, validated
from fire_perception.sources.address import without_secrets
from fire_perception.text import read_yaml

UNSET = ("null", "unset")


def given_values(
    group: type[AnyGroup], config: Path | None, pairs: Iterable[str] = ()
) -> dict[str, Any]:
    """Under dotted names, the pairs last. The file may be plain, or a ROS parameter file."""
    values: dict[str, Any] = {}
    if config:
        for name, value in flattened(read_yaml(config)).items():
            if value is not None:  # Such as a group with all its lines commented out.
                values[name.rpartition("ros__parameters.")[2].lower()] = value
        values.pop("use_sim_time", None)
        try:
            validated(group, values)
        except InputError as error:
            raise InputError(f"{config}: {error}") from None
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set {without_secrets(pair)}: must be KEY=VALUE")
        values[name.lower()] = None if value in UNSET else value
    return values


def read_settings(
    group: type[AnyGroup],
    config: Path | None = None,
    pairs: Iterable[str] = (),
    options: Mapping[str, Any] | None = None,
) -> AnyGroup:
    """`options` are a command's own, by the setting that each stands for; None is not given."""
    chosen = {name: str(value) for name, value in (options or {}).items() if value is not None}
    return validated(group, given_values(group, config, pairs) | chosen)
