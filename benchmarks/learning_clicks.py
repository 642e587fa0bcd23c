"""Smart clicks to bring 50 FUSeg images to IoU 0.85, with and without learning.

Usage: python benchmarks/learning_clicks.py FUSEG [--draws N]

A simulated user clicks the deepest point of the error, at most 20 times, and approves the result,
which is the mask that is learned from. With learning, each image starts from the proposal, or from
an empty mask at the cost of one click if the proposal's IoU is below 0.1. Without, it starts from
an empty mask. Cases go to train and val as in a study. To save time the model is updated only after
the approvals in UPDATE_COUNTS, where the GUI updates it after each.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from few_shot_data import list_names, read_pair

import freqseg
from freqseg.fewshot import StudyLearner
from freqseg.study import (
    Edit,
    ImageLocation,
    add_cases,
    get_case,
    load_case_image,
    record_decision,
    save_edit,
    start_new_task,
)
from freqseg.training import find_optimal_click

IMAGE_COUNT, TARGET_IOU, MAX_CLICK_COUNT = 50, 0.85, 20
MIN_USEFUL_IOU = 0.1
UPDATE_COUNTS = (1, 2, 3, 5, 8, 12, 17, 24, 32, 41)


def compute_iou(mask, truth):
    union_area = np.count_nonzero(mask | truth)
    return np.count_nonzero(mask & truth) / union_area if union_area else 1.0


def correct_mask(pixels, mask, truth):
    """Return the corrected mask and the click count."""
    is_cleared = bool(mask.any() and compute_iou(mask, truth) < MIN_USEFUL_IOU)
    mask, clicks = mask & (not is_cleared), []
    while compute_iou(mask, truth) < TARGET_IOU and len(clicks) < MAX_CLICK_COUNT:
        clicks.append(find_optimal_click(mask, truth))
        mask = freqseg.correct(pixels, mask, clicks) > 0
    return mask, len(clicks) + is_cleared


def simulate_study(directory: Path, names: list[str], study_directory: Path) -> np.ndarray:
    """Return each image's click count without learning and with it."""
    study = freqseg.open_study(study_directory, create=True)
    start_new_task(study, ["wound"])
    learner, model, click_counts = StudyLearner(study, dinov2=True, device="cpu"), None, []
    for number, name in enumerate(names, start=1):
        pixels, labels = read_pair(directory, name)
        truth, empty_mask = labels > 0, np.zeros(labels.shape, bool)
        proposal = model.segment(pixels).mask > 0 if model else empty_mask
        mask, click_count = correct_mask(pixels, proposal, truth)
        click_counts.append((correct_mask(pixels, empty_mask, truth)[1], click_count))
        [case_id] = add_cases(study, [ImageLocation(next(directory.glob(f"images/{name}.*")))])
        load_case_image(study, get_case(study, case_id))
        case = save_edit(study, Edit(case_id, mask.astype(np.uint16), None, "simulation"))
        record_decision(study, case, "approved", "simulation")
        if number in UPDATE_COUNTS and (path := learner.update_model().model_directory):
            model = freqseg.load_model(path, "cpu")
    return np.array(click_counts)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("fuseg", type=Path)
    parser.add_argument("--draws", type=int, default=1, choices=range(1, 5))
    options = parser.parse_args()
    test_names = list_names(options.fuseg)[1]
    for draw in range(options.draws):
        with tempfile.TemporaryDirectory() as directory:
            names = test_names[draw * IMAGE_COUNT :][:IMAGE_COUNT]
            counts = simulate_study(options.fuseg, names, Path(directory, "study"))
        print(
            f"Without and with learning: {counts.sum(axis=0)} clicks; "
            f"{(counts == 0).sum(axis=0)} images without a click; "
            f"{(counts >= MAX_CLICK_COUNT).sum(axis=0)} at the limit\n{counts.T}"
        )


if __name__ == "__main__":
    main()
