"""Where a drone's photograph was taken, and through what lens, from its EXIF and XMP."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from fire_perception.frame import Size
from fire_tracking.geometry.lens import Lens
from fire_tracking.inputs.telemetry.flight_log import Row, clock_from_digits
from fire_tracking.inputs.telemetry.xmp import Xmp

# Autel's newer cameras write DJI's tags, under prefixes of their own.
DJI_PREFIXES = ("drone-dji", "drone", "drone-autel")
DJI_NAMES = {
    "RelativeAltitude": "above_takeoff_m",
    "AbsoluteAltitude": "amsl_m",
    "FlightYawDegree": "heading",
}
ANGLES = ("Yaw", "Pitch", "Roll")
# DJI's RtkFlag for a floating or a fixed solution.
RTK_FLAGS = range(32, 51)
# A thermal photograph holds the whole sensor, whatever zoom its tags give.
THERMAL_SIZES = ((640, 512), (1280, 1024))
# The clockwise quarter turns with which each EXIF orientation is shown.
QUARTER_TURNS = {6: 1, 3: 2, 8: 3}
# Above this pitch, the horizon tells which way is up.
OBLIQUE_DEG = -80.0


def geotag(path: Path) -> Row:
    """A row of a FlightLog without the time, but with `camera` and `size_wh`; or else empty."""
    try:
        with Image.open(path) as image:
            exif, size_wh = image.getexif(), image.size
            gps, camera = exif.get_ifd(ExifTags.IFD.GPSInfo), exif.get_ifd(ExifTags.IFD.Exif)
        row: Row = {
            "latitude": _degrees(gps[2]) * (-1 if gps[1] == "S" else 1),
            "longitude": _degrees(gps[4]) * (-1 if gps[3] == "W" else 1),
            "amsl_m": float(gps.get(6, math.nan)) * (-1 if gps.get(5) in (1, b"\1") else 1),
            "focal_35mm": float(camera.get(ExifTags.Base.FocalLengthIn35mmFilm, math.nan)),
            "zoom": float(camera.get(ExifTags.Base.DigitalZoomRatio, math.nan)),
            "photograph": 1.0,
            "clock_s": clock_from_digits(str(camera.get(ExifTags.Base.DateTimeOriginal))),
        }
    except (OSError, KeyError, TypeError, ValueError, Image.DecompressionBombError):
        return {}
    xmp, turns = Xmp.of(path), QUARTER_TURNS.get(exif.get(ExifTags.Base.Orientation, 1), 0)
    name = f"{exif.get(ExifTags.Base.Make)} {exif.get(ExifTags.Base.Model)}"
    row["camera"] = f"{name} {camera.get(ExifTags.Base.FocalLength)}"
    row["size_wh"] = size_wh[::-1] if turns % 2 else size_wh
    taken_wh = (
        camera.get(ExifTags.Base.ExifImageWidth, size_wh[0]),
        camera.get(ExifTags.Base.ExifImageHeight, size_wh[1]),
    )
    if taken_wh in THERMAL_SIZES:
        row["zoom"] = 1.0
    heading, pitch, roll = _camera_angles(xmp, name)
    if pitch > OBLIQUE_DEG and (turns or size_wh[1] > size_wh[0]):
        roll = (roll + 45) % 90 - 45  # Makers differ on whether it counts the picture's turn.
    else:
        roll -= 90 * turns
    row |= {"camera_heading": heading, "camera_pitch": pitch, "camera_roll": roll}
    row["lens"] = _dji_lens(xmp, size_wh, taken_wh)
    for _ in range(turns if row["lens"] else 0):
        row["lens"] = row["lens"].turned()
    return row | {
        name: value for name, value in _position_tags(xmp).items() if math.isfinite(value)
    }


def _degrees(parts: tuple[float, float, float]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))


def _dji(xmp: Xmp, name: str) -> float:
    return xmp.number(*(f"{prefix}:{name}" for prefix in DJI_PREFIXES))


def _position_tags(xmp: Xmp) -> dict[str, float]:
    tags = {column: _dji(xmp, name) for name, column in DJI_NAMES.items()}
    if math.isnan(tags["above_takeoff_m"]):
        tags["above_takeoff_m"] = xmp.number("Camera:AboveGroundAltitude")
    if math.isnan(tags["amsl_m"]):
        tags["amsl_m"] = xmp.number("drone-skydio:AbsoluteAltitude")
    tags["sigma_m"] = xmp.number("Camera:GPSXYAccuracy")
    if _dji(xmp, "RtkFlag") > 0:
        tags["sigma_m"] = max(_dji(xmp, "RtkStdLon"), _dji(xmp, "RtkStdLat"))
    if _dji(xmp, "RtkFlag") in RTK_FLAGS:
        tags["rtk_height_sigma_m"] = _dji(xmp, "RtkStdHgt")
    if xmp.tags.get("drone-dji:LRFStatus", "Normal") == "Normal":
        tags["range_m"] = _dji(xmp, "LRFTargetDistance") or math.nan
    return tags


def _camera_angles(xmp: Xmp, camera_name: str) -> list[float]:
    """Heading, pitch and roll, by whichever maker's tags are there."""
    skydio = xmp.inside("drone-skydio:CameraOrientationNED")
    for angles in (
        [_dji(xmp, f"Gimbal{angle}Degree") for angle in ANGLES],
        [xmp.number(f"drone-parrot:Camera{angle}Degree") for angle in ANGLES],
        [skydio.number(f"drone-skydio:{angle}") for angle in ANGLES],
    ):
        if math.isfinite(angles[1]):
            return angles
    angles = [xmp.number(f"Camera:{angle}") for angle in ANGLES]
    # Pix4D's tags count pitch from straight down. Some Autels count it from the horizon instead.
    from_horizon = "XL715" in camera_name or ("autel" in camera_name.lower() and angles[1] < -5)
    if from_horizon or not np.isfinite(angles).all():
        return angles if from_horizon else [math.nan] * 3
    camera = Rotation.from_euler("ZYX", [angles, [0, -90, 0]], degrees=True)
    with warnings.catch_warnings():  # Straight down, any split of heading and roll is right.
        warnings.simplefilter("ignore")
        return (camera[0] * camera[1]).as_euler("ZYX", degrees=True).tolist()


def _dji_lens(xmp: Xmp, size_wh: Size, taken_wh: tuple[Any, Any]) -> Lens | None:
    """DewarpData is fx, fy, the optical centre from the picture's middle, and OpenCV's distortion.

    It is for the whole sensor, of which the picture may be a reduced copy or a crop.
    """
    data = xmp.numbers("drone-dji:DewarpDataK6") or xmp.numbers("drone-dji:DewarpData")
    if len(data) not in (9, 12) or min(data[:2]) <= 0 or _dji(xmp, "DewarpFlag") == 1:
        return None
    sensor_wh = 2 * np.array([_dji(xmp, f"CalibratedOpticalCenter{axis}") for axis in "XY"])
    if not (sensor_wh > 0).all():
        sensor_wh = np.array(taken_wh, float)
    scale = float(np.max(size_wh / sensor_wh))
    fx, fy, x, y = (scale * value for value in data[:4])
    # With a reduced copy's size for the sensor's, the lens would come out several times too long.
    if not 0.3 < fx / max(size_wh) < 2 and math.isnan(_dji(xmp, "CalibratedOpticalCenterX")):
        return None
    return Lens(size_wh, (fx, fy), (size_wh[0] / 2 + x, size_wh[1] / 2 + y), tuple(data[4:]))
