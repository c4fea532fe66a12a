"""Box files, settings files and flight logs, however they were saved."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_up import cues
from PIL import Image

from fire_perception.errors import InputError
from fire_perception.mot.table import read_boxes
from fire_tracking.inputs.calibration import read_calibration
from fire_tracking.inputs.config import read_settings
from fire_tracking.inputs.stored import StoredDetections, read_camera_motion
from fire_tracking.inputs.telemetry.csv_log import read_csv_log
from fire_tracking.inputs.telemetry.fill import fill
from fire_tracking.inputs.telemetry.srt import read_srt
from fire_tracking.inputs.telemetry.ulog import fill_from_ulog
from fire_tracking.pose.buffer import NoPoseError, PoseBuffer
from fire_tracking.pose.settings import PoseSettings
from fire_tracking.settings import Settings
from helpers import features, metres_between, ns, shared, summary, write_video

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.encode(errors="replace"))
        return tmp_path / name

    return save


@with_files
@given(
    st.lists(
        st.tuples(
            st.integers(1, 99), st.integers(-1, 9), *[st.integers(0, 4000).map(lambda n: n / 4)] * 4
        ),
        min_size=1,
    ),
    st.sampled_from([(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Flight 7 boxes\n", "HEADER"]),
    st.sampled_from(["", "fire", "1"]),
)
def test_boxes_read_the_same_however_they_were_saved(saved, boxes, marks, line_end, top, last):
    separator, point = marks
    top = top.replace(
        "HEADER", separator.join(["Frame", "ID", "Left", "Top", "Width", "Height"]) + "\n"
    )
    lines = [
        separator.join([*(str(value).replace(".", point) for value in row), last]) for row in boxes
    ]
    table = read_boxes(saved(top + line_end.join(lines)))
    expected = np.array(sorted(boxes, key=lambda row: row[0]), float)
    expected[:, 4:] += expected[:, 2:4]
    assert np.column_stack([table.frames, table.ids, table.xyxy_px]).tolist() == expected.tolist()


def test_named_columns_may_be_in_any_order(saved):
    table = read_boxes(saved("id,frame,w,h,x,y\n7,3,10,20,1,2\n"))
    assert (table.frames[0], table.ids[0], table.xyxy_px.tolist()) == (3, 7, [[1, 2, 11, 22]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,1,0,0,5,5\n2,1,0,x,5,5\n", "line 2"),
        ("1,1,0,0,5,5\n2,1,0,0,5\n", "line 2"),
        ("1,1,0,0,-5,5\n", "negative"),
        ("1,1,0,nan,5,5\n", "not finite"),
        ("99999999,1,0,0,5,5\n", "frame outside"),
        ("frame,id,x1,y1,x2,y2\n1,1,0,0,5,5\n", "left, top, width, height"),
        ("1,1,0,0,5,5,87\n", "scores"),
        ("1\0,\0001\0", "UTF-8"),
        ("just some words\n", "no rows"),
        ("1,1,0,0,5,5\n" * 2001, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_box_file_names_its_fault(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        StoredDetections(saved(text))


FRAGMENTS = [
    "1",
    "-2.5",
    "1e999",
    "nan",
    ",",
    ";",
    "\n",
    " ",
    ":",
    '"',
    "[",
    "]",
    "{",
    "é",
    "time",
    "latitude",
    "longitude",
    "GPS(",
    ")",
    "00:00:01,000 --> ",
    "2020-13-45 10:00:00",
    "image_width",
    "camera_matrix",
    "data",
    "*a",
    "&a",
]


@with_files
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join),
    st.sampled_from(["", "time,latitude,longitude\n"]),
)
def test_no_text_makes_a_reader_fail_without_a_message(saved, text, top):
    readers = [
        read_boxes,
        read_camera_motion,
        read_srt,
        read_calibration,
        lambda p: read_csv_log(p, False),
        lambda p: read_settings(Settings, p),
    ]
    for read in readers:
        try:
            read(saved(top + text))
        except InputError as error:
            assert "file.txt" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "tracker:\n  lifetime_s: 5\n",
        "\ufeffTracker:\r\n\r\n\tLifetime_S: 5.0\r\npose:\r\n",
        "tracker.lifetime_s: '5'",
        "/**:\n  ros__parameters:\n    use_sim_time: true\n    tracker: {lifetime_s: 5}\n",
    ],
)
def test_settings_files_in_every_form(saved, text):
    assert read_settings(Settings, saved(text)).tracker.lifetime_s == 5


def test_a_setting_given_twice_or_an_alias_bomb_is_refused(saved):
    for text, cause in (
        ("tracker: {tc: true}\ntracker: {pfm: true}", "twice"),
        ("a: &a [1]\nb: [*a, *a]", "alias"),
        ("a: " + "[" * 5000, "YAML"),
    ):
        with pytest.raises(InputError, match=cause):
            read_settings(Settings, saved(text))


def test_a_preset_sets_defaults_and_the_user_overrides_them(saved):
    tracker = read_settings(
        Settings, saved("tracker: {preset: ocsort, min_iou: 0.4}"), ["tracker.tc=true"]
    ).tracker
    assert (tracker.pfm, tracker.min_iou, tracker.tc) == (False, 0.4, True)


NAN = np.nan
SRT_FILES = {
    "MAVIC3.srt": (3.41531, -3.3744, -2.4, 24),
    "air2s.srt": (41.424724, 2.234156, NAN, 24),
    "air3s.SRT": (34.270373, -84.17616, 0, 24),
    "broken_incomplete2.SRT": (-34.86995, -57.823395, NAN, 28),
    "m2zoom.SRT": (31.452012, 74.398751, NAN, 24),
    "m30t_thermal_gimbal.SRT": (47.774885, 14.183127, 58.277, 40),
    "matrice_300.srt": (36.6146, -6.112, 0.3, NAN),
    "mavic_2_style.SRT": (-20.2533, 149.0251, NAN, NAN),
    "mavic_2pro_new.SRT": (-35.080155, -60.286702, NAN, 28),
    "mavic_pro.SRT": (-20.2533, 149.0251, 1.9, NAN),
    "neo2.SRT": (45.607181, 13.75386, 0, NAN),
    "neo2_nogps.SRT": (32.848932, -84.861966, 0.4, NAN),
    "p4_rtk.SRT": (-34.237922, -58.851745, 85.8, NAN),
    "p4p_sample.SRT": (47.4692, 8.209, 45.6, NAN),
}


@pytest.mark.parametrize("name", SRT_FILES)
def test_every_srt_dialect(name):
    log = read_srt(shared(f"files/srt/{name}"))
    assert (
        log.latitude[0],
        log.longitude[0],
        log.above_takeoff_m[0],
        log.focal_35mm[0],
    ) == pytest.approx(SRT_FILES[name], nan_ok=True)
    assert max(np.ptp(log.latitude), np.ptp(log.longitude)) < 0.05
    angles = {"p4_rtk.SRT": (110.4, -24.4), "m30t_thermal_gimbal.SRT": (0, -89.1)}.get(
        name, (NAN, NAN)
    )
    assert (log.camera_heading[0], log.camera_pitch[0]) == pytest.approx(angles, nan_ok=True)


def test_an_srt_with_nothing_usable_says_what_it_holds(firetrack, clip, saved):
    unfixed = saved(cues("[latitude: 0.000000] [longitude: 0.000000]"), "a.srt")
    firetrack("run", clip, "--telemetry", unfixed, ok=False).refused("without a GNSS fix")
    firetrack("run", clip, "--telemetry", shared("files/srt/mavic_air.SRT"), ok=False).refused(
        "camera settings"
    )


FIELDS = [
    "[latitude: -33.5]",
    "[longitude: 151.25]",
    "[rel_alt: 50.0 abs_alt: 312.4]",
    "[gb_yaw: 90.0 gb_pitch: -45.0 gb_roll: 0.0]",
    "[focal_len: 24.00]",
]


@with_files
@given(
    st.permutations(FIELDS),
    st.sampled_from([str.upper, str.lower]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 180),
)
def test_srt_fields_in_any_order_and_cut_anywhere_are_never_misread(
    saved, fields, case, line_end, cut
):
    text = cues(*[" ".join(fields)] * 3)
    log = read_srt(saved(case(text[: len(text) - cut]).replace("\n", line_end)))
    assert len(log) >= 1
    for column, value in (
        (log.longitude, 151.25),
        (log.above_takeoff_m, 50),
        (log.amsl_m, 312.4),
        (log.camera_pitch, -45),
    ):
        assert column[0] == value
        assert set(column[np.isfinite(column)]) == {value}


def test_a_cue_without_a_height_gives_no_position_and_the_rest_go_on(saved):
    whole, poses = " ".join(FIELDS), PoseBuffer(PoseSettings(), live=False)
    fill(poses, [read_srt(saved(cues(whole, whole.replace(FIELDS[2], ""), whole, whole)))])
    assert [poses.at(ns(t), (16, 9)).position[2] for t in (0, 2.5)] == [50, 50]
    assert poses.at(0, (16, 9)).fix.origin.to_amsl(50) == pytest.approx(312.4)
    for time_s in (0.5, 1, 1.5):
        with pytest.raises(NoPoseError, match="height"):
            poses.at(ns(time_s), (16, 9))


@pytest.fixture
def filmed(firetrack, pictures):
    """A video with a stored flame in its middle, and a way to run it with a log."""
    write_video("DJI_1.MP4", pictures[:30])
    Path("boxes.txt").write_text("".join(f"{n},-1,315,176,10,8\n" for n in range(1, 31)))
    return lambda *more, out="o": firetrack(
        "run", "DJI_1.MP4", "--detections", "boxes.txt", "--out", out, *more
    )


def test_an_srt_beside_the_video_locates_the_fire(filmed):
    Path("dji_1.srt").write_text(cues(*[" ".join(FIELDS)] * 4))
    filmed()
    (fire,) = features("o/fires.geojson", "fire")
    # 50 m east at 33.5° south is 0.000538° of longitude.
    assert metres_between(fire["geometry"]["coordinates"], (151.250538, -33.5)) < 0.5


def test_without_a_camera_direction_no_position_is_invented(filmed):
    Path("DJI_1.SRT").write_text(
        cues(*(f"[latitude: 10.{n:04}] [longitude: 20.0] [rel_alt: 50.0]" for n in range(4)))
    )
    assert "pose.pitch_deg" in filmed().out
    assert (
        features("o/fires.geojson", "fire"),
        len(features("o/fires.geojson", "flight_path")),
    ) == ([], 1)
    assert "The aircraft, not the fire, was at 10.000" in Path("o/report.html").read_text()
    filmed("--hfov", 70, "--set", "pose.pitch_deg=-45", "--set", "pose.heading_deg=0", out="told")
    assert summary("told")["fires"] >= 1


def test_a_plain_altitude_is_used_only_once_its_reference_is_stated(filmed):
    Path("DJI_1.SRT").write_text(
        cues(*[" ".join(FIELDS).replace(FIELDS[2], "[altitude: 50.0]")] * 4)
    )
    assert "pose.log_altitude" in filmed().out
    filmed("--set", "pose.log_altitude=takeoff", out="told")
    assert (summary("o")["fires"], summary("told")["fires"]) == (0, 1)


def test_a_memory_card_becomes_one_map(firetrack, pictures, sequence):
    import csv

    log = list(csv.reader((sequence / "telemetry.csv").read_text().splitlines()[6::5]))
    Path("card/100MEDIA").mkdir(parents=True)
    for name, start in (("DJI_9", 0), ("DJI_10", 20)):
        write_video(f"card/100MEDIA/{name}.MP4", pictures[start : start + 20])
        text = (
            "{n}\n00:00:0{s},{ms}00 --> 00:00:09,000\n[latitude: {1}] [longitude: "
            "{2}] [rel_alt: {3} abs_alt: {4}] [gb_yaw: {5} gb_pitch: {6} gb_roll: {7}]\n\n"
        )
        Path(f"card/100MEDIA/{name}.SRT").write_text(
            "".join(text.format(*log[start + n], n=n, s=n // 10, ms=n % 10) for n in range(20))
        )
    firetrack("run", "card", "--hfov", 70, "--out", "o")
    assert summary("o")["notes"][:2] == ["DJI_9.MP4 starts at 0:00.", "DJI_10.MP4 starts at 0:12."]
    seen = [f["properties"] for f in features("o/fires.geojson", "fire")]
    assert sum(fire["first_seen_s"] < 2 and fire["last_seen_s"] > 12 for fire in seen) >= 3


CSV_LOGS = {
    "ours": (
        "time,latitude,longitude,height_above_takeoff,gimbal_heading,gimbal_pitch\n0,45.5,7.25,"
        "30.48,90,-45\n0.5,45.5,7.25,30.48,90,-45\n"
    ),
    "spreadsheet": (
        "\ufeffFlight 3;;\r\n\r\nTime;LAT;LON;Rel\u00a0Alt\uff08m\uff09;Gimbal Yaw;Gimbal "
        "Pitch\r\n2026-07-01 "
        "10:00:00;45,5;7,25;30,48;90;-45\r\n;;;;;\r\n2026-07-01 "
        "10:00:00,5;45,5;7,25;30,48;90;-45\r\n"
    ),
    "airdata": (
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
        "altitude(feet),isVideo,gimbal_heading(degrees),gimbal_pitch(degrees),message\n"
    )
    + "".join(
        f'{t},2026-07-01 10:00:00,45.5,7.25,100,900,{int(t > 0)},90,-45,"Wind, strong"\n'
        for t in (0, 2000, 2500)
    ),
    "litchi": (
        "latitude,longitude,altitude(feet),time(millisecond),isTakingVideo,gimbalPitchRaw,"
        "gimbalYawRaw\n"
    )
    + "".join(f"45.5,7.25,100,{t},1,-450,900\n" for t in (100, 600)),
    "flight reader": (
        "sep=,\nOSD.flyTime,OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height "
        "[ft],GIMBAL.pitch,GIMBAL.yaw,CAMERA.isVideo\n"
    )
    + "".join(f"1m {t}s,{60 + t},45.5,7.25,100,-45,90,True\n" for t in (3, 3.5)),
    "dji record": (
        "OSD.flyTime [s], OSD.latitude, OSD.longitude, OSD.height [ft], GIMBAL.pitch, GIMBAL.yaw,"
        " GIMBAL.yaw [360], CAMERA.isVideo\n"
    )
    + "".join(f"{t},45.5,7.25,100,-45,90,90,{t > 2}\n" for t in (2, 3, 3.5)),
    "record state": (
        "OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [m],GIMBAL.pitch,GIMBAL.yaw,"
        "CAMERA_INFO.recordState\n"
    )
    + "".join(f"{t},45.5,7.25,30.48,-45,90,{'Starting' if t > 2 else 'No'}\n" for t in (2, 3, 3.5)),
}


@pytest.mark.parametrize("form", CSV_LOGS)
def test_csv_logs_agree(saved, form):
    log = read_csv_log(saved(CSV_LOGS[form]), False)[-2:]
    assert log.time_s.tolist() == pytest.approx([0, 0.5])
    assert (
        log.latitude[0],
        log.longitude[0],
        log.above_takeoff_m[0],
        log.camera_heading[0],
        log.camera_pitch[0],
    ) == pytest.approx((45.5, 7.25, 30.48, 90, -45))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,lat\n0,1\n", "longitude"),
        ("time,lat,lon\n0,north,1\n", "line 2"),
        ("time,lat,lon,isVideo\n0,1,1,1\n1,1,1,0\n2,1,1,1\n", "log_offset_s"),
        ("time,lat,lon\n0,1,1\n100,1,1\n200,1,1\n", "ms"),
        ("time,lat,lon,height(km)\n", "unit"),
    ],
)
def test_an_unclear_csv_log_names_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_csv_log(saved(text), False)


def test_ulogs():
    def read(name, offset_s=0):
        poses = PoseBuffer(PoseSettings(hfov_deg=70, pitch_deg=-45), live=False)
        return poses, fill_from_ulog(poses, shared(f"files/ulog/{name}.ulg"), offset_s)

    (poses, _), (shifted, _) = read("sample_px4_events"), read("sample_px4_events", 15)
    assert poses.aircraft_lonlat(ns(20)) == pytest.approx((8.5456, 47.3977), abs=0.001)
    assert (
        shifted.at(ns(5), (16, 9)).position.tolist() == poses.at(ns(20), (16, 9)).position.tolist()
    )
    raw, notes = read("sample_log_small")
    assert raw.positions.samples[0][1].origin.latitude_deg == pytest.approx(63.41705, abs=1e-4)
    assert "raw GNSS" in notes[0]
    with pytest.raises(InputError, match="attitude but no valid position"):
        read("sample_appended_multiple")


def test_geotagged_photographs_are_located_one_by_one(firetrack, flight, pictures):
    from fire_tracking.devtools.simulator.flight import ORIGIN

    Path("d").mkdir()
    for index in (0, 30):
        position, (heading, pitch, roll) = flight.truth_at(flight.times_s[index])
        longitude, latitude = ORIGIN.to_lonlat(flight.to_map(position))
        exif = Image.Exif()
        exif[0x8825] = {
            1: "N",
            2: (39.0, 0.0, (latitude - 39) * 3600),
            3: "W",
            4: (120.0, 0.0, (-longitude - 120) * 3600),
        }
        tags = {
            "RelativeAltitude": 100,
            "GimbalYawDegree": heading,
            "GimbalPitchDegree": pitch,
            "GimbalRollDegree": roll,
        }
        xmp = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in tags.items())
        # Pillow writes XMP itself only from version 11.
        packet = f"http://ns.adobe.com/xap/1.0/\0<x {xmp}/>".encode()
        app1 = b"\xff\xe1" + (len(packet) + 2).to_bytes(2, "big") + packet
        Image.fromarray(pictures[index][..., ::-1]).save(
            f"d/DJI_{index}.JPG", exif=exif, extra=app1, quality=95
        )
    firetrack("run", "d", "--hfov", 70, "--out", "o")
    found = [f["geometry"]["coordinates"] for f in features("o/fires.geojson", "fire")]
    spots = ORIGIN.to_lonlat(flight.to_map(flight.blaze.spots))
    assert sum(min(metres_between(spot, place) for place in found) < 12 for spot in spots) >= 2


def test_eval_reproduces_the_published_metrics(firetrack):
    import csv

    folder = shared("mot/mot15")
    Path("t").mkdir()
    for sequence in folder.glob("TUD*"):
        Path("t", f"{sequence.name}.txt").write_bytes(
            (sequence / "tracker_output.txt").read_bytes()
        )
    scores = json.loads(firetrack("eval", folder, "t", "--json").out)
    for row in csv.DictReader((folder / "published_metrics.csv").read_text().splitlines()):
        ours = scores["sequences"].get(row["sequence"], scores)
        assert [ours[key] for key in ("IDSW", "FP", "FN")] == [
            int(row[key]) for key in ("IDs", "FP", "FN")
        ]
        assert [ours[key] for key in ("MOTA", "IDF1")] == pytest.approx(
            [100 * float(row[key]) for key in ("MOTA", "IDF1")], abs=0.001
        )


@pytest.mark.parametrize(
    "truth",
    [
        "0,0,10,10,20,20,-1,-1,-1,-1\n1,0,10,10,20,20,-1,-1,-1,-1\n",
        "0,10,10,20,20\n1,10,10,20,20\n",
        "1,5,10,10,20,20,fire\n2,5,10,10,20,20,fire\n",
    ],
    ids=["darklabel", "darklabel single", "labelled"],
)
def test_eval_takes_truth_as_tools_save_it(firetrack, saved, truth):
    tracks = saved("1,1,10,10,20,20,1,-1,-1,-1\n2,1,10,10,20,20,1,-1,-1,-1\n", "tracks.txt")
    assert json.loads(firetrack("eval", saved(truth), tracks, "--json").out)[
        "HOTA"
    ] == pytest.approx(100)


@pytest.mark.parametrize(
    ("extra", "false"),
    [
        ("1,0,90,90,99,99,0,0,0,0", 0),
        ("1,9,100,100,20,20,0,8,1", 0),
        ("1,9,100,100,20,20,0,3,1", 1),
    ],
)
def test_eval_excuses_boxes_in_ignored_regions_and_on_distractors(firetrack, saved, extra, false):
    target = "1,1,10,10,20,20,1,1,1" + ",0" * (extra.count(",") == 9)
    tracks = saved("1,1,10,10,20,20\n1,2,100,100,20,20\n", "tracks.txt")
    scores = json.loads(firetrack("eval", saved(f"{target}\n{extra}\n"), tracks, "--json").out)
    assert (scores["FP"], scores["FN"]) == (false, 0)


def test_eval_scores_each_class_only_where_it_is_labelled(firetrack, saved):
    images = [
        {"id": 1, "file_name": "a.jpg", "labelled_classes": ["fire"]},
        {"id": 2, "file_name": "b.jpg"},
    ]
    truth = [{"image_id": n, "category_id": n, "bbox": [0, 0, 9, 9]} for n in (1, 2)]
    found = [box | {"score": 0.5} for box in truth] + [
        {"image_id": 1, "category_id": 2, "bbox": [0, 0, 50, 50], "score": 0.9}
    ]
    files = (
        saved(json.dumps({"images": images, "annotations": truth}), "t.json"),
        saved(json.dumps(found), "f.json"),
    )
    scores = json.loads(firetrack("eval", *files, "--json").out)
    assert (scores["ap50_fire"], scores["ap50_smoke"]) == pytest.approx((100, 100))


def test_plain_ocsort_matches_the_reference_on_mot17(firetrack):
    for sequence in shared("mot/mot17").iterdir():
        firetrack(
            "run",
            sequence,
            "--preset",
            "ocsort",
            "--detections",
            sequence / "det/det.txt",
            "--out",
            Path("t", sequence.name),
        )
    assert json.loads(firetrack("eval", shared("mot/mot17"), "t", "--json").out)["HOTA"] >= 67.0
