"""The groups, pixel spacings and predefined split of a dataset, applied case by case."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from freqseg.datasets import find_predefined_folds, find_predefined_split, identify_public_dataset
from freqseg.errors import FreqsegError
from freqseg.evaluation import SpacingResolver
from freqseg.images import get_image_stem, probe
from freqseg.study.cases import store_group, store_spacing
from freqseg.study.importing.tables import check_table_matches, describe_table
from freqseg.study.records import Case
from freqseg.study.splits.planning import FOLD_COUNT
from freqseg.study.storage.case_table import fetch_path_in_directory
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.group_table_store import fetch_group_tables, store_group_table
from freqseg.study.storage.split_tables import store_predefined_split
from freqseg.tables import FileTable, groups_beside, read_group_table, read_spacing_table

type _GroupSource = tuple[str, Callable[[Path], str | None]]
"""A description of the source, and a function from a file's path to its group."""


class DatasetMetadata:
    """The constructor raises for an invalid table of the user's before the study is modified."""

    def __init__(
        self,
        study: Study,
        root: Path,
        image_paths: Sequence[Path],
        group_table_path: Path | None = None,
        spacing_table_path: Path | None = None,
        annotated_splits: Mapping[Path, str] = {},
    ) -> None:
        """`image_paths` are below `root`. `annotated_splits` is by resolved path."""
        self.errors: list[str] = []
        self._path_by_resolved = {path.resolve(): path for path in image_paths}
        self._user_group_table = read_group_table(group_table_path) if group_table_path else None
        user_spacing_table = read_spacing_table(spacing_table_path) if spacing_table_path else None
        for table in (self._user_group_table, user_spacing_table):
            if table is not None:
                check_table_matches(table, self._path_by_resolved)
        self._spacing_resolver = SpacingResolver(spacing_table_path, root)
        try:
            self._has_dataset_spacings = self._spacing_resolver.dataset_table is not None
        except FreqsegError as error:
            self.errors.append(str(error))
            self._spacing_resolver = SpacingResolver(spacing_table_path)
            self._has_dataset_spacings = False
        self._group_sources = self._list_group_sources(study, root)
        self._fold_by_path = find_predefined_folds(root, image_paths, FOLD_COUNT)
        self.split_by_path = {
            path: annotated_splits[resolved_path]
            for resolved_path, path in self._path_by_resolved.items()
            if resolved_path in annotated_splits
        } | find_predefined_split(root, image_paths).splits
        self._case_count = 0
        self._count_by_source: Counter[tuple[str, str]] = Counter()

    def remember_group_table(self, study: Study) -> None:
        """Store the user's group table, so that it also applies to cases that are added later."""
        if self._user_group_table:
            with study.write_transaction() as connection:
                store_group_table(connection, self._user_group_table)

    def apply_to_case(self, connection: Connection, case: Case) -> None:
        """Store the case's values. Only the user's tables replace values that it already has."""
        path = self._path_by_resolved.get(case.location.path, case.location.path)
        self._case_count += 1
        if split := self.split_by_path.get(path):
            store_predefined_split(connection, case.id, split, self._fold_by_path.get(path))
        for apply_value in (self._apply_group, self._apply_spacing):
            try:
                apply_value(connection, case)
            except FreqsegError as error:
                self.errors.append(str(error))

    def format_messages(self) -> list[str]:
        return [
            f"{source} gave {count} of {self._case_count} cases {value_name}."
            for (source, value_name), count in self._count_by_source.items()
        ]

    def _list_group_sources(self, study: Study, root: Path) -> list[_GroupSource]:
        """Return the sources other than the user's table, in order of precedence."""
        dataset_sources: list[_GroupSource] = []
        try:
            if table := groups_beside(root):
                dataset_sources.append(_create_group_source(table))
        except FreqsegError as error:
            self.errors.append(str(error))
        if dataset := identify_public_dataset(
            root, set(map(get_image_stem, self._path_by_resolved))
        ):
            groups = {
                stem: f"{dataset.name} {row['group']}" for stem, row in dataset.read_rows().items()
            }
            dataset_sources.append(
                (f"The list of {dataset.title}", lambda path: groups.get(get_image_stem(path)))
            )
        with study.read_transaction() as connection:
            stored_tables = fetch_group_tables(connection)
            is_known_root = fetch_path_in_directory(connection, root.resolve(), recursive=True)
        stored_sources = [_create_group_source(_reload_table(table)) for table in stored_tables]
        # In another dataset, a stored table may match by coincidence of file names.
        return (
            stored_sources + dataset_sources if is_known_root else dataset_sources + stored_sources
        )

    def _apply_group(self, connection: Connection, case: Case) -> None:
        sources = [_create_group_source(self._user_group_table)] if self._user_group_table else []
        for source, find_group in sources + (
            [] if case.has_explicit_group else self._group_sources
        ):
            if group := find_group(case.location.path):
                store_group(connection, case.id, group)
                self._count_by_source[source, "a group"] += 1
                return

    def _apply_spacing(self, connection: Connection, case: Case) -> None:
        path, resolver = case.location.path, self._spacing_resolver
        is_eligible = self._has_dataset_spacings and case.spacing is None
        if not (is_eligible or resolver.find_user_spacing(path)):
            return
        header = probe(path)
        spacing, source = resolver.resolve_spacing(
            path, header.spacing, pixel_aspect_ratio=header.pixel_aspect_ratio
        )
        if spacing and source:  # The source is empty for the file's own spacing.
            store_spacing(connection, case.id, spacing, source)
            self._count_by_source[source[0].upper() + source[1:], "a pixel size"] += 1


def _create_group_source(table: FileTable[str]) -> _GroupSource:
    return describe_table(table), table.find_value


def _reload_table(table: FileTable[str]) -> FileTable[str]:
    """Add the rows that the user has since appended to the file, if it is still readable."""
    with suppress(FreqsegError):
        values = table.values | read_group_table(table.path).values
        return FileTable(table.path, table.column_header, values)
    return table
