"""The folder in which a node keeps its map: the journal, and the same as GeoJSON."""

import fcntl
import math
import os
from pathlib import Path

from fire_perception.errors import InputError
from fire_perception.sources.address import is_live
from fire_tracking.geometry.settings import USUAL_JOURNAL
from fire_tracking.mapping import site
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.outputs import map_files
from fire_tracking.outputs.journal import Entry, Journal, write_safely
from fire_tracking.pipeline import Assessment
from fire_tracking.settings import Settings

JOURNAL_S, GEOJSON_S = 2.0, 5.0
# A long front makes a long entry, and is then written less often.
BYTES_PER_S = 20_000
GEOJSON_FILE = "fires.geojson"


def map_folder(settings: Settings, site_name: str) -> Path | None:
    """A played file has a map only in a folder that the user named, never the usual one."""
    named, source = settings.ground.journal, settings.camera.source
    if named == USUAL_JOURNAL:
        if source and not is_live(source):
            return None
        state = Path(os.environ.get("XDG_STATE_HOME", ""))
        if state.is_absolute():
            return state / "firetrack" / site_name
    return Path(named).expanduser() / site_name if named else None


class MapFolder:
    def __init__(self, folder: Path, run_id: str, exclusions: Path) -> None:
        if exclusions.resolve() == (folder / GEOJSON_FILE).resolve():
            raise InputError(
                f"{exclusions}: is targets.exclusions, and ground.journal would write the map over "
                "it; give it another name"
            )
        folder.mkdir(parents=True, exist_ok=True)
        # The system lifts the lock when the process ends, however it ends.
        self.lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self.lock)
            raise InputError(
                f"{folder}: another node keeps its map here; give this one its own namespace or "
                "ground.journal"
            ) from None
        self.folder, self.journal = folder, Journal(folder / "map.jsonl", run_id)
        self._newest: Assessment | None = None
        self._saved = self._exported = MapSnapshot(last_fire_id=self.journal.last_fire_id)
        self._saved_s = self._exported_s = -math.inf
        self._rest_s = 0.0

    def write(self, assessment: Assessment) -> None:
        self._newest, now_s = assessment, assessment.time_s
        urgent = assessment.urgent or assessment.snapshot.alert_count != self._saved.alert_count
        if urgent or abs(now_s - self._saved_s) >= max(JOURNAL_S, self._rest_s):
            self._save(assessment, urgent or abs(now_s - self._exported_s) >= GEOJSON_S)

    def close(self) -> None:
        try:
            if self._newest:
                self._save(self._newest, export=True)
        finally:
            os.close(self.lock)

    def _save(self, assessment: Assessment, export: bool) -> None:
        snapshot, saved, now_s = assessment.snapshot, self._saved, assessment.time_s
        origin = snapshot.origin
        if origin and not saved.origin:
            self.journal.archive(now_s)
        before = saved.numbered
        changed = [fire for key, fire in snapshot.numbered.items() if fire is not before.get(key)]
        cells = [cell for batch in snapshot.seen_cells[len(saved.seen_cells) :] for cell in batch]
        if changed or cells:
            entry = Entry(
                map_id=self.journal.map_id,
                time_s=now_s,
                last_fire_id=snapshot.last_fire_id,
                # Without an origin, positions mean nothing to another flight.
                fires=[site.stored(fire, origin) for fire in changed] if origin else [],
                gone=sorted(snapshot.merged.keys() & self.journal.fires.keys()),
                seen_cells=cells,
            )
            self._rest_s = self.journal.add(entry) / BYTES_PER_S
        self._saved, self._saved_s = snapshot, now_s
        if export and origin and self._looks_different(snapshot):
            text = map_files.as_geojson(map_files.map_features(snapshot, origin))
            write_safely(self.folder / GEOJSON_FILE, text)
            self._exported, self._exported_s = snapshot, now_s

    def _looks_different(self, snapshot: MapSnapshot) -> bool:
        now, then = ((s.fires, s.fronts, s.candidates) for s in (snapshot, self._exported))
        return now != then
