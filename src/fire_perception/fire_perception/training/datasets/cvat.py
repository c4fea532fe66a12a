"""CVAT's own XML, for pictures or for a video's frames."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from pycocotools import mask as rle

from fire_perception.errors import InputError, one_line
from fire_perception.frame import size_of
from fire_perception.observation import kind_named
from fire_perception.sources.images import read_image
from fire_perception.training.datasets.exports import (
    PictureFinder,
    Shape,
    labelled_picture,
    with_boxed_classes,
)
from fire_perception.training.pictures import LabelledPicture

DRAWN = ("box", "polygon", "mask", "ellipse")


def is_cvat(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<annotations>" in file.read(500)


def read_cvat(path: Path, images: list[Path]) -> list[LabelledPicture]:
    finder, pictures = PictureFinder(images), []
    try:
        root = ElementTree.parse(path).getroot()
        for name, subset, items in _frames(root, images):
            image = finder.find(f"{subset}/{name}", path)
            shapes = [_shape(label, item, image) for label, item in items if item.tag in DRAWN]
            pictures.append(labelled_picture(image, shapes))
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        raise InputError(f"{path}: not a CVAT label file ({one_line(error)})") from None
    kinds = (kind_named(name.text or "") for name in root.iterfind(".//labels/label/name"))
    if listed := frozenset(kind for kind in kinds if kind is not None):
        return [replace(picture, labelled=listed) for picture in pictures]
    return with_boxed_classes(pictures)


def _frames(root: Element, images: list[Path]) -> list[tuple[str, str, list[tuple[str, Element]]]]:
    """Each picture's name and subset, and its shapes with their labels."""
    if root.find("track") is None:
        return [
            (
                image.attrib["name"],
                image.get("subset", ""),
                [(s.get("label", ""), s) for s in image],
            )
            for image in root.iterfind("image")
        ]
    by_frame = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in (shape for shape in track if shape.get("outside") == "0"):
            by_frame[f"frame_{int(shape.attrib['frame']):06}"].append(
                (track.attrib["label"], shape)
            )
    stems = {image.stem for image in images if image.stem.startswith("frame_")}
    return [(stem, "", by_frame[stem]) for stem in sorted(stems | by_frame.keys())]


def _shape(label: str, item: Element, image: Path) -> Shape:
    def numbers(*names: str) -> np.ndarray:
        return np.array([item.attrib[name] for name in names], float)

    if item.tag == "polygon":
        points = [point.split(",") for point in item.attrib["points"].split(";")]
        return Shape.outline(label, np.array(points, float))
    if item.tag == "mask":  # Runs of background and of shape in turn, row by row within its box.
        left, top, width, height = numbers("left", "top", "width", "height").astype(int)
        runs = np.array(item.attrib["rle"].split(","), int)
        pixels = np.zeros(size_of(read_image(image))[::-1], np.uint8, order="F")
        within = pixels[top : top + height, left : left + width]
        if runs.sum() != within.size:
            raise ValueError(f"a mask does not fit {image.name}")
        within[:] = np.repeat(np.arange(len(runs)) % 2, runs).reshape(within.shape)
        return Shape(
            label, np.array([[left, top], [left + width, top + height]]), rle.encode(pixels)
        )
    if item.tag == "ellipse":
        centre, radii = numbers("cx", "cy"), numbers("rx", "ry")
        xyxy = np.concatenate([centre - radii, centre + radii])
    else:
        xyxy = numbers("xtl", "ytl", "xbr", "ybr")
    return Shape.box(label, xyxy, float(item.get("rotation", 0)), (xyxy[:2] + xyxy[2:]) / 2)
