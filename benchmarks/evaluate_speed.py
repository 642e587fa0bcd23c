"""`freqseg.evaluate` on arrays against MONAI, for Dice, IoU, HD95 and ASSD on the same masks.

Usage: python benchmarks/evaluate_speed.py    (requires monai)
"""

import importlib

import cv2
import numpy as np
import torch
from timing import measure_median_seconds

import freqseg

# MONAI 1.6 uses this decorator at import, and torch 2.16 has removed it.
vars(torch.jit).setdefault("interface", lambda decorated_class: decorated_class)
metrics = importlib.import_module("monai.metrics")


def create_masks(shape: tuple[int, int], count: int, shift: int) -> np.ndarray:
    masks = np.zeros((count, *shape), np.uint8)
    for index, mask in enumerate(masks):
        centre, radii = (
            (shape[1] // 2 + shift, shape[0] // 2),
            (shape[1] // 4, shape[0] // 5 + shift),
        )
        cv2.ellipse(mask, centre, radii, 20 * index, 0, 360, 1, cv2.FILLED)
    return masks.view(bool)


def score_with_monai(predicted: torch.Tensor, truth: torch.Tensor) -> float:
    metrics.compute_iou(predicted, truth)
    metrics.compute_hausdorff_distance(predicted, truth, True, percentile=95)
    metrics.compute_average_surface_distance(predicted, truth, True, symmetric=True)
    return float(metrics.compute_dice(predicted, truth).mean())


def compare_speed(shape: tuple[int, int], count: int) -> None:
    predicted, truth = create_masks(shape, count, 9), create_masks(shape, count, 0)
    tensors = [torch.from_numpy(masks[:, None]) for masks in (predicted, truth)]
    names = ["dice", "iou", "hd95", "assd"]
    dice = freqseg.evaluate(predicted, truth, metrics=names).mean["dice"]
    assert abs(dice - score_with_monai(*tensors)) < 1e-5
    monai_seconds = measure_median_seconds(lambda: score_with_monai(*tensors), 3, 0)
    seconds = measure_median_seconds(
        lambda: freqseg.evaluate(predicted, truth, metrics=names), 3, 0
    )
    all_seconds = measure_median_seconds(lambda: freqseg.evaluate(predicted, truth), 3, 0)
    print(
        f"{count} masks of {shape[1]} x {shape[0]}: MONAI {monai_seconds * 1000:.0f} ms, "
        f"evaluate {seconds * 1000:.0f} ms ({monai_seconds / seconds:.1f}x), "
        f"with all its metrics {all_seconds * 1000:.0f} ms"
    )


if __name__ == "__main__":
    compare_speed((480, 640), 32)
    compare_speed((1080, 1920), 8)
