"""Selection and description of the torch device that networks run on."""

import re
import shutil
import subprocess

import torch

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.inference.backends.hardware import has_cpu_bfloat16

CPU_DEVICE = torch.device("cpu")


def select_device(name: str = "auto") -> torch.device:
    """Return the device `name`; for "auto", the first usable one of CUDA, MPS and the CPU."""
    usable_gpus = _list_usable_gpus()
    is_usable = {"cuda": bool(usable_gpus), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable_types = [device_type for device_type in is_usable if is_usable[device_type]]
    name = name.lower()
    with wrap_errors(name, "not a device"):
        device = torch.device(usable_types[0] if name == "auto" else name)
    if device.type == "cuda" and device.index is None and usable_gpus and 0 not in usable_gpus:
        return torch.device("cuda", usable_gpus[0])
    is_unusable_gpu = device.type == "cuda" and (device.index or 0) not in usable_gpus
    if device.type not in usable_types or is_unusable_gpu:
        raise FreqsegError(
            f"{name}: torch cannot use this device here; choose from {', '.join(usable_types)}"
        )
    return device


def _list_usable_gpus() -> list[int]:
    """Return the indices of the CUDA devices for which this torch build has kernels."""
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [index for index in range(gpu_count) if _has_kernels(index)]


def _has_kernels(gpu_index: int) -> bool:
    architectures = re.findall(r"(sm|compute)_(\d+)(\d)(a?)", " ".join(torch.cuda.get_arch_list()))
    if not architectures:  # ROCm builds list "gfx" names instead.
        return True
    capability = tuple(torch.cuda.get_device_capability(gpu_index))
    for code_type, major, minor, is_exact in architectures:
        target = (int(major), int(minor))
        # Binary code runs on later minor versions; PTX ("compute") on every later version.
        is_same_family = code_type == "compute" or capability[0] == target[0]
        if capability == target or (capability > target and is_same_family and not is_exact):
            return True
    return False


def has_native_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bf16 instructions."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and has_cpu_bfloat16()


def get_device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def describe_unusable_gpu() -> str:
    """Return one line if the NVIDIA driver lists a GPU that torch cannot use, else ""."""
    if _list_usable_gpus():
        return ""
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability(0)
        return (
            f"This torch build has no kernels for the {torch.cuda.get_device_name(0)} "
            f"(compute capability {major}.{minor}). Install a torch build that supports it."
        )
    if (executable := shutil.which("nvidia-smi")) is None:
        return ""
    command = [executable, "--query-gpu=name", "--format=csv,noheader"]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True)
    except OSError, subprocess.SubprocessError:
        return ""
    if not (gpu_names := process.stdout.strip().splitlines()):
        return ""
    remedy = "Update the NVIDIA driver" if torch.version.cuda else "Install torch with CUDA"
    return f"torch cannot use this computer's {gpu_names[0]}. {remedy}; the README says how."
