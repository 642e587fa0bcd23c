"""The scaling and the results of the search for near-duplicates and adjacent frames.

Usage: python benchmarks/duplicates.py [--sizes 1000 10000] [--data DIRECTORY]

The timed studies contain generated images with a common field of view, and one in fifty is a
downscaled copy of another. With --data, DDTI and CVC-ClinicDB are split without their group tables.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from timing import measure_median_seconds

from freqseg.images import DecodedImage, find_images, read_image
from freqseg.study import (
    ImageLocation,
    ImageMetadata,
    Status,
    Study,
    apply_image_metadata,
    assign_and_store_splits,
    get_or_insert_case,
    invalidate_leakage_groups,
    split_study,
    update_case,
)


def create_study(directory: Path, images: Iterable[tuple[str, DecodedImage]]) -> Study:
    study = Study.create(directory)
    with study.write_transaction() as database:
        for name, image in images:
            case_id = get_or_insert_case(database, ImageLocation(study.directory / name))
            apply_image_metadata(database, case_id, ImageMetadata.from_image(image))
            update_case(database, case_id, status=Status.REFERENCE)
    return study


def generate_images(case_count: int) -> Iterator[tuple[str, DecodedImage]]:
    generator = np.random.default_rng(0)
    frame = cv2.circle(np.zeros((96, 96), np.uint8), (48, 48), 44, 1, cv2.FILLED)
    pixels = frame
    for index in range(case_count):
        if index % 50 == 49:
            pixels = cv2.resize(pixels, (72, 72), interpolation=cv2.INTER_AREA)
        else:
            noise = generator.integers(40, 255, (12, 12), np.uint8)
            pixels = cv2.resize(noise, (96, 96), interpolation=cv2.INTER_CUBIC) * frame
        yield f"{index}.png", DecodedImage(pixels)


def measure_search(directory: Path, case_count: int) -> None:
    study = create_study(directory, generate_images(case_count))

    def reassign_splits() -> None:
        with study.write_transaction() as database:
            invalidate_leakage_groups(database)
            database.execute("UPDATE cases SET split = NULL, fold = NULL, kin = NULL")
        assign_and_store_splits(study)

    cold_seconds, cached_seconds = (
        measure_median_seconds(reassign_splits, 3),
        measure_median_seconds(lambda: assign_and_store_splits(study)),
    )
    print(
        f"{case_count:6} cases: {cold_seconds:.3f} s "
        f"({1e6 * cold_seconds / case_count:.0f} µs a case), "
        f"{cached_seconds:.3f} s with no image changed; "
        f"{len(split_study(study).copies)} copies found, {case_count // 50} made"
    )


def create_ungrouped_study(directory: Path, source: Path) -> Study:
    paths = find_images([source / "images"])
    return create_study(directory, ((path.name, read_image(path)) for path in paths))


def evaluate_public_datasets(temporary_directory: Path, data: Path) -> None:
    ddti = split_study(create_ungrouped_study(temporary_directory / "ddti", data / "ddti"))
    print("DDTI:", "; ".join(ddti.format_details()))
    cvc = split_study(create_ungrouped_study(temporary_directory / "cvc", data / "cvc-clinicdb"))
    assignment_by_name = {
        Path(cvc.names[case_id]).stem: value for case_id, value in cvc.placements.items()
    }
    with (data / "cvc-clinicdb" / "sequences.csv").open() as file:
        rows = list(csv.DictReader(file))
    pairs = [
        (assignment_by_name[row["name"]], assignment_by_name[next_row["name"]])
        for row, next_row in pairwise(rows)
        if row["sequence"] == next_row["sequence"]
    ]
    splits = defaultdict(set)
    for row in rows:
        splits[row["sequence"]].add(assignment_by_name[row["name"]].split)
    print(
        f"CVC-ClinicDB: of {len(pairs)} adjacent pairs, "
        f"{sum(row.group == next_row.group for row, next_row in pairs)} share a group and "
        f"{sum(row.split == next_row.split for row, next_row in pairs)} a split; "
        f"{sum(len(value) == 1 for value in splits.values())} of {len(splits)} sequences are in "
        f"one split; {len({value.group for value in assignment_by_name.values()})} groups"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 3000, 10000])
    parser.add_argument("--data", type=Path, help="The directory of the public datasets.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for size in options.sizes:
            measure_search(Path(temporary_directory, str(size)), size)
        if options.data:
            evaluate_public_datasets(Path(temporary_directory), options.data)
