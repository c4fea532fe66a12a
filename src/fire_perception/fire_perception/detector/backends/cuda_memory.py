"""A CUDA stream and pinned buffers, through cuda-python."""

import ctypes
import weakref
from typing import Any

import numpy as np
from cuda.bindings import runtime as cudart


def checked(result: tuple[Any, ...]) -> Any:
    """Every call returns its error code first."""
    if result[0] != cudart.cudaError_t.cudaSuccess:
        raise RuntimeError(f"CUDA failed with {result[0].name}")
    return result[1] if len(result) > 1 else None


def gpu_identity() -> str:
    """All that an engine is tied to, besides TensorRT's version."""
    gpu = checked(cudart.cudaGetDeviceProperties(checked(cudart.cudaGetDevice())))
    return f"{gpu.name!r} sm{gpu.major}{gpu.minor} cuda{checked(cudart.cudaRuntimeGetVersion())}"


class Stream:
    def __init__(self) -> None:
        self.handle = checked(cudart.cudaStreamCreate())
        weakref.finalize(self, cudart.cudaStreamDestroy, self.handle)

    def wait(self) -> None:
        checked(cudart.cudaStreamSynchronize(self.handle))


class Buffer:
    """An array in pinned host memory, and its twin on the GPU."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, stream: Stream) -> None:
        self.stream, self.size = stream, int(np.prod(shape)) * np.dtype(dtype).itemsize
        self.on_host = checked(cudart.cudaMallocHost(self.size))
        weakref.finalize(self, cudart.cudaFreeHost, self.on_host)
        self.on_device = checked(cudart.cudaMalloc(self.size))
        weakref.finalize(self, cudart.cudaFree, self.on_device)
        memory = (ctypes.c_byte * self.size).from_address(self.on_host)
        self.array = np.frombuffer(memory, dtype).reshape(shape)

    def upload(self) -> None:
        self._copy(self.on_device, self.on_host, cudart.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self) -> None:
        self._copy(self.on_host, self.on_device, cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def _copy(self, target: int, source: int, kind: Any) -> None:
        checked(cudart.cudaMemcpyAsync(target, source, self.size, kind, self.stream.handle))
