"""Worker tasks that inspect, preview and import an external model."""

import re
from itertools import count
from pathlib import Path

import numpy as np

from freqseg.finetuning import get_user_models_directory
from freqseg.inference import ImportOptions, ModelInspection, import_model, inspect_model

_MAX_NAME_LENGTH = 60


def inspect_external_model(source: Path) -> ModelInspection:
    return inspect_model(source)


def preview_external_model(
    source: Path, options: ImportOptions, device: str, pixels: np.ndarray
) -> tuple[bytes, float]:
    """Return a PNG of the mask's outline on `pixels`, and the mask's foreground fraction."""
    result = import_model(source, device=device, **vars(options)).segment(pixels)
    return result.render_png(), float((result.mask > 0).mean())


def import_external_model(source: Path, options: ImportOptions, device: str) -> Path:
    """Import into a new directory among the user's models, and return that directory."""
    # The name may come from the model's files, so it must not be able to form a path.
    name = re.sub(r"[^\w-]+", "-", inspect_model(source).name)[:_MAX_NAME_LENGTH]
    names = (f"{name}-{number}" if number > 1 else name or "model" for number in count(1))
    directories = (get_user_models_directory() / name for name in names)
    directory = next(path for path in directories if not path.exists())
    import_model(source, directory, device=device, **vars(options))
    return directory
