"""Score the bundled models on the test splits of their public data sets, with default settings.

Usage: python benchmarks/model_scores.py DATA [--models NAME ...] [--robustness] [--suggestions]

DATA holds one directory per data set; absent ones are skipped. Prints Dice with its interval and
false alarms; for GlaS also the object F1, and for HC18 the circumference error.
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np

import freqseg
from freqseg.datasets import load_public_datasets
from freqseg.evaluation import measure
from freqseg.models import suggest_model
from freqseg.training import read_labelled_dataset, score_masks

EXTERNAL_POLYP_DATASETS = {"cvc-colondb": "CVC-ColonDB", "bkai": "BKAI"}
ULTRASOUND_DATASETS = ("hc18", "ddti", "busi", "camus")


def read_external_pairs(directory):
    """Yield (image, mask). BKAI's masks are red or green, and both mean polyp."""
    mask_paths = {path.stem: path for path in (directory / "masks").iterdir()}
    for path in sorted((directory / "images").iterdir()):
        channels = cv2.split(cv2.imread(str(mask_paths[path.stem])))
        yield freqseg.read_image(path).pixels, (np.maximum.reduce(channels) > 127).view(np.uint8)


def add_side_bars(image, truth):
    """Pad with black to four times the width."""
    margin = 3 * truth.shape[1] // 2
    return [
        cv2.copyMakeBorder(array, 0, 0, margin, margin, cv2.BORDER_CONSTANT)
        for array in (image, truth)
    ]


def add_doppler(image, truth):
    """Draw red and blue blobs over a fifth of the object and its surroundings."""
    sigma = truth.shape[1] / 85
    flow = cv2.GaussianBlur(np.random.default_rng(0).normal(size=truth.shape), (0, 0), sigma)
    flow *= cv2.dilate((truth > 0).view(np.uint8), np.ones((int(5 * sigma),) * 2)) / flow.std()
    image = np.broadcast_to(np.atleast_3d(image), (*truth.shape, 3)).copy()
    image[flow > 1.3], image[flow < -1.3] = (230, 40, 20), (20, 80, 230)
    return image, truth


def add_annotations(image, truth):
    """Draw calipers at the object's extreme points, and a line of text across the image."""
    image = np.broadcast_to(np.atleast_3d(image), (*truth.shape, 3)).copy()
    height, width = truth.shape
    points = np.argwhere(truth)[:, ::-1]
    for index in (*points.argmin(axis=0), *points.argmax(axis=0)) if len(points) else ():
        cv2.drawMarker(image, points[index].tolist(), (255, 255, 0), markerSize=width // 25)
    origin = width // 10, height // 2
    cv2.putText(
        image, "D1 2.41cm LT TRANS", origin, cv2.FONT_HERSHEY_SIMPLEX, width / 900, (255,) * 3
    )
    return image, truth


def score_pairs(model, title, pairs):
    mask_pairs = ((model.segment(image).mask, truth) for image, truth in pairs)
    return score_masks(title, mask_pairs, len(model.card.classes))


def compute_object_f1(results, examples):
    """Return the F1 of all objects together; a match has an IoU above 0.5."""
    match_count = object_count = 0
    for result, example in zip(results, examples, strict=True):
        object_ids = example.load_object_ids()
        overlaps = np.zeros((result.instances.max() + 1, object_ids.max() + 1))
        np.add.at(overlaps, (result.instances, object_ids), 1)
        true_areas, areas = overlaps.sum(axis=0), overlaps.sum(axis=1)
        match_count += (2 * overlaps > true_areas + areas[:, None] - overlaps)[1:, 1:].sum()
        object_count += np.count_nonzero(true_areas[1:]) + np.count_nonzero(areas[1:])
    return 2 * match_count / object_count


def compute_circumference_error(directory, results, examples):
    """Return the mean absolute error in millimetres."""
    with (directory / "pixel_size_and_hc.csv").open() as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    errors = []
    for result, example in zip(results, examples, strict=True):
        row = rows[example.name]
        heads = measure(result.mask, (float(row["pixel_size_mm"]),) * 2)
        circumference = max((head.circumference or 0 for head in heads), default=0)
        errors.append(circumference - float(row["head_circumference_mm"]))
    return np.abs(errors).mean()


def print_dataset_scores(model, directory, title, options):
    examples = read_labelled_dataset(directory).examples
    examples = [example for example in examples if example.split == options.split]
    pairs = [example.load() for example in examples]
    results = [model.segment(image) for image, _ in pairs]
    mask_pairs = [(result.mask, truth) for result, (_, truth) in zip(results, pairs, strict=True)]
    print(f"  {score_masks(title, mask_pairs, len(model.card.classes))}")
    print(f"    Out of distribution: {sum(result.is_out_of_distribution for result in results)}")
    if directory.name == "glas":
        print(f"    Object F1 {compute_object_f1(results, examples):.3f}")
    if directory.name == "hc18":
        error = compute_circumference_error(directory, results, examples)
        print(f"    Circumference error {error:.2f} mm")
    if options.robustness:
        overlays = [add_doppler, add_annotations] if directory.name in ULTRASOUND_DATASETS else []
        for perturb in (add_side_bars, *overlays):
            score = score_pairs(model, title, (perturb(*pair) for pair in pairs))
            print(f"    {perturb.__name__}: Dice {score.dice:.3f}")
    if options.suggestions:
        cards = freqseg.list_models()
        count = sum(suggest_model(cards, image).classes == model.card.classes for image, _ in pairs)
        print(f"    A model for this task is suggested for {count} of {len(pairs)}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--models", nargs="+", default=[card.name for card in freqseg.list_models()]
    )
    parser.add_argument("--split", default="test")
    parser.add_argument("--robustness", action="store_true")
    parser.add_argument("--suggestions", action="store_true")
    options = parser.parse_args()
    for model_name in options.models:
        model = freqseg.load_model(model_name)
        print(model_name, flush=True)
        for name, public in load_public_datasets().items():
            if tuple(public.classes) == model.card.classes and (options.data / name).is_dir():
                print_dataset_scores(model, options.data / name, public.title, options)
        for name, title in EXTERNAL_POLYP_DATASETS.items():
            is_polyp_test = model.card.classes == ("polyp",) and options.split == "test"
            if is_polyp_test and (options.data / name).is_dir():
                print(f"  {score_pairs(model, title, read_external_pairs(options.data / name))}")


if __name__ == "__main__":
    main()
