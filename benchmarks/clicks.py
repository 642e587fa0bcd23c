"""Clicks to IoU 0.90 with the refiner and with SAM 2.1 tiny, under the same click simulation.

Usage: python benchmarks/clicks.py DATA [--images N] [--split val] [--without-sam]

An exact click is at the maximum of the error region's distance transform; a noisy click is at any
pixel with at least a third of that distance. An image that fails after 20 clicks counts as 20. Each
CAMUS class is a separate task. SAM embeds in bf16 where the CPU supports it, to save time.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import freqseg
from freqseg.inference import has_native_bfloat16
from freqseg.training import find_optimal_click, read_labelled_dataset, sample_noisy_click

MODELS = {
    "kvasir-seg": "fbnet-polyp",
    "isic2017": "fbnet-skin",
    "ddti": "rpfeanet-thyroid",
    "camus": "rpfeanet-cardiac",
    # No bundled weights were trained on these two, so every session starts from an empty mask.
    "fuseg": None,
    "monuseg": None,
}
TARGET_IOU, MAX_CLICK_COUNT = 0.9, 20


def compute_iou(mask, truth):
    return np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth)


def simulate_session(predict_mask, mask, truth, is_noisy):
    """Return the IoU before the first click and after each click."""
    sample_click = (
        partial(sample_noisy_click, generator=np.random.default_rng(0))
        if is_noisy
        else find_optimal_click
    )
    clicks, scores = [], [compute_iou(mask, truth)]
    while scores[-1] < TARGET_IOU and len(clicks) < MAX_CLICK_COUNT:
        clicks.append(sample_click(mask, truth))
        mask = predict_mask(mask, clicks)
        scores.append(compute_iou(mask, truth))
    return scores


def create_refiner_predictor(image):
    return lambda mask, clicks: freqseg.correct(image, mask, clicks) > 0


def create_sam_predictor(sam, initial_mask):
    previous_logits = sam.convert_to_logits(initial_mask) if initial_mask.any() else None

    def predict_mask(mask, clicks):
        nonlocal previous_logits
        previous_logits = sam.decode_clicks(clicks, previous_logits)
        return sam.convert_to_mask(previous_logits)

    return predict_mask


def run_sessions(examples, model, sam):
    sessions = defaultdict(list)
    for example in examples:
        image, labels = example.load()
        predicted = model.segment(image).mask if model else None
        if sam:
            sam.preprocess_image(image)
            sam.embed_image(bf16=has_native_bfloat16(sam.device))
        for label in np.unique(labels[labels > 0]):
            truth, model_mask = labels == label, predicted == label
            empty_mask = np.zeros_like(truth)
            for tool, title, initial_mask, is_noisy in (
                ("Refiner", "from our mask", model_mask, False),
                ("Refiner", "from our mask, noisy", model_mask, True),
                ("Refiner", "from nothing", empty_mask, False),
                ("Refiner", "from nothing, noisy", empty_mask, True),
                ("SAM", "from our mask", model_mask, False),
                ("SAM", "from nothing", empty_mask, False),
                ("SAM", "from nothing, noisy", empty_mask, True),
            ):
                if (sam or tool == "Refiner") and (model or initial_mask is empty_mask):
                    predict_mask = (
                        create_refiner_predictor(image)
                        if tool == "Refiner"
                        else create_sam_predictor(sam, initial_mask)
                    )
                    sessions[f"{tool} {title}"].append(
                        simulate_session(predict_mask, initial_mask, truth, is_noisy)
                    )
    return sessions


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--images", type=int, help="The maximum image count per dataset.")
    parser.add_argument("--split", default="test")
    parser.add_argument("--without-sam", action="store_true")
    options = parser.parse_args()
    sam = None
    if not options.without_sam:
        from sam import Sam

        sam = Sam()
    for name in options.sets:
        examples = read_labelled_dataset(options.data / name).examples
        if MODELS[name]:
            examples = [example for example in examples if example.split == options.split]
        image_count = min(options.images or len(examples), len(examples))
        examples = [examples[index * len(examples) // image_count] for index in range(image_count)]
        print(f"{name}, {image_count} images, our mask by {MODELS[name]}")
        for title, sessions in run_sessions(
            examples, MODELS[name] and freqseg.load_model(MODELS[name]), sam
        ).items():
            clicks = np.mean([len(scores) - 1 for scores in sessions])
            changes = np.concatenate([np.diff(scores) for scores in sessions])
            print(
                f"  {title}: {clicks:.2f} clicks; "
                f"{sum(scores[-1] < TARGET_IOU for scores in sessions)} failed; "
                f"{np.sum(changes < -0.01)} of {len(changes)} clicks lower IoU by over 0.01",
                flush=True,
            )


if __name__ == "__main__":
    main()
