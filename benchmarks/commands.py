"""The commands and their Python calls on many small and a few large images, against the time that
Pillow takes to decode the same images and masks.

Usage: python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.data import retina
from timing import measure_seconds

import freqseg

INPUTS = {"100 of 640 x 480": (100, (640, 480)), "8 of 4000 x 3000": (8, (4000, 3000))}
MODEL = "fbnet-polyp"


def write_dataset(directory, image_count, size):
    generator = np.random.default_rng(1)
    for subdirectory in ("images", "masks"):
        (directory / subdirectory).mkdir(parents=True)
    for index in range(image_count):
        top, left = generator.integers(0, 700, 2)
        image = cv2.resize(retina()[top : top + 600, left : left + 700], size)
        Image.fromarray(image).save(directory / "images" / f"patient{index}.jpg", quality=90)
        centre, axes = (
            generator.uniform(*bounds, 2) * size for bounds in ((0.3, 0.7), (0.1, 0.25))
        )
        mask = cv2.ellipse(np.zeros(size[::-1], np.uint8), (centre, 2 * axes, index), 255, -1)
        Image.fromarray(mask).save(directory / "masks" / f"patient{index}.png")


def create_operations(data, output_directory):
    """Return (arguments, Python call) by command, in dependency order."""
    images, masks = data / "images", data / "masks"
    study, mask_directory, export_directory = (
        output_directory / "study",
        output_directory / "predicted",
        output_directory / "exported",
    )

    def open_study():
        return freqseg.open_study(study, create=True)

    return {
        "segment": (
            [images, "--model", MODEL, "--out", mask_directory],
            lambda: freqseg.segment_files(freqseg.load_model(MODEL), [images], mask_directory),
        ),
        "evaluate": ([mask_directory, masks], lambda: freqseg.evaluate(mask_directory, masks)),
        "import": (
            [study, images, "--masks", masks, "--as-reference"],
            lambda: freqseg.import_images(open_study(), images, masks=masks, as_reference=True),
        ),
        "split": ([study], lambda: freqseg.split_study(open_study())),
        "export": (
            [study, "--out", export_directory],
            lambda: freqseg.export_study(open_study(), export_directory),
        ),
        "write-back": ([study, data, "--yes"], lambda: freqseg.write_back(open_study(), data)),
        "measure": ([study, "--out", output_directory / "measurements.csv"], None),
        "report": ([study, "--out", output_directory / "report.html"], None),
    }


def main(temporary_directory):
    write_dataset(temporary_directory / "warm", 3, (64, 64))
    for _, call in create_operations(
        temporary_directory / "warm", temporary_directory / "warm-out"
    ).values():
        call and call()  # Excludes import time from the measurements.
    for title, (image_count, size) in INPUTS.items():
        data = temporary_directory / title / "data"
        write_dataset(data, image_count, size)
        decoding_seconds = sum(measure_seconds(Image.open(path).load) for path in data.glob("*/*"))
        print(f"{title}: Pillow decodes them in {decoding_seconds:.2f} s")
        calls = create_operations(data, temporary_directory / title / "python")
        for name, (arguments, _) in create_operations(
            data, temporary_directory / title / "command"
        ).items():
            command = [sys.executable, "-m", "freqseg", name, *arguments]
            command_seconds = measure_seconds(
                partial(subprocess.run, command, check=True, capture_output=True)
            )
            python_text = (
                f", Python {measure_seconds(call):.2f} s" if (call := calls[name][1]) else ""
            )
            print(f"  {name}: command {command_seconds:.2f} s{python_text}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["FREQSEG_HOME"] = directory
        main(Path(directory).resolve())
