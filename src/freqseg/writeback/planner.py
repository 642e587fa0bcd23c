"""Determining which masks of a dataset a study changes, and staging the new files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from freqseg.datasets import ImageMaskPair, read_pair_mask
from freqseg.errors import FreqsegError
from freqseg.export import EXPORT_INDEX_FILE
from freqseg.filesystem import compute_file_digest
from freqseg.images import (
    LabelledMask,
    MaskEncoding,
    MaskFile,
    ReadAs,
    are_masks_equal,
    probe,
    read_mask,
)
from freqseg.progress import CancellationToken, Progress, ProgressCallback, raise_if_cancelled
from freqseg.study import (
    EXPORTABLE_STATUSES,
    SIGNED_OFF_STATUSES,
    Case,
    ExportCase,
    PrivacySettings,
    Revision,
    RevisionKind,
    Study,
    compute_pixel_digest,
    get_active_decision,
    list_all_cases,
    list_revisions,
    load_labelled_mask,
    redact_regions,
    select_export_cases,
)
from freqseg.writeback.case_inserter import CaseInserter, write_image_like
from freqseg.writeback.dataset_directory import DatasetDirectory, has_reviewed_pixels
from freqseg.writeback.label_mapping import map_to_dataset_labels, match_classes
from freqseg.writeback.plan import ChangeKind, MaskChange, WriteBackPlan
from freqseg.writeback.record import list_backups, read_backup_record


class WriteBackPlanner:
    def __init__(self, study: Study, dataset: DatasetDirectory, overrule: bool) -> None:
        self.study, self.dataset, self.overrule = study, dataset, overrule
        self.class_count = len(study.classes)
        self.get_class_mapping = cache(self._match_classes)
        self.plan = WriteBackPlan(study, dataset.root)
        records = [read_backup_record(path) for path in list_backups(study)]
        self.written_files = {
            (file.path, file.new_digest) for record in records for file in record.files
        }
        self.added_pairs = {
            case_id: pair
            for record in records
            for case_id, image_path in record.added_images.items()
            if (pair := dataset.pairs_by_path.get(image_path))
        }
        mask_paths = [pair.mask for pair in dataset.labelled_pairs if pair.mask]
        self.get_encoding: Callable[[ReadAs | None], MaskEncoding] = cache(
            lambda read_as: MaskEncoding(mask_paths, read_as, len(dataset.class_names))
        )
        self.default_read_as: ReadAs | None = None
        """The `read_as` option with which the dataset's masks were imported."""

    def build_plan(
        self, add: bool, on_progress: ProgressCallback, cancelled: CancellationToken | None
    ) -> WriteBackPlan:
        cases = list_all_cases(self.study)
        present_pairs: list[tuple[str, ImageMaskPair]] = []
        signed_off_cases: dict[ImageMaskPair, list[Case]] = defaultdict(list)
        absent_ids = set()
        for case in cases:
            is_signed_off = case.status in SIGNED_OFF_STATUSES
            pairs = self._find_pairs(case) if add or is_signed_off else []
            present_pairs += [(case.id, pair) for pair in pairs]
            if is_signed_off and not pairs:
                absent_ids.add(case.id)
            for pair in pairs if is_signed_off else []:
                signed_off_cases[pair].append(case)
        imports = (
            self._find_latest_import(case)
            for case in cases
            if case.mask_kind and case.location.path in self.dataset.pairs_by_path
        )
        self.default_read_as = next((revision.read_as for revision in imports if revision), None)
        total, done = len(signed_off_cases) + (len(absent_ids) if add else 0), 0

        def report_step() -> None:
            nonlocal done
            done += 1
            on_progress(Progress(done, total))
            raise_if_cancelled(cancelled)

        for pair, pair_cases in signed_off_cases.items():
            try:
                self._plan_mask_file(pair, pair_cases)
            except FreqsegError as error:
                self._record_error(pair.mask or pair.image, error)
            report_step()
        if add and absent_ids:
            self._plan_new_cases(present_pairs, absent_ids, report_step)
        self._add_messages(cases, 0 if add else len(absent_ids))
        return self.plan

    def _find_pairs(self, case: Case) -> list[ImageMaskPair]:
        added_pair = self.added_pairs.get(case.id)
        return [added_pair] if added_pair else self.dataset.find_pairs(case)

    def _find_latest_import(self, case: Case) -> Revision | None:
        revisions = reversed(list_revisions(self.study, case.id))
        return next((item for item in revisions if item.kind == RevisionKind.IMPORT), None)

    def _record_error(self, path: Path, error: FreqsegError) -> None:
        self.plan.problems.append(f"{path}: {str(error).removeprefix(f'{path}: ')}")

    def _plan_mask_file(self, pair: ImageMaskPair, cases: list[Case]) -> None:
        """Stage the mask file of `pair`, whose signed-off frames are `cases`."""
        if pair.extra_masks or pair.class_directories or pair.has_object_files:
            raise FreqsegError("its image's mask consists of several files; export the study")
        first_import = self._find_latest_import(cases[0])
        encoding = self.get_encoding(first_import.read_as if first_import else self.default_read_as)
        target_path = pair.mask or self.dataset.infer_mask_path(pair.image)
        staging_path = self.plan.create_staging_path(target_path)
        frame_count = probe(pair.image).frames
        if len(cases) > 1:
            cases = sorted(cases, key=self._get_decision_time)
        # Of two cases with the same image, the later sign-off applies.
        case_by_frame = {(case.location.frame or 0) * (frame_count > 1): case for case in cases}
        labels_by_frame, changes = {}, []
        for frame, case in case_by_frame.items():
            old_file, imported_mask = None, None
            if pair.mask:
                old_file = read_mask(
                    pair.mask, frame=frame, image=pair.image, read_as=encoding.read_as
                )
                revision = None if case.id in self.added_pairs else self._find_latest_import(case)
                imported_mask = load_labelled_mask(self.study, revision.id) if revision else None
            mask = load_labelled_mask(self.study, case.heads[1] or "")
            labels = self._map_labels(mask, encoding, old_file, imported_mask)
            if old_file and are_masks_equal(old_file.labels, labels, old_file.instances):
                self.plan.unchanged_count += 1
                continue
            if case.id not in self.added_pairs and not has_reviewed_pixels(pair.image, case):
                raise FreqsegError("its image has changed since the review")
            if old_file and not self.overrule:
                self._check_mask_reviewed(case, target_path, encoding, old_file, imported_mask)
            labels_by_frame[frame] = labels
            changes.append(self._build_change(case, pair, target_path, old_file, labels))
        if not pair.mask and len(labels_by_frame) < frame_count:
            raise FreqsegError("it has no mask file, and a new one needs every frame signed off")
        if labels_by_frame:
            encoding.write_mask_file(staging_path, target_path, pair.image, labels_by_frame)
            self.plan.add_staged_file(target_path, staging_path)
            self.plan.changes += changes

    def _get_decision_time(self, case: Case) -> str:
        decision = get_active_decision(self.study, case)
        return decision.created if decision else ""

    def _check_mask_reviewed(
        self,
        case: Case,
        path: Path,
        encoding: MaskEncoding,
        old_file: MaskFile,
        imported_mask: LabelledMask | None,
    ) -> None:
        """Raise unless the study has the mask at `path` in the case's history, or wrote it."""
        digest = compute_pixel_digest(old_file.labels)
        if any(revision.digest == digest for revision in list_revisions(self.study, case.id)):
            return
        if (path, compute_file_digest(path)) in self.written_files:
            return
        if not imported_mask:
            raise FreqsegError("it was never imported; import it, or overrule to replace it")
        imported_labels = self._map_labels(imported_mask, encoding, old_file, imported_mask)
        if not are_masks_equal(old_file.labels, imported_labels, old_file.instances):
            raise FreqsegError("it has changed since its import; overrule to replace it")

    def _match_classes(self, read_as: ReadAs | None) -> dict[int, int]:
        sample = MaskFile(np.zeros((1, 1), np.uint16))
        with suppress(FreqsegError):  # The error is reported if that mask is to be replaced.
            sample = read_pair_mask(self.dataset.labelled_pairs[0], 0, read_as)
        return match_classes(self.study, self.dataset.class_names, sample)

    def _map_labels(
        self,
        mask: LabelledMask,
        encoding: MaskEncoding,
        old_file: MaskFile | None = None,
        imported_mask: LabelledMask | None = None,
    ) -> np.ndarray:
        return map_to_dataset_labels(
            mask,
            self.class_count,
            self.get_class_mapping(encoding.read_as),
            encoding,
            old_file,
            imported_mask,
        )

    def _build_change(
        self,
        case: Case,
        pair: ImageMaskPair,
        mask_path: Path,
        old_file: MaskFile | None,
        labels: np.ndarray,
    ) -> MaskChange:
        kind = ChangeKind.NEW_MASK if pair.image.exists() else ChangeKind.NEW_CASE
        old_labels = old_file.labels if old_file else np.zeros_like(labels)
        is_changed = old_labels != labels
        return MaskChange(
            case,
            mask_path,
            pair.split or self.dataset.get_split(pair),
            ChangeKind.REPLACED if old_file else kind,
            added_pixel_count=int(np.count_nonzero(labels[is_changed])),
            removed_pixel_count=int(np.count_nonzero(old_labels[is_changed])),
        )

    def _plan_new_cases(
        self,
        present_pairs: list[tuple[str, ImageMaskPair]],
        absent_ids: set[str],
        report_step: Callable[[], None],
    ) -> None:
        inserter = CaseInserter(self.study, self.dataset, present_pairs)
        privacy = PrivacySettings.from_study(self.study)
        for export_case in select_export_cases(self.study, privacy.pseudonyms)[0]:
            if export_case.case.id in absent_ids:
                try:
                    self._plan_new_case(inserter, export_case, privacy)
                except FreqsegError as error:
                    self._record_error(export_case.case.location.path, error)
                report_step()
        for path, contents in inserter.build_case_lists().items():
            staging_path = self.plan.create_staging_path(path)
            staging_path.write_bytes(contents)
            self.plan.add_staged_file(path, staging_path)
            self.plan.messages.append(f"The new cases are added to {path.name}.")

    def _plan_new_case(
        self, inserter: CaseInserter, export_case: ExportCase, privacy: PrivacySettings
    ) -> None:
        pair, template = inserter.allocate_paths(export_case)
        assert pair.mask
        encoding = self.get_encoding(self.default_read_as)
        staged_image = self.plan.create_staging_path(pair.image)
        staged_mask = self.plan.create_staging_path(pair.mask)
        pixels = redact_regions(export_case.load_image(), privacy.blanks)
        write_image_like(staged_image, pixels, template.image)
        labels = self._map_labels(export_case.load_mask(), encoding)
        encoding.write_mask_file(staged_mask, pair.mask, staged_image, {0: labels})
        inserter.register_case(export_case, pair, template)
        self.plan.add_staged_file(pair.image, staged_image)
        self.plan.add_staged_file(pair.mask, staged_mask)
        self.plan.added_images[export_case.case.id] = pair.image
        self.plan.changes.append(
            self._build_change(export_case.case, pair, pair.mask, None, labels)
        )

    def _add_messages(self, cases: Sequence[Case], absent_count: int) -> None:
        changes, messages = self.plan.changes, self.plan.messages
        edited_cases = [case for case in cases if case.mask_kind == RevisionKind.EDIT]
        if count := sum(case.status not in EXPORTABLE_STATUSES for case in edited_cases):
            messages.append(f"{count} edited masks are not approved yet, and are not written.")
        if absent_count:
            messages.append(
                f"{absent_count} approved cases are not in this dataset; they can be added."
            )
        if count := sum(change.split == "test" for change in changes):
            messages.append(f"{count} changes are in the test split, so its scores will change.")
        if changes and self.dataset.nnunet_directory:
            messages.append("nnU-Net must preprocess this dataset again.")
        if changes and (self.dataset.root / EXPORT_INDEX_FILE).exists():
            messages.append("This directory is an export, and its manifest will be out of date.")
