"""The record of a write-back, and the location of its files after a project is moved or copied."""

import os
from pathlib import Path
from zipfile import ZipFile

from pydantic import BaseModel, ConfigDict, Field

from freqseg.errors import wrap_errors
from freqseg.filesystem import compute_file_digest
from freqseg.study import Study, find_image_in_directory, format_local_time

BACKUP_DIRECTORY = "write-backs"
RECORD_FILE = "write-back.json"


class WrittenFile(BaseModel):
    """The aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    path: Path
    new_digest: str = Field(alias="after")
    old_digest: str | None = Field(default=None, alias="before")
    """SHA-256, as is `new_digest`; None if the file did not exist."""
    archive_name: str = Field(default="", alias="kept_as")
    link_target: str = Field(default="", alias="link")
    """Set if the old file was a symbolic link."""


class WriteBackRecord(BaseModel):
    """The aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    directory: Path = Field(alias="folder")
    study_directory: Path | None = None
    """The study's location at the time; None in the records of format 1 studies."""
    created: str
    files: list[WrittenFile]
    created_directories: list[Path] = Field(alias="new_folders")
    added_images: dict[str, Path] = Field(alias="added")
    """The image path of each new case, by case id."""

    def __str__(self) -> str:
        created = format_local_time(self.created)
        return f"{len(self.files)} files written to {self.directory} on {created}"

    def relocate_paths(self, old_base: Path, new_base: Path) -> WriteBackRecord:
        """Return the record with the paths that moved, or were copied, along with `old_base`.

        A file did so if its directory exists at the same position relative to `new_base`.
        """

        def relocate_directory(directory: Path) -> Path:
            try:
                relative_path = os.path.relpath(directory, old_base)
            except ValueError:  # It is on another Windows drive.
                return directory
            moved_directory = Path(os.path.normpath(new_base / relative_path))
            return moved_directory if moved_directory.is_dir() else directory

        def relocate_path(path: Path) -> Path:
            # A created directory may be missing after an interrupted write-back.
            anchor = next(parent for parent in path.parents if parent not in created_directories)
            if anchor.is_relative_to(self.directory) and directory != self.directory:
                return directory / path.relative_to(self.directory)
            return relocate_directory(anchor) / path.relative_to(anchor)

        created_directories = set(self.created_directories)
        directory = relocate_directory(self.directory)
        files = [file.model_copy(update={"path": relocate_path(file.path)}) for file in self.files]
        return self.model_copy(
            update={
                "directory": directory,
                "files": files,
                "created_directories": list(map(relocate_path, self.created_directories)),
                "added_images": {
                    case_id: relocate_path(path) for case_id, path in self.added_images.items()
                },
            }
        )


def compute_digest_if_exists(path: Path) -> str | None:
    return compute_file_digest(path) if path.exists() else None


def list_backups(study: Study) -> list[Path]:
    """Return the study's write-back archives, oldest first."""
    return sorted((study.directory / BACKUP_DIRECTORY).glob("[0-9]*.zip"))


def read_backup_record(backup_path: Path) -> WriteBackRecord:
    """Return the archive's record, with the paths that its files have in this copy of a project."""
    with wrap_errors(backup_path, "not a readable write-back"), ZipFile(backup_path) as archive:
        record = WriteBackRecord.model_validate_json(archive.read(RECORD_FILE))
    study_directory = backup_path.parents[1]
    old_directory = record.study_directory or _infer_study_directory(record, study_directory)
    if old_directory == study_directory:
        return record
    relocated_record = record.relocate_paths(old_directory, study_directory)
    # A study that moved alone may now be beside an unrelated dataset, or an unmodified copy.
    is_copy = (old_directory / BACKUP_DIRECTORY).is_dir()
    for file, original_file in zip(relocated_record.files, record.files, strict=True):
        if file.path == original_file.path or not file.path.exists():
            continue
        if is_copy or compute_file_digest(file.path) != file.old_digest:
            return relocated_record
    return record


def _infer_study_directory(record: WriteBackRecord, study_directory: Path) -> Path:
    """Return where the study was, from the nearest directory that is laid out like the dataset."""
    if not find_image_in_directory(Study(study_directory), record.directory):
        names = [
            file.path.relative_to(record.directory)
            for file in record.files
            if file.path.is_relative_to(record.directory)
        ]
        for new_root in (study_directory, *study_directory.parents):
            for old_root in (*reversed(record.directory.parents), record.directory):
                candidate = new_root / record.directory.relative_to(old_root)
                if any((candidate / name).exists() for name in names):
                    return old_root / study_directory.relative_to(new_root)
    return study_directory
