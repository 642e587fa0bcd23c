"""A prepared write-back, whose files are written and verified in a staging directory."""

import shutil
import tempfile
import weakref
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.study import Case, Study, list_all_cases
from freqseg.writeback.backup import replace_files
from freqseg.writeback.record import compute_digest_if_exists


class ChangeKind(StrEnum):
    REPLACED = "replaced"
    NEW_MASK = "new mask"
    NEW_CASE = "new case"


_PLURAL_TITLES = {
    ChangeKind.REPLACED: "masks replaced",
    ChangeKind.NEW_MASK: "new masks",
    ChangeKind.NEW_CASE: "new cases",
}


@dataclass(frozen=True)
class MaskChange:
    case: Case
    mask_path: Path
    split: str
    """The dataset's split; empty if it defines none."""
    kind: ChangeKind
    added_pixel_count: int
    removed_pixel_count: int
    """A pixel that changes its label counts as both added and removed."""

    def format_summary(self, directory: Path | None = None) -> str:
        """Return one line, with the mask's path relative to `directory`, or else its name."""
        name = self.mask_path.name
        if directory and self.mask_path.is_relative_to(directory):
            name = str(self.mask_path.relative_to(directory))
        if self.case.location.frame is not None and self.kind != ChangeKind.NEW_CASE:
            name += f", frame {self.case.location.frame}"
        details = ", ".join(filter(None, [self.split, self.kind]))
        return f"{name} ({details}): +{self.added_pixel_count:,} -{self.removed_pixel_count:,} px"


class WriteBackPlan:
    def __init__(self, study: Study, directory: Path) -> None:
        self.study, self.directory = study, directory
        self.changes: list[MaskChange] = []
        self.unchanged_count = 0
        self.problems: list[str] = []
        """One line per mask that is not written, with the reason."""
        self.messages: list[str] = []
        self.backup_path: Path | None = None
        """The archive of the replaced files, once the plan is applied."""
        self.added_images: dict[str, Path] = {}
        """The image path of each new case, by case id."""
        self._staged_files: dict[Path, Path] = {}
        self._previewed_digests: dict[Path, str | None] = {}
        self._staging_directory = Path(tempfile.mkdtemp(prefix="freqseg-"))
        self._remove_staging_directory = weakref.finalize(
            self, shutil.rmtree, self._staging_directory, ignore_errors=True
        )

    def create_staging_path(self, target_path: Path) -> Path:
        """Return a path for the new contents of `target_path`, to pass to `add_staged_file`."""
        self._previewed_digests[target_path] = compute_digest_if_exists(target_path)
        return Path(tempfile.mkdtemp(dir=self._staging_directory), target_path.name)

    def add_staged_file(self, target_path: Path, staging_path: Path) -> None:
        self._staged_files[target_path] = staging_path

    def apply(self) -> None:
        """Write the previewed files. Raise, and write none, if a case or file has changed since."""
        if not self._staged_files:
            return
        states = {case.id: (case.heads[1], case.status) for case in list_all_cases(self.study)}
        stale_names = [
            change.case.name
            for change in self.changes
            if states.get(change.case.id) != (change.case.heads[1], change.case.status)
        ]
        stale_names += [
            str(path)
            for path in self._staged_files
            if compute_digest_if_exists(path) != self._previewed_digests[path]
        ]
        if stale_names:
            raise FreqsegError(f"{stale_names[0]}: has changed since the preview; preview again")
        self.backup_path = replace_files(
            self.study, self.directory, self._staged_files, self.added_images
        )
        self._staged_files = {}
        self._remove_staging_directory()

    def __str__(self) -> str:
        counts = Counter(change.kind for change in self.changes)
        summary = ", ".join(
            f"{counts[kind]} {_PLURAL_TITLES[kind]}" for kind in ChangeKind if counts[kind]
        )
        if self.backup_path:
            return f"Written back: {summary}. The old files are in {self.backup_path}."
        text = f"To write back: {summary}." if summary else "Nothing to write back."
        if self.unchanged_count:
            text += f" {self.unchanged_count} signed-off masks are unchanged."
        return text
