"""The processor time of knock-out, compare, evaluate and figure, as commands and from Python.

Usage: python benchmarks/research_commands.py [COMMAND...]

Each runs on 4 synthetic images of each size. A command's time includes the start of its process;
the Python time is that of a second call, with everything imported.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from skimage.data import immunohistochemistry

import freqseg
from freqseg.comparison.options import Options

MODEL = "fbnet-gland"
SHAPES = ((480, 640), (3000, 4000))
IMAGE_COUNT = 4


def write_dataset(directory: Path, shape: tuple[int, int]) -> None:
    sample = immunohistochemistry()
    mask = (freqseg.load_model(MODEL).segment(sample).mask > 0).astype(np.uint8) * 255
    for name, array, extension in (("images", sample[..., ::-1], "jpg"), ("masks", mask, "png")):
        (directory / name).mkdir(parents=True)
        for index in range(IMAGE_COUNT):
            resized_array = cv2.resize(
                np.rot90(array, index), shape[::-1], interpolation=cv2.INTER_NEAREST
            )
            cv2.imwrite(str(directory / name / f"case{index}.{extension}"), resized_array)


def measure_dataset(data: Path, output_path: Path, names: list[str], is_first: bool) -> None:
    masks = data / "masks"
    model_options = ["--model", MODEL, "--out", output_path]
    operations = {
        "knock-out": ([data, *model_options], lambda: freqseg.run_knockouts(MODEL, data)),
        "compare": (
            [data, *model_options],
            lambda: freqseg.compare(data, output_path, Options(models=[MODEL])),
        ),
        "evaluate": ([masks, masks], lambda: freqseg.evaluate(masks, masks)),
        "figure": ([data, *model_options], lambda: freqseg.export_figure(data, output_path, MODEL)),
    }
    for name in names or operations:
        arguments, run_function = operations[name]
        start_seconds = sum(os.times()[2:4])
        command = [sys.executable, "-m", "freqseg", name, *arguments]
        subprocess.run(command, check=True, capture_output=True)
        command_seconds = sum(os.times()[2:4]) - start_seconds
        if is_first:
            run_function()
        start_seconds = time.process_time()
        run_function()
        python_seconds = time.process_time() - start_seconds
        print(
            f"  {name:10} command {command_seconds:5.1f} s, Python {python_seconds:5.1f} s",
            flush=True,
        )


def main() -> None:
    for shape in SHAPES:
        print(f"{IMAGE_COUNT} images of {shape[1]} x {shape[0]}")
        with tempfile.TemporaryDirectory() as directory:
            write_dataset(Path(directory, "data"), shape)
            measure_dataset(
                Path(directory, "data"), Path(directory, "output"), sys.argv[1:], shape == SHAPES[0]
            )


if __name__ == "__main__":
    main()
