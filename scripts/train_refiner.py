"""Train the bundled refiner on the train splits of nine public data sets and on synthetic shapes.

Usage: python scripts/train_refiner.py DATA OUTPUT_DIRECTORY [STEPS]   (run it again to resume)
"""

import sys
from pathlib import Path

from freqseg.models import Preprocessing
from freqseg.training import TrainingData, read_labelled_dataset, train_refiner

# Data sets with indistinct contours get the highest weights.
SAMPLING_WEIGHTS = {
    "kvasir-seg": 0.14,
    "cvc-clinicdb": 0.04,
    "polypgen": 0.03,
    "isic2017": 0.14,
    "ddti": 0.14,
    "busi": 0.08,
    "camus": 0.32,
    "hc18": 0.03,
    "glas": 0.08,
}
STEP_COUNT = 8000
WORKER_COUNT = 5


def main() -> None:
    data_directory, output_directory = map(Path, sys.argv[1:3])
    output_directory.mkdir(parents=True, exist_ok=True)
    datasets = [read_labelled_dataset(data_directory / name) for name in SAMPLING_WEIGHTS]
    data = TrainingData(datasets, Preprocessing(size=256), output_directory, multitask=True)
    step_count = int(sys.argv[3]) if sys.argv[3:] else STEP_COUNT
    weights = list(SAMPLING_WEIGHTS.values())
    train_refiner(data, weights, output_directory, step_count, worker_count=WORKER_COUNT)


if __name__ == "__main__":
    main()
