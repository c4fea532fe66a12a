import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

from fire_perception.settings import CameraSettings
from fire_perception.sources.address import without_secrets
from fire_perception.sources.decoded import DecodedPicture
from fire_perception.sources.source import open_source
from helpers import features, metres_between, ns, rows, shared, summary, texture, write_video


def frames_of(path):
    return list(open_source(CameraSettings(source=str(path))).frames)


def test_a_video_gives_tracks_a_summary_a_report_and_a_browser_video(firetrack, clip):
    said = firetrack("run", clip, "--video").out
    facts, tracks = summary("out/clip"), rows("out/clip/tracks.txt")
    assert (facts["frames"], facts["complete"]) == (24, True)
    assert facts["backend"] in said
    assert {"read", "detect", "track"} <= facts["stage_ms"].keys()
    assert set(tracks[:, 0]) == set(range(1, 25))
    assert (tracks[:, 7:] == -1).all()
    assert "no flight log" in Path("out/clip/report.html").read_text()
    data = Path("out/clip/video.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open("out/clip/video.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert [frame.time for frame in file.decode(video=0)] == pytest.approx(np.arange(24) / 10)


def test_a_simulated_flight_is_tracked_and_mapped(firetrack, sequence):
    firetrack("run", sequence, "--dem", sequence / "dem.tif", "--out", "o")
    assert json.loads(firetrack("eval", sequence, "o", "--json").out)["HOTA"] > 35
    found = [f["geometry"]["coordinates"] for f in features("o/fires.geojson", "fire")]
    truth = [f["geometry"]["coordinates"] for f in features(sequence / "truth.geojson", "fire")]
    assert sum(min(metres_between(place, other) for other in found) < 10 for place in truth) >= 3
    assert len(features("o/fires.geojson", "flight_path")) == 1
    assert len(Path("o/fires.csv").read_text().splitlines()) == len(found) + 1
    marks = ElementTree.parse("o/fires.kml").findall(".//{*}Placemark[{*}Point]/{*}styleUrl")
    assert [style.text for style in marks].count("#fire") == len(found)
    assert Path("o/report.html").read_text().count("<img") == len(found)


def test_the_number_of_threads_does_not_change_the_tracks(firetrack, clip):
    for threads in (1, 2):
        firetrack("run", clip, "--set", f"detector.threads={threads}", "--out", threads)
    assert Path("1/tracks.txt").read_text() == Path("2/tracks.txt").read_text()


def test_inputs_that_are_no_video_are_refused(firetrack, clip, tmp_path):
    Path("empty.mp4").touch()
    Path("notes.txt").write_text("fire\n" * 2000)
    Path("noise.mp4").write_bytes(np.random.default_rng(0).bytes(5000))
    Path("cut.mp4").write_bytes(clip.read_bytes()[:50_000])
    Path("folder").mkdir()
    causes = {
        "none.mp4": "no such file",
        "empty.mp4": "empty",
        "notes.txt": "no video",
        "noise.mp4": "not a video",
        "cut.mp4": "cut off",
        "folder": "no pictures",
    }
    for name, cause in causes.items():
        firetrack("run", name, ok=False).refused(name, cause)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {})]
)
def test_frames_before_a_truncation_keep_their_results(firetrack, pictures, name, options):
    data = write_video(Path(name), pictures, **options).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    firetrack("run", name, "--out", "o", ok=False).refused(name, "cut off")
    assert not summary("o")["complete"]
    assert 5 < summary("o")["frames"] == rows("o/tracks.txt")[-1, 0] < 30


