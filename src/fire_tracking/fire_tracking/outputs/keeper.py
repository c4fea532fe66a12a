"""What a node keeps on disk. Writing has its own thread, and a full disk stops nothing else."""

import queue
import shutil
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fire_perception.errors import InputError, one_line
from fire_perception.frame import NS_PER_S
from fire_tracking.mapping.ground import Surroundings
from fire_tracking.outputs import map_files
from fire_tracking.outputs.journal import Journal, write_safely
from fire_tracking.outputs.results import Results, earlier_results, free_folder
from fire_tracking.pipeline import Assessment, Pipeline
from fire_tracking.settings import Settings

JOURNAL_NS, GEOJSON_NS = 2 * NS_PER_S, 5 * NS_PER_S
# A bag can be read only once it is closed, so power loss costs at most one part.
PART_BYTES = 32 << 20
MAX_WAITING = 100


class Keeper:
    def __init__(self, settings: Settings, site_name: str, run_id: str) -> None:
        self.settings, self.run_id, self.journal = settings, run_id, None
        if settings.ground.journal:
            self.folder = Path(settings.ground.journal).expanduser() / site_name
            self.folder.mkdir(parents=True, exist_ok=True)
            zones = Path(settings.targets.exclusions).expanduser()
            if zones.resolve() == (self.folder / "fires.geojson").resolve():
                raise InputError(
                    f"{zones}: is targets.exclusions, and ground.journal would write the map over "
                    "it; give it another name"
                )
            self.journal = Journal(self.folder / "map.jsonl", run_id)
        self.map_id = self.journal.map_id if self.journal else run_id
        # By what failed, why.
        self.troubles: dict[str, str] = {}
        self._changed, self._merged = set[int](), set[int]()
        self._journalled_ns = self._exported_ns = 0
        self._writes: queue.SimpleQueue[tuple[str, Callable[[], object]] | None] = (
            queue.SimpleQueue()
        )
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def with_stored(self, known: Surroundings) -> Surroundings:
        if not self.journal:
            return known
        return replace(
            known, fires=list(self.journal.fires.values()), last_fire_id=self.journal.last_fire_id
        )

    def attach(self, pipeline: Pipeline) -> None:
        output, self.ground = self.settings.output, pipeline.ground
        self.results, self.recorder = None, None
        if self.journal:
            self.ground.coverage.cells |= self.journal.seen_cells
        if output.results:  # A node that is started again must not write over its last life's.
            folder = Path(output.results).expanduser()
            folder = free_folder(folder) if earlier_results(folder) else folder
            self.results = Results(folder, folder.name, pipeline, output.video)
        if output.record:
            self.recorder = _Recorder(self.settings, pipeline, self.run_id, self.map_id)

    def add(self, assessment: Assessment) -> None:
        stamp_ns, changes = assessment.observation.stamp_ns, assessment.changes
        self._changed |= changes.updated
        self._merged |= changes.merged.keys()
        if changes.alerts or abs(stamp_ns - self._journalled_ns) >= JOURNAL_NS:
            self._journalled_ns = stamp_ns
            export = bool(changes.alerts) or abs(stamp_ns - self._exported_ns) >= GEOJSON_NS
            self._exported_ns = stamp_ns if export else self._exported_ns
            # An id is on disk before anyone hears of it, so that a crash cannot give it twice.
            self.save_map(export, wait=bool(changes.alerts))
        if self.results:
            self._attempt(
                "results",
                partial(
                    self.results.add,
                    self.results.story.frames + 1,
                    assessment,
                    assessment.observation.image_bgr,
                ),
            )
            self.troubles |= self.results.troubles
        if self.recorder and "recording" not in self.troubles:
            if self._writes.qsize() < MAX_WAITING:
                messages = self.recorder.messages.of(assessment)
                self._writes.put(("recording", partial(self.recorder.write, stamp_ns, messages)))
            else:
                self.recorder.skipped += 1
                self.troubles["part of the recording"] = (
                    f"a slow disk lost {self.recorder.skipped} frames"
                )

    def save_map(self, export: bool = True, wait: bool = False) -> None:
        ground, changed = self.ground, self._changed | self.ground.map.changes.updated
        if not self.journal or not (changed or ground.coverage.fresh):
            return
        entry = self.journal.entry_for(ground, changed, self._merged)
        self._changed, self._merged, written = set(), set(), threading.Event()
        self._writes.put(("journal", partial(self.journal.add, entry)))
        self._writes.put(("", written.set))
        if export and ground.origin:
            features = partial(
                map_files.map_features,
                list(ground.map.fires.values()),
                dict(ground.fronts.fronts),
                ground.origin,
            )
            self._writes.put(
                (
                    "fires.geojson",
                    lambda: write_safely(
                        self.folder / "fires.geojson", map_files.as_geojson(features())
                    ),
                )
            )
        if wait:
            written.wait(0.5)

    def close(self, facts: dict[str, Any]) -> None:
        self._changed |= self.ground.map.fires.keys()
        self.save_map()
        if self.recorder:
            self._writes.put(("recording", self.recorder.close))
        self._writes.put(None)
        if results := self.results:
            self._attempt("results", lambda: results.write_summary(results.finish([], facts)))
        self._thread.join(10)

    def _write_all(self) -> None:
        while job := self._writes.get():
            self._attempt(*job)

    def _attempt(self, what: str, write: Callable[[], object]) -> None:
        try:
            write()
            if what != "recording":  # That one stays stopped.
                self.troubles.pop(what, None)
        except (OSError, InputError) as error:
            self.troubles[what] = one_line(error)


class _Recorder:
    def __init__(self, settings: Settings, pipeline: Pipeline, run_id: str, map_id: str) -> None:
        from fire_tracking.outputs.bag_writer import BagWriter, ResultMessages

        root = Path(settings.output.record_folder).expanduser()
        self.folder, self.messages = root / run_id, ResultMessages(pipeline.ground, run_id, map_id)
        self.folder.mkdir(parents=True)
        used_bytes = sum(file.stat().st_size for file in root.rglob("*") if file.is_file())
        self.room_bytes = settings.output.record_limit_gb * 1e9 - used_bytes
        self.new_part, self.parts, self.skipped = partial(BagWriter, mcap=True), 0, 0
        self.bag: BagWriter | None = None

    def write(self, stamp_ns: int, messages: list[tuple[str, Any]]) -> None:
        if self.bag and self.bag.size_bytes >= min(PART_BYTES, self.room_bytes):
            self.close()
        if self.bag is None:
            # The fire map matters more than the recording, so the last of the disk is left to it.
            if self.room_bytes <= 0 or shutil.disk_usage(self.folder).free < 4 * PART_BYTES:
                raise InputError(
                    f"{self.folder.parent}: at output.record_limit_gb, or the disk is nearly full"
                )
            self.parts += 1
            self.bag = self.new_part(self.folder / f"part_{self.parts:05}")
        for topic, message in messages:
            self.bag.write(topic, stamp_ns, message)

    def close(self) -> None:
        if bag := self.bag:
            self.bag, self.room_bytes = None, self.room_bytes - bag.size_bytes
            bag.close()
