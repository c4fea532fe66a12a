"""What aircraft really write in subtitles and logs, and the logs' own cross-checks."""

import math
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import rasterio
from made_up import SITE, cue, cues, on_ground, opened, pose_of
from pymavlink.dialects.v20 import common as mavlink

from fire_perception.errors import InputError
from fire_tracking.inputs.dem import Dem
from fire_tracking.inputs.telemetry.srt import read_srt
from helpers import texture, write_video

EAST = pytest.approx((100, 0), abs=0.2)


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_video("a.mp4", [texture(64, 48)] * 3, fps=1)


AUTEL = "HOME(W: 6.2, S: 44.4) 2026-07-01 10:00:00\nGPS(W: 6.25, S: 44.5, 80.0m)\n"
SUBTITLES = {
    AUTEL + "F.PRY (1.0°, 2.0°, 3.0°), G.PRY (-50.0°, 0.0°, 70.0°)": dict(
        latitude=-44.5, longitude=-6.25, home_latitude=-44.4, altitude_m=80, camera_heading=70
    ),
    "[latitude: 1.0] [longtitude: 2.0] [Drone: Yaw:-62.1, Pitch: 2.7, Roll: 1.6]": dict(
        heading=-62.1, camera_heading=math.nan, camera_pitch=math.nan, camera_roll=math.nan
    ),
    "GPS(149.0251,-20.2533,16) Hb:31.9 Hs:1.9": dict(above_takeoff_m=31.9, sigma_m=3.2),
    "GPS(39.906217,116.391305,69.8) BAROMETER(91.2)": dict(
        latitude=39.906217, above_takeoff_m=91.2
    ),
    "DZOOM 2.000, GPS (6.2500, 44.5000, 19), D=5.2m H=1.5m": dict(zoom=2, above_takeoff_m=1.5),
    "[latitude: 1.0] [longitude: 2.0]\n\n0\n[dzoom_ratio: 17871, delta:0]": dict(zoom=1.7871),
}


@pytest.mark.parametrize("text", SUBTITLES, ids=lambda text: text[:24])
def test_subtitle_spellings(tmp_path, text):
    (tmp_path / "a.srt").write_text(cues(text, text), "utf-8")
    log = read_srt(tmp_path / "a.srt")
    found = {name: getattr(log, name)[1] for name in SUBTITLES[text]}
    assert found == pytest.approx(SUBTITLES[text], abs=0.01, nan_ok=True)


def test_ass_subtitles(tmp_path):
    text = AUTEL.replace("\n", "\\N") + "G.PRY (-50.0°, 0.0°, 70.0°)"
    line = f"[Events]\nDialogue: 0,0:00:01.50,0:00:02.08,Default,,0,0,0,,{text}\n"
    (tmp_path / "a.ass").write_text(line, "utf-8")
    log = read_srt(tmp_path / "a.ass")
    assert (log.time_s[0], log.longitude[0], log.camera_pitch[0]) == (1.5, -6.25, -50)


def test_subtitles_inside_the_video(video):
    Path("text.srt").write_text(cues(cue(rel=90), cue(rel=110)))
    with av.open("b.mkv", "w") as both, av.open(video) as film, av.open("text.srt") as text:
        streams = {part: both.add_stream_from_template(part.streams[0]) for part in (film, text)}
        for part, stream in streams.items():
            for packet in (packet for packet in part.demux() if packet.size):
                packet.stream = stream
                both.mux(packet)
    assert on_ground(pose_of(opened("b.mkv"), 0.5)) == EAST


def test_pixels_that_are_not_square(video):
    with av.open("b.mp4", "w") as file:
        stream = file.add_stream("libx264", 1, width=48, height=36)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(texture(48, 36), "bgr24")))
        file.mux(stream.encode())
    Path("b.srt").write_text(cues(cue()))
    lens = pose_of(opened("b.mp4", "pose.hfov_deg=90"), 0, (48, 36)).lens
    assert lens.focal_px == pytest.approx((24, 32))


