"""The fire map on disk: lines of JSON that are only ever added to, so a crash can tear one at
most.
"""

import logging
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fire_perception.errors import InputError
from fire_tracking.mapping import site
from fire_tracking.mapping.coverage import Cell
from fire_tracking.mapping.ground import Ground

log = logging.getLogger("firetrack")

# The file is written afresh once it has grown by this much.
COMPACT_BYTES = 8 << 20


class Entry(BaseModel):
    format: Literal[1] = 1
    map_id: str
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
        self._added_bytes = 0
        lines = path.read_bytes().splitlines() if path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                self._apply(Entry.model_validate_json(line or b"-"))
            except ValidationError as error:
                if error.errors()[0]["loc"] == ("format",):
                    raise InputError(f"{path}: was written by a newer FireTrack") from None
                if line:
                    log.warning("%s: line %d is damaged and is passed over", path, number)

    def entry_for(self, ground: Ground, changed: set[int], merged: set[int]) -> Entry:
        """Without an origin only the last id is kept: local places mean nothing to another
        flight.
        """
        fires, origin = ground.map.fires, ground.origin
        cells, ground.coverage.fresh = ground.coverage.fresh, []
        return Entry(
            map_id=self.map_id,
            last_fire_id=ground.map.last_id,
            fires=[site.stored(fires[i], origin) for i in changed if i in fires] if origin else [],
            gone=sorted(merged - fires.keys()),
            seen_cells=cells,
        )

    def add(self, entry: Entry) -> None:
        self._apply(entry)
        if self._added_bytes > COMPACT_BYTES:
            fires, cells = list(self.fires.values()), sorted(self.seen_cells)
            whole = Entry(
                map_id=self.map_id, last_fire_id=self.last_fire_id, fires=fires, seen_cells=cells
            )
            write_safely(self.path, whole.model_dump_json())
            self._added_bytes = 0
            return
        # The line break goes first, to end whatever a crash left half written.
        line = f"\n{entry.model_dump_json()}".encode()
        # If this fails, the next call writes everything afresh.
        added_bytes, self._added_bytes = self._added_bytes + len(line), COMPACT_BYTES + 1
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._added_bytes = added_bytes

    def _apply(self, entry: Entry) -> None:
        self.map_id, self.last_fire_id = entry.map_id, max(self.last_fire_id, entry.last_fire_id)
        for fire_id in entry.gone:
            self.fires.pop(fire_id, None)
        self.fires |= {fire.id: fire for fire in entry.fires}
        self.seen_cells.update(entry.seen_cells)
