"""The failures that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager

from fire_perception.sources.address import without_secrets

# The exit status of a command or a node that met one.
BAD_INPUT = 2


class InputError(Exception):
    """A file, setting or installation cannot be used. The message is one line that says why."""


class DamagedInputError(InputError):
    """The input broke part-way. The frames that could be read are good."""


def one_line(error: BaseException) -> str:
    """Without passwords: any name that it quotes may be a stream's address, given by mistake."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return without_secrets(f"{error.filename}: {error.strerror.lower()}")
    return without_secrets(" ".join(str(error).split()))


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps imports of optional libraries, so that a missing one names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'in the FireTrack folder, run: pip install ".[{extra}]"'
        raise InputError(f"{error.name} is not installed; {advice}") from error


@contextmanager
def needs_ros() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = "source ROS 2 and the workspace that fire_msgs was built in"
        raise InputError(f"{error.name} cannot be imported; {advice}") from error
