"""Smart-click time in Python, against SAM 2.1 tiny and at 1 and 12 megapixels.

Usage: python benchmarks/click_time.py KVASIR_SEG

Each click is the first simulated click on a test image, starting from fbnet-polyp's mask or an
empty one. Both networks are preloaded. The refiner is stateless, so its first click on an image
costs the same as any other.
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from sam import Sam
from timing import measure_median_seconds

import freqseg
from freqseg.correction import Click, refine_mask
from freqseg.training import find_optimal_click, read_labelled_dataset

SIZES = {"1 MP": (1155, 866), "12 MP": (4000, 3000)}


def resize_task(task, size):
    image, mask, click = task
    row, column = np.multiply(click[:2], size[::-1]) // mask.shape
    mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(image, size), mask, Click(row, column, click.adds)


def measure_mean_seconds(function, tasks):
    calls = (partial(function, image, mask, [click]) for image, mask, click in tasks)
    return np.mean([measure_median_seconds(call, 3) for call in calls])


def main(directory):
    examples = [
        example for example in read_labelled_dataset(directory).examples if example.split == "test"
    ][::4]
    model, tasks = freqseg.load_model("fbnet-polyp"), []
    for index, example in enumerate(examples):
        image, truth = example.load()
        mask = model.segment(image).mask * np.uint16(index % 3 > 0)
        tasks.append((image, mask, find_optimal_click(mask > 0, truth > 0)))
    sam = Sam()
    embedding_seconds = sam.measure_embedding_seconds(tasks[0][0])
    previous_logits = sam.decode_clicks([tasks[0][2]])
    decoder_seconds = {
        "fp32": measure_median_seconds(
            lambda: sam.decode_clicks([tasks[0][2]], previous_logits), 20
        )
    }
    if "bf16" in embedding_seconds:
        with torch.autocast("cpu", torch.bfloat16):
            decoder_seconds["bf16"] = measure_median_seconds(
                lambda: sam.decode_clicks([tasks[0][2]], previous_logits), 20
            )
    refiner_seconds = measure_mean_seconds(freqseg.correct, tasks)
    print(f"freqseg.correct, mean of {len(tasks)} clicks: {refiner_seconds * 1000:.1f} ms")
    for precision, seconds in decoder_seconds.items():
        print(
            f"SAM's decoder in {precision}: {seconds * 1000:.1f} ms, "
            f"{seconds / refiner_seconds:.1f}x as long; "
            f"with the embedding {(seconds + embedding_seconds[precision]) / refiner_seconds:.0f}x"
        )
    for title, function in (
        ("The patch, as in the GUI", refine_mask),
        ("A new mask", freqseg.correct),
    ):
        small_seconds, large_seconds = (
            measure_mean_seconds(function, (resize_task(task, size) for task in tasks))
            for size in SIZES.values()
        )
        print(
            f"{title}: {small_seconds * 1000:.1f} ms at 1 MP, "
            f"{large_seconds * 1000:.1f} ms at 12 MP, "
            f"{large_seconds / small_seconds:.2f}x"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
