"""Base classes of the records that a fine-tuning run stores as JSON in its model directory."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from freqseg.errors import wrap_errors
from freqseg.filesystem import atomic_write

_JSON_KEY_BY_FIELD = {
    "baseline_dice": "to_beat",
    "case_count": "cases",
    "case_id": "case",
    "group_count": "groups",
    "has_validation_baseline": "is_contest",
    "improved_count": "better",
    "messages": "notes",
    "new_dice": "new",
    "new_model": "new",
    "old_dice": "old",
    "old_model": "old",
    "preserves_parent": "is_gentle",
    "provenance": "making",
    "regressed_count": "worse",
    "revision_id": "revision",
    "study_id": "study",
    "subsets": "parts",
}


class JsonRecord(BaseModel):
    """A record whose JSON keys are fixed by the file format, independently of its field names."""

    model_config = ConfigDict(
        alias_generator=lambda name: _JSON_KEY_BY_FIELD.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class JsonDocument(JsonRecord):
    """A record that is stored as the file `file_name` in a directory."""

    file_name: ClassVar[str]

    @classmethod
    def read_json(cls, directory: Path) -> Self | None:
        """Return the document in `directory`, or None if the file does not exist."""
        path = directory / cls.file_name
        with wrap_errors(path, "damaged"):
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else None

    def write_json(self, directory: Path) -> None:
        with atomic_write(directory / self.file_name) as temporary_path:
            temporary_path.write_text(self.model_dump_json(), encoding="utf-8")
