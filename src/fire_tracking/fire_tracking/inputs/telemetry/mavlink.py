"""ArduPilot's own logs, and the MAVLink telemetry logs that ground stations keep."""

import contextlib
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from pymavlink import DFReader
from pymavlink.dialects.v20 import common as mavlink

from fire_perception.errors import InputError, one_line
from fire_perception.frame import NS_PER_S
from fire_tracking.geometry import frames
from fire_tracking.inputs.telemetry.fill import fill_positions
from fire_tracking.inputs.telemetry.flight_log import FlightLog, Row
from fire_tracking.pose.buffer import Fix, GimbalFrame, PoseBuffer
from fire_tracking.pose.px4 import Px4Poses

if TYPE_CHECKING:
    from fire_tracking.inputs.dem import Dem

DATAFLASH_MARK, HOME_ORIGIN = b"\xa3\x95", 1
NO_GIMBAL = "The log has no gimbal attitude, so nothing is located."
# A packet follows its time in microseconds from 1970, which as eight bytes begins like this.
_PACKET = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", re.DOTALL)
WANTED_IDS = (
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_HOME_POSITION,
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS,
    mavlink.MAVLINK_MSG_ID_MOUNT_ORIENTATION,
)
# The radio delays no packet by this much, so the autopilot must have restarted.
RESTART_S = 10.0


@dataclass
class _Reader:
    """Gathers positions, and puts attitudes straight into the buffer."""

    poses: PoseBuffer
    offset_s: float
    rows: list[Row] = field(default_factory=list)
    home: Row = field(default_factory=dict)

    def stamp_ns(self, time_s: float) -> int:
        return round((time_s - self.offset_s) * NS_PER_S)

    def position(self, time_s: float, *values: float) -> None:
        names = ("latitude", "longitude", "amsl_m", "above_takeoff_m")
        row = dict(zip(names, values, strict=True))
        self.rows.append(row | self.home | {"time_s": time_s - self.offset_s})

    def attitude(self, time_s: float, *heading_pitch_roll_deg: float) -> None:
        if np.isfinite(heading_pitch_roll_deg).all():
            attitude = frames.attitude_from_angles(*heading_pitch_roll_deg)
            self.poses.attitudes.add(self.stamp_ns(time_s), attitude)

    def mount(self, time_s: float, heading: float, yaw: float, pitch: float, roll: float) -> None:
        """Degrees: `heading` from north or, if that is NaN, `yaw` from the nose."""
        if math.isfinite(heading + pitch + roll):
            attitude = frames.attitude_from_angles(heading, pitch, roll)
            self.poses.gimbals.add(self.stamp_ns(time_s), attitude)
        elif math.isfinite(yaw + pitch + roll):
            attitude = frames.mounting(yaw, pitch, roll).as_quat()
            fix = Fix(gimbal_frame=GimbalFrame.HEADING)
            self.poses.gimbals.add(self.stamp_ns(time_s), attitude, fix)


def fill_from_mavlink(
    poses: PoseBuffer, path: Path, offset_s: float, dem: "Dem | None" = None
) -> list[str]:
    """From a `.bin` or a `.tlog`, with time from the start of the log. Gives notes."""
    reader = _Reader(poses, offset_s)
    (_read_tlog if path.suffix.lower() == ".tlog" else _read_dataflash)(path, reader)
    poses.on_gimbal = False  # The rows of positions hold no angles, and need none.
    notes = fill_positions(poses, FlightLog.of(path, reader.rows, "no positions"), dem)
    told_fixed = poses.settings.pitch_deg is not None
    poses.on_gimbal = poses.settings.gimbal or bool(poses.gimbals.samples and not told_fixed)
    return [*notes, NO_GIMBAL] if poses.on_gimbal and not poses.gimbals.samples else notes


def _read_dataflash(path: Path, reader: _Reader) -> None:
    with path.open("rb") as file:
        if file.read(2) != DATAFLASH_MARK:
            raise InputError(f"{path}: not an ArduPilot log")
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            log, start_s = DFReader.DFReader_binary(str(path), zero_time_base=True), None
            # Firmware from before 2015 logs only the raw fix.
            kinds = ["POS" if "POS" in log.name_to_id else "GPS", "ATT", "MNT", "ORGN"]
            with log.filehandle:
                while message := log.recv_match(type=kinds):
                    fields = message.to_dict()
                    time_us = fields.get("TimeUS") or 1e3 * fields.get("T", fields.get("TimeMS", 0))
                    start_s = start_s or time_us / 1e6
                    _take_dataflash(message, time_us / 1e6 - start_s, reader)
    except OSError:
        raise
    except Exception as error:  # pymavlink raises whatever its parsing trips over.
        raise InputError(f"{path}: not a log that can be read: {one_line(error)}") from None


