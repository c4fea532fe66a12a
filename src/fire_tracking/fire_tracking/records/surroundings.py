"""Reads what the settings name: the lens, the elevation model and the exclusion zones."""

from pathlib import Path

import shapely

from fire_perception.errors import InputError, one_line
from fire_perception.text import read_text
from fire_tracking.ground.ground import Surroundings
from fire_tracking.ground.pose import PoseBuffer
from fire_tracking.ground.settings import PoseSettings
from fire_tracking.ground.terrain import Elevation
from fire_tracking.records.calibration import read_calibration
from fire_tracking.settings import Settings


def pose_buffer(settings: PoseSettings, live: bool) -> PoseBuffer:
    path = settings.calibration
    return PoseBuffer(settings, live, read_calibration(Path(path).expanduser()) if path else None)


def elevation(settings: Settings) -> Elevation | None:
    if not settings.ground.dem:
        return None
    from fire_tracking.records.dem import Dem  # GDAL is slow to load.

    return Dem(Path(settings.ground.dem).expanduser())


def surroundings(settings: Settings) -> Surroundings:
    zones = settings.targets.exclusions
    return Surroundings(
        elevation(settings), _exclusions(Path(zones).expanduser()) if zones else None
    )


def _exclusions(path: Path) -> shapely.Geometry:
    try:
        shapes = shapely.from_geojson(read_text(path))
    except shapely.errors.GEOSException as error:
        raise InputError(f"{path}: not GeoJSON: {one_line(error)[:100]}") from None
    zones = shapely.make_valid(shapes)
    if not zones.area:
        raise InputError(f"{path}: holds no polygon")
    if (abs(shapely.get_coordinates(zones)) > (360, 90)).any():
        raise InputError(f"{path}: its coordinates are not longitude and latitude")
    return zones
