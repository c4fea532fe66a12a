"""A flight log in common terms."""

import math
import re
from dataclasses import dataclass, fields
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_tracking.columns import Columns

# A row's values, by the names of FlightLog's columns.
Row = dict[str, Any]
# Positions nearer than this to 0, 0 mean that there was no fix.
NULL_ISLAND_DEG = 1e-4
# The aircraft is on the ground while it is this near its take-off level.
ON_GROUND_M = 3.0


@dataclass
class FlightLog(Columns):
    """NaN where a row does not say."""

    time_s: Floats
    # The camera's own clock, in seconds from 1970, in whatever time zone it was set to.
    clock_s: Floats
    latitude: Floats
    longitude: Floats
    # The horizontal error that the log states, or that its rounding causes.
    sigma_m: Floats
    above_takeoff_m: Floats
    amsl_m: Floats
    # The error of a height from RTK, which is above the ellipsoid, not the sea.
    rtk_height_sigma_m: Floats
    # A height whose reference the log does not give.
    altitude_m: Floats
    home_latitude: Floats
    home_longitude: Floats
    camera_heading: Floats
    camera_pitch: Floats
    camera_roll: Floats
    # The aircraft's own.
    heading: Floats
    # Set where those two headings disagree.
    heading_sigma_deg: Floats
    # From a laser along the camera's axis.
    range_m: Floats
    focal_35mm: Floats
    zoom: Floats
    # 1 for a photograph.
    photograph: Floats
    # The maker's calibration as a Lens, or None.
    lens: NDArray[np.object_]

    @classmethod
    def of(cls, path: Path, rows: list[Row], holds: str) -> "FlightLog":
        """The rows that have a fix, in order of time. `holds` says what the file has if none
        has.
        """
        numbers = (f.name for f in fields(cls) if f.name != "lens")
        log = cls(
            *(np.array([row.get(name, math.nan) for row in rows], float) for name in numbers),
            np.array([row.get("lens") for row in rows], object),  # type: ignore[call-arg]
        )
        fixed = (
            (np.abs(log.latitude) <= 90)
            & (np.abs(log.longitude) <= 180)
            & (np.abs(log.time_s) < 1e7)
        )
        fixed &= np.hypot(log.latitude, log.longitude) > NULL_ISLAND_DEG
        if not fixed.any():
            unfixed = np.isfinite(log.latitude).any()
            raise InputError(
                f"{path}: holds {'positions without a GNSS fix' if unfixed else holds}"
            )
        return log[fixed].in_order()

    def in_order(self) -> "FlightLog":
        return self[np.argsort(self.time_s, kind="stable")]

    @property
    def lonlat(self) -> Floats:
        return np.column_stack([self.longitude, self.latitude])

    @property
    def takeoff_amsl_m(self) -> float:
        return median_known(self.amsl_m - self.above_takeoff_m)


def clock_from_digits(text: str) -> float:
    """Seconds from 1970, or NaN, for a date and time as cameras write them, year first."""
    try:
        moment = datetime.strptime(re.sub(r"\D", "", text)[:14], "%Y%m%d%H%M%S")
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=timezone.utc).timestamp()


def median_known(values: Floats) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else math.nan
