"""Reading an ONNX file: ours, or one exported from Megvii's YOLOX or from ultralytics."""

import re
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, ValidationError

from fire_perception.detector.anchors import anchor_grid
from fire_perception.detector.model_info import METADATA_KEY, ModelInfo
from fire_perception.errors import InputError
from fire_perception.observation import kind_named
from fire_perception.settings import DetectorSettings

WEIGHTS = Path(__file__).parents[1] / "weights"
MAX_MODEL_BYTES = 1 << 30
MAX_INPUT_SIDE_PX = 4096


@dataclass(frozen=True)
class ModelFile:
    path: Path
    data: bytes
    info: ModelInfo


def shipped_model(int8: bool = False, architecture: str = "yolox") -> Path:
    return WEIGHTS / f"{architecture}{'.int8' * (int8 and architecture == 'yolox')}.onnx"


def chosen_model(settings: DetectorSettings, on_cpu: bool = True) -> ModelFile:
    shipped = shipped_model(settings.int8 and on_cpu, settings.architecture)
    return read_model(Path(settings.model or shipped).expanduser(), settings.classes)


def read_graph(path: Path) -> onnx.ModelProto:
    """ONNX is data: nothing in the file is run as code, and no other file is opened for it."""
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        checkpoint = path.suffix.lower() in (".pt", ".pth")
        advice = "; export the checkpoint to ONNX first" if checkpoint else ""
        raise InputError(f"{path}: not an ONNX model{advice}")
    if any(weight.external_data for weight in model.graph.initializer):
        raise InputError(f"{path}: keeps its weights in another file; export it as one file")
    return model


def metadata_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def read_model(path: Path, class_names: str = "") -> ModelFile:
    model = read_graph(path)
    metadata = metadata_of(model)
    try:
        if METADATA_KEY in metadata:
            info = ModelInfo.model_validate_json(metadata[METADATA_KEY])
        else:
            info = _foreign_info(path, model.graph, metadata, class_names)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise InputError(f"{path}: its description is damaged or too new ({cause})") from None
    if all(kind_named(name) is None for name in info.classes):
        raise InputError(f"{path}: has no fire or smoke class, only {', '.join(info.classes[:5])}")
    if max(map(max, info.input_sizes_wh)) > MAX_INPUT_SIDE_PX:
        raise InputError(
            f"{path}: its input is over the limit of {MAX_INPUT_SIDE_PX} pixels a side"
        )
    return ModelFile(path, model.SerializeToString(), info)


def write_model(model: onnx.ModelProto, info: BaseModel, path: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    partial = path.with_suffix(".partial")
    partial.write_bytes(model.SerializeToString())
    partial.replace(path)


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]


def _foreign_info(
    path: Path, graph: onnx.GraphProto, metadata: dict[str, str], class_names: str
) -> ModelInfo:
    unknown = InputError(f"{path}: not a detector exported by FireTrack, YOLOX or ultralytics")
    if not graph.input or not graph.output:
        raise unknown
    given, returned = _shape(graph.input[0]), _shape(graph.output[0])
    if len(given) != 4 or given[1] != 3 or len(returned) != 3:
        raise unknown
    if graph.input[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise InputError(f"{path}: takes half-precision input; export it in full precision")
    stated_hw = [int(side) for side in re.findall(r"\d+", metadata.get("imgsz", ""))] or [640]
    size_wh = (given[3] or stated_hw[-1], given[2] or stated_hw[0])
    names = [name.strip() for name in class_names.split(",") if name.strip()]
    names = names or re.findall(r"\d+: ['\"](.*?)['\"]", metadata.get("names", ""))
    if not names:
        raise InputError(
            f"{path}: names no classes; give them, such as detector.classes=fire,smoke"
        )

    operators = {node.op_type for node in graph.node}
    # Its output has the shape of YOLO's, but other units, and it wants its input stretched.
    if "GridSample" in operators or "RTDETR" in metadata.get("head", ""):
        raise InputError(f"{path}: is an RT-DETR or its like, which is not read; use a YOLO")
    if returned[1] == 4 + len(names):
        layout = "ultralytics"
    elif returned[1:] == [len(anchor_grid(size_wh, (8, 16, 32))), 5 + len(names)]:
        layout = "megvii-decoded" if "Exp" in operators else "megvii"
    elif returned[2] == 6 and "names" in metadata and "task" in metadata:
        layout = "ultralytics-end2end"
    else:
        raise InputError(f"{unknown} for the {len(names)} classes {', '.join(names[:5])}")
    return ModelInfo.model_validate(
        {"architecture": layout, "layout": layout, "classes": names, "input_sizes_wh": [size_wh]}
    )
