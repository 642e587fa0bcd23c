"""The built-in sample images. None needs a download."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from freqseg import training
from freqseg.filesystem import atomic_write
from freqseg.preferences import get_data_directory

if TYPE_CHECKING:
    from napari_freqseg.layers.file_data import LayerData

# A frame in the test split of the simulation that funet-occlusion was trained on.
_OCCLUSION_FRAME = 14


class Sample(NamedTuple):
    filename: str
    title: str
    model_name: str
    write_file: Callable[[Path], object]

    @property
    def path(self) -> Path:
        return get_data_directory() / "samples" / self.filename

    def ensure_file(self) -> Path:
        if not self.path.exists():
            with atomic_write(self.path) as temporary_path:
                self.write_file(temporary_path)
        return self.path

    def read_layers(self) -> list[LayerData]:
        """Return a layer linked to `path`, so that the sample is one case however it is opened."""
        # These import napari, which the worker that writes the samples does not need.
        from napari_freqseg.layers.file_data import read_layer_data
        from napari_freqseg.layers.user_images import SOURCE_PATH_KEY

        pixels, options, layer_type = read_layer_data(self.ensure_file())
        options |= {"name": self.title, "metadata": {SOURCE_PATH_KEY: self.path}}
        return [(pixels, options, layer_type)]


def _write_glands(path: Path) -> None:
    """The image is scikit-image's, from the Center for Microscopy and Molecular Imaging."""
    from skimage.data import immunohistochemistry

    _write_png(path, immunohistochemistry())


def _write_phantom(path: Path) -> None:
    training.write_phantom(path)


def _write_occlusion(path: Path) -> None:
    frames = training.simulate_trajectory(0, _OCCLUSION_FRAME + 1, training.SyntheticSettings.seed)
    _write_png(path, frames[-1].render_image(stage=8))


def _write_png(path: Path, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(path, compress_level=1)


GLANDS = Sample("colon-glands.png", "Colon glands", "fbnet-gland", _write_glands)
PHANTOM = Sample("175mm-phantom.dcm", "Head phantom, 175 mm", "fbnet-fetal-head", _write_phantom)
OCCLUSION = Sample("scene-occlusion.png", "Occlusion scene", "funet-occlusion", _write_occlusion)
SAMPLES = (PHANTOM, GLANDS, OCCLUSION)
"""In file name order. The first is in its model's training distribution."""


def load_colon_glands() -> list[LayerData]:
    return GLANDS.read_layers()


def load_head_phantom() -> list[LayerData]:
    return PHANTOM.read_layers()


def load_occlusion_scene() -> list[LayerData]:
    return OCCLUSION.read_layers()


def get_sample_model_name(path: Path) -> str | None:
    """Return the bundled model for the sample at `path`; None if `path` is not a sample."""
    # Comparing the name first avoids resolving the data directory for every case.
    samples = (sample for sample in SAMPLES if sample.filename == path.name)
    return next((sample.model_name for sample in samples if sample.path == path), None)


def ensure_sample_directory() -> Path:
    """Write any missing sample files and return their directory."""
    for sample in SAMPLES:
        sample.ensure_file()
    return GLANDS.path.parent
