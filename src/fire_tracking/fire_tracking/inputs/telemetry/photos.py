"""Where a drone's photograph was taken, from its EXIF and from DJI's XMP."""

import math
import re
from pathlib import Path

from PIL import ExifTags, Image

_XMP = re.compile(rb"drone-dji:(\w+)(?:=\"|>)([-+]?\d+(?:\.\d+)?)")
XMP_NAMES = {
    b"RelativeAltitude": "above_takeoff_m",
    b"AbsoluteAltitude": "amsl_m",
    b"GimbalYawDegree": "camera_heading",
    b"GimbalPitchDegree": "camera_pitch",
    b"GimbalRollDegree": "camera_roll",
    b"FlightYawDegree": "heading",
}
HEAD_BYTES = 1 << 18


def geotag(path: Path) -> dict[str, float]:
    """A row of a FlightLog, without the time. Empty if the picture has no position."""
    try:
        with Image.open(path) as image:
            exif, (width, height) = image.getexif(), image.size
            gps, camera = exif.get_ifd(ExifTags.IFD.GPSInfo), exif.get_ifd(ExifTags.IFD.Exif)
        row = {
            "latitude": _degrees(gps[2]) * (-1 if gps[1] == "S" else 1),
            "longitude": _degrees(gps[4]) * (-1 if gps[3] == "W" else 1),
            "amsl_m": float(gps.get(6, math.nan)) * (-1 if gps.get(5) in (1, b"\1") else 1),
        }
        focal_35mm = float(camera.get(ExifTags.Base.FocalLengthIn35mmFilm, math.nan))
    except (OSError, KeyError, TypeError, ValueError, Image.DecompressionBombError):
        return {}
    # The log's focal lengths are for a 4:3 width; an upright picture shows less.
    row["focal_35mm"] = focal_35mm * max(height / width, 1)
    with path.open("rb") as file:
        found = _XMP.findall(file.read(HEAD_BYTES))
    return row | {XMP_NAMES[name]: float(value) for name, value in found if name in XMP_NAMES}


def _degrees(parts: tuple[float, float, float]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
