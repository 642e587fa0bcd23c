"""Updating image paths after a study or its images have moved."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from freqseg.errors import FreqsegError
from freqseg.images import find_images, normalize_name, probe
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.study.cases import has_format1_digest, read_image_at
from freqseg.study.records import Case, ImageLocation, compute_pixel_digest
from freqseg.study.storage.case_table import (
    fetch_cases_in_file,
    fetch_one_case_per_file,
    has_source_file,
    rebuild_search_index,
    update_source_path,
)
from freqseg.study.storage.database import Study

type _Move = tuple[Case, Path]
"""A case and the new path of its file."""

_SAMPLE_SIZE = 5
_MAX_SUFFIX_PART_COUNT = 4


class RelinkResult(NamedTuple):
    found_count: int
    missing_count: int

    def __str__(self) -> str:
        return f"Found {self.found_count} files; {self.missing_count} are still missing."


def rebase_path(path: str, old_directory: str, new_directory: str) -> str:
    """Return `path` relative to `new_directory` as it was to `old_directory`, if that exists.

    Otherwise return `path`. All are POSIX strings, since they may come from another system.
    """
    relative_path = posixpath.relpath(path, old_directory)
    rebased_path = posixpath.normpath(posixpath.join(new_directory, relative_path))
    return rebased_path if Path(rebased_path).exists() else path


def relink_moved_study(study: Study, directory: Path | None = None) -> None:
    """If the study has moved to `directory` (default: its own), relink images that moved too."""
    old_directory, new_directory = (
        study.settings.location,
        (directory or study.directory).as_posix(),
    )
    if old_directory == new_directory:
        return
    moves = []
    for case in _list_one_case_per_file(study):
        path = Path(rebase_path(case.location.path.as_posix(), old_directory, new_directory))
        if path != case.location.path:
            moves.append((case, path))
    # A study that moved alone may now be next to different images with the same names.
    verifiable_moves = [(case, path) for case, path in moves if case.source_digest]
    if not verifiable_moves or _has_matching_digest(verifiable_moves):
        _update_paths(study, moves)
    study.save_settings(location=new_directory)


def relink_images(
    study: Study,
    directory: Path,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> RelinkResult:
    """Search in and below `directory` for the study's missing files."""
    paths = [path.resolve() for path in find_images([directory])]
    return relink_to_files(study, paths, on_progress, cancelled)


