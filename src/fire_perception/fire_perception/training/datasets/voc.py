"""Pascal VOC folders: an XML file for each picture."""

from pathlib import Path
from xml.etree import ElementTree

from fire_perception.errors import InputError, one_line
from fire_perception.observation import kind_named
from fire_perception.training.datasets.exports import PictureFinder, with_boxed_classes
from fire_perception.training.pictures import LabelledPicture, boxes_and_kinds

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(labels: list[Path], images: list[Path]) -> list[LabelledPicture]:
    finder, pictures = PictureFinder(images), []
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
        pictures.append(LabelledPicture(finder.find(path.name, path), *boxes_and_kinds(rows)))
    return with_boxed_classes(pictures)
