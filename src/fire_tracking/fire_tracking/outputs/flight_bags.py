"""A flight's recording: MCAP bags in parts, which stop at a limit and delete nothing."""

import shutil
from pathlib import Path

from fire_perception.errors import InputError
from fire_tracking.outputs.bag_writer import BagWriter, ResultMessages
from fire_tracking.pipeline import Assessment
from fire_tracking.settings import Settings

# A bag can be read only once it is closed, so power loss costs at most one part.
PART_BYTES = 32 << 20


class FlightBags:
    def __init__(self, settings: Settings, run_id: str, map_id: str) -> None:
        root = Path(settings.output.record_folder).expanduser()
        self.folder, self.messages = root / run_id, ResultMessages(run_id, map_id)
        self.folder.mkdir(parents=True)
        used_bytes = sum(file.stat().st_size for file in root.rglob("*") if file.is_file())
        self.room_bytes = settings.output.record_limit_gb * 1e9 - used_bytes
        self.bag: BagWriter | None = None
        self.parts = 0
        self.failure: OSError | InputError | None = None

    def write(self, assessment: Assessment) -> None:
        """After one failure it stays stopped."""
        if self.failure:
            raise self.failure.with_traceback(None)
        try:
            bag = self._part()
            for topic, message in self.messages.of(assessment):
                bag.write(topic, assessment.observation.stamp_ns, message)
        except (OSError, InputError) as error:
            self.failure = error
            raise

    def close(self) -> None:
        if bag := self.bag:
            self.bag, self.room_bytes = None, self.room_bytes - bag.size_bytes
            bag.close()

    def _part(self) -> BagWriter:
        if self.bag and self.bag.size_bytes >= min(PART_BYTES, self.room_bytes):
            self.close()
        if self.bag is None:
            # The fire map matters more than the recording, so the last of the disk is left to it.
            if self.room_bytes <= 0 or shutil.disk_usage(self.folder).free < 4 * PART_BYTES:
                raise InputError(
                    f"{self.folder.parent}: at output.record_limit_gb, or the disk is nearly full"
                )
            self.parts += 1
            self.bag = BagWriter(self.folder / f"part_{self.parts:05}", mcap=True)
        return self.bag
