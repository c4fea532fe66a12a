"""Room on a disk that is held back, so that the map can be written when the rest is full."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

# A report with a picture of each of 200 fires is about 5 MB.
RESERVE_BYTES = 8 << 20


class DiskReserve:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size_bytes = min(RESERVE_BYTES, shutil.disk_usage(folder).free // 2)
        # It has no name, so a run that is killed leaves nothing behind.
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        with suppress(OSError):  # A quota may allow less.
            self._file.write(bytes(self.size_bytes))

    @property
    def rest_is_low(self) -> bool:
        """Whether a video or bag should end now, while there is room to end it properly."""
        return shutil.disk_usage(self.folder).free < self.size_bytes / 2

    def release(self) -> None:
        self._file.close()
