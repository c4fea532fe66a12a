"""Pascal VOC folders: an XML file for each picture."""

from collections import defaultdict
from dataclasses import replace
from os.path import commonpath
from pathlib import Path
from xml.etree import ElementTree

from fire_perception.errors import InputError, one_line
from fire_perception.observation import Kind, kind_named
from fire_perception.training.pictures import LabelledPicture, boxes_and_kinds

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(labels: list[Path], images: list[Path]) -> list[LabelledPicture]:
    namesakes = defaultdict(list)
    for image in images:
        namesakes[image.stem].append(image)
    pictures = []
    for path in labels:
        try:
            rows = [
                (
                    [float(item.findtext(f"bndbox/{corner}", "")) for corner in CORNERS],
                    kind_named(item.findtext("name", "")),
                )
                for item in ElementTree.parse(path).iter("object")
            ]
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{path}: not a VOC label file ({one_line(error)})") from None
        if not namesakes[path.stem]:
            raise InputError(f"{path}: no picture has its name")
        image = max(namesakes[path.stem], key=lambda near: len(commonpath([near, path])))
        pictures.append(LabelledPicture(image, *boxes_and_kinds(rows)))
    # VOC lists no classes: one that is never boxed is taken as not labelled.
    labelled = frozenset(Kind(kind) for picture in pictures for kind in picture.kinds)
    return [replace(picture, labelled=labelled) for picture in pictures]
