"""What can be known about the hardware without importing torch."""

import os
import platform
import shutil
from pathlib import Path

import psutil

_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, ROCm, WSL
_OUT_OF_MEMORY_PHRASES = (
    "out of memory",
    "can't allocate memory",
    "failed to allocate memory",
    "not enough memory",
    "alloc_failed",
    "bad_alloc",
    "bad allocation",
)


def has_gpu_driver() -> bool:
    """Return whether torch might find a GPU. If not, "auto" is the CPU without importing torch."""
    return (
        (platform.system(), platform.machine()) == ("Darwin", "arm64")
        or shutil.which("nvidia-smi") is not None
        or any(Path(path).exists() for path in _GPU_DEVICE_FILES)
    )


def has_cpu_bfloat16() -> bool:
    """Return whether the CPU has bf16 instructions. Emulated bf16 is slower than fp32."""
    # NumPy has no public equivalent.
    from numpy._core._multiarray_umath import __cpu_features__

    return bool(__cpu_features__.get("AVX512BF16"))


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS, which torch and dask workers also use, or the usable core count."""
    if (value := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(value):
        return int(value)
    logical_count = os.process_cpu_count() or 1
    return min(logical_count, max(2, psutil.cpu_count(logical=False) or logical_count))


def is_out_of_memory(error: BaseException) -> bool:
    # torch on the CPU or MPS, and ONNX Runtime, have no dedicated exception type.
    return isinstance(error, MemoryError) or any(
        phrase in str(error).lower() for phrase in _OUT_OF_MEMORY_PHRASES
    )
