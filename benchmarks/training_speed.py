"""Training throughput of the compact FBNet, including augmentation and weight averaging.

Usage: python benchmarks/training_speed.py GLAS
"""

import sys
import tempfile

import freqseg


def main(dataset_directory: str) -> None:
    def print_progress(progress) -> None:
        if progress.validation_dice is not None:
            print(f"Epoch {progress.epoch}: {progress.images_per_second:.1f} images/s")

    with tempfile.TemporaryDirectory() as output_directory:
        freqseg.train(
            dataset_directory,
            freqseg.load_recipe("fbnet-compact", epochs=3),
            output_directory,
            on_progress=print_progress,
        )


if __name__ == "__main__":
    main(sys.argv[1])
