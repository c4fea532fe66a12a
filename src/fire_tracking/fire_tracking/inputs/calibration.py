"""ROS camera calibration files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fire_perception.errors import InputError
from fire_perception.text import read_text, read_yaml
from fire_tracking.geometry.lens import Lens, camera_matrix


def read_calibration(path: Path) -> Lens:
    ini = path.suffix.lower() == ".ini"
    content = (
        _ini_fields(read_text(path))
        if ini
        else {str(k).lower(): v for k, v in read_yaml(path).items()}
    )
    try:
        size_wh = int(content["image_width"]), int(content["image_height"])
        k = np.array(content["camera_matrix"]["data"], float)
        d = np.array(content.get("distortion_coefficients", {"data": []})["data"], float)
        model = content.get(
            "distortion_model", "plumb_bob" if len(d) <= 5 else "rational_polynomial"
        )
        p = np.array(content.get("projection_matrix", {"data": []})["data"], float).ravel()
        return Lens.from_calibration(size_wh, k, str(model).lower(), d, p)
    except KeyError as error:
        raise InputError(
            f"{path}: not a ROS camera calibration; it has no {error.args[0]}"
        ) from None
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: its size, camera matrix or distortion is not numbers") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_calibration(path: Path, lens: Lens) -> None:
    content = {
        "image_width": lens.size_wh[0],
        "image_height": lens.size_wh[1],
        "camera_matrix": {"rows": 3, "cols": 3, "data": camera_matrix(lens)},
    }
    path.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False))


def _ini_fields(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for heading, name in (("width", "image_width"), ("height", "image_height")):
        if found := re.search(rf"(?im)^\s*{heading}\s+(\d+)", text):
            fields[name] = found[1]
    for heading, name in (
        ("camera matrix", "camera_matrix"),
        ("distortion", "distortion_coefficients"),
        ("projection", "projection_matrix"),
    ):
        if found := re.search(rf"(?im)^\s*{heading}\s+([-+.\de\s]*\d)", text):
            fields[name] = {"data": found[1].split()}
    return fields
