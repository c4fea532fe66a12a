"""Reads what the settings name: the lens, the elevation model and the exclusion zones."""

from pathlib import Path
from typing import TYPE_CHECKING

from fire_tracking.inputs.calibration import read_calibration
from fire_tracking.inputs.zone_files import read_zones
from fire_tracking.mapping.mapper import Surroundings
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.pose.settings import PoseSettings
from fire_tracking.settings import Settings

if TYPE_CHECKING:
    from fire_tracking.inputs.dem import Dem


def pose_buffer(settings: PoseSettings, live: bool) -> PoseBuffer:
    path = settings.calibration
    return PoseBuffer(settings, live, read_calibration(Path(path).expanduser()) if path else None)


def elevation(settings: Settings) -> "Dem | None":
    if not settings.ground.dem:
        return None
    from fire_tracking.inputs.dem import Dem  # GDAL is slow to load.

    return Dem(Path(settings.ground.dem).expanduser(), settings.pose.geoid_m)


def surroundings(settings: Settings) -> Surroundings:
    zones = settings.targets.exclusions
    return Surroundings(elevation(settings), read_zones(Path(zones).expanduser()) if zones else [])
