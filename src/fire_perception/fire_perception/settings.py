"""How settings are declared and checked, and those of the camera and the detector."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from fire_perception.errors import InputError
from fire_perception.sources.address import without_secrets


class Group(BaseModel):
    """Settings that belong together. Unknown names and values out of range are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


AnyGroup = TypeVar("AnyGroup", bound=Group)


def setting(default: Any, text: str, low: float | None = None, high: float | None = None) -> Any:
    """One declaration serves YAML files, ROS parameters, the command line and the docs."""
    return Field(default, description=text, ge=low, le=high)


def declared(group: type[Group], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every setting, by its dotted name."""
    for name, field in group.model_fields.items():
        if isinstance(field.default, Group):
            yield from declared(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        key = f"{prefix}{name}"
        flat |= flattened(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return flat


def validated(group: type[AnyGroup], values: Mapping[str, Any]) -> AnyGroup:
    """Settings from values under dotted names; an InputError names the first that is wrong."""
    names = dict(declared(group))
    nested: dict[str, Any] = {}
    for name, value in values.items():
        if name not in names:
            alike = [known for known in names if known.endswith(f".{name}")]
            alike += difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {alike[0]}?" if alike else "`firetrack settings` lists them"
            raise InputError(f"unknown setting {without_secrets(name)}; {hint}")
        *parents, leaf = name.split(".")
        level = nested
        for parent in parents:
            level = level.setdefault(parent, {})
        level[leaf] = value
    try:
        return group.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        given = f" = {without_secrets(str(values[name]))}" if name in values else ""
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {name}{given}: {cause}") from None


class CameraSettings(Group):
    source: str = setting(
        "",
        "A video file, image folder, V4L2 device, stream URL or `gst:` pipeline. "
        "Empty listens to a camera driver's topic.",
    )
    topic: str = setting(
        "",
        "The image topic of a driver or in a bag. Empty is camera/image_raw, or a bag's only one.",
    )
    fps: float = setting(30.0, "The frame rate of an image folder.", 0.001, 1000)
    size: str = setting("", "A V4L2 camera's size, such as 1920x1080. Empty keeps its present one.")
    format: Literal[
        "auto", "mjpeg", "h264", "yuyv422", "uyvy422", "nv12", "yuv420p", "rgb24", "bgr24", "gray"
    ] = setting(
        "auto",
        "A V4L2 camera's format; auto prefers a raw one. Over USB 2, 1080p needs mjpeg.",
    )
    frame_id: str = setting("camera_optical", "The frame of the images that the camera node sends.")
    loop: bool = setting(False, "Play a file again when it ends.")
    lock_step: bool = setting(
        False, "Send a file's next frame once the last one's tracks are out, so none is dropped."
    )
    timeout_s: float = setting(
        3.0, "A camera or stream that is silent this long is opened again.", 0.1, 600
    )

    @field_validator("size")
    @classmethod
    def _is_width_by_height(cls, size: str) -> str:
        if not re.fullmatch(r"([1-9][0-9]{0,4}x[1-9][0-9]{0,4})?", size):
            raise ValueError("must be WIDTHxHEIGHT, such as 1920x1080")
        return size


class DetectorSettings(Group):
    architecture: Literal["yolox", "fsnet"] = setting("yolox", "Which shipped model to use.")
    model: str = setting("", "An ONNX model file, in place of a shipped one.")
    backend: Literal["auto", "tensorrt", "cuda", "openvino", "onnxruntime"] = setting(
        "auto", "What runs the model. auto takes the first of the others that is present."
    )
    int8: bool = setting(True, "On a CPU, use the 8-bit form of the shipped YOLOX.")
    threads: int = setting(0, "CPU threads for the model; 0 takes every core.", 0, 256)
    min_score: float = setting(0.1, "Boxes that score less are dropped.", 0.001, 1)
    nms_iou: float = setting(0.45, "Of two boxes that overlap more, the weaker is dropped.", 0, 1)
    max_boxes: int = setting(300, "More boxes in a frame raise the saturation flag.", 1, 2000)
    closer_search: bool = setting(
        True,
        "From 1080p up, search at full resolution around flame-like specks.",
    )
    tiles_per_frame: int = setting(
        0,
        "Full-resolution tiles also searched in each frame, sweeping the whole picture.",
        0,
        64,
    )
    classes: str = setting(
        "", "For a model file that names no classes: their names in order, such as `smoke,fire`."
    )


class PerceptionSettings(Group):
    camera: CameraSettings = CameraSettings()
    detector: DetectorSettings = DetectorSettings()
