"""Decoding cases in parallel, and storing them in batched transactions."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from freqseg.datasets import describe_overlaps, format_truncated_list
from freqseg.images import LabelledMask, ReadAs, get_label_colour
from freqseg.progress import CancellationToken, Progress, ProgressCallback, raise_if_cancelled
from freqseg.study.cases import apply_image_metadata, get_or_add_case
from freqseg.study.class_matching import ClassMatcher, adopt_classes
from freqseg.study.classes import MaskClass, fetch_classes, fetch_classes_in_use, store_classes
from freqseg.study.importing.inputs import ImportInputs
from freqseg.study.importing.loading import LoadedCase, LoadedMask, MaskOptions, load_case
from freqseg.study.records import (
    DEFAULT_CLASS_NAME,
    Case,
    RevisionKind,
    Status,
    compute_mask_digest,
)
from freqseg.study.review.revisions import Edit, apply_edit
from freqseg.study.review.status import append_decision, update_derived_columns
from freqseg.study.storage.case_table import fetch_case
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.revision_table import fetch_revision
from freqseg.study.storage.settings_table import fetch_settings, store_settings

_PREFETCH_COUNT = 16
# Each commit waits for the disk, and each mask of a batch waits in memory.
_MAX_BATCH_CASES = 64
_MAX_BATCH_PIXELS = 20_000_000
_THREAD_COUNT = 4


class Importer:
    """Stores `inputs` in `study`, and reports on them in `inputs.result`."""

    def __init__(
        self,
        study: Study,
        inputs: ImportInputs,
        as_reference: bool = False,
        read_as: ReadAs | None = None,
        on_case_stored: Callable[[Connection, Case], None] = lambda connection, case: None,
    ) -> None:
        """`on_case_stored` runs in the case's transaction, so a kill cannot separate the two."""
        self._study, self._inputs, self._result = study, inputs, inputs.result
        self._as_reference = as_reference
        self._on_case_stored = on_case_stored
        settings = study.settings
        # A dataset that names its classes numbers them itself, and is matched by those names.
        legend = {} if inputs.classes else settings.mask_legend
        self._options = MaskOptions(read_as, settings.read_as, legend)
        self._case_ids: set[str] = set()
        self._outdated_names: list[str] = []
        self._overlap_pixel_count = self._hidden_object_count = 0

    def import_cases(
        self, on_progress: ProgressCallback, cancelled: CancellationToken | None
    ) -> None:
        cases, done_count = self._inputs.cases, 0
        previous_classes = self._study.classes
        with ThreadPoolExecutor(_THREAD_COUNT) as executor:
            load = partial(load_case, options=self._options)
            loaded_cases = executor.map(load, cases, buffersize=_PREFETCH_COUNT)
            for batch in _iterate_batches(loaded_cases):
                raise_if_cancelled(cancelled)
                with self._study.write_transaction() as connection:
                    for loaded_case in batch:
                        self._store_case(connection, loaded_case)
                done_count += len(batch)
                on_progress(Progress(done_count, len(cases), "Importing"))
        self._complete_result(previous_classes)

    def _complete_result(self, previous_classes: tuple[str, ...]) -> None:
        result = self._result
        result.case_count = len(self._case_ids)
        result.errors = list(dict.fromkeys(result.errors))
        if self._outdated_names:
            result.messages.append(
                f"{len(self._outdated_names)} images have changed but their masks have not, so "
                f"they await review: {format_truncated_list(self._outdated_names)}."
            )
        result.messages += describe_overlaps(self._overlap_pixel_count, self._hidden_object_count)
        if (classes := self._study.classes) != previous_classes:
            result.messages.append(f"Classes: {format_truncated_list(classes, 10)}.")

    def _store_case(self, connection: Connection, loaded: LoadedCase) -> None:
        if loaded.mask and not self._is_consistent_with_legend(loaded.mask):
            # Another directory of this import has numbered the colours since it was decoded.
            loaded = load_case(loaded.case_input, self._options)
        if loaded.error:
            self._result.errors.append(str(loaded.error))
            if loaded.metadata is None:
                return
        case_id = get_or_add_case(connection, loaded.case_input.location)
        self._case_ids.add(case_id)
        if loaded.metadata:
            case = apply_image_metadata(connection, case_id, loaded.metadata)
        else:
            case = fetch_case(connection, case_id)
        self._on_case_stored(connection, case)
        if loaded.mask:
            self._store_mask(connection, case, loaded.mask)

    def _is_consistent_with_legend(self, loaded: LoadedMask) -> bool:
        entries = {*self._options.legend.items(), *loaded.legend.items()}
        return (
            len({colour for colour, _ in entries})
            == len({label for _, label in entries})
            == len(entries)
        )

    def _store_mask(self, connection: Connection, case: Case, loaded: LoadedMask) -> None:
        is_unreviewed = case.status in (Status.WAITING, Status.REFERENCE)
        is_unreviewed_import = case.mask_kind == RevisionKind.IMPORT and is_unreviewed
        if not (is_unreviewed_import or case.is_mask_replaceable):
            self._result.conversions["skipped, because the case was edited or reviewed"] += 1
            return
        mask = _match_classes(connection, loaded.mask, loaded.classes or self._inputs.classes)
        head = fetch_revision(connection, case.heads[1]) if is_unreviewed_import else None
        if head is None or head.digest != compute_mask_digest(mask):
            case = self._save_revision(connection, case, replace(loaded, mask=mask))
        elif head.source_digest != case.source_digest and case.status == Status.WAITING:
            self._outdated_names.append(case.name)
            return
        if self._as_reference and case.status == Status.WAITING:
            append_decision(connection, case, 1, Status.REFERENCE, "")
            update_derived_columns(connection, case.id)

    def _save_revision(self, connection: Connection, case: Case, loaded: LoadedMask) -> Case:
        self._result.mask_count += 1
        self._result.conversions.update(filter(None, [loaded.conversion]))
        self._overlap_pixel_count += loaded.overlap_pixel_count
        self._hidden_object_count += loaded.hidden_object_count
        if loaded.mask.has_instances:
            store_settings(connection, has_instances=True)
        if self._options.read_as:
            store_settings(connection, read_as=self._options.read_as)
        if not loaded.legend.keys() <= self._options.legend.keys():
            self._options = replace(self._options, legend={**loaded.legend, **self._options.legend})
            if not (loaded.classes or self._inputs.classes):
                store_settings(connection, mask_legend=self._options.legend)
        edit = Edit(
            case.id,
            loaded.mask.labels,
            case.heads[1],
            tool="; ".join(filter(None, [loaded.file_name, loaded.conversion])),
            kind=RevisionKind.IMPORT,
            object_classes=loaded.mask.object_classes,
            read_as=loaded.read_as,
        )
        return apply_edit(connection, edit)