def test_one_bad_picture_costs_only_its_own_frame(firetrack, pictures):
    Path("d").mkdir()
    for number in range(1, 13):
        cv2.imwrite(f"d/Frame{number}.JPG", pictures[number])
    Path("d/Frame2.JPG").write_text("?")
    Path("d/._Frame1.JPG").write_text("?")
    firetrack("run", "d", "--fps", 10, "--out", "o", ok=False).refused("Frame2.JPG", "1 of 12")
    assert set(rows("o/tracks.txt")[:, 0]) == {1, *range(3, 13)}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("tracker.lifetime=2", ["tracker.lifetime", "tracker.lifetime_s"]),
        ("detector.min_score=7", ["detector.min_score", "7"]),
        ("tracker.tc=maybe", ["tracker.tc"]),
        ("tracker.preset=fast", ["ocsort"]),
        ("tracker.min_iou=nan", ["min_iou"]),
        ("tracker", ["KEY=VALUE"]),
    ],
)
def test_a_bad_setting_is_named(firetrack, clip, given, words):
    firetrack("run", clip, "--set", given, ok=False).refused(*words)


def test_results_are_not_overwritten_unasked(firetrack, pictures):
    cv2.imwrite("a.png", pictures[0])
    for _ in range(2):
        firetrack("run", "a.png", "--video")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "a-2"]
    firetrack("run", "a.png", "--out", "out/a", ok=False).refused("out/a", "--overwrite")
    firetrack("run", "out/a/video.mp4", "--out", "out/a", "--overwrite", ok=False).refused(
        "is an input"
    )
    Path("out/a/mine.txt").touch()
    firetrack("run", "a.png", "--out", "out/a", "--overwrite")
    assert (Path("out/a/mine.txt").exists(), Path("out/a/video.mp4").exists()) == (True, False)


def test_ctrl_c_leaves_valid_files(pictures, tmp_path):
    long = write_video(tmp_path / "long.mp4", [picture[::2, ::2] for picture in pictures] * 20)
    process = subprocess.Popen(
        ["firetrack", "run", long, "--video", "--out", tmp_path / "o"], stderr=subprocess.PIPE
    )
    while process.poll() is None and not any(
        file.stat().st_size for file in tmp_path.glob("o/tracks.txt")
    ):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert (b"Traceback" in process.communicate()[1], process.returncode) == (False, 130)
    assert len(frames_of(tmp_path / "o/video.mp4")) == summary(tmp_path / "o")["frames"] < 800


def test_black_video_is_not_reported_as_no_fire(firetrack):
    write_video("dark.mp4", [np.zeros((90, 160, 3), np.uint8)] * 3)
    assert "could not be assessed" in firetrack("run", "dark.mp4").out
    assert "No flame" not in summary("out/dark")["finding"]


@pytest.mark.parametrize(
    ("codec", "pixels"), [("libx265", "yuv420p10le"), ("libx264", "yuv444p"), ("mjpeg", "yuvj420p")]
)
def test_codecs_and_depths_give_the_same_colours(tmp_path, codec, pixels):
    image = np.full((64, 96, 3), (30, 120, 240), np.uint8)
    (frame,) = frames_of(write_video(tmp_path / "a.mov", [image], codec=codec, pixels=pixels))
    for size_wh in ((96, 64), (24, 16)):
        assert frame.picture.bgr(size_wh).mean((0, 1)) == pytest.approx((30, 120, 240), abs=5)


def test_rotation_and_uneven_timing_are_honoured(tmp_path):
    image = texture(96, 64)
    frames = frames_of(
        write_video(tmp_path / "a: b.mp4", [image] * 3, times_s=[0, 0.1, 0.45], rotation=-90)
    )
    assert [frame.stamp_ns for frame in frames] == [0, ns(0.1), ns(0.45)]
    assert (
        np.abs(
            frames[0].picture.bgr(frames[0].picture.size_wh).astype(int) - np.rot90(image, -1)
        ).mean()
        < 6
    )


@pytest.mark.parametrize(
    "url", ["rtsp://me:hunter2@127.0.0.1:{}/a", "http://127.0.0.1:{}/a?token=hunter2"]
)
def test_a_streams_password_reaches_no_output(firetrack, url):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Bound but not listening, so it refuses.
        outcome = firetrack(
            "run", url.format(ours.getsockname()[1]), "--set", "camera.timeout_s=0.3", ok=False
        )
    outcome.refused("127.0.0.1", "refused")
    assert "er2" not in outcome.out + outcome.err


