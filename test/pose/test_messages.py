"""What images and autopilots send, as plain objects with the messages' fields."""

import math
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest

from fire_perception.errors import InputError
from fire_perception.messages import pixels_of
from fire_tracking.geometry.terrain import relief_at
from fire_tracking.pose import px4
from fire_tracking.pose.buffer import NoPoseError, PoseBuffer, PoseState
from fire_tracking.pose.settings import PoseSettings
from fire_tracking.pose.topics import pose_topics
from helpers import ns

COLOUR = (40, 120, 230)
BGR = np.full((4, 6, 3), COLOUR, np.uint8)
Y, U, V = cv2.cvtColor(BGR, cv2.COLOR_BGR2YUV_I420).ravel()[[0, 24, 30]]
B, G, R = COLOUR
ENCODED = {
    "bgr8": BGR,
    "rgb8": BGR[..., ::-1],
    "bgra8": np.full((4, 6, 4), (*COLOUR, 7)),
    "rgba8": np.full((4, 6, 4), (R, G, B, 7)),
    "8UC3": BGR,
    "bayer_rggb8": np.tile([[R, G], [G, B]], (2, 3)),
    "bayer_gbrg8": np.tile([[G, B], [R, G]], (2, 3)),
    "yuv422_yuy2": np.tile([Y, U, Y, V], (4, 3)),
    "yuv422": np.tile([U, Y, V, Y], (4, 3)),
    "nv12": np.vstack([np.full((4, 6), Y), np.tile([U, V], (2, 3))]),
}


def image(encoding, rows, padding=0, width=6):
    rows = np.pad(
        np.asarray(rows, np.uint8).reshape(len(rows), -1),
        ((0, 0), (0, padding)),
        constant_values=99,
    )
    return Message(
        encoding=encoding,
        width=width,
        height=4,
        step=rows.shape[1],
        is_bigendian=0,
        data=rows.tobytes(),
    )


@pytest.mark.parametrize("padding", [0, 1, 10])
@pytest.mark.parametrize("encoding", ENCODED)
def test_every_encoding_gives_the_same_colour(encoding, padding):
    assert pixels_of(image(encoding, ENCODED[encoding], padding)) == pytest.approx(BGR, abs=2)


def test_padded_rows_are_not_sheared():
    pixels = np.arange(60).reshape(4, 5, 3)
    assert pixels_of(image("bgr8", pixels, 1, width=5)).tolist() == pixels.tolist()
    assert (
        pixels_of(image("mono8", pixels[..., 0], 3, width=5))[..., 2].tolist()
        == pixels[..., 0].tolist()
    )


@pytest.mark.parametrize(
    "message",
    [
        image("bgr8", BGR[:2]),
        image("32FC1", np.zeros((4, 24))),
        image("hsv", BGR),
        image("bgr8", BGR, width=10**9),
        Message(format="jpeg", data=b"nothing"),
    ],
)
def test_an_image_that_cannot_be_read_is_an_error(message):
    with pytest.raises(InputError):
        pixels_of(message)


def position(time_s=1, **changes):
    fields = dict(
        x=0.0,
        y=0.0,
        z=-50.0,
        vx=0,
        vy=0,
        vz=0,
        heading=0,
        eph=0.5,
        ref_lat=47.0,
        ref_lon=8.0,
        ref_alt=550.0,
        dist_bottom=5.0,
    )
    fields |= dict(
        xy_valid=True,
        z_valid=True,
        xy_global=True,
        z_global=True,
        dist_bottom_valid=False,
        dead_reckoning=False,
    )
    fields |= dict(
        xy_reset_counter=0,
        z_reset_counter=0,
        heading_reset_counter=0,
        dist_bottom_sensor_bitfield=0,
    )
    return Message(
        timestamp=round(time_s * 1e6) + 9000,
        timestamp_sample=round(time_s * 1e6),
        **fields | changes,
    )


def turned(heading_deg, pitch_deg=0):
    """FRD to NED, as w, x, y, z."""
    h, p = math.radians(heading_deg) / 2, math.radians(pitch_deg) / 2
    return [
        math.cos(h) * math.cos(p),
        -math.sin(h) * math.sin(p),
        math.cos(h) * math.sin(p),
        math.sin(h) * math.cos(p),
    ]


