"""The fraction of the Dice error on unseen CVC-ClinicDB videos that 40 corrections remove.

Usage: python benchmarks/finetuning_gain.py MODEL CVC_CLINICDB [--unseen SUBSET] [--minutes M]

MODEL must not have been trained on CVC-ClinicDB. The published masks of 40 frames simulate the
corrections, and all frames of other videos are scored. SUBSET selects those videos: `odd` or `even`
by number, with corrections from the other half; or the committed list's `test` or `val` videos,
with corrections from its training videos. Use `val` to tune settings.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import freqseg
from freqseg.datasets import pair_images
from freqseg.finetuning import FineTuningPlan
from freqseg.images import get_image_stem
from freqseg.models import find_model, read_card
from freqseg.study import (
    Edit,
    ImageLocation,
    Status,
    Study,
    add_cases,
    get_case,
    load_case_image,
    record_decision,
    save_edit,
    set_groups,
    set_splits,
)
from freqseg.training import LabelledExample, read_labelled_dataset

CORRECTION_COUNT = 40


def sample_frames(examples: list[LabelledExample]) -> list[LabelledExample]:
    """Return equally many evenly spaced frames from each video."""
    videos = defaultdict(list)
    for example in sorted(examples, key=lambda item: int(item.name)):
        videos[example.group].append(example)
    samples = []
    longest_first = sorted(videos.values(), key=len, reverse=True)
    for rank, frames in enumerate(longest_first):
        count = len(range(rank, CORRECTION_COUNT, len(videos)))
        samples += [frames[int((index + 0.5) * len(frames) / count)] for index in range(count)]
    return samples


def add_approved_cases(
    study: Study, data: Path, examples: list[LabelledExample], split: str
) -> dict[str, str]:
    """Add the frames with their published masks, and return the video by case id."""
    path_by_stem = {get_image_stem(pair.image): pair.image.resolve() for pair in pair_images(data)}
    case_ids = add_cases(study, [ImageLocation(path_by_stem[example.name]) for example in examples])
    videos = {case_id: example.group for case_id, example in zip(case_ids, examples, strict=True)}
    set_groups(study, videos)
    set_splits(study, dict.fromkeys(case_ids, split))
    for case_id, example in zip(case_ids, examples, strict=True):
        load_case_image(study, get_case(study, case_id))
        saved_case = save_edit(study, Edit(case_id, example.load()[1], None, "benchmark"))
        record_decision(study, saved_case, Status.APPROVED, "benchmark")
    return videos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--unseen", default="odd", choices=["odd", "even", "test", "val"])
    parser.add_argument("--out", type=Path, help="Keep the new model here.")
    for name, value_type in (("minutes", float), ("keep", float), ("recipe", str)):
        parser.add_argument(f"--{name}", type=value_type, default=argparse.SUPPRESS)
    settings = vars(parser.parse_args())
    model, data, test_subset, output_directory = (
        settings.pop(name) for name in ("model", "data", "unseen", "out")
    )

    dataset = read_labelled_dataset(data)
    card = read_card(find_model(model))
    if any(item.name == dataset.data_source.name for item in card.data):
        raise SystemExit(f"{model} was trained on {dataset.data_source.name}")
    examples_by_subset = defaultdict(list)
    for example in dataset.examples:
        examples_by_subset[example.split].append(example)
        examples_by_subset["odd" if int(example.group) % 2 else "even"].append(example)
    corrections = sample_frames(
        examples_by_subset[{"odd": "even", "even": "odd"}.get(test_subset, "train")]
    )
    test_examples = examples_by_subset[test_subset]
    with tempfile.TemporaryDirectory() as temporary_directory:
        study = freqseg.open_study(Path(temporary_directory, "study"), create=True)
        study.save_settings(classes=card.classes)
        add_approved_cases(study, data, corrections, "train")
        videos = add_approved_cases(study, data, test_examples, "test")
        output_directory = output_directory or Path(temporary_directory, "tuned")
        start = time.perf_counter()
        result = freqseg.fine_tune(study, model, output_directory, **settings)
        seconds = time.perf_counter() - start
        training_count, plan = (
            read_card(output_directory).data[-1].images,
            FineTuningPlan.read_json(output_directory),
        )

    summary = result.fair
    print(f"{len(corrections)} corrections: {training_count} to train on, the rest to validate on")
    print(f"{len(result.curve)} epochs; {seconds:.0f} s for the whole call, comparison included")
    print(f"Augmentation: {plan.recipe.get('augmentation')}")
    for video in sorted(set(videos.values()), key=int):
        pairs = [
            (item.old_dice, item.new_dice)
            for item in result.scores
            if videos[item.case_id] == video
        ]
        print("  video {}: {:.3f} to {:.3f}".format(video, *np.mean(pairs, axis=0)))
    print(result.verdict(), summary.statistics(), *result.messages, sep="\n")
    print(
        f"Removed {summary.dice_difference / (1 - summary.old_dice):.1%} of the Dice error "
        f"on {summary.case_count} of {len(test_examples)} {test_subset} frames"
    )


if __name__ == "__main__":
    main()
