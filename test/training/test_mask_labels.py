import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools import mask as rle

from fire_perception.errors import InputError
from fire_perception.training.canvas import Canvas
from fire_perception.training.datasets.dataset import read_dataset
from fire_perception.training.fire_lines import paste_line
from fire_perception.training.flame_labels import FLAME, UNKNOWN, taught
from fire_perception.training.settings import TrainingSettings
from helpers import texture

TRIANGLE = np.array([[40, 90], [60, 30], [80, 90]])
MASK = cv2.fillPoly(np.zeros((120, 160), np.uint8), [TRIANGLE], 255)
# Where each form keeps the picture and its mask, and how it writes flame.
MASK_FILES = {
    "beside": ("a.jpg", "a.png", 255),
    "folders": ("images/a.png", "masks/a.png", 1),
    "suffix": ("a.JPG", "a_mask.jpg", 255),
    "coloured": ("Images/a.jpg", "GT/a_GT.png", (0, 0, 128)),
}


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)


def labelled(folder, form):
    for split in (folder / "train", folder / "val"):
        name, mask_name, level = MASK_FILES.get(form, ("a.jpg", None, 0))
        write(split / name, texture(160, 120))
        if mask_name:
            write(split / mask_name, ((MASK > 0)[..., None] * level).astype(np.uint8))
        elif form == "yolo":
            shares = " ".join(map(str, (TRIANGLE / (160, 120)).ravel()))
            (split / "a.txt").write_text(f"0 {shares}\n1 0.5 0.2 0.2 0.2\n")
            (folder / "data.yaml").write_text("names: [fire, smoke]")
        else:
            runs = rle.encode(np.asfortranarray(MASK > 0))
            runs["counts"] = runs["counts"].decode()
            shape = runs if form == "runs" else [TRIANGLE.ravel().tolist()]
            flame = {"image_id": 1, "category_id": 1, "bbox": [40, 30, 40, 60]}
            images = [{"id": 1, "file_name": name}]
            labels = {"images": images, "annotations": [flame | {"segmentation": shape}]}
            (split / "labels.json").write_text(json.dumps(labels))
    return folder


@pytest.mark.parametrize("form", ["yolo", "polygons", "runs", *MASK_FILES])
def test_every_form_of_mask_teaches_the_same_pixels(tmp_path, form):
    (picture,) = read_dataset(labelled(tmp_path, form), TrainingSettings(), tmp_path).train
    flames = taught(picture) == FLAME
    assert (flames & (MASK > 0)).sum() / (flames | (MASK > 0)).sum() > 0.9
    assert picture.xyxy_px[0] == pytest.approx([40, 30, 80, 90], abs=1)


def test_masks_that_do_not_fit_their_pictures_are_refused(tmp_path):
    folder = labelled(tmp_path, "beside")
    for mask, cause in ((MASK[::2], "another size"), (texture(160, 120), "not a mask")):
        write(folder / "train/a.png", mask)
        with pytest.raises(InputError, match=cause):
            read_dataset(folder, TrainingSettings(), tmp_path)
    (folder / "train/a.png").unlink()
    with pytest.raises(InputError, match=r"a\.jpg: is not one of a picture and a mask"):
        read_dataset(folder, TrainingSettings(), tmp_path)


def test_the_unboxed_part_of_a_line_is_not_taught_as_cold(tmp_path):
    for split in ("train", "val"):
        write(
            tmp_path / split / "a.png",
            cv2.line(texture(160, 120), (0, 60), (160, 60), (30, 150, 255), 3),
        )
        (tmp_path / split / "a.txt").write_text("0 0.25 0.5 0.5 0.2")
    (picture,) = read_dataset(tmp_path, TrainingSettings(classes="fire"), tmp_path).train
    assert taught(picture)[[60, 60, 52, 20], [40, 120, 40, 120]].tolist() == [FLAME, UNKNOWN, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_a_pasted_line_is_masked_and_boxed_where_it_lies(seed):
    canvas = Canvas.blank((320, 320))
    paste_line(
        np.random.default_rng(seed), canvas, np.full((32, 32, 4), (20, 120, 255, 255), np.uint8)
    )
    assert np.array_equal((canvas.image == (20, 120, 255)).all(-1), canvas.flames == 255)
    assert canvas.flames.any()
    for left, top, right, bottom, kind in canvas.objects + canvas.unknown:
        canvas.flames[int(top) : int(bottom), int(left) : int(right)] *= np.uint8(kind)
    assert not canvas.flames.any()


def test_the_second_look_trains_resumes_and_is_used(firetrack, sequence, clip):
    options = ["--set", "pretrained=false", "--set", "batch_size=4", "--set", "pastes=0"]
    for steps in (2, 3):
        firetrack("train", sequence, "--second-look", "--out", "look", "--steps", steps, *options)
    firetrack("run", clip, "--out", "o", "--set", "tracker.second_look_model=look/second_look.onnx")
    assert "second look failed" not in Path("o/summary.json").read_text()
