"""The known public datasets: their credit, classes and bundled split lists."""

import csv
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from freqseg.filesystem import RESOURCES

PUBLIC_DATASETS_DIRECTORY = RESOURCES / "datasets"


@dataclass(frozen=True)
class PublicDataset:
    name: str
    title: str
    classes: list[str]
    credit: str
    terms: str

    def read_rows(self) -> dict[str, dict[str, str]]:
        """Return the "group" and "split" of each listed image, by stem."""
        path = PUBLIC_DATASETS_DIRECTORY / f"{self.name}.csv"
        with path.open(newline="", encoding="utf-8") as file:
            return {row["name"]: row for row in csv.DictReader(file)}


def load_public_datasets() -> dict[str, PublicDataset]:
    entries = yaml.safe_load((PUBLIC_DATASETS_DIRECTORY / "datasets.yaml").read_bytes())
    return {name: PublicDataset(name, **entry) for name, entry in entries.items()}


def identify_public_dataset(directory: Path, stems: Collection[str]) -> PublicDataset | None:
    """Return the dataset that lists exactly `stems`, or most if `directory` has its name."""
    directory = directory.resolve()
    for dataset in load_public_datasets().values():
        listed_stems = dataset.read_rows().keys()
        has_name = dataset.name in (directory.name.lower(), directory.parent.name.lower())
        if listed_stems == set(stems) or (has_name and 2 * len(listed_stems & stems) > len(stems)):
            return dataset
    return None
