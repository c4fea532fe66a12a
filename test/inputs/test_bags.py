import json
import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import yaml
from made_up import opened
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Writer

from fire_perception.messages import COMPRESSED_IMAGE, header_message, image_message
from fire_tracking.inputs.bag_reader import Bag
from fire_tracking.outputs.bag_writer import BagWriter, make, typestore
from helpers import features, metres_between, ns, rows, shared, summary, texture


def test_a_converted_sequence_gives_the_same_tracks_fires_and_scores(firetrack, sequence):
    firetrack("convert", sequence, "--out", "bag")
    firetrack("run", sequence, "--out", "a", "--bag")
    firetrack("run", "bag", "--out", "b")
    firetrack("run", "a/results_bag", "--out", "c")
    assert Path("a/tracks.txt").read_text() == Path("b/tracks.txt").read_text()
    direct, converted, replayed = (
        [f["geometry"]["coordinates"] for f in features(f"{run}/fires.geojson", "fire")]
        for run in "abc"
    )
    assert max(map(metres_between, direct, converted)) < 0.5
    assert sum(min(metres_between(place, other) for other in replayed) < 3 for place in direct) >= 3
    scores = [
        json.loads(firetrack("eval", truth, "a", "--json").out)["HOTA"]
        for truth in (sequence, "bag")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    # What Humble's rosbag2 needs: sqlite3, and QoS stored as text.
    about = yaml.safe_load(Path("bag/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert about["storage_identifier"] == "sqlite3"
    assert all(
        isinstance(t["topic_metadata"]["offered_qos_profiles"], str)
        for t in about["topics_with_message_count"]
    )
    stored = [decode() for *_, decode in Bag(Path("a/results_bag")).raw({"/fire/tracks"})]
    assert sum(t.kind == 1 and t.state != 3 for message in stored for t in message.tracks) == len(
        rows("a/tracks.txt")
    )


def bag_of(path, topics=("/cam/image",), mcap=True, frames=6):
    bag = BagWriter(Path(path), mcap)
    for n in range(frames):
        for topic in topics:
            bag.write(
                topic,
                ns(1 + n / 10),
                image_message(
                    make, header_message(make, ns(1 + n / 10), "cam"), texture(160, 120, n)
                ),
            )
    bag.close()
    return Path(path)


def test_px4_topics_without_definitions_are_noted_and_the_pictures_still_read(firetrack):
    bag = BagWriter(Path("bag"), mcap=False)
    header = header_message(make, ns(1), "cam")
    bag.write("/image", ns(1), image_message(make, header, texture(160, 120)))
    kind = "px4_msgs/msg/VehicleAttitude"
    attitude = bag.bag.add_connection(
        "/fmu/out/vehicle_attitude", kind, msgdef="", rihs01="RIHS01_0"
    )
    bag.bag.write(attitude, ns(1), bytes(40))
    bag.close()
    with closing(sqlite3.connect("bag/bag.db3")) as database, database:
        database.execute("DELETE FROM message_definitions")
    assert "does not define its type" in firetrack("run", "bag").out


def test_several_image_topics_are_listed_and_one_can_be_chosen(firetrack):
    bag_of("bag", ("/left/image", "/right/image"))
    firetrack("run", "bag", ok=False).refused("camera.topic", "/left/image", "/right/image")
    firetrack("run", "bag", "--set", "camera.topic=right/image")
    assert summary("out/bag")["frames"] == 6


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_compressed_bag(firetrack, mode):
    writer = Writer("bag", version=9)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/image", "sensor_msgs/msg/Image", typestore=typestore())
        message = image_message(make, header_message(make, 5, "cam"), texture(160, 120))
        writer.write(connection, 5, typestore().serialize_cdr(message, connection.msgtype))
    firetrack("run", "bag")
    assert summary("out/bag")["frames"] == 1


@pytest.mark.parametrize(("mcap", "cure"), [(True, "mcap recover"), (False, ".recover")])
def test_a_bag_left_by_power_loss_names_the_recovery_command(firetrack, mcap, cure):
    (bag_of("bag", mcap=mcap) / "metadata.yaml").unlink()
    (data,) = Path("bag").iterdir()
    firetrack("run", "bag", "--out", "whole")
    data.write_bytes(data.read_bytes()[: data.stat().st_size * 9 // 10])
    firetrack("run", "bag", ok=False).refused(data.name, cure)


def test_a_recording_whose_last_part_is_torn_keeps_the_others(firetrack):
    for part in (1, 2, 3):
        bag_of(f"flight/part_{part}")
    Path("flight/part_3/metadata.yaml").unlink()
    Path("flight/part_3/part_3.mcap").write_bytes(b"\x89MCAP0\r\n")
    firetrack("run", "flight", ok=False).refused("part_3")
    assert summary("out/flight")["frames"] == 12


@pytest.mark.parametrize(
    ("name", "frames"), [("ros1/aruco_marker.bag", 1), ("ros2/images_sqlite3", 3)]
)
def test_real_bags_with_pictures(firetrack, name, frames):
    firetrack("run", shared(f"files/{name}"), "--out", "o")
    assert summary("o")["frames"] == frames


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("ros1/turtlesim_bz2.bag", "Pose"),
        ("ros1/turtlesim_lz4.bag", "Pose"),
        ("ros2/talker_sqlite3", "String"),
        ("ros2/talker_mcap", "String"),
        ("ros2/many_types_mcap", "image"),
    ],
)
def test_real_bags_without_pictures_say_what_they_hold(firetrack, name, holds):
    firetrack("run", shared(f"files/{name}"), ok=False).refused(name, holds)


@pytest.mark.parametrize(("encoder", "form"), [("libx264", "h264"), ("libx265", "H.265")])
def test_a_bag_of_video_packets_is_read_from_its_first_key_frame(tmp_path, encoder, form):
    codec = av.CodecContext.create(encoder, "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 48, "yuv420p", Fraction(1, 10)
    exact = "keyint=5:min-keyint=5:scenecut=0:open-gop=0:bframes=2:repeat-headers=1"
    codec.options = {f"{encoder[3:]}-params": exact + ":log-level=none" * (form == "H.265")}
    packets = []
    for n in range(15):
        frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 15 * n, np.uint8), "bgr24")
        frame.pts = n
        packets += codec.encode(frame)
    bag = BagWriter(tmp_path / "bag", True)
    for n, packet in enumerate([*packets, *codec.encode()][2:]):
        header, data = (
            header_message(make, ns(1 + packet.pts), "c"),
            np.frombuffer(packet, np.uint8),
        )
        bag.write(
            "/c/h264", ns(1 + n), make(COMPRESSED_IMAGE, header=header, format=form, data=data)
        )
    bag.close()
    frames = list(opened(tmp_path / "bag").frames)
    assert [frame.stamp_ns for frame in frames] == [ns(1 + n) for n in range(5, 15)]
    levels = [frame.picture.bgr((64, 48)).mean() for frame in frames]
    assert levels == pytest.approx(15 * np.arange(5, 15), abs=5)


@pytest.mark.parametrize(
    ("topic", "focal_px"), [("/c/image_raw", 400), ("/c/image_rect_color/compressed", 300)]
)
def test_a_rectified_topic_has_the_projection_matrix_and_no_distortion(tmp_path, topic, focal_px):
    (tmp_path / "c.yaml").write_text(
        "image_width: 160\nimage_height: 120\n"
        "camera_matrix: {data: [400, 0, 80, 0, 400, 60, 0, 0, 1]}\n"
        "distortion_coefficients: {data: [-0.2, 0, 0, 0, 0]}\n"
        "projection_matrix: {data: [300, 0, 80, 0, 0, 300, 60, 0, 0, 0, 1, 0]}\n"
    )
    recording = opened(bag_of(tmp_path / "bag", [topic]), f"pose.calibration={tmp_path}/c.yaml")
    lens = recording.poses.lens_at(0, (160, 120))
    assert (lens.focal_px[0], bool(lens.distortion)) == (focal_px, focal_px == 400)
