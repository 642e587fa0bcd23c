"""The hidden index of an export, by which a later export recognizes the files."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

EXPORT_INDEX_FILE = ".freqseg-export.json"


class FileRecord(NamedTuple):
    sha256: str
    size: int
    mtime_ns: int


class UnitRecord(BaseModel):
    """The output of one unit: a case, or the frames of one volume."""

    source_key: str
    """Changes with the source file's size and times."""
    files: list[str]
    metadata: dict[str, Any]


class ExportIndex(BaseModel):
    """Contains no name or path that the export itself does not."""

    format: str = ""
    study: str = ""
    encoding: str = ""
    """The settings on which all units' files depend, such as the class names."""
    files: dict[str, FileRecord] = {}
    """By path relative to the export."""
    units: dict[str, UnitRecord] = {}
    """By a key that changes with the unit's masks, reviewed pixels, names and redaction."""

    @classmethod
    def read_from_directory(cls, directory: Path) -> ExportIndex:
        """Return an empty index if `directory` has no valid one."""
        try:
            return cls.model_validate_json((directory / EXPORT_INDEX_FILE).read_bytes())
        except OSError, ValueError:
            return cls()
