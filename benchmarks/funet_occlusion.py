"""FUNet against a U-Net on the occlusion benchmark: stages 1 and 8 under both splits.

Usage: python benchmarks/funet_occlusion.py DIRECTORY

Takes about 35 minutes on one core. Run it again to resume, or to print the table. The images are
those of `freqseg synth`, rendered in memory. Each score is the mean test Dice at 512 px.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from freqseg.filesystem import atomic_write
from freqseg.images import resize_to_square_rgb
from freqseg.inference import load_model
from freqseg.metrics import compute_bootstrap_interval, compute_dice
from freqseg.models import DataSource
from freqseg.networks import MASK_THRESHOLD, compute_central_spectrum, reconstruct_image
from freqseg.training import (
    CHECKPOINT_DIRECTORY,
    HISTORY_FILE,
    PAPER_STAGES,
    LabelledDataset,
    LabelledExample,
    MotionType,
    SplitUnit,
    SyntheticSettings,
    load_recipe,
    plan_synthetic_cases,
    train,
)

PAPER_DICE_BY_STAGE = {1: 0.958, 8: 0.933}
RECIPES = {
    "FUNet": load_recipe("funet-compact"),
    # The same input, optimiser and CPU time; neither starts from published weights.
    "U-Net": load_recipe(
        "funet-compact",
        network="unet",
        preset="tiny",
        settings={"widths": (8, 16, 16, 32, 32)},
        pretrained=False,
        epochs=12,
    ),
}


def score_upper_bound(test_cases):
    """Score the ground truth's own low-pass reconstruction."""
    window = RECIPES["FUNet"].create_network_config().window
    scores = []
    for case in test_cases:
        mask = case.frame.render_mask()
        reconstruction = reconstruct_image(
            compute_central_spectrum(torch.from_numpy(mask), (window, window)), mask.shape
        )
        scores.append(compute_dice(reconstruction.numpy() > MASK_THRESHOLD, mask))
    return {"dice": scores}


def score_nearest_neighbour(training_cases, test_cases, stage):
    """Score the mask of the most similar training image as the prediction."""

    def compute_thumbnails(cases):
        grey = np.stack(
            [
                resize_to_square_rgb(case.frame.render_image(stage), 32).mean(axis=2)
                for case in cases
            ]
        )
        return torch.from_numpy(grey - grey.mean(axis=(1, 2), keepdims=True)).flatten(1)

    nearest = torch.cdist(
        compute_thumbnails(test_cases), compute_thumbnails(training_cases)
    ).argmin(dim=1)
    pairs = zip(nearest, test_cases, strict=True)
    return {
        "dice": [
            compute_dice(training_cases[index].frame.render_mask(), case.frame.render_mask())
            for index, case in pairs
        ]
    }


def train_and_score(recipe, model_directory, cases, test_cases, stage):
    def load_example(frame):
        return frame.render_image(stage), frame.render_mask().astype(np.uint16)

    def print_progress(progress):
        if progress.validation_dice is not None:
            print(f"  epoch {progress.epoch}: validation Dice {progress.validation_dice:.3f}")

    examples = [
        LabelledExample(case.name, case.group, case.split, partial(load_example, case.frame))
        for case in cases
    ]
    dataset = LabelledDataset(
        DataSource(name=f"Occlusion benchmark, stage {stage}"), ("pencil",), examples
    )
    start = time.process_time()
    if (model_directory / CHECKPOINT_DIRECTORY).exists() or not (
        model_directory / HISTORY_FILE
    ).exists():
        train([dataset], recipe, model_directory, on_progress=print_progress)
    seconds = time.process_time() - start
    model = load_model(model_directory)
    masks = (model.segment(case.frame.render_image(stage)).mask > 0 for case in test_cases)
    scores = [
        compute_dice(mask, case.frame.render_mask())
        for mask, case in zip(masks, test_cases, strict=True)
    ]
    return {"dice": scores, "seconds": seconds}


def evaluate_methods(directory, split, stage):
    """Return each method's formatted result on one dataset, cached in `directory`."""
    cases = plan_synthetic_cases(SyntheticSettings(split=split), MotionType.COLLISION_FREE)
    training_cases, test_cases = (
        [case for case in cases if case.split == split_name] for split_name in ("train", "test")
    )
    result_directory = directory / f"{split}-{stage}"
    results = {}
    for method in (*RECIPES, "Look-up", "Ceiling"):
        path = result_directory / f"{method}.json"
        if not path.exists():
            print(f"Stage {stage} by {split}: {method}")
            if method in RECIPES:
                result = train_and_score(
                    RECIPES[method], result_directory / method, cases, test_cases, stage
                )
            else:
                result = (
                    score_upper_bound(test_cases)
                    if method == "Ceiling"
                    else score_nearest_neighbour(training_cases, test_cases, stage)
                )
            with atomic_write(path) as temporary_path:
                temporary_path.write_text(json.dumps(result))
            print(f"  test Dice {np.mean(result['dice']):.3f}")
        results[method] = json.loads(path.read_bytes())
    groups = np.array([case.group for case in test_cases])
    return {method: format_result(result, groups) for method, result in results.items()}


def format_result(result, groups):
    scores = np.array(result["dice"])
    if "seconds" not in result:
        return f"{scores.mean():.3f}"
    # Frames of one trajectory are not independent, so the interval resamples whole groups.
    lower_bound, upper_bound = compute_bootstrap_interval(
        [scores[groups == group].mean() for group in np.unique(groups)]
    )
    return (
        f"{scores.mean():.3f} ({lower_bound:.3f} to {upper_bound:.3f}), {result['seconds']:.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    rows = [
        {"Stage": stage, "Split": split}
        | evaluate_methods(directory, split, stage)
        | {"Paper's FUNet": PAPER_DICE_BY_STAGE[stage] if split == SplitUnit.FRAME else "none"}
        for stage in PAPER_STAGES
        for split in (SplitUnit.FRAME, SplitUnit.TRAJECTORY)
    ]
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
