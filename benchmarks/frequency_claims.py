"""The figures of docs/frequency.md that depend on the bundled weights, as Markdown.

Usage: python benchmarks/frequency_claims.py DATA_DIRECTORY [--model NAME]

DATA_DIRECTORY contains glas and kvasir-seg. Only their test splits are read.
"""

import argparse
from pathlib import Path

import numpy as np
from skimage.data import immunohistochemistry

import freqseg
from freqseg.evaluation import compute_sensitivity_curves
from freqseg.inspection import (
    BandRemoval,
    InspectionCase,
    InspectionImage,
    find_inspection_cases,
    run_experiment,
)
from freqseg.reports import format_knockout_table
from freqseg.spectra.power import compute_zone_masks

DATASET_BY_MODEL = {"fbnet-gland": "glas", "fbnet-polyp": "kvasir-seg"}
CUTOFFS_BY_MODE = {"above": (64, 32, 16), "below": (4, 8, 16, 32)}
MAX_ZONE_IMAGE_COUNT = 24


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def compute_curve(model: freqseg.Model, cases: list[InspectionCase], mode) -> list:
    results, _ = run_experiment(BandRemoval(mode), model, "model", cases)
    return compute_sensitivity_curves(results)["model"]


def print_gland_table(model: freqseg.Model, cases: list[InspectionCase]) -> None:
    sample = [InspectionCase("sample", lambda: InspectionImage(immunohistochemistry(), "sample"))]
    print_row("Removed, in cycles per image", "The sample", f"{len(cases)} GlaS images")
    for mode, cutoffs in CUTOFFS_BY_MODE.items():
        curves = [compute_curve(model, subset, mode) for subset in (sample, cases)]
        tables = [{round(point.step.frequency): point.dice for point in curve} for curve in curves]
        for cutoff in cutoffs:
            print_row(f"{mode.capitalize()} {cutoff}", *(f"{dice[cutoff]:.3f}" for dice in tables))
    print_row(
        "An all-foreground mask", *(f"{curve[0].all_foreground_dice:.3f}" for curve in curves)
    )
    min_dice = min(point.dice for point in compute_curve(model, sample, "band"))
    print(f"Lowest Dice on the sample without one octave: {min_dice:.3f}")


def print_attention_by_zone(model: freqseg.Model, cases: list[InspectionCase]) -> None:
    rows = []
    for case in cases[:MAX_ZONE_IMAGE_COUNT]:
        pixels, _, truth = case.load_image()
        attention = np.asarray(model.segment(pixels, maps=True).maps["variance_attention"])
        zone_masks = compute_zone_masks(truth.class_labels > 0)
        rows.append({zone: attention[mask].mean() for zone, mask in zone_masks.items()})
    means = (f"{zone} {np.mean([row[zone] for row in rows]):.3f}" for zone in rows[0])
    print(f"Variance attention of {model.card.name}, {len(rows)} images: {', '.join(means)}")


def print_knockout_table(model: freqseg.Model, directory: Path) -> None:
    result = freqseg.run_knockouts(model, directory, split="test")
    print(f"Knock-outs of {model.card.name} on {len(result.cases)} images:")
    for row in format_knockout_table(result.points):
        print_row(*row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--model", choices=DATASET_BY_MODEL, help="Default: both.")
    options = parser.parse_args()
    for name in [options.model] if options.model else DATASET_BY_MODEL:
        model, directory = freqseg.load_model(name), options.data_directory / DATASET_BY_MODEL[name]
        cases, _ = find_inspection_cases([directory], "test")
        print_attention_by_zone(model, cases)
        if name == "fbnet-gland":
            print_gland_table(model, cases)
        else:
            print_knockout_table(model, directory)


if __name__ == "__main__":
    main()
