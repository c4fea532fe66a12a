"""Which back ends are present, and starting one."""

from importlib.util import find_spec

from fire_perception.detector.backends.interface import Backend
from fire_perception.detector.backends.offline_cores import onnxruntime_may_abort

FASTEST_FIRST = ("tensorrt", "cuda", "openvino", "onnxruntime")
ON_CPU = ("openvino", "onnxruntime")


def obstacle(name: str) -> str | None:
    """Why a back end cannot run here and what to do about it, or None if it is present."""
    if name in ("onnxruntime", "cuda") and find_spec("onnxruntime") and onnxruntime_may_abort():
        return (
            "ONNX Runtime before 1.27 can abort while CPU cores are offline; choose a power mode "
            "that has them all (nvpmodel), or upgrade it"
        )
    if name in ON_CPU:
        return None if find_spec(name) else f"not installed; run: pip install {name}"
    if name == "cuda":
        if not obstacle("onnxruntime"):
            from fire_perception.detector.backends.onnxruntime import has_cuda

            if has_cuda():
                return None
        return "needs an NVIDIA GPU, and onnxruntime-gpu in place of onnxruntime"
    if not find_spec("tensorrt"):
        return "needs an NVIDIA GPU and TensorRT, which comes with JetPack"
    if not find_spec("cuda") or not find_spec("cuda.bindings"):
        return "needs cuda-python of your CUDA's major version; run: pip install cuda-python"
    return None


def present() -> list[str]:
    return [name for name in FASTEST_FIRST if obstacle(name) is None]


def best_on_cpu() -> str:
    return next((name for name in ON_CPU if not obstacle(name)), ON_CPU[-1])


def start(name: str, model: bytes, threads: int = 0, streams: int = 1) -> Backend:
    """`streams` is the number of threads that will call it at once."""
    if name == "openvino":
        from fire_perception.detector.backends.openvino import OpenVino

        return OpenVino(model, threads, streams)
    if name == "tensorrt":
        from fire_perception.detector.backends.tensorrt import TensorRt

        return TensorRt(model)
    # For TC and for checking an engine. The detector asks `obstacle` first, and never gets here.
    if name == "onnxruntime" and obstacle(name):
        from fire_perception.detector.backends.reference import Reference

        return Reference(model)
    from fire_perception.detector.backends.onnxruntime import OnnxRuntime

    return OnnxRuntime(model, threads, cuda=name == "cuda")