def autopilot(body=(0, 0), **settings):
    reader = px4.Px4Poses(
        PoseBuffer(PoseSettings(hfov_deg=70, pitch_deg=-45, **settings), live=True)
    )
    reader.vehicle_attitude(
        Message(timestamp=10**6, timestamp_sample=10**6, q=turned(*body), quat_reset_counter=0)
    )
    return reader


def test_heights_are_above_sea_level_all_the_way():
    reader = autopilot()
    reader.vehicle_local_position(position(x=30.0, y=10.0))
    pose = reader.poses.at(ns(1), (16, 9))
    relief = relief_at(lambda lonlat: np.full(len(lonlat), 500.0), pose.fix.origin, 1)
    sight = pose.map_from_optical[:, 2]
    target = pose.position + sight * relief.ranges(pose.position, sight[None], 1000)[0]
    assert (*target[:2], pose.fix.origin.to_amsl(target[2])) == pytest.approx((10, 130, 500))


@pytest.mark.parametrize("changes", [{"xy_valid": False}, {"z_valid": False}, {"x": math.nan}])
def test_a_finite_position_is_not_used_unless_it_is_valid(changes):
    reader = autopilot()
    reader.vehicle_local_position(position(**changes))
    with pytest.raises(NoPoseError, match="no position"):
        reader.poses.at(ns(1), (16, 9))


def test_a_reset_counter_that_wraps_is_still_a_reset():
    reader = autopilot()
    reader.vehicle_local_position(position(0.99, heading_reset_counter=255))
    reader.vehicle_local_position(position(1.01, heading_reset_counter=0))
    with pytest.raises(NoPoseError) as refusal:
        reader.poses.at(ns(1), (16, 9))
    assert refusal.value.state == PoseState.RESET


def test_only_a_range_finders_distance_is_a_height_above_ground():
    heights = [
        px4.LocalPositions()
        .read(position(dist_bottom_valid=True, dist_bottom_sensor_bitfield=bits))
        .fix.above_ground_m
        for bits in (1, 2)
    ]
    assert heights == pytest.approx([5, math.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("flags", "delta_yaw", "heading_deg"),
    [(64, 0, 30), (16, 0, 30), (0, 0, 120), (32, math.nan, 120), (32 | 16, 0, 120)],
)
def test_a_gimbals_yaw_is_from_north_or_from_the_heading_alone(flags, delta_yaw, heading_deg):
    reader = autopilot(body=(90, 20), gimbal=True)
    reader.vehicle_local_position(position())
    reader.gimbal_device_attitude_status(
        Message(
            timestamp=10**6,
            q=turned(30, -60),
            device_flags=flags,
            failure_flags=0,
            delta_yaw=delta_yaw,
        )
    )
    east, north, up = reader.poses.at(ns(1), (16, 9)).map_from_optical[:, 2]
    assert np.degrees([math.atan2(east, north), math.asin(up)]) == pytest.approx((heading_deg, -60))


@pytest.mark.parametrize(
    ("version", "namespace", "suffixes", "name"),
    [
        (None, "", True, "fmu/out/x"),
        (0, "", True, "fmu/out/x"),
        (4, "px4_1", True, "/px4_1/fmu/out/x_v4"),
        (1, "/", False, "/fmu/out/x"),
    ],
)
def test_topic_names_follow_the_messages_version(version, namespace, suffixes, name):
    kind = type("X", (), {} if version is None else {"MESSAGE_VERSION": version})
    assert px4.topic_name(namespace, "out", "x", kind, suffixes) == name


@pytest.mark.parametrize(
    ("geoid_m", "topic", "amsl_m"), [(None, "", None), (30, "", 500), (30, "/ap/navsat", 530)]
)
def test_a_fix_places_the_origin_and_its_ellipsoid_height_is_not_taken_for_sea_level(
    geoid_m, topic, amsl_m
):
    reader, header = (
        pose_topics(PoseBuffer(PoseSettings(geoid_m=geoid_m), live=True), topic)[-1].read.__self__,
        Message(stamp=Message(sec=1, nanosec=0)),
    )
    reader.pose(
        Message(
            header=header,
            pose=Message(
                position=Message(x=0, y=111.195, z=100), orientation=Message(x=0, y=0, z=0, w=1)
            ),
        )
    )
    reader.gps_fix(
        Message(
            header=header, status=Message(status=0), latitude=47.001, longitude=8.0, altitude=630.0
        )
    )
    origin = reader.fix.origin
    assert (origin.latitude_deg, origin.longitude_deg, origin.amsl_m) == pytest.approx(
        (47, 8, amsl_m)
    )
