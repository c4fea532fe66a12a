import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from fire_perception import boxes
from fire_perception.detector.backends import choice
from fire_perception.detector.decode import demoted
from fire_perception.detector.loading import load_detector
from fire_perception.detector.model_file import shipped_model
from fire_perception.frame import BgrPicture, Frame
from fire_perception.mot.table import read_boxes
from fire_perception.observation import Detections, Kind, Sight, kind_named
from fire_perception.settings import DetectorSettings
from fire_perception.sources.images import read_image
from helpers import shared, texture


@pytest.fixture(scope="module")
def detector():
    return load_detector()


@pytest.fixture(scope="module")
def flame(sequence, pictures):
    """The largest flame that stands alone, with some ground about it."""
    (truth,) = read_boxes(sequence / "gt" / "gt.txt").in_frames(np.array([1]))
    alone = truth[
        (truth.ids > 9) & (truth.xyxy_px > 20).all(1) & (truth.xyxy_px < (620, 340) * 2).all(1)
    ]
    x, y = boxes.centres(alone.xyxy_px[boxes.areas(alone.xyxy_px).argmax()]).astype(int)
    return pictures[0][y - 20 : y + 20, x - 20 : x + 20]


def look(detector, image):
    return detector.observe(Frame(0, BgrPicture(image)))


def flames_at(observation, x, y, within):
    found = observation.detections
    near = np.linalg.norm(boxes.centres(found.xyxy_px) - (x, y), axis=1) < within
    return found[near & (found.kinds == Kind.FIRE) & (found.scores > 0.4)]


@pytest.mark.parametrize(
    "size_wh", [(640, 640), (1280, 720), (640, 480), (720, 1280), (3840, 2160)]
)
def test_boxes_come_back_in_the_source_pixels(detector, flame, size_wh):
    image, side = texture(*size_wh), max(size_wh) // 10
    x, y = size_wh[0] * 3 // 4, size_wh[1] * 2 // 3
    image[y : y + side, x : x + side] = cv2.resize(flame, (side, side))
    observation = look(detector, image)
    assert len(flames_at(observation, x + side / 2, y + side / 2, side / 4))
    assert (observation.detections.xyxy_px >= 0).all()
    assert (observation.detections.xyxy_px <= size_wh * 2).all()


def test_a_setting_picks_fsnet(firetrack, clip):
    said = firetrack("run", clip, "--set", "detector.architecture=fsnet").out
    assert "Detector: fsnet" in said and "Flame in" in said


def test_a_small_picture_is_hardly_enlarged(detector, pictures):
    observation = look(detector, pictures[0][100:260, 200:440])
    assert observation.image_bgr.shape == (200, 300, 3)
    assert (observation.detections.scores > 0.5).any()


def test_a_part_of_a_better_box_scores_less_and_a_neighbour_does_not():
    whole, part, beside = [0, 0, 100, 100], [10, 10, 40, 40], [110, 0, 140, 30]
    found = Detections(
        np.array([whole, part, beside, part, part], np.float32),
        np.array([0.9, 0.7, 0.6, 0.4, 0.15], np.float32),
        np.array([Kind.FIRE, Kind.FIRE, Kind.FIRE, Kind.SMOKE, Kind.FIRE]),
    )
    left = demoted(found, 0.1)
    assert left.xyxy_px.tolist() == [whole, beside, part, part]
    assert left.scores == pytest.approx([0.9, 0.6, 0.51, 0.4], abs=0.005)


def test_the_closer_search_and_tiles_each_find_a_flame_too_small_for_the_whole_view(
    detector, flame
):
    image = texture(3840, 2160)
    image[400:430, 1000:1030] = cv2.resize(flame, (30, 30))
    assert len(flames_at(look(detector, image), 1015, 415, 15))
    tiled = load_detector(DetectorSettings(tiles_per_frame=4, closer_search=False))
    found = [bool(len(flames_at(look(tiled, image), 1015, 415, 15))) for _ in range(7)]
    assert not found[0] and found[3:] == [True] * 4


