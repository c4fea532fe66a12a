"""`firetrack doctor`."""

import importlib
import platform
import time
from importlib.util import find_spec
from pathlib import Path

from fire_perception.detector.backends.offline_cores import onnxruntime_may_abort
from fire_perception.errors import InputError, one_line

# The module, and what to install for it.
REQUIRED = {
    "numpy": "numpy",
    "scipy": "scipy",
    "cv2": "opencv-python-headless",
    "av": "av",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "pydantic": "pydantic",
    "yaml": "pyyaml",
    "shapely": "shapely",
    "pyproj": "pyproj",
    "rasterio": "rasterio",
    "rosbags": "rosbags",
    "pyulog": "pyulog",
    "pymavlink": "pymavlink",
    "PIL": "pillow",
}
OPTIONAL = {
    "rclpy": "the nodes need ROS 2: source its setup.bash",
    "fire_msgs": "the nodes need it: run colcon build, then source install/setup.bash",
    "px4_msgs": "PX4 needs it: build the release that matches your firmware",
    "timm": 'training needs it: pip install ".[train]"',
    "trackeval": 'eval and bench need it: pip install ".[eval]"',
}
TIMED_FRAMES = 30


def _say(state: str, name: str, detail: str = "") -> None:
    print(f"{state:8}{name:13}{detail}".rstrip(), flush=True)


def examine(self_test: bool, model: Path | None) -> bool:
    """Whether FireTrack can run here."""
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    whole = True
    for module, package in REQUIRED.items():
        if module == "onnxruntime" and onnxruntime_may_abort():
            continue  # The list of back ends says so.
        try:
            _say("ok", module, getattr(importlib.import_module(module), "__version__", ""))
        except Exception as error:  # A library built for another NumPy fails in many ways.
            _say("BROKEN", module, f"{one_line(error)[:80]}; run: pip install {package}")
            whole = False
    for module, advice in OPTIONAL.items():
        _say(*(("ok", module) if find_spec(module) else ("absent", module, advice)))
    return whole and _examine_detector(self_test, str(model or ""))


def _examine_detector(self_test: bool, model: str) -> bool:
    from fire_perception.detector.backends import choice
    from fire_perception.detector.loading import load_detector
    from fire_perception.settings import DetectorSettings
    from fire_perception.sources.gstreamer import has_gstreamer

    _say(
        *(
            ("ok", "gstreamer")
            if has_gstreamer()
            else ("absent", "gstreamer", "a CSI camera needs the system's OpenCV, not pip's")
        )
    )
    print()
    for name in choice.FASTEST_FIRST:
        why = choice.obstacle(name)
        _say("absent" if why else "ok", name, why or "")
    print(f"\nWould run: {load_detector(DetectorSettings(model=model))}")
    return not self_test or all([_self_test(name, model) for name in choice.present()])  # noqa: C419


def _self_test(name: str, model: str) -> bool:
    """The float model against the CPU, then the speed of what would really run."""
    from fire_perception.detector.backends import choice
    from fire_perception.detector.backends.agreement import TOLERANCE, disagreement, glowing_card
    from fire_perception.detector.loading import load_detector
    from fire_perception.detector.model_file import chosen_model
    from fire_perception.frame import BgrPicture, Frame
    from fire_perception.settings import DetectorSettings, validated

    in_float, as_usual = (
        validated(DetectorSettings, {"model": model, "backend": name, "int8": int8})
        for int8 in (False, True)
    )
    try:
        tested, usual = load_detector(in_float), load_detector(as_usual)
    except InputError as error:
        _say("FAILED", name, str(error))
        return False
    reference = choice.start("onnxruntime", chosen_model(in_float).data)
    size_wh = tested.info.input_sizes_wh[0]
    tensor = tested.codec.encode(glowing_card(*size_wh), size_wh)
    difference = disagreement(tested.backend.infer(tensor), reference.infer(tensor))
    frame, start_s = Frame(0, BgrPicture(glowing_card(1920, 1080))), time.perf_counter()
    for _ in range(TIMED_FRAMES):
        usual.observe(frame)
    taken_ms = 1e3 * (time.perf_counter() - start_s) / TIMED_FRAMES
    passed = difference <= TOLERANCE
    _say(
        "passed" if passed else "FAILED",
        name,
        f"{difference:.2%} from the CPU's result; {taken_ms:.1f} ms a 1080p frame",
    )
    return passed
