"""Mean Dice of each bundled model's default backend against eager torch fp32.

Usage: python benchmarks/backend_agreement.py DATA... [--count N]

Each model runs on images of its first dataset that a DATA directory has, or else on its sample.
"""

import argparse
from pathlib import Path

import numpy as np

import freqseg
from freqseg.images import find_images
from freqseg.metrics import compute_mean_dice
from freqseg.models import Card, find_bundled_models
from napari_freqseg.samples import SAMPLES


def select_images(card: Card, data_directories: list[Path], count: int) -> list[Path]:
    for source in card.data:
        for data_directory in data_directories:
            directory = data_directory / source.name.lower().replace(" ", "") / "images"
            if directory.is_dir():
                paths = find_images([directory])
                return paths[:: max(1, len(paths) // count)][:count]
    return [sample.ensure_file() for sample in SAMPLES if sample.model_name == card.name]


def compare_backends(name: str, data_directories: list[Path], count: int) -> None:
    model, reference = freqseg.load_model(name), freqseg.load_model(name, "cpu", fast=False)
    if not (paths := select_images(model.card, data_directories, count)):
        print(f"{name}: skipped, because its datasets are absent")
        return
    scores = [
        compute_mean_dice(result.mask, expected.mask, len(model.card.classes))
        for result, expected in zip(model.segment(paths), reference.segment(paths), strict=True)
    ]
    print(
        f"{name} on {type(model.backend).__name__}, {len(paths)} images: "
        f"mean Dice {np.mean(scores):.5f}, minimum {min(scores):.5f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=12)
    arguments = parser.parse_args()
    for model_name in find_bundled_models():
        compare_backends(model_name, arguments.data, arguments.count)