def test_secrets_are_hidden_in_every_usual_place():
    for text in (
        "rtsp://u:a@b/SECRET@h/a",
        "rtmp://h/live/SECRET",
        "gst:rtspsrc location=rtsp://u:SECRET@h/a ! x",
        "gst:rtspsrc user-pw=SECRET ! x",
        "rtsp://h/user=a&password=SECRET&c=1",
    ):
        assert "SECRET" not in without_secrets(text)
    assert without_secrets("flights/a@b?.mp4") == "flights/a@b?.mp4"


def test_markup_in_a_name_stays_text(firetrack, sequence):
    name = '=1+<img src=x onerror="a()">&'
    shutil.copytree(sequence, name, ignore=shutil.ignore_patterns("img1"))
    firetrack("run", name, "--detections", sequence / "gt/gt.txt", "--out", "o")
    assert "<img src=x" not in Path("o/report.html").read_text()
    assert "&lt;img src=x" in Path("o/report.html").read_text()
    assert ElementTree.parse("o/fires.kml").findtext("*/{*}name") == name
    assert "=" not in Path("o/fires.csv").read_text()


def test_detect_writes_coco_results(firetrack, pictures):
    Path("d/inner").mkdir(parents=True)
    cv2.imwrite("d/inner/a.jpg", pictures[0])
    Path("d/labels.json").write_text(
        json.dumps({"images": [{"id": 77, "file_name": "inner/a.jpg"}]})
    )
    for source, number in (("d", 1), ("d/labels.json", 77)):
        firetrack("detect", source, "--out", f"{number}.json", "--min-score", 0.4)
        found = json.loads(Path(f"{number}.json").read_text())
        assert {(row["image_id"], row["file_name"]) for row in found} == {(number, "inner/a.jpg")}
        assert min(row["score"] for row in found) >= 0.4
        assert found[0]["category_id"] == 1
    firetrack("detect", "d", "--out", "1.json", ok=False).refused("1.json", "--overwrite")


def test_a_picture_past_the_size_limit_is_refused_unread(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 30000 30000 255\n" + bytes(100))
    done = subprocess.run(
        ["firetrack", "detect", tmp_path, "--out", tmp_path / "o.json"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "over the limit" in done.stderr) == (2, True)


def test_real_flames_are_followed(firetrack):
    firetrack("run", shared("video/aerial_fire_brush_topdown.mp4"), "--out", "o")
    assert summary("o")["frames_with_flame"] >= 0.9 * 455


@pytest.mark.parametrize("name", ["nofire_aerial_conifer_forest", "nofire_aerial_sunflowers"])
def test_real_ground_without_fire_gives_no_flame_track(firetrack, name):
    firetrack("run", shared(f"video/{name}.mp4"), "--out", "o")
    assert summary("o")["flame_tracks"] == 0


def test_a_cameras_tag_that_is_not_utf8_does_not_stop_its_video(clip, tmp_path):
    tagged = tmp_path / "tagged.mp4"
    assert b"VideoHandler" in clip.read_bytes()
    tagged.write_bytes(clip.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(frames_of(tagged)) == 24


@pytest.mark.parametrize("colourspace", [1, 2, 6, 9])
@pytest.mark.parametrize(
    ("pixels", "colour_range"),
    [("yuv420p", 1), ("yuv420p", 2), ("yuvj422p", 2), ("yuv420p10le", 1), ("nv12", 1)],
)
def test_a_much_reduced_frame_has_the_whole_frames_colours(pixels, colour_range, colourspace):
    colours = np.random.default_rng(0).integers(20, 236, (3, 5, 3), np.uint8)
    image = cv2.resize(colours, (650, 362), interpolation=cv2.INTER_CUBIC)
    frame = av.VideoFrame.from_ndarray(image, "bgr24").reformat(format=pixels)
    frame.colorspace, frame.color_range = colourspace, colour_range
    picture = DecodedPicture(frame, 0)
    whole = cv2.resize(picture.bgr((650, 362)), (130, 72), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(picture.bgr((130, 72)), whole).mean() < 1.8
