"""Names for the files that accompany a result file."""

import itertools
from collections.abc import Iterator
from pathlib import Path


def generate_sibling_paths(path: Path, extension: str) -> Iterator[Path]:
    """Yield "name.csv", "name (2).csv" and so on, for `path` "name.html" and `extension` ".csv"."""
    yield path.with_suffix(extension)
    for number in itertools.count(2):
        yield path.with_name(f"{path.stem} ({number}){extension}")