def test_a_binary_dji_record_is_told_how_to_convert(firetrack, video):
    Path("DJIFlightRecord.txt").write_bytes(struct.pack("<QHB", 541000, 436, 12) + bytes(99))
    refusal = firetrack("run", video, "--telemetry", "DJIFlightRecord.txt", ok=False)
    refusal.refused("binary DJI flight record", "CSV")


def flight_record(offset_deg, turn_deg=180, takes_off=False, nose_first=True, films=((40, 43),)):
    """It turns to the east, flies there or hovers, and films. The gimbal is `offset_deg` out."""
    lines = ["time,latitude,longitude,rel_alt,compass_heading,gimbal_heading,gimbal_pitch,isVideo"]
    for t in range(45):
        heading = 90 - turn_deg * max(5 - t, 0) / 5
        longitude, latitude = SITE.to_lonlat(np.array([5.0 * max(t - 5, 0) * nose_first, 0]))
        lines.append(
            f"{t},{latitude},{longitude},{0 if takes_off and t < 2 else 100},{heading},"
            f"{heading + offset_deg},-45,{int(any(a <= t <= b for a, b in films))}"
        )
    Path("log.csv").write_text("\n".join(lines))
    return opened("a.mp4", "pose.hfov_deg=70", telemetry="log.csv")


@pytest.mark.parametrize(
    ("flight", "heading_deg", "widened"),
    [
        (dict(offset_deg=1), 91, False),
        (dict(offset_deg=-27, takes_off=True, nose_first=False), 90, False),
        (dict(offset_deg=-165), 90, True),
        (dict(offset_deg=90), 180, True),
        (dict(offset_deg=27, nose_first=False), 117, True),
        (dict(offset_deg=27, turn_deg=0), 117, True),
        (dict(offset_deg=27, turn_deg=0, nose_first=False), 117, False),
    ],
)
def test_the_gimbal_is_checked_against_compass_and_course(video, flight, heading_deg, widened):
    recording = flight_record(**flight)
    pose = pose_of(recording)
    assert math.degrees(math.atan2(*on_ground(pose))) % 360 == pytest.approx(heading_deg)
    other_place_m = 200 * math.sin(math.radians(abs(flight["offset_deg"])) / 2)
    assert (pose.fix.sigma_m > max(other_place_m / 2.45, 10)) == widened
    assert any("compass" in note for note in recording.notes) == (flight["offset_deg"] != 1)


def test_of_several_recordings_the_one_as_long_as_the_video_is_taken(video):
    recording = flight_record(0, films=((0, 10), (25, 28), (30, 44)))
    assert pose_of(recording).position[0] == pytest.approx(100, abs=0.1)


