"""A MOTChallenge sequence folder."""

import configparser
from functools import cached_property
from pathlib import Path

from fire_perception.errors import InputError, one_line
from fire_perception.frame import NS_PER_S, Size
from fire_perception.mot.table import MAX_FRAME
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order
from fire_perception.sources.video import VIDEO_SUFFIXES
from fire_perception.text import read_numbers, read_text

TRUTH = Path("gt", "gt.txt")


def is_sequence(path: Path) -> bool:
    return any((path / mark).exists() for mark in ("seqinfo.ini", "img1", TRUTH))


def sequences_in(folder: Path) -> list["Sequence"]:
    """The folder itself if it is a sequence, or else those with truth anywhere below it."""
    if is_sequence(folder):
        return [Sequence(folder)]
    return [Sequence(truth.parents[1]) for truth in sorted(folder.rglob(TRUTH.as_posix()))]


class Sequence:
    def __init__(self, folder: Path, default_fps: float = 30.0) -> None:
        self.folder, self.name, self.truth = folder, folder.resolve().name, folder / TRUTH
        self._path = folder / "seqinfo.ini"
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
        try:
            parser.read_string(read_text(self._path) if self._path.exists() else "")
        except configparser.Error as error:
            raise InputError(f"{self._path}: {one_line(error)}") from None
        self._info = {key: value for part in parser.values() for key, value in part.items()}
        self.fps = self._number("frameRate") or default_fps
        self.length = int(self._number("seqLength"))
        width, height = int(self._number("imWidth")), int(self._number("imHeight"))
        self.size_wh: Size | None = (width, height) if width and height else None

    @cached_property
    def images(self) -> list[Path]:
        named = self.folder / self._info.get("imdir", "img1")
        folder = named if named.is_dir() or "imdir" in self._info else self.folder
        return files_in_order(folder.glob("*"), IMAGE_SUFFIXES)

    @cached_property
    def times_s(self) -> list[float]:
        """Each frame's time, where `times.txt` says that they are not evenly spaced."""
        path = self.folder / "times.txt"
        return read_numbers(path, 1, 1).rows[:, 0].tolist() if path.exists() else []

    def stamp_ns(self, frame: int) -> int:
        stated = frame <= len(self.times_s)
        return round(NS_PER_S * (self.times_s[frame - 1] if stated else (frame - 1) / self.fps))

    @property
    def video(self) -> Path | None:
        videos = [] if self.images else files_in_order(self.folder.iterdir(), VIDEO_SUFFIXES)
        return videos[0] if videos else None

    def _number(self, key: str) -> float:
        text = self._info.get(key.lower(), "0")
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = -1
        if not 0 <= number <= MAX_FRAME:
            raise InputError(f"{self._path}: {key} is {text!r}, not a number up to {MAX_FRAME:,}")
        return number