def test_the_cpu_back_ends_agree(pictures):
    first, second = (
        look(
            load_detector(DetectorSettings(backend=name, int8=False, min_score=0.3)), pictures[0]
        ).detections
        for name in choice.ON_CPU
    )
    assert len(first) > 3
    assert first.xyxy_px == pytest.approx(second.xyxy_px, abs=0.05)
    assert first.scores == pytest.approx(second.scores, abs=0.001)


def test_too_many_boxes_raise_the_saturation_flag(detector, pictures):
    few = look(load_detector(DetectorSettings(max_boxes=2)), pictures[0])
    assert (len(few.detections), few.saturated, look(detector, pictures[0]).saturated) == (
        2,
        True,
        False,
    )


def test_pictures_that_cannot_be_judged_say_so(detector, pictures):
    grey = cv2.cvtColor(pictures[0], cv2.COLOR_BGR2GRAY)
    night = np.zeros_like(pictures[0])
    night[100:104, 100:104] = (40, 160, 255)
    cases = [
        (pictures[0], Sight.CLEAR),
        (night, Sight.CLEAR),
        (pictures[0] // 30, Sight.BLACK),
        (pictures[0] // 30 + 247, Sight.WASHED_OUT),
        (pictures[0] // 30 + 150, Sight.WASHED_OUT),
        (cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), Sight.GREY),
        (cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO), Sight.FALSE_COLOUR),
        (cv2.applyColorMap(grey, cv2.COLORMAP_JET), Sight.FALSE_COLOUR),
    ]
    assert [look(detector, image).sight for image, _ in cases] == [sight for _, sight in cases]


def test_real_colour_pictures_are_not_taken_for_blind():
    from fire_perception.detector.sight import sight_of

    paths = sorted(shared("stills/images").glob("*/*.jpg"))[::10]
    assert np.mean([sight_of(read_image(path)) == Sight.CLEAR for path in paths]) > 0.98


def test_a_model_trained_for_grey_may_judge_it(pictures):
    trained = load_detector()
    trained.info = trained.info.model_copy(update={"trained_for": ("grey",)})
    assert look(trained, pictures[0][..., [1, 1, 1]].copy()).sight == Sight.CLEAR


def constant_model(path, output, operator="Abs", **metadata):
    """Has another exporter's input and output, and always gives `output`."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "zero"], ["level"]),
        helper.make_node(operator, ["level"], ["changed"]),
        helper.make_node("Mul", ["changed", "zero"], ["nothing"]),
        helper.make_node("Add", ["nothing", "rows"], ["output"]),
    ]
    values = [
        numpy_helper.from_array(np.float32(0), "zero"),
        numpy_helper.from_array(output.astype(np.float32), "rows"),
    ]
    ends = [
        [helper.make_tensor_value_info(name, 1, shape)]
        for name, shape in (("images", (1, 3, 320, 320)), ("output", output.shape))
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends, values),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)


@pytest.mark.parametrize("layout", ["ultralytics", "end2end", "megvii", "decoded"])
def test_models_from_other_exporters_are_read(layout, tmp_path):
    named = {"names": "{0: 'Smoke', 1: 'person', 2: 'Fire'}", "task": "detect"}
    if layout == "ultralytics":
        output = np.zeros((1, 7, 2100))
        output[0, :, :2] = np.transpose([[84, 44, 16, 32, 0, 0, 0.9], [200, 50, 9, 9, 0, 0.9, 0]])
    elif layout == "end2end":
        output = np.zeros((1, 300, 6))
        output[0, :2] = [[76, 28, 92, 60, 0.9, 2], [1, 1, 9, 9, 0.9, 1]]
    else:
        output, named = np.zeros((1, 2100, 8)), {}
        output[0, 5 * 40 + 10] = [0.5, 0.5, np.log(2), np.log(4), 0.9, 0, 0, 1]
        if layout == "decoded":
            output[0, 5 * 40 + 10, :4], named = [84, 44, 16, 32], {"operator": "Exp"}
    settings = DetectorSettings(
        model=constant_model(tmp_path / "m.onnx", output, **named),
        classes="" if "names" in named else "smoke,person,fire",
    )
    found = look(load_detector(settings), texture(640, 360)).detections
    assert found.kinds.tolist() == [Kind.FIRE]
    assert [*found.xyxy_px[0], found.scores[0]] == pytest.approx([152, 56, 184, 120, 0.9], abs=1e-3)


def test_bad_models_are_refused(firetrack, clip, tmp_path):
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "best.pt").write_bytes(b"PK\3\4" + bytes(100))
    (tmp_path / "cut.onnx").write_bytes(shipped_model().read_bytes()[:100_000])
    constant_model(tmp_path / "cars.onnx", np.zeros((1, 5, 2100)), names="{0: 'car'}")
    constant_model(tmp_path / "nameless.onnx", np.zeros((1, 2100, 7)))
    constant_model(tmp_path / "new.onnx", np.zeros((1, 2100, 7)), firetrack='{"format": 2}')
    constant_model(
        tmp_path / "liar.onnx", np.zeros((1, 2100, 7)), firetrack='{"architecture": "yolox"}'
    )
    named = {"names": "{0: 'fire', 1: 'smoke'}", "task": "detect"}
    shares = np.full((1, 300, 6), 0.5)
    constant_model(tmp_path / "rtdetr.onnx", shares, head="RTDETRDecoder", **named)
    constant_model(tmp_path / "sampling.onnx", shares, "GridSample", **named)
    constant_model(tmp_path / "shares.onnx", shares, **named)
    constant_model(
        tmp_path / "pixels.onnx", np.tile([300, 9, 9, 9, 1, 1, 0], (1, 2100, 1)), **named
    )
    constant_model(tmp_path / "logits.onnx", np.full((1, 6, 2100), 9), **named)
    causes = {
        "rtdetr.onnx": "RT-DETR",
        "sampling.onnx": "RT-DETR",
        "shares.onnx": "units",
        "pixels.onnx": "units",
        "logits.onnx": "units",
        "none.onnx": "no such file",
        "empty.onnx": "not an ONNX",
        "best.pt": "export",
        "cut.onnx": "not an ONNX",
        "cars.onnx": "no fire or smoke",
        "nameless.onnx": "detector.classes",
        "new.onnx": "too new",
        "liar.onnx": "cannot run",
    }
    for name, cause in causes.items():
        firetrack("run", clip, "--model", name, ok=False).refused(name, cause)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["cuda", "tensorrt"])
def test_a_back_end_that_was_asked_for_never_falls_to_the_cpu(firetrack, clip, name):
    if name in choice.present():
        pytest.skip(f"{name} is present here")
    firetrack("run", clip, "--set", f"detector.backend={name}", ok=False).refused(name, "NVIDIA")


def test_class_names_are_understood():
    names = [
        "Fire",
        "flame",
        "Large_fire",
        "heavy smoke",
        "no fire",
        "fire truck",
        "fire-smoke",
        "",
    ]
    assert list(map(kind_named, names)) == [Kind.FIRE] * 3 + [Kind.SMOKE] + [None] * 4


def test_detecting_loads_no_torch_and_no_telemetry():
    code = (
        "import os, sys; from fire_perception.detector.loading import load_detector; "
        "load_detector();"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], [m for m in ('torch', "
        "'openvino_telemetry') if m in sys.modules])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "1 []\n"
    )


def test_the_shipped_weights_are_small_and_name_no_machine():
    files = list(shipped_model().parent.glob("*.onnx"))
    assert sum(file.stat().st_size for file in files) < 30_000_000
    assert not any(b"site-packages" in file.read_bytes() for file in files)


def test_doctor_names_the_back_end_and_checks_each(firetrack):
    said = firetrack("doctor", "--self-test").out
    assert f"on {choice.present()[0]}" in said
    assert said.count("passed") == len(choice.present())


@pytest.mark.parametrize("architecture", ["yolox", "fsnet"])
def test_the_first_large_frame_prepares_every_input_size(architecture):
    detector = load_detector(DetectorSettings(architecture=architecture, backend="onnxruntime"))
    shapes, infer = [], detector.backend.infer
    detector.backend.infer = lambda tensor: shapes.append(tensor.shape[1:3]) or infer(tensor)
    for _ in range(2):
        look(detector, np.full((1080, 1920, 3), (40, 90, 50), np.uint8))
    assert shapes == [(352, 640), (192, 288), (352, 640)]
