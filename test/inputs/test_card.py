import re
from pathlib import Path

import cv2
import pytest
from made_up import cue, cues, dji, on_ground, opened, photograph, pose_of

from helpers import summary, texture, write_video


@pytest.fixture
def card(firetrack, pictures):
    Path("card/DCIM").mkdir(parents=True)
    write_video(Path("card/DCIM/a.mp4"), pictures[:3])
    return Path("card")


def not_searched(folder):
    notes = [note for note in summary(folder)["notes"] if note.startswith("Not searched")]
    return {name for note in notes for name in note.partition(": ")[2][:-1].split(", ")}


def test_only_our_own_marked_up_video_is_left_out(firetrack, card, pictures):
    (card / "DCIM/tracks.txt").write_text("walking routes")
    write_video(card / "DCIM/video.mp4", pictures[:2])
    firetrack("run", card, "--out", card / "results", "--video")
    write_video(card / "results/later.mp4", pictures[:4])
    firetrack("run", card, "--out", "o")
    assert (summary("o")["frames"], not_searched("o")) == (9, {"results/video.mp4"})


def test_whatever_else_may_hold_pictures_is_named(firetrack, card, pictures):
    names = {"DCIM/b.mpg", "DCIM/.hidden.mp4", "DCIM/c.JPG", "d.DNG", "logs/e.mcap"}
    for name in (*names, "DCIM/._a.mp4", "DCIM/a.SRT"):
        (card / name).parent.mkdir(exist_ok=True)
        (card / name).touch()
    Path("elsewhere").mkdir()
    (card / "linked").symlink_to(Path("elsewhere").resolve())
    assert "DCIM/b.mpg" in firetrack("run", card, "--out", "o").out
    assert not_searched("o") == {*names, "linked"}


def test_pictures_below_a_folder_of_pictures_are_named(firetrack, pictures):
    Path("d/more").mkdir(parents=True)
    for name in ("d/1.jpg", "d/more/2.jpg"):
        cv2.imwrite(name, pictures[0])
    firetrack("run", "d", "--out", "o")
    assert not_searched("o") == {"more/2.jpg"}


def test_videos_beside_a_bag_or_a_sequences_own_are_named(firetrack, card, pictures):
    firetrack("run", card, "--bag", "--out", "first")
    Path("first/results_bag/results_bag.db3").rename(card / "flight.db3")
    firetrack("run", card, "--out", "bag")
    assert not_searched("bag") == {"DCIM/a.mp4"}
    write_video(card / "DCIM/b.mp4", pictures[:2])
    (card / "DCIM/seqinfo.ini").write_text("[Sequence]")
    firetrack("run", card / "DCIM", "--out", "sequence")
    assert not_searched("sequence") == {"b.mp4"}


def test_every_broken_video_is_named(firetrack, card):
    for name in ("x.mp4", "y.mp4"):
        (card / name).write_text("?" * 100)
    firetrack("run", card, "--out", "o", ok=False).refused("x.mp4", "y.mp4")
    assert summary("o")["frames"] == 3


def clip(name, *texts):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write_video(name, [texture(64, 48, seed) for seed in range(2)], fps=1)
    if texts:
        Path(name).with_suffix(".SRT").write_text(cues(*texts))


def test_clips_and_photographs_are_placed_by_the_cameras_clock(firetrack):
    clip("c/DCIM/100/DJI_0999.MP4", cue("2026-07-01 10:00:00"))
    clip("c/DCIM/100/DJI_0001.MP4", cue("2026-07-01 10:05:00"))
    clip("c/DCIM/101/DJI_20260701100502_0002_D.MP4")
    photograph("c/DCIM/101/DJI_0003.JPG", dji(), taken="2026:07:01 10:01:00")
    recording = opened("c")
    assert [frame.stamp_ns / 1e9 for frame in recording.frames] == [0, 1, 60, 300, 301, 302, 303]
    assert recording.photograph_numbers == {3}
    for time_s in (0, 60, 300):
        assert on_ground(pose_of(recording, time_s)) == pytest.approx((100, 0), abs=0.1)


def test_photographs_deep_in_a_card_are_found(firetrack):
    photograph("c/DCIM/100MEDIA/DJI_0001.JPG", dji())
    Path("boxes.txt").write_text("1,-1,317,237,6,6\n")
    firetrack("run", "c", "--detections", "boxes.txt", "--out", "o")
    assert summary("o")["fires"] == 1


def test_one_camera_stands_for_each_moment(firetrack):
    for name in ("100000_0001_T", "100001_0001_W", "100000_0001_Z", "100500_0002_T"):
        clip(f"c/DJI_20260701{name}.MP4")
    Path("boxes.txt").touch()
    firetrack("run", "c", "--detections", "boxes.txt", "--out", "o")
    assert not_searched("o") == {f"DJI_20260701100000_0001_{camera}.MP4" for camera in "TZ"}
    assert summary("o")["frames"] == 4


def test_each_flight_is_above_its_own_take_off(firetrack):
    clip("c/1.MP4", cue(rel=100, amsl=700))
    clip("c/2.MP4", cue(rel=100, amsl=702))
    clip("c/3.MP4", cue(rel=100, amsl=1000, east_deg=0.02))
    poses = [pose_of(opened("c"), time_s) for time_s in (0, 12, 24)]
    assert [on_ground(pose)[0] for pose in poses] == pytest.approx([100] * 3)
    assert [pose.fix.origin.amsl_m for pose in poses] == [601, 601, 900]


def test_a_photograph_among_videos_locates_its_fire_and_the_gap_is_not_flame(firetrack):
    photograph("c/DJI_0001.JPG", dji(), taken="2026:07:01 10:00:00")
    clip("c/DJI_0002.MP4", cue("2026-07-01 10:01:40"))
    Path("boxes.txt").write_text("1,-1,317,237,6,6\n")
    firetrack("run", "c", "--detections", "boxes.txt", "--out", "o")
    assert summary("o")["fires"] == 1
    bar = r'viewBox="0 0 (\d+) 1"[^>]*><path class="flame" d="M0,0h(\d+)'
    whole, flame = map(int, re.search(bar, Path("o/report.html").read_text()).groups())
    assert flame < 0.03 * whole