def _iterate_batches(loaded_cases: Iterable[LoadedCase]) -> Iterator[list[LoadedCase]]:
    batch, pixel_count = [], 0
    for loaded_case in loaded_cases:
        batch.append(loaded_case)
        pixel_count += math.prod(loaded_case.metadata.shape) if loaded_case.metadata else 0
        if len(batch) == _MAX_BATCH_CASES or pixel_count >= _MAX_BATCH_PIXELS:
            yield batch
            batch, pixel_count = [], 0
    if batch:
        yield batch


def _match_classes(
    connection: Connection, mask: LabelledMask, classes: list[MaskClass]
) -> LabelledMask:
    """Return `mask`, of `classes`, with the study's class numbers. Missing classes are added."""
    if not classes:
        class_count = max((mask.object_classes or {}).values(), default=1)
        _add_numbered_classes(connection, class_count if mask.has_instances else mask.max_label)
        return mask
    adopt_classes(connection, classes)
    return ClassMatcher(connection, classes).map_mask(mask)


def _add_numbered_classes(connection: Connection, class_count: int) -> None:
    """Make sure that the study has `class_count` classes, for a dataset that names none."""
    classes = stored_classes = fetch_classes(connection)
    # Names that only a model has proposed say nothing about these masks.
    is_proposed = not (fetch_settings(connection).class_colours or fetch_classes_in_use(connection))
    if is_proposed or [name for name, _ in classes] == [DEFAULT_CLASS_NAME]:
        classes = [MaskClass(DEFAULT_CLASS_NAME, classes[0].colour)] if class_count <= 1 else []
    classes = classes + [
        MaskClass(f"class {label}", get_label_colour(label))
        for label in range(len(classes) + 1, class_count + 1)
    ]
    if classes != stored_classes or not fetch_settings(connection).classes:
        store_classes(connection, classes)