def relink_to_files(
    study: Study,
    candidate_paths: Iterable[Path],
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> RelinkResult:
    """Relink each missing file to the one of `candidate_paths` that has its pixels.

    A file that has never been read has no digest, and is matched by its name alone.
    """
    missing_cases = [case for case in _list_one_case_per_file(study) if _is_missing(case)]
    found_count = _relink_cases(study, missing_cases, candidate_paths, on_progress, cancelled)
    return RelinkResult(found_count, len(missing_cases) - found_count)


def relink_renamed_files(
    study: Study, paths: Iterable[Path], old_directories: Collection[Path] | None = None
) -> int:
    """Before `paths` are added as new cases, relink missing files that are among them by digest.

    `old_directories` restricts the missing files by their directory. Return the number relinked.
    """
    with study.read_transaction() as connection:
        new_paths = [path for path in paths if not has_source_file(connection, path)]
    missing_cases = [
        case
        for case in (_list_one_case_per_file(study) if new_paths else [])
        if case.source_digest
        and (old_directories is None or case.location.path.parent in old_directories)
        and _is_missing(case)
    ]
    return _relink_cases(study, missing_cases, new_paths, ignore_progress, None)


def _relink_cases(
    study: Study,
    missing_cases: list[Case],
    candidate_paths: Iterable[Path],
    on_progress: ProgressCallback,
    cancelled: CancellationToken | None,
) -> int:
    if not missing_cases:
        return 0
    search = _FileSearch(study, candidate_paths, cancelled)
    # Equal names go first and unverifiable matches last, so that neither takes a better match.
    read_cases = [case for case in missing_cases if case.source_digest]
    steps = [
        *((case, search.find_by_name) for case in read_cases),
        *((case, search.find_by_digest) for case in read_cases),
        *((case, search.find_by_name) for case in missing_cases if not case.source_digest),
    ]
    move_by_case_id: dict[str, _Move] = {}
    for index, (case, find_path) in enumerate(steps):
        raise_if_cancelled(cancelled)
        if case.id not in move_by_case_id and (path := find_path(case)):
            move_by_case_id[case.id] = case, path
            search.used_paths.add(path)
        on_progress(Progress(index + 1, len(steps), "Relinking"))
    return _update_paths(study, list(move_by_case_id.values()))


class _FileSearch:
    """Finds the new path of a case's file. Each candidate frame is decoded at most once."""

    def __init__(
        self, study: Study, candidate_paths: Iterable[Path], cancelled: CancellationToken | None
    ) -> None:
        self.used_paths: set[Path] = set()
        self._study = study
        self._cancelled = cancelled
        self._paths = list(candidate_paths)
        self._paths_by_suffix = defaultdict(list)
        for path in self._paths:
            for suffix in _list_path_suffixes(path):
                self._paths_by_suffix[suffix].append(path)
        self._digest_by_location: dict[ImageLocation, str | None] = {}
        self._index_by_layout: dict[object, dict[str | None, list[Path]]] = {}

    def find_by_name(self, case: Case) -> Path | None:
        *directory_suffixes, name = _list_path_suffixes(case.location.path)
        # For a name such as image.png in every directory, the digest index is faster.
        has_few_namesakes = len(self._paths_by_suffix[name]) <= _SAMPLE_SIZE
        for suffix in [*directory_suffixes, name] if has_few_namesakes else directory_suffixes:
            paths = [path for path in self._paths_by_suffix[suffix] if path not in self.used_paths]
            if paths and case.source_digest is None:
                return paths[0] if len(paths) == 1 else None
            for path in paths[:_SAMPLE_SIZE]:
                if self._has_same_pixels(case, path):
                    return path
        return None

    def find_by_digest(self, case: Case) -> Path | None:
        index = self._get_digest_index(case)
        paths = [
            path
            for digest in filter(None, (case.source_digest, case.equivalent_digest))
            for path in index.get(digest, [])
            if path not in self.used_paths
        ]
        if case.location.frame is None and case.location.region is None:
            return next(iter(paths), None)
        # Different videos or slides can share a frame or region, such as a black one.
        with self._study.read_transaction() as connection:
            parts = fetch_cases_in_file(connection, case.location.path)
        parts = _sample_evenly([part for part in parts if part.source_digest])
        paths = [path for path in paths if all(self._has_same_pixels(part, path) for part in parts)]
        return paths[0] if len(paths) == 1 else None

    def _get_digest_index(self, case: Case) -> dict[str | None, list[Path]]:
        """Return the unused candidates by the digest of the frame or region that `case` has."""
        location = case.location
        layout = (location.frame, location.region)
        if layout not in self._index_by_layout:
            index = self._index_by_layout[layout] = defaultdict(list)
            for path in self._paths:
                if path not in self.used_paths and _can_contain(path, location):
                    index[self._get_digest(replace(location, path=path))].append(path)
        return self._index_by_layout[layout]

    def _has_same_pixels(self, case: Case, path: Path) -> bool:
        return _has_case_image(case, path, self._get_digest)

    def _get_digest(self, location: ImageLocation) -> str | None:
        if location not in self._digest_by_location:
            raise_if_cancelled(self._cancelled)
            self._digest_by_location[location] = _read_digest(location)
        return self._digest_by_location[location]


def _can_contain(path: Path, location: ImageLocation) -> bool:
    """Return whether the file at `path` is a stack if and only if `location` is in one."""
    try:
        return (probe(path).kind == "stack") == (location.frame is not None)
    except FreqsegError:
        return False


def has_moved_to(study: Study, paths: Sequence[Path]) -> bool:
    """Return whether `paths` include a missing file of `study`, by name and pixel digest."""
    paths_by_name = defaultdict(list)
    for path in paths:
        paths_by_name[path.name].append(path)
    missing_cases = [
        case
        for case in _list_one_case_per_file(study)
        if case.source_digest and case.location.path.name in paths_by_name and _is_missing(case)
    ]
    return any(
        _has_case_image(case, path)
        for case in _sample_evenly(missing_cases)
        for path in paths_by_name[case.location.path.name]
    )


def _list_one_case_per_file(study: Study) -> list[Case]:
    with study.read_transaction() as connection:
        return fetch_one_case_per_file(connection)


def _is_missing(case: Case) -> bool:
    return not case.location.path.exists()


def _list_path_suffixes(path: Path) -> list[tuple[str, ...]]:
    """Return the normalized trailing parts of `path`, from the longest suffix to the file name."""
    parts = tuple(map(normalize_name, path.parts[-_MAX_SUFFIX_PART_COUNT:]))
    return [parts[start:] for start in range(len(parts))]


def _sample_evenly[Item](items: list[Item]) -> list[Item]:
    return items[:: max(1, len(items) // _SAMPLE_SIZE)]


def _has_matching_digest(moves: list[_Move]) -> bool:
    return any(_has_case_image(case, path) for case, path in _sample_evenly(moves))


def _read_digest(location: ImageLocation) -> str | None:
    try:
        return compute_pixel_digest(read_image_at(location).pixels)
    except FreqsegError:
        return None


def _has_case_image(
    case: Case, path: Path, read_digest: Callable[[ImageLocation], str | None] = _read_digest
) -> bool:
    location = replace(case.location, path=path)
    return case.has_pixel_digest(read_digest(location)) or has_format1_digest(case, location)


def _update_paths(study: Study, moves: list[_Move]) -> int:
    """Apply `moves`, and return the number of files that were relinked."""
    with study.write_transaction() as connection:
        file_count = sum(
            update_source_path(connection, case.location.path, path) for case, path in moves
        )
        if any(case.location.path.name != path.name for case, path in moves):
            rebuild_search_index(connection)
    return file_count
