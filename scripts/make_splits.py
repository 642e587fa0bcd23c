"""Write resources/datasets/<set>.csv from the directory of the public datasets.

Usage: python scripts/make_splits.py DATA

Every bundled model was trained and scored on the committed lists, so changing one means
training its models again.
"""

import csv
import sys
from pathlib import Path

from freqseg.datasets import (
    PUBLIC_DATASETS_DIRECTORY,
    assign_splits,
    load_public_datasets,
    merge_duplicate_groups,
)
from freqseg.images import MAX_DUPLICATE_DISTANCE, compute_perceptual_hash, find_images, read_image

SPLIT_FRACTIONS = {"train": 0.75, "val": 0.1, "test": 0.15}
# These are grouped by perceptual hash alone, so they use a larger Hamming distance.
DATASETS_WITHOUT_PATIENT_IDS = {"kvasir-seg", "ddti", "isic2017"}
RELAXED_DUPLICATE_DISTANCE = 44


def read_second_column(path: Path) -> dict[str, str]:
    with path.open(newline="", encoding="utf-8") as file:
        return {row[0]: row[1].strip() for row in csv.reader(file)}


def get_published_groups(directory: Path, stems: list[str]) -> list[str]:
    tables = {"cvc-clinicdb": "sequences.csv", "glas": "Grade.csv"}
    if directory.name in tables:
        table = read_second_column(directory / tables[directory.name])
        return [table[stem] for stem in stems]
    if directory.name in ("hc18", "camus"):
        return [stem.split("_")[0] for stem in stems]
    if directory.name == "ddti":
        # 1xxxx and 2xxxx are the two halves of scan xxxx.
        return [str(int(stem[-4:])) for stem in stems]
    return stems


def main(data: Path) -> None:
    for name in load_public_datasets():
        paths = sorted(find_images([data / name / "images"]))
        stems = [path.stem for path in paths]
        hashes = [compute_perceptual_hash(read_image(path).pixels) for path in paths]
        max_distance = (
            RELAXED_DUPLICATE_DISTANCE
            if name in DATASETS_WITHOUT_PATIENT_IDS
            else MAX_DUPLICATE_DISTANCE
        )
        groups = merge_duplicate_groups(
            get_published_groups(data / name, stems), hashes, max_distance
        )
        splits = assign_splits(groups, [None] * len(groups), SPLIT_FRACTIONS)
        with (PUBLIC_DATASETS_DIRECTORY / f"{name}.csv").open(
            "w", newline="", encoding="utf-8"
        ) as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["name", "group", "split"])
            writer.writerows(zip(stems, groups, splits, strict=True))
        print(
            name,
            len(set(groups)),
            "groups",
            {split: splits.count(split) for split in SPLIT_FRACTIONS},
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
