"""The per-user data directory and the preferences stored in it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import platformdirs
from pydantic import BaseModel, ValidationError

from freqseg.filesystem import atomic_write

_PREFERENCES_FILE = "preferences.json"
MAX_RECENT_STUDY_COUNT = 8


def get_data_directory() -> Path:
    """Return the directory of implicit studies and preferences; `FREQSEG_HOME` overrides it."""
    default_directory = platformdirs.user_data_dir("napari-freqseg", appauthor=False)
    return Path(os.environ.get("FREQSEG_HOME") or default_directory).resolve()


class RecentStudy(BaseModel):
    directory: Path
    source_path: Path
    """The study, image directory or file that the user opened."""


class Preferences(BaseModel):
    """The contents of `preferences.json`. Field names are its keys."""

    reviewer: str = ""
    model_folders: list[str] = []
    last_study: str = ""
    recent_studies: list[RecentStudy] = []
    """Most recent first."""

    @classmethod
    def load_settings(cls) -> Self:
        """Return the stored preferences, or the defaults if the file is missing or invalid."""
        try:
            return cls.model_validate_json((get_data_directory() / _PREFERENCES_FILE).read_bytes())
        except OSError, ValidationError:
            return cls()

    @classmethod
    def save_settings(cls, **changes: object) -> None:
        """Store `changes`. Write errors are ignored: a lost preference must not interrupt work."""
        path = get_data_directory() / _PREFERENCES_FILE
        with suppress(OSError), atomic_write(path) as temporary_path:
            text = cls.load_settings().model_copy(update=changes).model_dump_json(indent=2)
            temporary_path.write_text(text, encoding="utf-8")

    @classmethod
    def add_recent_study(cls, directory: Path, source_path: Path) -> None:
        """Record that opening `source_path` opened the study in `directory`."""
        recent_studies = cls.load_settings().recent_studies
        previous = next((item for item in recent_studies if item.directory == directory), None)
        # An implicit study that is reopened by its directory stays listed under its images.
        if previous is None or source_path != directory:
            latest = RecentStudy(directory=directory, source_path=source_path)
        else:
            latest = previous
        recent_studies = [latest, *(item for item in recent_studies if item is not previous)]
        cls.save_settings(
            last_study=str(directory), recent_studies=recent_studies[:MAX_RECENT_STUDY_COUNT]
        )
