"""Flight logs as tables with named columns: ours, and the usual exports of DJI flight records."""

import math
import re
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from fire_perception.boxes import Flags, Floats
from fire_perception.errors import InputError
from fire_perception.text import plain_name, split_rows
from fire_tracking.inputs.telemetry.flight_log import FlightLog

# For each field its columns' names, best first, without case, punctuation or unit.
COLUMNS = {
    "time_s": ("time", "times", "timems", "osdflytime", "flytime", "timestamp", "datetime"),
    "latitude": ("latitude", "lat", "osdlatitude"),
    "longitude": ("longitude", "lon", "lng", "long", "osdlongitude"),
    "above_takeoff_m": ("heightabovetakeoff", "osdheight", "relalt", "relativealtitude"),
    "amsl_m": ("altitudeabovesealevel", "altitudeamsl", "amsl", "osdaltitude", "absalt"),
    "altitude_m": ("altitude", "alt", "height"),
    "home_latitude": ("homelatitude",),
    "home_longitude": ("homelongitude",),
    "camera_heading": ("gimbalheading", "gimbalyawraw", "gimbalyaw", "gbyaw", "cameraheading"),
    "camera_pitch": ("gimbalpitchraw", "gimbalpitch", "gbpitch", "camerapitch"),
    "camera_roll": ("gimbalrollraw", "gimbalroll", "gbroll", "cameraroll"),
    "heading": ("compassheading", "osdyaw", "heading", "yaw"),
    "focal_35mm": ("focallength35mm",),
    "zoom": ("zoom",),
    "recording": (
        "isvideo",
        "cameraisvideo",
        "istakingvideo",
        "camerainforecordstate",
        "customisvideo",
        "isrecording",
        "recording",
    ),
}
UNITS = {
    "ft": 0.3048,
    "feet": 0.3048,
    "ms": 1e-3,
    "millisecond": 1e-3,
    "milliseconds": 1e-3,
    "us": 1e-6,
}
UNITS |= dict.fromkeys(("rad", "radians"), 180 / math.pi)
UNITS |= dict.fromkeys(("", "m", "meters", "metres", "s", "sec", "seconds", "utc", "local"), 1.0)
# DJI flight records mark the angles that run from 0 to 360.
UNITS |= dict.fromkeys(("deg", "degrees", "360"), 1.0)
_UNIT = re.compile(r"[(\[](.*?)[)\]]|[_ ](ft|feet|ms|us|rad|m|s|deg)$")
WORDS = {
    "": math.nan,
    "n/a": math.nan,
    "na": math.nan,
    "-": math.nan,
    "null": math.nan,
}
# DJI's record state is "Starting" for as long as the camera records.
RECORDING_WORDS = ("true", "yes", "on", "recording", "started", "starting")
# A video is a log's recording if their lengths differ by less.
SAME_LENGTH_S = 2.0
DAY_S, MAX_STEP_S = 86400, 9
# No log has 1,000 rows a second, so a step below this is in days.
MAX_STEP_DAYS = 9e-4


def read_csv_log(path: Path, offset_given: bool, video_s: float = math.nan) -> FlightLog:
    """Its time starts where it says that recording starts, or else at its first row.

    Of several recordings, that is the one that is as long as the video.
    """
    lines = split_rows(path)
    columns: dict[str, tuple[int, float]] = {}
    header: list[str] = []
    for _, header in lines:
        columns = _columns(path, header)
        if "latitude" in columns or "longitude" in columns:
            break
    for needed in ("latitude", "longitude", "time_s"):
        if needed not in columns:
            raise InputError(f"{path}: has no column named {COLUMNS[needed][0]}")
    rows = []
    for line, cells in lines:
        whole = len(cells) > max(index for index, _ in columns.values())
        if whole and cells != header and cells[columns["latitude"][0]].strip():
            rows.append(
                {
                    name: _number(path, line, cells[i], name) * scale
                    for name, (i, scale) in columns.items()
                }
            )
    times_s = _in_seconds(path, np.array([row["time_s"] for row in rows]))
    recording = np.array([row.get("recording", 0) > 0 for row in rows])
    zero_s = float(np.nanmin(times_s)) if np.isfinite(times_s).any() else 0.0
    if recording.any() and not offset_given:
        zero_s = _recording_start_s(path, times_s, recording, video_s)
    elif zero_s < 60 and not offset_given:  # Already counted from the start of the video.
        zero_s = 0.0
    for row, time_s in zip(rows, times_s, strict=True):
        row["time_s"] = time_s - zero_s
    log = FlightLog.of(path, rows, "no positions")
    if len(log) > 2 and np.median(np.diff(log.time_s)) > MAX_STEP_S:
        raise InputError(
            f"{path}: its rows are over {MAX_STEP_S} s apart; "
            "if time is in ms, name its column time(ms)"
        )
    return log


