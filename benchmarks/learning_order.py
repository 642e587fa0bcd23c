"""FUSeg's Dice after annotating the most uncertain cases, against cases in a random order.

Usage: python benchmarks/learning_order.py FUSEG

Each of five draws starts from two masks, and adds three masks twice from a pool of 30 images. To
save time the heads get half their training steps and no augmented views, and run without a zoom.
"""

import sys
from pathlib import Path

import numpy as np
from few_shot_data import draw_names, list_names, print_scores, read_pair

from freqseg.fewshot.encoders import load_encoders
from freqseg.fewshot.training import favour_rare_classes, predict_view, score_head, train_head
from freqseg.fewshot.views import create_view, resize_labels
from freqseg.inference import CPU_DEVICE, compute_soft_uncertainty

SIZE, POOL_SIZE, TEST_COUNT = 512, 30, 30
INITIAL_COUNT, ROUND_COUNT, MASKS_PER_ROUND = 2, 2, 3
STEP_FRACTION = 0.5


def main(directory: Path) -> None:
    pool, test_names = list_names(directory)
    pool, test_names = pool[:POOL_SIZE], test_names[:TEST_COUNT]
    network, views = load_encoders(1, SIZE, True, CPU_DEVICE).network, {}
    for name in (*pool, *test_names):
        pixels, labels = read_pair(directory, name)
        views[name] = create_view(network, pixels, resize_labels(labels, SIZE), None)

    def train_on(names):
        training_views = [views[name] for name in names]
        head = train_head(training_views, 1, STEP_FRACTION)
        favour_rare_classes(head, training_views)
        return head

    def score_names(names):
        head = train_on(names)
        return np.mean([score_head(head, views[name]) for name in test_names])

    def compute_uncertainty(head, name):
        return compute_soft_uncertainty(predict_view(head, views[name]).softmax(dim=0)[1:].numpy())

    scores = []
    for random_names in draw_names(pool, INITIAL_COUNT + ROUND_COUNT * MASKS_PER_ROUND):
        names = random_names[:INITIAL_COUNT]
        for _ in range(ROUND_COUNT):
            head = train_on(names)
            ranking = sorted((compute_uncertainty(head, name), name) for name in {*pool} - {*names})
            names += [name for _, name in ranking[-MASKS_PER_ROUND:]]
        scores.append((score_names(random_names), score_names(names)))
    for title, column in zip(("Random", "Most uncertain"), np.transpose(scores), strict=True):
        print_scores(title, column)
        print(f"  each draw: {column.round(3)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
