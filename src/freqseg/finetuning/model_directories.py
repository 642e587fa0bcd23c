"""The directories of models trained in the GUI, and the recent-models list. Imports no torch."""

import re
from itertools import count
from pathlib import Path

from freqseg.preferences import Preferences, get_data_directory

_MAX_RECENT_MODEL_COUNT = 10
_MAX_STEM_LENGTH = 40


def get_user_models_directory() -> Path:
    return get_data_directory() / "models"


def create_model_directory(parent_name: str) -> Path:
    """Create and return `<parent_name>-tuned-<N>`, with the lowest unused N."""
    stem = re.sub(r"[^\w-]+", "-", re.sub(r"-tuned-\d+$", "", parent_name))[:_MAX_STEM_LENGTH]
    candidates = (get_user_models_directory() / f"{stem}-tuned-{number}" for number in count(1))
    directory = next(candidate for candidate in candidates if not candidate.exists())
    directory.mkdir(parents=True)
    return directory


def add_recent_model(directory: str) -> None:
    """Move `directory` to the front of the recent-models list in the preferences."""
    other_paths = [path for path in Preferences.load_settings().model_folders if path != directory]
    Preferences.save_settings(model_folders=[directory, *other_paths][:_MAX_RECENT_MODEL_COUNT])
