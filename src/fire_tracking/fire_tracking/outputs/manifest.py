"""The list, kept in a results folder, of the files that FireTrack wrote there."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fire_tracking.outputs.journal import write_safely

MANIFEST_FILE = ".firetrack-files.json"
# Each file's digest, by its path in the folder. A file that is still being written has none.
_MANIFEST = TypeAdapter(dict[str, str | None])


def write_manifest(folder: Path, names: Iterable[str], finished: bool) -> None:
    digests = {name: _digest(folder / name) if finished else None for name in names}
    write_safely(folder / MANIFEST_FILE, _MANIFEST.dump_json(digests, indent=2).decode())


def is_listed(folder: Path, path: Path) -> bool:
    """Whether a run wrote this file, and nobody has changed it since."""
    try:
        digests = _MANIFEST.validate_json((folder / MANIFEST_FILE).read_bytes())
    except (OSError, ValidationError):
        return False
    name = path.relative_to(folder).as_posix()
    return name in digests and path.is_file() and digests[name] in (None, _digest(path))


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
