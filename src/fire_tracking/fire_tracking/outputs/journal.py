"""The fire map on disk: lines of JSON that are only ever added to, so a crash can tear one at
most.
"""

import itertools
import logging
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fire_perception.errors import InputError
from fire_tracking.mapping import site
from fire_tracking.mapping.coverage import Cell

log = logging.getLogger("firetrack")

# The file is written afresh once it has grown by this much.
COMPACT_BYTES = 8 << 20


class Entry(BaseModel):
    format: Literal[1] = 1
    map_id: str
    time_s: float = 0.0
    last_fire_id: int = 0
    fires: list[site.StoredFire] = []
    # Ids that joined an older fire.
    gone: list[int] = []
    seen_cells: list[Cell] = []


def write_safely(path: Path, text: str) -> None:
    """After a crash the file is the old one or the new one, whole."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Journal:
    def __init__(self, path: Path, run_id: str) -> None:
        self.path, self.map_id, self.last_fire_id = path, run_id, 0
        self.fires: dict[int, site.StoredFire] = {}
        self.seen_cells: set[Cell] = set()
        self.time_s = 0.0
        lines = path.read_bytes().splitlines() if path.exists() else []
        # Compacting leaves one line, so the others have been added since, by any number of runs.
        self._added_bytes = sum(map(len, lines[1:]))
        for number, line in enumerate(lines, 1):
            try:
                self._apply(Entry.model_validate_json(line or b"-"))
            except ValidationError as error:
                if error.errors()[0]["loc"] == ("format",):
                    raise InputError(f"{path}: was written by a newer FireTrack") from None
                if line:
                    log.warning("%s: line %d is damaged and is passed over", path, number)

    def archive(self, now_s: float) -> None:
        """Drops old fires, and the seen ground of an old map, once a copy of it all is kept."""
        old = [fire.id for fire in self.fires.values() if fire.is_old(now_s)]
        old_map = bool(self.seen_cells) and now_s - self.time_s > site.ARCHIVE_S
        if old or old_map:
            folder = self.path.with_name("archive")
            folder.mkdir(exist_ok=True)
            names = (folder / f"map-{number}.jsonl" for number in itertools.count(1))
            write_safely(next(name for name in names if not name.exists()), self._whole())
            self._apply(Entry(map_id=self.map_id, gone=old))
            if old_map:
                self.seen_cells.clear()
            self._compact()

    def add(self, entry: Entry) -> int:
        """Gives the number of bytes that it added."""
        self._apply(entry)
        if self._added_bytes > COMPACT_BYTES:
            self._compact()
            return 0
        # The line break goes first, to end whatever a crash left half written.
        line = f"\n{entry.model_dump_json()}".encode()
        # If this fails, the next call writes everything afresh.
        added_bytes, self._added_bytes = self._added_bytes + len(line), COMPACT_BYTES + 1
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._added_bytes = added_bytes
        return len(line)

    def _compact(self) -> None:
        write_safely(self.path, self._whole())
        self._added_bytes = 0

    def _whole(self) -> str:
        return Entry(
            map_id=self.map_id,
            time_s=self.time_s,
            last_fire_id=self.last_fire_id,
            fires=list(self.fires.values()),
            seen_cells=sorted(self.seen_cells),
        ).model_dump_json()

    def _apply(self, entry: Entry) -> None:
        self.map_id, self.last_fire_id = entry.map_id, max(self.last_fire_id, entry.last_fire_id)
        seen_s = (seat[-1] for fire in entry.fires for seat in fire.seats)
        self.time_s = entry.time_s or max([self.time_s, *seen_s])
        for fire_id in entry.gone:
            self.fires.pop(fire_id, None)
        self.fires |= {fire.id: fire for fire in entry.fires}
        self.seen_cells.update(entry.seen_cells)
