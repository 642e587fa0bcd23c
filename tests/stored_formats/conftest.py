import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A writable copy of format_1/, which is also the working directory."""
    directory = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "project")
    monkeypatch.chdir(directory)
    return directory.resolve()


@pytest.fixture
def square_mask():
    """A function from an image's index to the uint16 mask of its square."""

    def create_mask(index):
        mask = np.zeros((32, 40), np.uint16)
        mask[4 + index : 18 + index, 3 + 2 * index : 17 + 2 * index] = 1
        return mask

    return create_mask
