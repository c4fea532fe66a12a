"""What a node keeps on disk. Each sink has its own thread, and a full disk stops nothing else."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fire_tracking.mapping.mapper import Surroundings
from fire_tracking.outputs.map_folder import MapFolder, map_folder
from fire_tracking.outputs.results import Results, earlier_results, free_folder
from fire_tracking.outputs.sink import Background
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.settings import Settings

MAX_DISK_WAIT_S = 0.5


class Recorder:
    def __init__(self, settings: Settings, site_name: str, run_id: str) -> None:
        self.settings, self.run_id, self.map_id = settings, run_id, run_id
        self.sinks: dict[str, Background] = {}
        self.map: MapFolder | None = None
        self.results: Results | None = None
        if folder := map_folder(settings, site_name):
            self.map = MapFolder(folder, run_id, Path(settings.targets.exclusions).expanduser())
            self.map_id, self.sinks["journal"] = self.map.journal.map_id, Background(self.map)

    def with_stored(self, known: Surroundings) -> Surroundings:
        if not self.map:
            return known
        journal = self.map.journal
        return replace(known, fires=list(journal.fires.values()), last_fire_id=journal.last_fire_id)

    def start(self, poses: PoseBuffer) -> None:
        """Opens the results and the recording, once nothing else can refuse to start."""
        output, lossless = self.settings.output, self.settings.camera.lock_step
        if output.results:  # A node that is started again must not write over its last life's.
            folder = Path(output.results).expanduser()
            folder = free_folder(folder) if earlier_results(folder) else folder
            self.results = Results(folder, folder.name, poses, output.video)
            self.sinks["results"] = Background(self.results, lossless)
        if output.record:
            from fire_tracking.outputs.flight_bags import FlightBags  # Slow to load.

            bags = FlightBags(self.settings, self.run_id, self.map_id)
            self.sinks["recording"] = Background(bags, lossless)

    @property
    def troubles(self) -> dict[str, str]:
        """By what failed, why."""
        troubles = dict(self.results.troubles) if self.results else {}
        for name, sink in self.sinks.items():
            if sink.trouble:
                troubles[name] = sink.trouble
            if sink.skipped and name != "journal":  # It catches up with the next frame.
                troubles[f"part of the {name}"] = f"a slow disk lost {sink.skipped} frames"
        return troubles

    def write(self, assessment: Assessment) -> None:
        for name, sink in self.sinks.items():
            if name != "journal":
                sink.write(assessment)
        self.write_map(assessment)

    def write_map(self, assessment: Assessment) -> None:
        if journal := self.sinks.get("journal"):
            journal.write(assessment)
            # An id is on disk before anyone hears of it, so that a crash cannot give it twice.
            if assessment.urgent:
                journal.wait(MAX_DISK_WAIT_S)

    def close(self, final: Assessment | None, notes: list[str], facts: dict[str, Any]) -> None:
        if final:
            self.write_map(final)
        for sink in self.sinks.values():
            sink.close()
        if self.results:
            if skipped := self.sinks["results"].skipped:
                notes = [f"A slow disk lost {skipped} frames of these results.", *notes]
            earlier = self.map.journal.seen_cells if self.map else set()
            self.results.write_summary(self.results.finish(final, notes, facts, earlier))
