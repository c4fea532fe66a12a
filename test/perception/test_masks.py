import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle

from fire_perception.masks import ColourMask
from fire_perception.segmentation import segmentations
from helpers import shared, texture


def iou(first, second):
    return np.count_nonzero((first > 0) & (second > 0)) / np.count_nonzero(
        (first > 0) | (second > 0)
    )


def burning(results, least=0.5):
    shapes = [r["segmentation"] for r in results if r["category_id"] == 1 and r["score"] >= least]
    return rle.decode(rle.merge(shapes))


@given(st.integers(0, 10**6))
def test_sure_boxes_share_out_every_flame_pixel_and_no_other(seed):
    rng = np.random.default_rng(seed)
    mask = (cv2.resize(rng.random((6, 8)), (64, 48)) > 0.6).astype(np.uint8) * 255
    corners = np.sort(rng.uniform(0, (64, 48), (rng.integers(1, 5), 2, 2)), axis=1).reshape(-1, 4)
    shapes = segmentations(mask, corners, rng.uniform(0.5, 1, len(corners)))
    assert np.array_equal(rle.decode(rle.merge(shapes)) > 0, mask > 0)


def test_a_lamp_with_a_weak_box_of_its_own_is_not_added_to_a_flame():
    mask = np.zeros((50, 100), np.uint8)
    mask[10:13, 5:60] = mask[30:33, 20:25] = mask[40:45, 80:85] = 255
    boxes = np.array([[5, 8, 30, 15], [78, 38, 87, 47]], float)
    flame, lamp = map(rle.area, segmentations(mask, boxes, np.array([0.9, 0.2])))
    assert (flame, lamp) == (3 * 55 + 3 * 5, 25)


@pytest.mark.parametrize("light", [1.0, 0.5, 0.1])
def test_colour_alone_follows_a_thin_line_and_leaves_its_glow(light):
    line = cv2.ellipse(np.zeros((480, 640), np.uint8), (320, 240), (200, 90), 20, 0, 300, 255, 2)
    glow = cv2.GaussianBlur(line, (0, 0), 9)[..., None] * np.array([0.2, 1.0, 2.5])
    image = np.clip(texture() * light + glow * (1.1 - light), 0, 255).astype(np.uint8)
    image[line > 0] = 40, 170, 255
    assert iou(ColourMask(np.array([[0.1, 0.1, 0.9, 0.9]])).over(image), line) > 0.9


def test_detect_writes_masks_and_eval_scores_them(firetrack):
    truth = shared("masks/val")
    firetrack("detect", truth, "--out", "masks.json", "--masks", "--min-score", 0.3)
    results = json.loads(Path("masks.json").read_text())
    assert all(("segmentation" in r) == (r["category_id"] == 1) for r in results)
    Path("boxes.json").write_text(json.dumps([r | {"segmentation": None} for r in results]))
    fine, filled = (
        json.loads(firetrack("eval", truth, name, "--json").out)["mask_iou"]
        for name in ("masks.json", "boxes.json")
    )
    assert fine > 58 and fine > filled + 10


def test_eval_gives_the_iou_of_a_known_overlap(firetrack, tmp_path):
    cv2.imwrite("a.png", texture(100, 80))
    square = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 40]}
    labels = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [square | {"segmentation": [[10, 10, 50, 10, 50, 50, 10, 50]]}],
    }
    Path("truth.json").write_text(json.dumps(labels))
    half = square | {"segmentation": [[10, 10, 30, 10, 30, 50, 10, 50]], "score": 0.9}
    Path("found.json").write_text(json.dumps([half, square | {"score": 0.2}]))
    assert json.loads(firetrack("eval", "truth.json", "found.json", "--json").out)["mask_iou"] == 50


def test_a_real_fire_line_is_followed_along_its_length(firetrack):
    capture = cv2.VideoCapture(str(shared("video/aerial_fire_grass_front_dusk.mp4")))
    image = capture.read()[1]
    cv2.imwrite("line.png", image)
    firetrack("detect", "line.png", "--out", "r.json", "--masks")
    mask = burning(json.loads(Path("r.json").read_text()))
    blue, _, red = cv2.split(image.astype(int))
    vivid = (red > 220) & (red - blue > 100)
    assert mask[vivid].mean() > 0.9
    assert mask.mean() < 0.02
