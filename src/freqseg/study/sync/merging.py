"""Merging one study into another. A merge is atomic and idempotent, and loses no record."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from freqseg.datasets import format_truncated_list
from freqseg.errors import FreqsegError
from freqseg.study.class_matching import ClassMatcher, adopt_classes, find_class
from freqseg.study.classes import fetch_classes, fetch_classes_in_use
from freqseg.study.importing.tables import apply_stored_group_tables
from freqseg.study.purging import erase_cases, list_case_ids, remove_traces, resolve_case_ids
from freqseg.study.records import DEFAULT_CLASS_NAME
from freqseg.study.relinking import rebase_path
from freqseg.study.splits.rules import merge_split_rules
from freqseg.study.storage.case_table import (
    fetch_case,
    fetch_case_id,
    insert_case_copy,
    iterate_case_rows,
    parse_case_row,
)
from freqseg.study.storage.connection import Connection, Row
from freqseg.study.storage.database import EMBEDDED_IMAGES_DIRECTORY, Study
from freqseg.study.storage.group_table_store import copy_group_tables
from freqseg.study.storage.history_tables import fetch_user_record_ids
from freqseg.study.storage.identity_tables import (
    fetch_purged_ids,
    insert_alias,
    insert_purged_ids,
)
from freqseg.study.storage.settings_table import fetch_settings, store_settings
from freqseg.study.sync.case_merging import merge_case

_MAX_LISTED_NAMES = 5


@dataclass
class MergeResult:
    case_count: int = 0
    """The number of cases that gained a revision, decision or prediction."""
    conflict_count: int = 0
    """The number of cases that became disputed."""
    messages: list[str] = field(default_factory=list)
    """One sentence for each kind of conflict, and for added classes and erased cases."""

    def __str__(self) -> str:
        summary = f"Merged work on {self.case_count} cases"
        if self.conflict_count:
            summary += f", {self.conflict_count} changed in both and now disputed"
        return " ".join([f"{summary}.", *self.messages])

    def add_message(self, text: str, names: list[str]) -> None:
        if names:
            self.messages.append(f"{text}: {format_truncated_list(names, _MAX_LISTED_NAMES)}.")


def merge_studies(target_study: Study, source_study: Study) -> MergeResult:
    """Add the records of `source_study` to `target_study`. The source is only read."""
    if target_study.database_path == source_study.database_path:
        raise FreqsegError(f"{source_study.directory}: a study cannot be merged into itself")
    with source_study.read_transaction() as source, target_study.write_transaction() as target:
        merge = _Merge(target_study, target, source_study, source)
        matcher = merge.match_classes()
        # Before the purges, which delete the rows of their cases.
        copy_group_tables(target, source)
        erased_ids, embedded_paths = merge.apply_purges()
        merge.merge_cases(matcher)
        merge.merge_settings(matcher)
    if erased_ids:
        remove_traces(target_study, erased_ids, embedded_paths)
    apply_stored_group_tables(target_study)
    return merge.result


class _Merge:
    def __init__(
        self, target_study: Study, target: Connection, source_study: Study, source: Connection
    ) -> None:
        self.target_study, self.target = target_study, target
        self.source_study, self.source = source_study, source
        self.target_settings, self.source_settings = fetch_settings(target), fetch_settings(source)
        self.is_copy = target_study.id == source_study.id
        self.result = MergeResult()

    def match_classes(self) -> ClassMatcher:
        """Raise if separate studies each use a class that the other lacks."""
        source_classes = fetch_classes(self.source)
        if not fetch_classes_in_use(self.source):
            # The source has only predictions, whose labels belong to their model.
            if not self.target_settings.classes:
                adopt_classes(self.target, source_classes)
            return ClassMatcher(self.target, [])
        adopt_classes(self.target, source_classes)
        target_classes = fetch_classes(self.target)
        has_exclusive_classes = [
            any(
                name != DEFAULT_CLASS_NAME and not find_class(second_classes, name)
                for name, _ in first_classes
            )
            for first_classes, second_classes in [
                (source_classes, target_classes),
                (target_classes, source_classes),
            ]
        ]
        if not self.is_copy and all(has_exclusive_classes):
            raise FreqsegError(
                f"{self.source_study.directory}: its classes "
                f"({', '.join(self.source_settings.classes)}) differ from those of "
                f"{self.target_study.directory} ({', '.join(name for name, _ in target_classes)})"
            )
        matcher = ClassMatcher(self.target, source_classes)
        # Other missing classes may only have been renamed, and are added if a new mask uses them.
        for number in range(len(target_classes) + 1, len(source_classes) + 1):
            matcher.match_class(number)
        return matcher

    def apply_purges(self) -> tuple[set[str], list[Path]]:
        """Erase the cases that the source purged, unless they have records that it never had.

        Return the ids of the erased cases and the paths of their embedded images.
        """
        purged_ids = fetch_purged_ids(self.source)
        erased_cases, retained_cases = [], []
        erased_ids: set[str] = set()
        for case_id in sorted(resolve_case_ids(self.target, purged_ids)):
            case_ids = list_case_ids(self.target, case_id)
            record_ids = fetch_user_record_ids(self.target, case_id)
            if record_ids <= purged_ids:
                erased_cases.append(fetch_case(self.target, case_id))
                erased_ids |= case_ids
            else:
                retained_cases.append(fetch_case(self.target, case_id))
                purged_ids -= case_ids | record_ids
        insert_purged_ids(self.target, purged_ids)
        self.result.add_message(
            "Erased, because the other copy purged them", [case.name for case in erased_cases]
        )
        self.result.add_message(
            "Purged in the other copy, but kept because of later work in this one",
            [case.name for case in retained_cases],
        )
        if not erased_cases:
            return set(), []
        case_ids = {case.id for case in erased_cases}
        return erased_ids, erase_cases(self.target_study, self.target, case_ids)

    def merge_cases(self, matcher: ClassMatcher) -> None:
        purged_ids = fetch_purged_ids(self.target)
        skipped_names, contested_names, moved_names = [], [], []
        for row in iterate_case_rows(self.source):
            source_ids = list_case_ids(self.source, row["id"])
            if not purged_ids.isdisjoint(source_ids):
                if not fetch_user_record_ids(self.source, row["id"]) <= purged_ids:
                    skipped_names.append(row["name"])
                continue
            case_id = self._get_or_copy_case(row, source_ids)
            case_result = merge_case(self.target, case_id, self.source, row, matcher)
            self.result.case_count += case_result.has_new_records
            self.result.conflict_count += case_result.has_new_conflict
            if case_result.has_contested_split:
                contested_names.append(row["name"])
            if case_result.has_test_set_change:
                moved_names.append(row["name"])
        self.result.add_message("Classes added", matcher.added_names)
        self.result.add_message(
            "Purged in this copy, so later work remains only in the other", skipped_names
        )
        self.result.add_message(
            "In the test set of only one copy; exports stop until that is resolved on the Splits "
            "tab or with freqseg split --resolve",
            contested_names,
        )
        self.result.add_message(
            "Moved into or out of the test set, as chosen in the other copy", moved_names
        )

    def merge_settings(self, matcher: ClassMatcher) -> None:
        merge_split_rules(self.target, self.source)
        target, source = self.target_settings, self.source_settings
        store_settings(self.target, slides=list(dict.fromkeys([*target.slides, *source.slides])))
        store_settings(self.target, echo_marks={**source.echo_marks, **target.echo_marks})
        if matcher.is_identity and not target.mask_legend:
            store_settings(self.target, mask_legend=source.mask_legend)
        if source.has_instances and self.result.case_count:
            store_settings(self.target, has_instances=True)

    def _get_or_copy_case(self, row: Row, source_ids: set[str]) -> str:
        local_ids = resolve_case_ids(self.target, [row["id"]]) or resolve_case_ids(
            self.target, source_ids
        )
        case_id = min(local_ids, default=None)
        if case_id is None:
            location = replace(parse_case_row(row).location, path=self._locate_image(row["path"]))
            case_id = fetch_case_id(self.target, location)
            if case_id is None:
                case_id = str(row["id"])
                insert_case_copy(self.target, row, location.path)
        for alias in source_ids - {case_id}:
            insert_alias(self.target, alias, case_id)
        return case_id

    def _locate_image(self, path: str) -> Path:
        """Return the path at which the target finds the image that the source stores as `path`."""
        source_directory, source_location = (
            self.source_study.directory,
            self.source_settings.location,
        )
        source_path = Path(rebase_path(path, source_location, source_directory.as_posix()))
        is_embedded = source_path.parent == source_directory / EMBEDDED_IMAGES_DIRECTORY
        if is_embedded and source_path.exists():
            output_directory = self.target_study.directory / EMBEDDED_IMAGES_DIRECTORY
            output_directory.mkdir(exist_ok=True)
            return Path(shutil.copy(source_path, output_directory))
        if self.is_copy:
            return Path(rebase_path(path, source_location, self.target_settings.location))
        return Path(path) if Path(path).exists() else source_path
