"""The same labels, as Roboflow, CVAT and Label Studio export them."""

import json

import cv2
import numpy as np
import pytest

from fire_perception.errors import InputError
from fire_perception.observation import Kind
from fire_perception.training.datasets.dataset import read_dataset
from fire_perception.training.settings import DataSettings
from helpers import texture

# Two pictures of 200 by 100, each with a flame at 20,10 to 60,30.
SIZE = dict(original_width=200, original_height=100)
TURNED = dict(x=30, y=10, width=10, height=40, rotation=90, rectanglelabels=["Fire"])
OUTLINE = dict(points=[[10, 10], [30, 10], [20, 30]], polygonlabels=["Fire"])
UPLOADS = ["/data/upload/1/0a1b2c3d-a%200.jpg", "/data/local-files/?d=site/a%201.jpg"]


def coco(names, categories, flame):
    images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
    boxes = [{"image_id": n, "category_id": flame, "bbox": [20, 10, "40.0", 20]} for n in (0, 1)]
    return json.dumps({"images": images, "annotations": boxes, "categories": categories})


def cvat(body):
    labels = "<meta><job><labels><label><name>fire</name></label></labels></job></meta>"
    return f'<?xml version="1.0"?>\n<annotations>{labels}{body}</annotations>'


def task(name, value, **more):
    return {"data": {"image": name}, "annotations": [{"result": [SIZE | {"value": value}], **more}]}


BOX = 'xtl="20" ytl="10" xbr="60" ybr="30"'
PROJECT = [
    {"id": 0, "name": "smoke", "supercategory": "none"},
    {"id": 1, "name": "fire", "supercategory": "smoke"},
]
EXPORTS = {
    "roboflow coco": (
        "train/a {}.jpg",
        "train/_a.coco.json",
        coco(["a 0.jpg", "a 1.jpg"], PROJECT, 1),
    ),
    "label studio coco": (
        "images/a {}.jpg",
        "result.json",
        coco(UPLOADS, [dict(id=0, name="Fire")], 0),
    ),
    "label studio": (
        "images/a {}.jpg",
        "project-1.json",
        json.dumps(
            [*map(task, UPLOADS, (TURNED, OUTLINE)), task("gone.jpg", TURNED, was_cancelled=True)]
        ),
    ),
    "label studio min": (
        "a {}.jpg",
        "project-1.json",
        json.dumps([{"image": name, "label": [SIZE | TURNED]} for name in UPLOADS]),
    ),
    "cvat pictures": (
        "images/a{}.jpg",
        "annotations.xml",
        cvat(
            '<image name="a0.jpg"><polygon label="fire" points="20,10;60,10;40,30"/></image>'
            '<image name="a1.jpg"><tag label="fire"/>'
            '<mask label="fire" rle="5, 795" left="20" top="10" width="40" height="20"/></image>'
        ),
    ),
    "cvat video": (
        "images/frame_00000{}.PNG",
        "annotations.xml",
        cvat(
            f'<track label="fire"><box frame="0" outside="0" {BOX}/>'
            f'<box frame="1" outside="1" {BOX}/></track><track label="fire">'
            '<box frame="1" outside="0" rotation="90" xtl="30" ytl="0" xbr="50" ybr="40"/></track>'
        ),
    ),
}


def exported(folder, pictures, labels, text):
    for n in (0, 1):
        (folder / pictures).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(folder / pictures.format(n)), texture(200, 100))
    (folder / labels).write_text(text)
    return read_dataset(folder, DataSettings(), folder)


@pytest.mark.parametrize("tool", EXPORTS)
def test_every_tools_export_gives_the_same_labels(tmp_path, tool):
    found = exported(tmp_path, *EXPORTS[tool])
    pictures = found.train + found.val
    assert len({picture.path for picture in pictures}) == 2
    for picture in pictures:
        assert picture.xyxy_px == pytest.approx(np.array([[20, 10, 60, 30]]))
        assert picture.labelled == {Kind.FIRE}
    outlined = {"label studio": 1, "cvat pictures": 2}.get(tool, 0)
    assert sum(len(picture.flame_shapes) for picture in pictures) == outlined


def test_a_missing_picture_is_named(tmp_path):
    with pytest.raises(InputError, match=r"b\.jpg is not in the folder"):
        exported(tmp_path, "a{}.jpg", "p.json", json.dumps([task("b.jpg", TURNED)]))
