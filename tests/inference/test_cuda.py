"""Code paths that require a CUDA device."""

import numpy as np
import pytest
import torch
from support.images import create_blob, write_blobs
from support.interruptions import Interrupted, interrupt_in_epoch

import freqseg
from freqseg.metrics import compute_dice

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["fbnet", "freqmamba", "funet", "rpfeanet"])
def model_directory(request, tmp_path_factory):
    """A tiny model from a CUDA training run that was interrupted and resumed."""
    directory = tmp_path_factory.mktemp(request.param)
    recipe = freqseg.load_recipe(
        "fbnet-compact",
        network=request.param,
        preset="tiny",
        preprocessing={"size": 64},
        pretrained=False,
        epochs=20,
        augmentation={"crops": 0.1, "warp": 0.01, "brightness": 0.1, "noise": 0.01},
        learning_rate=0.01,
    )
    arguments = (write_blobs(directory / "data", 60), recipe, directory / "model", "cuda")
    with pytest.raises(Interrupted):
        freqseg.train(*arguments, on_progress=interrupt_in_epoch(3))
    freqseg.train(*arguments)
    return directory / "model"


def test_cuda_graph_masks_match_cpu_fp32(model_directory, caplog):
    optimized_model, reference = (
        freqseg.load_model(model_directory),
        freqseg.load_model(model_directory, "cpu", fast=False),
    )
    assert optimized_model.device.type == "cuda"
    for pixels, truth in map(create_blob, range(100, 105)):
        mask = optimized_model.segment(pixels).mask > 0
        assert compute_dice(mask, truth) > 0.6
        assert compute_dice(mask, reference.segment(pixels).mask > 0) > 0.98
    # A fallback from the CUDA graph or from Triton would be logged.
    assert not caplog.records


def test_maps_are_copied_from_gpu(model_directory):
    model = freqseg.load_model(model_directory)
    maps = model.segment(create_blob(1)[0], maps=True).maps
    assert maps.keys() == model.card.maps.keys()
    assert all(np.isfinite(np.asarray(network_map)).all() for network_map in maps.values())


def test_out_of_memory_falls_back_to_cpu_until_memory_is_free(model_directory):
    model, (pixels, truth) = freqseg.load_model(model_directory), create_blob(100)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    allocations = []
    try:
        with pytest.raises(torch.OutOfMemoryError):
            while True:
                allocations.append(torch.empty(1024, device="cuda"))
        result = model.segment(pixels)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "on the CPU" in result.notice
    assert compute_dice(result.mask > 0, truth) > 0.6
    assert not model.segment(pixels).notice
