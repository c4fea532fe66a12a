from pathlib import Path

import cv2
import pytest

from helpers import summary, write_video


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
