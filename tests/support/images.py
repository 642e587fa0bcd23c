"""Small generated images with known masks."""

import numpy as np
from PIL import Image


def create_blob(seed, shape=(72, 96)):
    """Return (RGB uint8 image, boolean mask) of a bright ellipse on a textured background."""
    generator = np.random.default_rng(seed)
    height, width = shape
    rows, columns = np.mgrid[:height, :width]
    row, column = generator.uniform(0.3, 0.7, 2) * shape
    row_radius, column_radius = generator.uniform(0.15, 0.25, 2) * shape
    mask = ((rows - row) / row_radius) ** 2 + ((columns - column) / column_radius) ** 2 < 1
    texture = Image.fromarray(generator.integers(10, 110, (12, 12, 3), dtype=np.uint8))
    pixels = np.array(texture.resize((width, height), Image.Resampling.BICUBIC))
    pixels[mask] += np.array([120, 90, 60], np.uint8)
    return pixels, mask


def write_blobs(directory, count, shape=(72, 96)):
    """Write `directory`/images/case<N>.png and `directory`/masks/case<N>.png."""
    for subdirectory in ("images", "masks"):
        (directory / subdirectory).mkdir(parents=True)
    for index in range(count):
        pixels, mask = create_blob(index, shape)
        Image.fromarray(pixels).save(directory / "images" / f"case{index}.png")
        Image.fromarray(mask.astype(np.uint8) * 255).save(directory / "masks" / f"case{index}.png")
    return directory
