"""The images, draws of masks and scribbles that the learning benchmarks share.

A dataset's directory has images/, masks/ and splits.csv.
"""

import csv
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.morphology import skeletonize

from freqseg.images import IGNORE_LABEL

DRAW_COUNT, POOL_SIZE = 5, 50
MASK_COUNT_BY_DATASET = {"fuseg": 10, "monuseg": 5, "bkai": 20}
OBJECT_STROKE_COUNT, BACKGROUND_LINE_COUNT = 30, 4


def list_names(directory: Path, scored_split: str = "test") -> tuple[list[str], list[str]]:
    """Return a pool of train names and the names to score, both in a fixed random order.

    With `scored_split="val"`, the latter are other train names. BKAI has no train rows, so the
    first half of its names stands in for them.
    """
    with (directory / "splits.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["name"])
    train, test = (
        [row["name"] for row in rows if row["split"] == split] for split in ("train", "test")
    )
    if not train:
        train, test = test[: len(test) // 2], test[len(test) // 2 :]
    generator = np.random.default_rng(1)
    train, test = generator.permutation(train).tolist(), generator.permutation(test).tolist()
    if scored_split == "test":
        return train[:POOL_SIZE], test
    pool_size = min(POOL_SIZE, len(train) // 2)
    return train[:pool_size], train[pool_size:]


def draw_names(pool: list[str], mask_count: int) -> list[list[str]]:
    """Return `DRAW_COUNT` draws, which are disjoint as far as `pool` allows."""
    step = len(pool) // DRAW_COUNT
    return [(pool * 2)[index * step :][:mask_count] for index in range(DRAW_COUNT)]


def read_pair(directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    pixels, mask = (
        np.array(Image.open(next((directory / part).glob(f"{name}.*"))).convert("RGB"))
        for part in ("images", "masks")
    )
    return pixels, (mask.max(axis=2) > 127).astype(np.uint16)


def simulate_scribbles(truth: np.ndarray, seed: int) -> np.ndarray:
    """Return the skeletons of a few objects, and lines that keep 2 px away from all objects."""
    generator = np.random.default_rng(seed)
    scribbles = np.full(truth.shape, IGNORE_LABEL, np.uint16)
    is_line = np.zeros(truth.shape, np.uint8)
    for start, end in generator.integers(len(truth), size=(BACKGROUND_LINE_COUNT, 2, 2)).tolist():
        cv2.line(is_line, start, end, 1, thickness=3)
    is_near_object = cv2.dilate(truth.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    scribbles[(is_line > 0) & ~is_near_object] = 0
    object_count, components = cv2.connectedComponents(truth.astype(np.uint8))
    labels = generator.permutation(np.arange(1, object_count))[:OBJECT_STROKE_COUNT]
    strokes = skeletonize(np.isin(components, labels)).astype(np.uint8)
    scribbles[(cv2.dilate(strokes, np.ones((3, 3), np.uint8)) > 0) & (truth > 0)] = 1
    return scribbles


def print_scores(title: str, scores) -> None:
    mean, minimum, maximum = np.mean(scores), np.min(scores), np.max(scores)
    print(f"{title}: Dice {mean:.3f} ({minimum:.3f} to {maximum:.3f})", flush=True)
