import numpy as np
import pytest
from PIL import Image
from support.discs import LEFT_DISC, RIGHT_DISC


@pytest.fixture
def disc_directory(tmp_path):
    """a.png and b.png, each with two bright discs."""
    directory = tmp_path / "discs"
    directory.mkdir()
    for name in ("a.png", "b.png"):
        pixels = np.where(LEFT_DISC | RIGHT_DISC, 200, 30).astype(np.uint8)
        Image.fromarray(pixels).save(directory / name)
    return directory
