"""The ejection fraction from a model's masks against that from the reference masks.

Usage: python benchmarks/ejection_fraction.py CAMUS_DIRECTORY [--model NAME] [--split test]

The directory has images/, masks/ and a splits.csv with the columns group and split. Files are
named like patient0001_4CH_ED. Both sets of masks go through `freqseg.measure_protocol`.
"""

import argparse
import csv
import shutil
import tempfile
from pathlib import Path

import numpy as np

import freqseg


def measure_ejection_fractions(directory: Path) -> dict[str, float | None]:
    results = freqseg.measure_protocol(directory, "echo")
    return {result.name: result.to_row()["ef_percent"] for result in results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model", default="fbnet-cardiac")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    with (arguments.directory / "splits.csv").open() as file:
        patients = {row["group"] for row in csv.DictReader(file) if row["split"] == arguments.split}
    image_paths, mask_paths = (
        [
            path
            for path in (arguments.directory / name).iterdir()
            if path.name.split("_")[0] in patients
        ]
        for name in ("images", "masks")
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        reference, predicted = (Path(temporary_directory, name) for name in ("a", "b"))
        reference.mkdir()
        for path in mask_paths:
            shutil.copy(path, reference)
        freqseg.segment_files(freqseg.load_model(arguments.model), image_paths, predicted)
        expected, actual = map(measure_ejection_fractions, (reference, predicted))
    pairs = np.array([(expected[name], actual.get(name)) for name in expected], float)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    errors = pairs[:, 1] - pairs[:, 0]
    absolute_errors, correlation = np.abs(errors), np.corrcoef(pairs.T)[0, 1]
    baseline_error = np.abs(pairs[:, 0] - np.median(pairs[:, 0])).mean()
    print(f"{arguments.model}: {len(pairs)} of {len(patients)} {arguments.split} patients")
    print(f"mean absolute error {absolute_errors.mean():.2f}, maximum {absolute_errors.max():.1f}")
    print(f"bias {errors.mean():+.1f}, SD {errors.std(ddof=1):.1f}, r {correlation:.2f}")
    print(f"baseline, the median reference EF for everyone: {baseline_error:.1f}")


if __name__ == "__main__":
    main()
