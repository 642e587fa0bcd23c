"""Convpaint on the masks and scribbles of few_shot.py, with its default classifier settings.

Usage: python benchmarks/convpaint.py DATA EXTRACTOR [TASK...] [--images N] [--draws N]

Requires napari-convpaint. EXTRACTOR is one of its names, such as gaussian_features,
dinov2_small-reg or combo_dino_gauss. Its DINOv2-S, which has registers and is hosted by Meta, is
replaced by the DINOv2-S that FreqSeg uses, so that both tools have the same weights. It is
given a random SAMPLED_PIXEL_COUNT pixels of each mask, since ten whole masks need over 13 GB.
"""

import argparse
from functools import cache
from pathlib import Path
from time import process_time

import numpy as np
import timm
import torch
from few_shot_data import (
    DRAW_COUNT,
    MASK_COUNT_BY_DATASET,
    draw_names,
    list_names,
    print_scores,
    read_pair,
    simulate_scribbles,
)
from napari_convpaint import ConvpaintModel
from napari_convpaint.feature_extractors.dino import Dinov2Features

from freqseg.images import IGNORE_LABEL
from freqseg.metrics import compute_dice
from freqseg.networks import DINOV2_WEIGHTS

SAMPLED_PIXEL_COUNT = 4000


class Dinov2(torch.nn.Module):
    """Has the interface of Meta's module, and encodes consecutive equal images once."""

    def __init__(self):
        super().__init__()
        self.body = timm.create_model(
            DINOV2_WEIGHTS.architecture,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(DINOV2_WEIGHTS.fetch_file())},
            dynamic_img_size=True,
        ).eval()
        self.images = self.tokens = None

    def forward_features(self, images):
        if self.images is None or not self.images.equal(images):
            self.images, self.tokens = images, self.body.forward_features(images)[:, 1:]
        return {"x_norm_patchtokens": self.tokens}


def sample_mask(pixels: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_sampled = np.random.default_rng(0).random(labels.shape) < SAMPLED_PIXEL_COUNT / labels.size
    return pixels, np.where(is_sampled, labels, np.uint16(IGNORE_LABEL))


def train_model(extractor: str, pairs) -> ConvpaintModel:
    model = ConvpaintModel(fe_name=extractor)
    model.set_params(channel_mode="rgb", ignore_warnings=True)
    # Convpaint's label 0 is unlabelled, and 1 is the background.
    annotations = [np.where(labels == IGNORE_LABEL, 0, labels + 1) for _, labels in pairs]
    model.train([pixels.transpose(2, 0, 1) for pixels, _ in pairs], annotations)
    return model


def score_model(model: ConvpaintModel, pixels: np.ndarray, truth: np.ndarray) -> float:
    return compute_dice(model.segment(pixels.transpose(2, 0, 1)) == 2, truth > 0)


def benchmark_masks(directory: Path, options: argparse.Namespace) -> None:
    pool, test_names = list_names(directory)
    start = process_time()
    models = [
        train_model(options.extractor, [sample_mask(*read_pair(directory, name)) for name in names])
        for names in draw_names(pool, MASK_COUNT_BY_DATASET[directory.name])[: options.draws]
    ]
    fit_time, scores, times = (process_time() - start) / len(models), [], []
    for name in test_names[: options.images]:
        pair, start = read_pair(directory, name), process_time()
        first_score = score_model(models[0], *pair)
        times.append(process_time() - start)
        scores.append([first_score, *(score_model(model, *pair) for model in models[1:])])
    print_scores(f"{directory.name}, {len(scores)} test images", np.mean(scores, axis=0))
    print(f"  CPU s: {fit_time:.1f} to fit, {np.median(times):.2f} per image")


def benchmark_scribbles(directory: Path, options: argparse.Namespace) -> None:
    scores, times = [], []
    for seed, name in enumerate(list_names(directory)[1][: options.draws]):
        pixels, truth = read_pair(directory, name)
        scribbles, start = simulate_scribbles(truth, seed), process_time()
        model = train_model(options.extractor, [(pixels, scribbles)])
        scores.append(score_model(model, pixels, truth))
        times.append(process_time() - start)
    print_scores(f"scribbles on each of {len(scores)} test images", scores)
    print(f"  CPU s: {np.median(times):.1f} per image")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("extractor")
    parser.add_argument("tasks", nargs="*", default=["fuseg", "monuseg", "scribbles"])
    parser.add_argument("--images", type=int, default=60, help="The maximum count to score.")
    parser.add_argument("--draws", type=int, default=DRAW_COUNT)
    options = parser.parse_args()
    Dinov2Features.create_model = staticmethod(cache(lambda _: Dinov2()))
    for task in options.tasks:
        if task == "scribbles":
            benchmark_scribbles(options.data / "monuseg", options)
        else:
            benchmark_masks(options.data / task, options)


if __name__ == "__main__":
    main()
