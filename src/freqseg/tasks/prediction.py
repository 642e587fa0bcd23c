"""Worker tasks that load a model and segment one image."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.inference import (
    Assessment,
    Model,
    create_assessment,
    get_unused_gpu_warning,
    load_model,
)


@lru_cache(maxsize=2)
def get_cached_model(model_directory: str, identity: str, device: str) -> Model:
    """Load the model once per process. Raise if its card's identity is no longer `identity`."""
    model = load_model(model_directory, device)
    if model.card.identity != identity:
        raise FreqsegError(
            f"{model_directory}: the model has changed since it was selected "
            f"(expected {identity}, got {model.card.identity}); load it again"
        )
    return model


def preload_modules() -> None:
    """Do nothing. Resolving this task imports the libraries that a prediction needs."""


def preload_model(model_directory: str, identity: str, device: str) -> tuple[str, str]:
    """Load a model. Return its device's name and a warning about an unused GPU, or ""."""
    model = get_cached_model(model_directory, identity, device)
    return model.device_name, get_unused_gpu_warning()


def assess_image(
    model_directory: str,
    identity: str,
    device: str,
    pixels: np.ndarray,
    maps: Collection[str],
    with_uncertainty: bool,
) -> Assessment:
    """Run `create_assessment` with the cached model."""
    model = get_cached_model(model_directory, identity, device)
    return create_assessment(model, pixels, maps, with_uncertainty)
