"""PX4's own flight logs."""

import contextlib
import io
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from pyulog import ULog

from fire_perception.errors import InputError, one_line
from fire_tracking.geometry.frames import Origin
from fire_tracking.pose.buffer import Fix, PoseBuffer
from fire_tracking.pose.px4 import Px4Poses
from fire_tracking.pose.topics import PX4_TOPICS

GNSS_TOPIC, FIX_3D = "vehicle_gps_position", 3
NO_GIMBAL = (
    "The log has no gimbal attitude, so nothing is located. PX4 logs "
    "gimbal_device_attitude_status only if etc/logging/logger_topics.txt on its SD card lists it."
)
# What older logs lack.
DEFAULTS = dict.fromkeys(
    (
        "xy_reset_counter",
        "z_reset_counter",
        "heading_reset_counter",
        "quat_reset_counter",
        "heading",
        "failure_flags",
    ),
    0,
)


def fill_from_ulog(poses: PoseBuffer, path: Path, offset_s: float) -> list[str]:
    """Time counts from the start of the log. Gives notes on what it lacks."""
    try:
        with path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):
            log = ULog(file, [*PX4_TOPICS, GNSS_TOPIC])
    except OSError:
        raise
    except Exception as error:  # pyulog raises whatever its parsing trips over.
        raise InputError(f"{path}: not a ULog that can be read: {one_line(error)}") from None
    topics = {data.name: data.data for data in log.data_list if data.multi_id == 0}
    reader, zero_us = Px4Poses(poses), log.start_timestamp + round(offset_s * 1e6)
    for name in PX4_TOPICS:
        for row in _rows(topics.get(name, {}), zero_us):
            getattr(reader, name)(row)
    if not poses.positions.samples and _fill_from_gnss(
        poses, _rows(topics.get(GNSS_TOPIC, {}), zero_us)
    ):
        return ["The estimator never had a position, so the raw GNSS fixes were used."]
    if not poses.positions.samples:
        held = (
            "attitude but no valid position"
            if poses.attitudes.samples
            else "no position or attitude"
        )
        raise InputError(f"{path}: holds {held}")
    if poses.on_gimbal and not poses.gimbals.samples:
        return [NO_GIMBAL]
    if not any(fix.origin for _, fix in poses.positions.samples):
        return ["The log has no geographic origin, so positions are local and no map is written."]
    return []


def _fill_from_gnss(poses: PoseBuffer, rows: list[SimpleNamespace]) -> bool:
    origin = None
    for row in (row for row in rows if row.fix_type >= FIX_3D):
        # Before PX4 1.15 these were scaled integers.
        if hasattr(row, "lat"):
            longitude, latitude, amsl_m = row.lon / 1e7, row.lat / 1e7, row.alt / 1e3
        else:
            longitude, latitude, amsl_m = row.longitude_deg, row.latitude_deg, row.altitude_msl_m
        origin = origin or Origin(latitude, longitude, amsl_m, on_ground=True)
        position = np.append(
            origin.to_map(np.array([longitude, latitude])), amsl_m - origin.to_amsl(0)
        )
        poses.positions.add(1000 * row.timestamp, position, Fix(origin, sigma_m=row.eph))
    return origin is not None


def _rows(columns: dict[str, Any], zero_us: int) -> list[SimpleNamespace]:
    if not columns:
        return []
    values = {name: column.tolist() for name, column in columns.items() if "[" not in name}
    sampled = columns.get("timestamp_sample", columns["timestamp"])
    values["timestamp"] = (
        np.where(sampled > 0, sampled, columns["timestamp"]).astype(np.int64) - zero_us
    ).tolist()
    values.pop("timestamp_sample", None)
    if "q[0]" in columns:
        values["q"] = np.column_stack([columns[f"q[{i}]"] for i in range(4)]).tolist()
    rows = zip(*values.values(), strict=True)
    return [SimpleNamespace(**DEFAULTS | dict(zip(values, row, strict=True))) for row in rows]
