"""The subtitle files that DJI drones save beside their videos."""

import re
from datetime import datetime
from pathlib import Path

from fire_perception.text import plain_text, read_text
from fire_tracking.inputs.telemetry.flight_log import FlightLog

# A number counts only if something follows it, so that a cut-off one is not read short.
_NUMBER = r"([-+]?\d{1,12}(?:\.\d{1,20})?)"
_FIELD = re.compile(rf"\b([a-z_.]{{1,20}})\s{{0,3}}[: ]\s{{0,3}}{_NUMBER}(?=[\]\s,<m°])")
_TUPLE = re.compile(
    rf"\b(gps|rtk|home|[fg]\.pry) ?\( ?{_NUMBER}°?, ?{_NUMBER}°?(?:, ?{_NUMBER}([m°]?))? ?\)"
)
_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3}) *-->")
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
}


def read_srt(path: Path) -> FlightLog:
    cues = [cue for cue in _CUE_NUMBER.split(plain_text(read_text(path)).lower()) if cue.strip()]
    rows = [_row(cue) for cue in cues]
    if not any("time_s" in row for row in rows):  # Edited copies keep only the date and time.
        dates = [_date_s(cue) for cue in cues]
        first_s = next(filter(None, dates), 0.0)
        rows = [
            row | {"time_s": date - first_s} for row, date in zip(rows, dates, strict=True) if date
        ]
    camera_only = any("iso" in cue for cue in cues[:5])
    return FlightLog.of(
        path, rows, "camera settings but no positions" if camera_only else "no DJI telemetry"
    )


def _row(cue: str) -> dict[str, float]:
    row = {}
    if start := _START.search(cue):
        hours, minutes, seconds = map(int, start.groups()[:3])
        row["time_s"] = 3600 * hours + 60 * minutes + seconds + int(start[4]) / 1000
    for name, number in _FIELD.findall(cue):
        if name in NAMES:
            # Older models write these two as whole numbers, scaled up.
            scale = {"focal_len": 10, "dzoom_ratio": 10_000}.get(name, 1)
            scaled = "." not in number and float(number) >= 100
            row[NAMES[name]] = float(number) / (scale if scaled else 1)
    latitude_first = False
    for name, first, second, third, unit in sorted(
        _TUPLE.findall(cue), key=lambda t: t[0] == "home"
    ):
        a, b = float(first), float(second)
        if name in ("gps", "rtk"):
            # Longitude is first, except in the Matrice form, whose third number is in metres.
            latitude_first = abs(a) <= 90 and (abs(b) > 90 or unit == "m")
            row["latitude"], row["longitude"] = (a, b) if latitude_first else (b, a)
        elif name == "home":
            row["home_latitude"], row["home_longitude"] = (a, b) if latitude_first else (b, a)
        elif name == "g.pry" and third:
            row |= {"camera_pitch": a, "camera_roll": b, "camera_heading": float(third)}
        elif third:
            row["heading"] = float(third)
    return row


def _date_s(cue: str) -> float | None:
    if not (found := _DATE.search(cue)):
        return None
    year, month, day, hour, minute, second, milliseconds = (
        int(part or 0) for part in found.groups()
    )
    try:
        moment = datetime(year, month, day, hour, minute, second, 1000 * milliseconds)
    except ValueError:
        return None
    return (moment - datetime.min).total_seconds()