def _recording_start_s(path: Path, times_s: Floats, on: Flags, video_s: float) -> float:
    edges = np.flatnonzero(np.diff(on.astype(int), prepend=0, append=0))
    starts_s, ends_s = times_s[edges[::2]], times_s[edges[1::2] - 1]
    matching_s = starts_s[np.abs(ends_s - starts_s - video_s) < SAME_LENGTH_S]
    for candidates_s in (starts_s, matching_s):
        if len(candidates_s) == 1:
            return float(candidates_s[0])
    times = ", ".join(f"{start_s - np.nanmin(times_s):.1f}" for start_s in starts_s[:8])
    raise InputError(
        f"{path}: has recordings starting at {times} s; choose with --set pose.log_offset_s="
    )


def _in_seconds(path: Path, times: Floats) -> Floats:
    """Undoes what spreadsheets do to times: counting in days, and dropping the day or the hour."""
    known = np.isfinite(times)
    steps = np.diff(np.unique(times[known]))
    if len(steps) and np.median(steps) < MAX_STEP_DAYS:
        if np.allclose(times[known], times[known].round(5), rtol=0, atol=1e-9):
            raise InputError(
                f"{path}: its times are in days, rounded to a second or more; save them with "
                "eight decimals, or as seconds"
            )
        times = times * DAY_S
    elif not len(steps) and known.sum() > 2:
        raise InputError(f"{path}: every row has the same time; save it with more decimals")
    steps_s = np.diff(times[known], prepend=times[known][:1])
    for period_s in (3600, DAY_S):
        times[known] += period_s * np.cumsum(np.abs(steps_s + period_s) < MAX_STEP_S)
    return times


def _columns(path: Path, header: list[str]) -> dict[str, tuple[int, float]]:
    names, units = [], []
    for cell in header:
        unit = _UNIT.search(cell.strip().lower())
        units.append(plain_name(unit[1] or unit[2] or "") if unit else "")
        names.append(plain_name(_UNIT.sub("", cell.strip().lower())))
    columns = {}
    for field, choices in COLUMNS.items():
        if name := next((choice for choice in choices if choice in names), None):
            # Some exports have a name twice, once as text and once with a unit.
            index = max((i for i, n in enumerate(names) if n == name), key=lambda i: bool(units[i]))
            if units[index] not in UNITS:
                raise InputError(
                    f"{path}: the unit of its column {header[index].strip()!r} is not known"
                )
            columns[field] = index, UNITS[units[index]] / (10 if name.endswith("raw") else 1)
    if "istakingvideo" in names and "altitude_m" in columns:  # Litchi's is above take-off.
        columns["above_takeoff_m"] = columns.pop("altitude_m")
    return columns


def _number(path: Path, line: int, cell: str, name: str) -> float:
    text = cell.strip().lower()
    if name == "recording" and text[:1].isalpha():
        return float(text in RECORDING_WORDS)
    if text in WORDS:
        return WORDS[text]
    try:
        return float(text)
    except ValueError:
        if name == "time_s" and (
            found := re.fullmatch(
                r"(?:(\d{4})[-/](\d\d)[-/](\d\d)[ t])?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)z?", text
            )
        ):
            year, month, day, hours, minutes, seconds = found.groups()
            day_s = (
                datetime(int(year), int(month), int(day), tzinfo=timezone.utc).timestamp()
                if year
                else 0
            )
            return day_s + 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds)
        raise InputError(
            f"{path}: line {line}: {cell.strip()[:40]!r} is not a number, for {name}"
        ) from None
