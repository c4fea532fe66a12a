"""Finds a video's flight log, and reads a log of whatever format into a pose buffer."""

import math
from pathlib import Path

from fire_perception.errors import InputError
from fire_perception.sources.video import Video
from fire_tracking.inputs.surroundings import elevation
from fire_tracking.inputs.telemetry.csv_log import read_csv_log
from fire_tracking.inputs.telemetry.fill import fill
from fire_tracking.inputs.telemetry.flight_log import FlightLog
from fire_tracking.inputs.telemetry.srt import read_embedded, read_srt
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.settings import Settings

SUBTITLE_SUFFIXES, AUTOPILOT_SUFFIXES = (".srt", ".ass"), (".ulg", ".bin", ".tlog")
STARTS_WITH_LOG = (
    "Without pose.log_offset_s, the video starts with the log, unless its pictures show otherwise."
)


def own_log(path: Path) -> FlightLog | None:
    """A video's subtitles: those of the same name beside it, or else those inside it."""
    for beside in sorted(path.parent.iterdir()):
        if beside.stem.lower() == path.stem.lower() and beside.suffix.lower() in SUBTITLE_SUFFIXES:
            return read_srt(beside)
    cues = Video(str(path), 0).subtitles()
    return read_embedded(path, cues) if cues else None


def read_log(path: Path, settings: Settings, video_s: float = math.nan) -> FlightLog:
    """A log that is a table: subtitles or CSV."""
    if path.suffix.lower() in SUBTITLE_SUFFIXES:
        return read_srt(path)
    with path.open("rb") as file:
        head = file.read(8)
    # The apps' records begin with an offset of eight bytes.
    if path.suffix.lower() == ".dat" or head[4:] == bytes(4):
        raise InputError(
            f"{path}: is a binary DJI flight record; convert it to CSV with Airdata, "
            "Flight Reader or PhantomHelp's log viewer"
        )
    return read_csv_log(path, settings.pose.log_offset_s is not None, video_s)


def fill_from_log(poses: PoseBuffer, log: FlightLog, settings: Settings) -> list[str]:
    log.time_s = log.time_s - (settings.pose.log_offset_s or 0.0)
    return fill(poses, [log], elevation(settings))


def fill_from_file(
    poses: PoseBuffer, path: Path, settings: Settings, video_s: float = math.nan
) -> list[str]:
    """Gives notes on what the log lacks."""
    suffix, offset_s = path.suffix.lower(), settings.pose.log_offset_s
    if suffix not in AUTOPILOT_SUFFIXES:
        return fill_from_log(poses, read_log(path, settings, video_s), settings)
    # Both libraries are slow to load.
    if suffix == ".ulg":
        from fire_tracking.inputs.telemetry.ulog import fill_from_ulog

        notes = fill_from_ulog(poses, path, offset_s or 0.0)
    else:
        from fire_tracking.inputs.telemetry.mavlink import fill_from_mavlink

        notes = fill_from_mavlink(poses, path, offset_s or 0.0, elevation(settings))
    return [*notes, STARTS_WITH_LOG] if offset_s is None else notes
