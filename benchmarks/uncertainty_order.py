"""The recall of the worst 20% of Kvasir-SEG masks in the first 20% of the uncertainty order.

Usage: python benchmarks/uncertainty_order.py KVASIR_SEG [test|val]
"""

import sys
from pathlib import Path

import numpy as np

import freqseg
from freqseg.inference import compute_ood_score, estimate_uncertainty
from freqseg.metrics import compute_dice
from freqseg.training import read_labelled_dataset


def main(directory: str, split: str = "test") -> None:
    model = freqseg.load_model("fbnet-polyp")
    scores, priorities = [], []
    for example in read_labelled_dataset(Path(directory)).examples:
        if example.split == split:
            pixels, truth = example.load()
            result = model.segment(pixels)
            scores.append(compute_dice(result.mask > 0, truth > 0))
            is_ood = compute_ood_score(model.card, pixels) > 1  # These are listed first.
            priorities.append(estimate_uncertainty(model.segment, pixels, result) + is_ood)
    quintile_size = round(len(scores) / 5)
    retrieved = set(np.argsort(scores)[:quintile_size]) & set(
        np.argsort(priorities)[::-1][:quintile_size]
    )
    print(
        f"{len(retrieved)} of the worst {quintile_size} of {len(scores)} {split} images come first"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
