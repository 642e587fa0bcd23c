"""Each network's default backend against eager torch fp32 on the plain scan, for one image.

Usage: python benchmarks/fast_path.py [DEVICE] [RECIPE ...]

The weights are random, since they do not change the time. backend_agreement.py compares the masks.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from timing import measure_median_seconds

import freqseg
from freqseg.inference import get_device_name, has_native_bfloat16, select_device
from freqseg.models import Card, build_card_network, save_model
from freqseg.networks import convert_to_network_input, plain_scan

RECIPES = ("fbnet-compact", "freqmamba-compact", "rpfeanet-compact")
RECIPES += ("fbnet-paper", "freqmamba-paper", "rpfeanet-paper")


def compare_backends(name: str, device: torch.device, directory: Path) -> None:
    recipe = freqseg.load_recipe(name)
    card = Card(
        name=name,
        network=recipe.network,
        config=recipe.create_network_config().model_dump(mode="json"),
        preprocessing=recipe.preprocessing,
        classes=("object",),
    )
    network = build_card_network(card).eval()
    save_model(directory, card, network)
    network.to(device)
    size = card.preprocessing.size
    pixels = np.random.default_rng(0).integers(0, 256, (1, size, size, 3), np.uint8)
    images = convert_to_network_input(torch.from_numpy(pixels).to(device)).contiguous()
    backend = freqseg.load_model(directory, str(device)).backend

    def run_eager() -> None:
        with (
            torch.inference_mode(),
            mock.patch("freqseg.networks.scan.layer.selective_scan", plain_scan),
        ):
            network(images).sigmoid().cpu()

    runs = {
        "eager": run_eager,
        f"default ({type(backend).__name__})": lambda: backend.predict(pixels),
    }
    if not backend.runs_torch_module:
        torch_backend = freqseg.load_model(directory, str(device), backend="torch").backend
        runs["TorchBackend"] = lambda: torch_backend.predict(pixels)
    repeat_count = 1 if name.endswith("paper") else 7
    # Interleaved, so that changes in system load affect all equally.
    rounds = [
        [measure_median_seconds(run, repeat_count) for run in runs.values()] for _ in range(3)
    ]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for title, seconds in zip(runs, medians, strict=True):
        print(f"{name}, {size} px, {title}: {seconds * 1000:.1f} ms, {medians[0] / seconds:.2f}x")


if __name__ == "__main__":
    device = select_device(sys.argv[1] if sys.argv[1:] else "auto")
    print(
        f"On {get_device_name(device)}, {'with' if has_native_bfloat16(device) else 'without'} bf16"
    )
    for name in sys.argv[2:] or RECIPES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            compare_backends(name, device, Path(temporary_directory))
