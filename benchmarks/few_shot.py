"""Dice of few-shot models, as the mean of five draws of training masks, and their CPU time.

Usage: python benchmarks/few_shot.py DATA [TASK...] [--offline] [--images N] [--split val]

DATA has the directories fuseg, monuseg and bkai. The tasks are those names, and scribbles, which
scores each scribbled MoNuSeg image on itself. --offline leaves out DINOv2.
"""

import argparse
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
from few_shot_data import (
    DRAW_COUNT,
    MASK_COUNT_BY_DATASET,
    draw_names,
    list_names,
    print_scores,
    read_pair,
    simulate_scribbles,
)

import freqseg
from freqseg.fewshot import FewShotLearner, ScribbleSegmenter
from freqseg.metrics import compute_dice
from freqseg.networks import FewShotNetwork


class FeatureCache:
    """Lets the draws' models, which share their encoders, encode each whole image only once."""

    def __init__(self):
        self.images = self.features = None
        self.extract_features = FewShotNetwork.extract_features

    def __get__(self, network, _):
        return partial(self.get_features, network)

    def get_features(self, network, images, is_detail=False):
        if is_detail:
            return self.extract_features(network, images, is_detail)
        if self.images is None or not self.images.equal(images):
            self.images, self.features = images, self.extract_features(network, images)
        return self.features


def benchmark_masks(directory: Path, options: argparse.Namespace) -> None:
    pool, scored_names = list_names(directory, options.split)
    base_model = freqseg.load_model("fbnet-polyp", "cpu") if directory.name == "bkai" else None
    image_size = max(read_pair(directory, pool[0])[1].shape)
    models, fit_times = [], []
    for names in draw_names(pool, MASK_COUNT_BY_DATASET[directory.name])[: options.draws]:
        # The same calls as in `fit_few_shot`.
        learner = FewShotLearner(["object"], image_size, base_model, not options.offline, "cpu")
        start = process_time()
        for name in names:
            learner.add_example(name, *read_pair(directory, name))
        models.append(learner.fit_model(names, "benchmark") or base_model)
        fit_times.append(process_time() - start)
    scores, segment_times = [], []
    for name in scored_names[: options.images]:
        pixels, truth = read_pair(directory, name)
        start, masks = process_time(), [models[0].segment(pixels).mask]
        segment_times.append(process_time() - start)
        masks += [model.segment(pixels).mask for model in [*models[1:], base_model] if model]
        scores.append([compute_dice(mask > 0, truth > 0) for mask in masks])
    means = np.mean(scores, axis=0)
    print_scores(f"{directory.name}, {len(scores)} {options.split} images", means[: len(models)])
    print(f"  each draw: {means[: len(models)].round(3)}")
    if base_model:
        error_fraction = (1 - means[:-1].mean()) / (1 - means[-1])
        print(
            f"  {base_model.card.identity} itself: {means[-1]:.3f}; {1 - error_fraction:.0%} of "
            f"its error removed; left unadapted in {models.count(base_model)} draws"
        )
    print(f"  CPU s: {np.mean(fit_times):.1f} to fit, {np.median(segment_times):.2f} per image")


def benchmark_scribbles(directory: Path, options: argparse.Namespace) -> None:
    segmenter, scores, times = ScribbleSegmenter(not options.offline, "cpu"), [], []
    for seed, name in enumerate(list_names(directory, options.split)[1][: options.images]):
        pixels, truth = read_pair(directory, name)
        scribbles = simulate_scribbles(truth, seed)
        start, mask = process_time(), segmenter.segment_image(pixels, scribbles)
        times.append(process_time() - start)
        scores.append(compute_dice(mask > 0, truth > 0))
    print_scores(f"scribbles on each of {len(scores)} {options.split} images", scores)
    print(f"  the first five: {np.mean(scores[:5]):.3f}; CPU s: {np.median(times):.1f} per image")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", default=[*MASK_COUNT_BY_DATASET, "scribbles"])
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--images", type=int, default=60, help="The maximum count to score.")
    parser.add_argument("--split", default="test", choices=("test", "val"))
    parser.add_argument("--draws", type=int, default=DRAW_COUNT)
    options = parser.parse_args()
    FewShotNetwork.extract_features = FeatureCache()
    for task in options.tasks:
        if task == "scribbles":
            benchmark_scribbles(options.data / "monuseg", options)
        else:
            benchmark_masks(options.data / task, options)


if __name__ == "__main__":
    main()
