"""Device selection against a mocked CUDA runtime."""

import pytest
import torch

from freqseg.errors import FreqsegError
from freqseg.inference import get_unused_gpu_warning, select_device
from freqseg.inference.backends import registry

ARCHITECTURES = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def mock_gpus(monkeypatch):
    def install_gpus(*capabilities, architectures=ARCHITECTURES):
        monkeypatch.setattr(registry, "has_gpu_driver", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Mock GPU")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return install_gpus


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (9, 1), (11, 0)])
def test_gpu_without_kernels_is_skipped_reported_and_rejected(mock_gpus, capability):
    mock_gpus(capability)
    assert select_device("auto").type == "cpu"
    assert "no kernels for the Mock GPU" in get_unused_gpu_warning()
    with pytest.raises(FreqsegError, match="choose from cpu"):
        select_device("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (10, 3), (13, 0)])
def test_gpu_with_compatible_binary_code_or_ptx_is_selected(mock_gpus, capability):
    mock_gpus(capability)
    assert select_device("auto").type == "cuda"
    assert get_unused_gpu_warning() == ""


def test_auto_selects_first_gpu_with_kernels(mock_gpus):
    mock_gpus((6, 1), (8, 6))
    assert select_device("auto") == torch.device("cuda:1")


def test_rocm_gpu_is_selected(mock_gpus):
    mock_gpus((11, 0), architectures=["gfx90a", "gfx1100"])
    assert select_device("auto").type == "cuda"


@pytest.mark.parametrize(("has_mps", "expected"), [(True, "mps"), (False, "cpu")])
def test_auto_without_cuda_selects_mps_then_cpu(monkeypatch, has_mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert select_device().type == expected
    with pytest.raises(FreqsegError, match="choose from"):
        select_device("cuda:3")


def test_gpu_listed_only_by_driver_is_reported(monkeypatch, tmp_path):
    executable = tmp_path / "nvidia-smi"
    executable.write_text("#!/bin/sh\necho RTX 4060\n")
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "RTX 4060. Install torch with CUDA" in get_unused_gpu_warning()
