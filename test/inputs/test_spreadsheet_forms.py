from pathlib import Path

import pytest

from fire_perception.errors import InputError
from fire_tracking.inputs.stored import StoredDetections
from fire_tracking.inputs.telemetry.csv_log import read_csv_log


def saved(folder, text):
    (path := Path(folder, "table.csv")).write_text(text, encoding="utf-8")
    return path


def log_of(folder, name, times, separator=",", point="."):
    place = f"45{point}51234{separator}7{point}25"
    lines = [
        separator.join([name, "latitude", "longitude"]),
        *(f"{time}{separator}{place}" for time in times),
    ]
    return read_csv_log(saved(folder, "\n".join(lines)), False)


@pytest.mark.parametrize(
    ("name", "times", "marks"),
    [
        ("time(ms)", ["0", '"1,000"', '"2,500"'], ",."),
        ("time(ms)", ["0", "1,000", "2,500.0"], "\t."),
        ("time(ms)", ["0", "1,000", "2,500"], ";."),
        ("time(ms)", ["0", "1.000", "2.500"], ";,"),
        ("time(ms)", ["999.000", "1.000.000", "1.001.500,0"], ";,"),
        ("time", ["0", "1,000", "2,500"], ";,"),
        ("time", ["0.000", "1.000", "2.500"], ";,"),
        ("time", ['"0,000"', '"1,000"', '"2,500"'], ",."),
        ("time", ["45500", "45501", "45502.5"], ",."),
        ("datetime", ["45500.5", "45500.50001157", "45500.50002894"], ",."),
        ("datetime(utc)", ["45500,5", "45500,50001157", "45500,50002894"], ";,"),
        ("time", ["0.5", "0.50001157", "0.50002894"], ",."),
        ("time", ["23:59:59", "00:00:00", "00:00:01.5"], ",."),
        ("time", ["59:58,0", "59:59,0", "00:00,5"], ";,"),
    ],
)
def test_times_are_read_however_a_spreadsheet_saved_them(tmp_path, name, times, marks):
    log = log_of(tmp_path, name, times, *marks)
    assert log.time_s.tolist() == pytest.approx([0, 1, 2.5], abs=1e-3)
    assert log.latitude.tolist() == [45.51234] * 3


@pytest.mark.parametrize(
    ("times", "cause"),
    [(["45500.5", "45500.50001", "45500.50003"], "in days"), (["45500.5"] * 3, "same time")],
)
def test_times_that_were_rounded_away_are_refused(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        log_of(tmp_path, "datetime", times)


def test_thousands_are_read_in_any_column(tmp_path):
    text = 'time,lat,lon,amsl(ft)\n0,45.5,7.25,"1,000"\n1,45.5,7.25,"1,000.5"'
    assert read_csv_log(saved(tmp_path, text), False).amsl_m.round(1).tolist() == [304.8, 305.0]


@pytest.mark.parametrize(
    "text",
    [
        "\u200b1000,1,10,20,30,40,0.5",
        "\ufeff\ufeff1000,1,10,20,30,40,0.5\n\x1a",
        "1,000\t1\t10\t20\t30\t40\t0.5",
        "Flight 7, 2026-08-01\n1000,1,10,20,30,40,0.5,fire",
    ],
)
def test_harmless_characters_change_no_box(tmp_path, text):
    found = StoredDetections(saved(tmp_path, text)).at(1000)
    assert (found.xyxy_px.tolist(), found.scores.tolist()) == ([[10, 20, 40, 60]], [0.5])


@pytest.mark.parametrize(
    "text",
    [
        "'1,1,10,20,30,40,0.9\n'2,1,10,20,30,40,0.9",
        "[1, 1, 10, 20, 30, 40, 0.9]\n2,1,10,20,30,40,0.9",
        "frame1,fire,10,20,30,40,0.9",
        "frame,id,left,top,width,height\nf=1,i=1,x=10,y=20,w=30,h=40",
        '"1,1,10,20,30,40,0.9"',
        "1,1,10,20,30,40px",
        "1,1,10,20,30,40,90%",
        "1,000\t1\t10\t20\t30\t40",
    ],
)
def test_stray_characters_never_read_as_fewer_boxes(tmp_path, text):
    with pytest.raises(InputError, match=r"table\.csv"):
        StoredDetections(saved(tmp_path, text))


@pytest.mark.parametrize("text", ["", "# none in flight 7\n", "frame,id,x1,y1,w,h\n"])
def test_a_file_without_boxes_is_still_empty(tmp_path, text):
    assert StoredDetections(saved(tmp_path, text)).length == 0
