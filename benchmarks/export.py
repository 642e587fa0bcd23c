"""Export time by case count, and the time of an incremental export after 10 edits.

Usage: python benchmarks/export.py [--cases 1000 10000] [--formats folders coco ...]

The images are JPEG files of 384 x 288 pixels with no groups, and one in twenty is a re-saved copy
of another. The first export of each study includes the duplicate search and the splitting.
"""

import argparse
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from freqseg.export import export_study
from freqseg.study import (
    Edit,
    Status,
    Study,
    import_images,
    list_all_cases,
    load_current_mask,
    open_study,
    record_decision,
    save_edit,
)

HEIGHT, WIDTH = 288, 384
EDIT_COUNT = 10


def create_study(root: Path, case_count: int) -> Study:
    generator = np.random.default_rng(0)
    fine_noise = generator.integers(12, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    for subdirectory in ("images", "masks"):
        (root / "data" / subdirectory).mkdir(parents=True)
    for index in range(case_count):
        is_copy = index % 20 == 19
        if not is_copy:
            coarse_noise = generator.integers(240, size=(18, 24, 3), dtype=np.uint8)
            pixels = cv2.resize(coarse_noise, (WIDTH, HEIGHT)) + fine_noise
            mask = np.zeros((HEIGHT, WIDTH), np.uint8)
            centre, axes = generator.integers(90, 200, 2), generator.integers(20, 80, 2)
            cv2.ellipse(mask, centre.tolist(), axes.tolist(), 0, 0, 360, 255, -1)
        quality = [cv2.IMWRITE_JPEG_QUALITY, 70 if is_copy else 90]
        cv2.imwrite(root / "data" / "images" / f"{index}.jpg", pixels, quality)
        cv2.imwrite(root / "data" / "masks" / f"{index}.png", mask)
    study = open_study(root / "study", create=True)
    assert not import_images(study, root / "data", as_reference=True).errors
    return study


def edit_random_cases(study: Study) -> None:
    for case in random.Random(0).sample(list_all_cases(study), EDIT_COUNT):
        labels = np.roll(load_current_mask(study, case), 3, axis=1)
        saved = save_edit(study, Edit(case.id, labels, case.heads[1], "A"))
        record_decision(study, saved, Status.APPROVED, "A")


def measure_export(
    study: Study, output_directory: Path, format_name: str, expected_unchanged_count: int
) -> tuple[float, float]:
    """Return the wall and the CPU seconds of one export."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    result = export_study(study, output_directory, format_name)
    durations = time.perf_counter() - wall_start, time.process_time() - cpu_start
    assert (result.unchanged_count, result.problems) == (expected_unchanged_count, [])
    return durations


def main(root: Path, case_counts: list[int], formats: list[str]) -> None:
    warmup_study = create_study(root / "warm", 20)
    for format_name in formats:  # Excludes import time from the measurements.
        export_study(warmup_study, root / "warm" / format_name, format_name)
    print("Wall time, with CPU time in brackets")
    for case_count in case_counts:
        study = create_study(root / str(case_count), case_count)
        for format_name in formats:
            output_directory = root / str(case_count) / format_name
            full = measure_export(study, output_directory, format_name, 0)
            edit_random_cases(study)
            incremental = measure_export(
                study, output_directory, format_name, case_count - EDIT_COUNT
            )
            print(
                f"{format_name:9}{case_count:6} cases: first {full[0]:6.1f} s, "
                f"{1000 * full[0] / case_count:.2f} ({1000 * full[1] / case_count:.2f}) ms a case; "
                f"after {EDIT_COUNT} edits {incremental[0]:5.2f} s, "
                f"{incremental[0] / full[0]:.1%} ({incremental[1] / full[1]:.1%}) of the first",
                flush=True,
            )
            shutil.rmtree(output_directory)
        shutil.rmtree(root / str(case_count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--formats", nargs="+", default=["folders"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["FREQSEG_HOME"] = temporary_directory
        main(Path(temporary_directory).resolve(), arguments.cases, arguments.formats)
