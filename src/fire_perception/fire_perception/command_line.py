"""This process's command line, as other users see it in `ps`."""

import os
from contextlib import suppress
from pathlib import Path

from fire_perception.sources.address import without_secrets

# Of arg_start in proc_pid_stat(5), counted from the field after the program's name.
ARG_START_FIELD = 45


def hide_secrets_from_ps() -> None:
    """Overwrites the memory that Linux shows. `sys.argv` is a copy, and stays as it was."""
    with suppress(OSError):  # Other systems have no /proc.
        given = Path("/proc/self/cmdline").read_bytes()
        shown = b"\0".join(
            os.fsencode(without_secrets(os.fsdecode(argument))) for argument in given.split(b"\0")
        )
        if shown != given:
            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
                memory.seek(int(fields[ARG_START_FIELD]))
                memory.write(shown[: len(given) - 1].ljust(len(given), b"\0"))
