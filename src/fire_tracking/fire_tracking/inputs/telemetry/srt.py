"""The subtitles in which DJI and Autel drones keep their telemetry, beside a video or in it."""

import math
import re
from datetime import datetime, timezone
from pathlib import Path

from fire_perception.text import plain_text, read_text
from fire_tracking.inputs.telemetry.flight_log import FlightLog, Row

# A number counts only if something follows it, so that a cut-off one is not read short.
_NUMBER = r"[-+]?\d{1,12}(?:\.\d{1,20})?"
_FIELD = re.compile(rf"\b([a-z_.]{{1,20}})\s{{0,3}}[:=( ]\s{{0,3}}({_NUMBER})(?=[\])\s,<m°])")
_TUPLE = re.compile(
    rf"\b(gps|rtk|home|[fg]\.pry) ?\( ?(?:([nsew]): ?)?({_NUMBER})°?, ?(?:([nsew]): ?)?"
    rf"({_NUMBER})°?(?:, ?({_NUMBER})([m°]?))? ?\)"
)
# The angles in `[Drone: Yaw:…]` are the aircraft's, not the camera's.
_BODY_ANGLES = re.compile(r"\[ ?(?:drone|aircraft) ?: ?yaw([^,\]]*)[^\]]*\]?")
_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3})(?: *-->|,\d+:\d\d:)")
_DATE = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?)[ t](\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_CUE_NUMBER = re.compile(r"^[ \t]*\d+[ \t]*$", re.MULTILINE)
NAMES = {
    "latitude": "latitude",
    "lat": "latitude",
    "longitude": "longitude",
    "longtitude": "longitude",
    "lon": "longitude",
    "rel_alt": "above_takeoff_m",
    "barometer": "above_takeoff_m",
    "hb": "above_takeoff_m",
    "h": "above_takeoff_m",
    "abs_alt": "amsl_m",
    "altitude": "altitude_m",
    "gb_yaw": "camera_heading",
    "gb_pitch": "camera_pitch",
    "gb_roll": "camera_roll",
    "yaw": "camera_heading",
    "pitch": "camera_pitch",
    "roll": "camera_roll",
    "drone_yaw": "heading",
    "focal_len": "focal_35mm",
    "dzoom_ratio": "zoom",
    "dzoom": "zoom",
}
# Older models write these as whole numbers, scaled up.
SCALES = {"focal_len": 10, "dzoom_ratio": 10_000}
# The error of rounding to a whole degree of latitude.
ROUNDING_SIGMA_M = 111_000 / math.sqrt(12)
# A camera writes no fewer decimals than this.
MIN_DECIMALS = 4


def read_srt(path: Path) -> FlightLog:
    """A SubRip or an ASS file."""
    text = plain_text(read_text(path)).lower()
    if starts := list(_START.finditer(text)):
        ends = [start.start() for start in starts[1:]] + [len(text)]
        cues = [(_seconds(s), text[s.end() : end]) for s, end in zip(starts, ends, strict=True)]
    else:  # Edited copies keep only the date and time.
        dated = [(_clock_s(cue), cue) for cue in _CUE_NUMBER.split(text)]
        first_s = next((clock_s for clock_s, _ in dated if math.isfinite(clock_s)), 0.0)
        cues = [(clock_s - first_s, cue) for clock_s, cue in dated]
    return _log(path, cues)


def read_embedded(path: Path, cues: list[tuple[float, str]]) -> FlightLog:
    """From a video's own subtitle stream, whose cues are whole."""
    return _log(path, [(start_s, plain_text(cue).lower() + "\n") for start_s, cue in cues])


def _log(path: Path, cues: list[tuple[float, str]]) -> FlightLog:
    rows = [_row(cue) | {"time_s": start_s} for start_s, cue in cues]
    camera_only = any("iso" in cue for _, cue in cues[:5])
    return FlightLog.of(
        path, rows, "camera settings but no positions" if camera_only else "no drone's telemetry"
    )


def _row(cue: str) -> Row:
    row: Row = {"clock_s": _clock_s(cue)}
    # ASS spells a line break as \N.
    cue = _BODY_ANGLES.sub(r"[drone_yaw\1]", cue.replace("\\n", " "))
    for name, number in _FIELD.findall(cue):
        if name in NAMES:
            scaled = "." not in number and float(number) >= 100
            row[NAMES[name]] = float(number) / (SCALES.get(name, 1) if scaled else 1)
    latitude_first = False
    for name, side_a, first, side_b, second, third, unit in sorted(
        _TUPLE.findall(cue), key=lambda found: found[0] == "home"
    ):
        a, b = _signed(first, side_a), _signed(second, side_b)
        if name in ("gps", "rtk"):
            # Autel names the hemispheres. DJI has longitude first, except in the Matrice form,
            # whose third number is in metres.
            unnamed_first = abs(a) <= 90 and (abs(b) > 90 or unit == "m")
            latitude_first = side_a in "ns" if side_a else unnamed_first
            row["latitude"], row["longitude"] = (a, b) if latitude_first else (b, a)
            decimals = max(len(first.partition(".")[2]), MIN_DECIMALS)
            row["sigma_m"] = ROUNDING_SIGMA_M / 10**decimals
            if unit == "m" and float(third):
                row["altitude_m"] = float(third)
        elif name == "home":
            row["home_latitude"], row["home_longitude"] = (a, b) if latitude_first else (b, a)
        elif name == "g.pry" and third:
            row |= {"camera_pitch": a, "camera_roll": b, "camera_heading": float(third)}
        elif third:
            row["heading"] = float(third)
    return row


def _signed(number: str, hemisphere: str) -> float:
    return -abs(float(number)) if hemisphere in ("s", "w") else float(number)


def _seconds(start: re.Match[str]) -> float:
    hours, minutes, seconds = map(int, start.groups()[:3])
    return 3600 * hours + 60 * minutes + seconds + float(f"0.{start[4]}")


def _clock_s(cue: str) -> float:
    if not (found := _DATE.search(cue)):
        return math.nan
    year, month, day, hour, minute, second, milliseconds = (
        int(part or 0) for part in found.groups()
    )
    try:
        moment = datetime(year, month, day, hour, minute, second, 1000 * milliseconds, timezone.utc)
    except ValueError:
        return math.nan
    return moment.timestamp()
