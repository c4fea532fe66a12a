"""A memory card's videos and photographs, one after another on one clock."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import NS_PER_S, BgrPicture, Frame
from fire_perception.sources.images import read_image
from fire_perception.sources.video import Video
from fire_tracking.inputs.telemetry.flight_log import (
    FlightLog,
    Row,
    clock_from_digits,
    median_known,
)
from fire_tracking.inputs.telemetry.logs import own_log
from fire_tracking.inputs.telemetry.photos import geotag

# Put between two files whose clocks do not say, so that no track spans them.
BREAK_S = 10.0
# A photograph's clock counts whole seconds. A longer pause than the second is a clock that was set.
MIN_PHOTO_GAP_S, MAX_GAP_S = 1.0, 86400.0
# Clocks this close are the same moment.
SAME_MOMENT_S = 3.0
# The last letter of DJI's names, best first: wide, visible, zoom, screen, thermal.
CAMERA_LETTERS = "WVZST"
_DJI_NAME = re.compile(r"DJI_(?:(\d{14})_)?(\d{4})(?:_([A-Z]))?(?![A-Z\d])")
# Autel's visible and thermal clips.
_AUTEL_NAME, AUTEL_LETTERS = re.compile(r"(MAX|IRX)_(\d{4})"), {"MAX": "W", "IRX": "T"}


@dataclass
class Item:
    """A video, or else a photograph."""

    path: Path
    # When it starts by the camera's clock, or NaN.
    clock_s: float
    video: Video | None = None
    log: FlightLog | None = None
    tags: Row = field(default_factory=dict)
    start_s: float = 0.0

    @property
    def duration_s(self) -> float:
        return self.video.duration_s if self.video else 0.0


class Timeline:
    def __init__(self, folder: Path, videos: list[Path], photographs: list[Path]) -> None:
        self.folder, self.errors, self.notes = folder, list[InputError](), list[str]()
        clips = [clip for path in videos if (clip := self._clip(path))]
        if not any(math.isfinite(clip.clock_s) for clip in clips) and not photographs:
            for clip in clips:  # It may be UTC, so it cannot be mixed with the camera's local time.
                clip.clock_s = clock_from_digits(clip.video.created if clip.video else "")
        # The clips that another camera's stands in for.
        self.left_out = [a.path for a in clips if any(_is_better_view(b, a) for b in clips)]
        self.items = [clip for clip in clips if clip.path not in self.left_out]
        for path in photographs:
            tags = geotag(path)
            self.items.append(Item(path, tags.get("clock_s", math.nan), tags=tags))
        if videos:  # Photographs alone keep the order of their names, which numbers their frames.
            self.items.sort(key=lambda item: item.clock_s if item.clock_s > 0 else math.inf)
        self._place()
        # The numbers of the frames that are photographs, as they are read.
        self.photograph_numbers = set[int]()

    @property
    def length(self) -> int:
        return sum(item.video.length or 0 if item.video else 1 for item in self.items)

    def logs(self) -> list[FlightLog]:
        """One for each video, and one for each camera's photographs."""
        rows = defaultdict[str, list[Row]](list)
        for item in self.items:
            if item.tags:
                rows[item.tags["camera"]].append(item.tags | {"time_s": item.start_s})
        logs = [item.log for item in self.items if item.log]
        for of_camera in rows.values():
            try:
                logs.append(FlightLog.of(self.folder, of_camera, "no positions"))
            except InputError:
                self.notes.append(f"{len(of_camera)} photographs were taken without a GNSS fix.")
        return logs

    def frames(self) -> Iterator[Frame]:
        """A file that cannot be read is reported last, so that it costs no other."""
        number, read = 0, False
        for item in self.items:
            start_ns = round(item.start_s * NS_PER_S)
            try:
                if item.video:
                    for frame in Video(str(item.path), 0).frames():
                        number, read = number + 1, True
                        yield Frame(frame.stamp_ns + start_ns, frame.picture, number)
                else:
                    number += 1
                    self.photograph_numbers.add(number)
                    picture, read = BgrPicture(read_image(item.path)), True
                    yield Frame(start_ns, picture, number)
            except InputError as error:
                self.errors.append(error)
        if self.errors:
            more = f"; and {len(self.errors) - 10} more" if len(self.errors) > 10 else ""
            failure = DamagedInputError if read else InputError
            raise failure("; ".join(map(str, self.errors[:10])) + more)

    def _clip(self, path: Path) -> Item | None:
        try:
            video = Video(str(path), 0)
        except InputError as error:
            self.errors.append(error)
            return None
        video.container.close()
        named = _DJI_NAME.match(path.name.upper())
        clock_s = clock_from_digits(named[1]) if named and named[1] else math.nan
        clip = Item(path, clock_s, video)
        try:
            clip.log = own_log(path)
        except InputError:
            return clip
        if clip.log:
            logged_s = median_known(clip.log.clock_s - clip.log.time_s)
            clip.clock_s = logged_s if math.isfinite(logged_s) else clip.clock_s
        return clip

    def _place(self) -> None:
        """By the clock, but never before the end of the last file."""
        last, clock_zero_s = None, math.nan
        for item in self.items:
            if last:
                end_s = last.start_s + last.duration_s
                step_s = item.clock_s - last.clock_s
                # A long recording is saved as several files, with no gap between them.
                overlaps = item.video and last.video and step_s < last.duration_s - SAME_MOMENT_S
                if 0 <= step_s < MAX_GAP_S and not overlaps:
                    gap_s = 0 if item.video and last.video else MIN_PHOTO_GAP_S
                    item.start_s = round(max(item.clock_s - clock_zero_s, end_s + gap_s), 3)
                else:
                    item.start_s, clock_zero_s = math.ceil(end_s) + BREAK_S, math.nan
            if math.isnan(clock_zero_s):
                clock_zero_s = item.clock_s - item.start_s
            if item.log:  # Cues past the video's end would run into the next file's.
                within = item.log.time_s <= max(item.duration_s, item.log.time_s[0])
                item.log = item.log[within]
                item.log.time_s = item.log.time_s + item.start_s
            if item.video:
                minutes, seconds = divmod(round(item.start_s), 60)
                self.notes.append(f"{item.path.name} starts at {minutes}:{seconds:02}.")
                if not item.log:
                    self.notes.append(
                        f"{item.path.name} has no usable subtitles, so its fires are not located."
                    )
            last = item


def _number_and_camera(path: Path) -> tuple[str, int] | None:
    """A clip's number and its camera's rank, if its name tells which camera took it."""
    name = path.name.upper()
    if (found := _DJI_NAME.match(name)) and found[3] and found[3] in CAMERA_LETTERS:
        return found[2], CAMERA_LETTERS.index(found[3])
    if found := _AUTEL_NAME.match(name):
        return found[2], CAMERA_LETTERS.index(AUTEL_LETTERS[found[1]])
    return None


def _is_better_view(clip: Item, other: Item) -> bool:
    """Whether a better camera of the same aircraft filmed all the time that `other` did."""
    named, other_named = _number_and_camera(clip.path), _number_and_camera(other.path)
    if not (named and other_named and named[1] < other_named[1]):
        return False
    later_s = other.clock_s - clip.clock_s
    if math.isnan(later_s):
        later_s = 0 if named[0] == other_named[0] else math.inf
    within = -SAME_MOMENT_S < later_s < clip.duration_s - other.duration_s + SAME_MOMENT_S
    return within and clip.path.parent == other.path.parent