def _take_dataflash(message: Any, time_s: float, reader: _Reader) -> None:
    kind = message.get_type()
    if kind == "POS" or (kind == "GPS" and message.Status >= mavlink.GPS_FIX_TYPE_3D_FIX):
        above_m = getattr(message, "RelHomeAlt", getattr(message, "RelAlt", math.nan))
        reader.position(time_s, message.Lat, message.Lng, message.Alt, above_m)
    elif kind == "ATT":
        reader.attitude(time_s, message.Yaw, message.Pitch, message.Roll)
    elif kind == "MNT" and message.I == 0:
        reader.mount(time_s, message.YawE, message.YawB, message.Pitch, message.Roll)
    elif kind == "ORGN" and message.Type == HOME_ORIGIN:
        reader.home = {"home_latitude": message.Lat, "home_longitude": message.Lng}


def _read_tlog(path: Path, reader: _Reader) -> None:
    packets = list(_packets(path.read_bytes()))
    systems = {m.get_srcSystem() for _, m in packets if m.get_type() == "ATTITUDE"}
    if len(systems) > 1:
        raise InputError(f"{path}: holds several aircraft, with system ids {sorted(systems)}")
    gimbal, boot_s = Px4Poses(reader.poses), math.inf
    # A gimbal's report is read against the aircraft's attitude on both sides of it.
    packets.sort(key=lambda packet: packet[1].get_type() == "GIMBAL_DEVICE_ATTITUDE_STATUS")
    for time_s, message in packets:
        kind = message.get_type()
        if kind in ("GLOBAL_POSITION_INT", "ATTITUDE"):
            # The autopilot's own clock is free of the radio's varying delay.
            since_boot_s = message.time_boot_ms / 1e3
            if not 0 <= time_s - since_boot_s - boot_s < RESTART_S:
                boot_s = time_s - since_boot_s
            time_s = boot_s + since_boot_s
        if kind == "GLOBAL_POSITION_INT":
            heights_m = message.alt / 1e3, message.relative_alt / 1e3
            reader.position(time_s, message.lat / 1e7, message.lon / 1e7, *heights_m)
        elif kind == "HOME_POSITION":
            latitude, longitude = message.latitude / 1e7, message.longitude / 1e7
            reader.home = {"home_latitude": latitude, "home_longitude": longitude}
        elif kind == "ATTITUDE":
            reader.attitude(time_s, *np.degrees([message.yaw, message.pitch, message.roll]))
        elif kind == "MOUNT_ORIENTATION":
            heading = message.yaw_absolute or math.nan  # Older senders leave it at zero.
            reader.mount(time_s, heading, message.yaw, message.pitch, message.roll)
        else:
            status = SimpleNamespace(
                timestamp=reader.stamp_ns(time_s) // 1000,
                q=message.q,
                device_flags=message.flags,
                failure_flags=message.failure_flags,
            )
            gimbal.gimbal_device_attitude_status(status)


def _packets(data: bytes) -> Iterator[tuple[float, Any]]:
    """The wanted messages, with their seconds from the first packet.

    pymavlink's own reader decodes every message, and switches the whole process's dialect.
    """
    decoder, at, start_us = mavlink.MAVLink(None), 0, None
    while found := _PACKET.search(data, at, len(data) - 9):
        begin = found.end() - 1
        head = data[begin : begin + 10]
        if head[0] == mavlink.PROTOCOL_MARKER_V1:
            size, message_id = 8 + head[1], head[5]
        else:
            size, message_id = 12 + head[1] + 13 * (head[2] & 1), int.from_bytes(head[7:], "little")
        time_us, at = int.from_bytes(found[0][:8], "big"), begin + size
        start_us = start_us or time_us
        if message_id in WANTED_IDS:
            try:
                yield (time_us - start_us) / 1e6, decoder.decode(bytearray(data[begin:at]))
            except mavlink.MAVError:
                at = begin
