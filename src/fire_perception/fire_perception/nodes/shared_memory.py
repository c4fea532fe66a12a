"""Where Fast DDS's shared memory, left as it comes, loses images or a restarted node's input."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Fast DDS 2 reads the first, and Fast DDS 3 the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
LARGE_IMAGES_PROFILE = Path(__file__).with_name("large_images.xml")
# Fast DDS tries 100 ports, which a node that kept crashing would otherwise use up.
MAX_HELD_PORTS = 16
PORT_LOCKS = "fast*_port*_el"
# Fast DDS leaves its lock files empty, and makes a new one when it takes over a dead port.
OUR_MARK = b"firetrack"


def allow_large_images() -> None:
    """Before ROS starts. A profile of the user's own is left in force."""
    chosen = any(name in os.environ for name in PROFILE_VARIABLES)
    if not chosen and not any(Path().glob("DEFAULT_FAST*_PROFILES.xml")):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(LARGE_IMAGES_PROFILE)))


def mark_our_ports() -> None:
    """Once the node exists, so that the next one can tell them from other programs' ports."""
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # It was closed meanwhile.
            if (lock := descriptor.readlink()).match(PORT_LOCKS) and _locked_by_us(descriptor):
                with lock.open("r+b") as file:
                    file.write(OUR_MARK)


def _locked_by_us(descriptor: Path) -> bool:
    """Fast DDS also opens its peers' lock files, to see whether they are alive."""
    return "FLOCK" in Path("/proc/self/fdinfo", descriptor.name).read_text()


@contextmanager
def dead_ports_held() -> Iterator[None]:
    """A node that lives within this does not take the port of one of ours that was killed.

    Publishers go on writing to that port's old memory: for two seconds as a rule, and for ever
    if the process died just as a message came. A dead port's lock file is not locked.
    """
    dead = []
    for lock in Path("/dev/shm").glob(PORT_LOCKS):
        with suppress(OSError), ExitStack() as unless_dead:
            file = unless_dead.enter_context(lock.open("rb"))
            if file.read() != OUR_MARK:
                continue
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            dead.append((lock.stat().st_mtime, lock, file))
            unless_dead.pop_all()
    dead.sort(reverse=True)
    for _, lock, file in dead[MAX_HELD_PORTS:]:
        _free(lock, file)
    try:
        yield
    finally:
        for _, lock, file in dead[:MAX_HELD_PORTS]:
            _free(lock, file)


def _free(lock: Path, file: BinaryIO) -> None:
    with file, suppress(OSError):
        lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
        lock.unlink()