def dataflash(mount):
    def form(number, name, types, labels, code):
        size = 3 + struct.calcsize(f"<{code}")
        texts = (text.encode() for text in (name, types, labels))
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, size, *texts)

    data = form(128, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns", "BB4s16s64s")
    data += form(1, "POS", "QLLff", "TimeUS,Lat,Lng,Alt,RelHomeAlt", "Qiiff")
    data += form(2, "ATT", "Qfff", "TimeUS,Roll,Pitch,Yaw", "Qfff")
    data += form(3, "MNT", "QBffff", "TimeUS,I,Roll,Pitch,YawB,YawE", "QBffff")
    for second in range(6):
        us = 50_000_000 + second * 10**6
        data += b"\xa3\x95\1" + struct.pack("<Qiiff", us, 445000000, 62500000, 700, 25 * second)
        data += b"\xa3\x95\2" + struct.pack("<Qfff", us, 0, -5, 60)
        data += (b"\xa3\x95\3" + struct.pack("<QBffff", us, 0, 0, -45, 30, math.nan)) * mount
    return data


def tlog(mount):
    sender, data = mavlink.MAVLink(None, 1, 1), b""
    # 30° right of the nose and 45° down.
    q = (0.892399, 0.099046, -0.369644, 0.239118)
    for second in range(6):
        ms = 50_000 + 1000 * second
        for message in (
            sender.heartbeat_encode(2, 3, 0, 0, 0),
            sender.global_position_int_encode(
                ms, 445000000, 62500000, 700000, 25000 * second, *[0] * 4
            ),
            sender.attitude_encode(ms, 0, math.radians(-5), math.radians(60), 0, 0, 0),
            *[sender.gimbal_device_attitude_status_encode(0, 0, ms, 44, q, 0, 0, 0, 0)] * mount,
        ):
            delay_us = 300_000 * (second == 4)
            stamp = (1_780_000_000 * 10**6 + second * 10**6 + delay_us).to_bytes(8, "big")
            data += stamp + message.pack(sender, force_mavlink1=message.get_msgId() == 30)
        data += b"noise" * (second == 2)
    return data


@pytest.mark.parametrize("mount", [False, True])
@pytest.mark.parametrize(("name", "written"), [("a.BIN", dataflash), ("a.tlog", tlog)])
def test_ardupilot_and_mavlink_logs(video, name, written, mount):
    Path(name).write_bytes(written(mount)[:-7])
    fixed = () if mount else ("pose.pitch_deg=-40", "pose.yaw_deg=0")
    pose = pose_of(opened(video, "pose.hfov_deg=70", "pose.log_offset_s=4", *fixed, telemetry=name))
    assert on_ground(pose) == (EAST if mount else pytest.approx((86.6, 50), abs=0.2))
    assert pose.fix.origin.to_lonlat(pose.position) == pytest.approx((6.25, 44.5))


@pytest.mark.parametrize("name", ["a.bin", "a.tlog"])
def test_what_is_no_autopilots_log_is_refused(firetrack, video, name):
    Path(name).write_bytes(np.random.default_rng(0).bytes(50_000))
    firetrack("run", video, "--telemetry", name, ok=False).refused(name)


def dem(height, crs="EPSG:4326", corner=(6.2, 44.55), step=0.001, unit=None, **tags):
    place = rasterio.Affine(step, 0, corner[0], 0, -step, corner[1])
    with rasterio.open("dem.tif", "w", "GTiff", 100, 100, 1, crs, place, "float32") as file:
        file.write(np.broadcast_to(height, (100, 100)).astype(np.float32), 1)
        file.update_tags(**tags)
        file.units = [unit] if unit else file.units
    return Path("dem.tif")


@pytest.mark.parametrize(
    "tags",
    [dict(unit="ftUS"), dict(unit="Foot_US"), dict(crs="EPSG:4326+6360"), dict(UNITS="feet")],
)
def test_an_elevation_model_in_feet_however_tagged(video, tags):
    assert Dem(dem(1000, **tags))(np.array([[6.25, 44.5]])) == pytest.approx([304.8])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (dict(height=600, corner=(7.2, 44.55)), "another area"),
        (dict(height=600 / 0.3048), "feet"),
        (dict(height=600, crs="EPSG:2227", step=30), "feet"),
        (dict(height=650, crs="EPSG:4979"), "geoid_m"),
    ],
)
def test_an_elevation_model_that_cannot_be_right_is_refused(video, model, cause):
    Path("a.srt").write_text(cues(cue()))
    with pytest.raises(InputError, match=cause):
        opened(video, f"ground.dem={dem(**model)}")


def test_an_elevation_model_above_the_ellipsoid_is_brought_to_sea_level(video):
    assert Dem(dem(650, "EPSG:4979"), 50)(np.array([[6.25, 44.5]])) == pytest.approx([600])


@pytest.mark.parametrize(("logged_m", "slope_m"), [(450, 0), (600, 0), (610, 10), (350, 10)])
def test_a_barometric_altitude_is_checked_against_the_terrain(video, logged_m, slope_m):
    Path("a.srt").write_text(cues(cue(amsl=logged_m + 100)))
    recording = opened(video, f"ground.dem={dem(600 + slope_m * (np.arange(100) - 49.5))}")
    origin = pose_of(recording).fix.origin
    assert abs(origin.amsl_m - 600) <= 2 * origin.height_sigma_m + 0.01 < 12 * slope_m + 1
    assert any("contradicts" in note for note in recording.notes) == (logged_m < 500)
