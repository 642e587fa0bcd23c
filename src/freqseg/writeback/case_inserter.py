"""Adding cases to a user's dataset: their split, their file names and the dataset's case lists."""

import codecs
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from freqseg.datasets import (
    SPLIT_PREFIX_PATTERN,
    ImageMaskPair,
    find_nnunet_splits_files,
    get_nnunet_case_name,
    parse_split_list_name,
)
from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import get_image_extension, get_image_stem, normalize_name, open_reader
from freqseg.study import ExportCase, Study, read_split_members, read_split_rules
from freqseg.writeback.dataset_directory import DatasetDirectory


class _AddedCase(NamedTuple):
    export_case: ExportCase
    pair: ImageMaskPair
    template: ImageMaskPair


class CaseInserter:
    def __init__(
        self,
        study: Study,
        dataset: DatasetDirectory,
        present_pairs: Sequence[tuple[str, ImageMaskPair]],
    ) -> None:
        """`present_pairs` has the case id and the files of each study case in `dataset`."""
        self.dataset = dataset
        imported_images = {pair.image for _, pair in present_pairs}
        for pair in dataset.labelled_pairs:
            if pair.image not in imported_images:
                raise FreqsegError(
                    f"{pair.image}: is not in the study, so a new case could be the same patient "
                    f"in another split; import {dataset.root} first"
                )
        if dataset.predefined_split.source == "table":
            raise FreqsegError(
                f"{dataset.root}: a table defines its split, so no case can be added"
            )
        members = read_split_members(study, read_split_rules(study))
        self.leakage_group_ids = {member.id: member.leakage_group_id for member in members}
        self.pairs_by_group = defaultdict(list)
        for case_id, pair in present_pairs:
            self.pairs_by_group[self.leakage_group_ids[case_id]].append(pair)
        self.template_pairs: dict[str, dict[Path, ImageMaskPair]] = defaultdict(dict)
        """By split, one existing pair per image directory."""
        for pair in dataset.labelled_pairs:
            self.template_pairs[self._get_split(pair)][pair.image.parent] = pair
        self.used_stems = set(dataset.pairs_by_stem)
        self.added_cases: list[_AddedCase] = []

    def allocate_paths(self, export_case: ExportCase) -> tuple[ImageMaskPair, ImageMaskPair]:
        """Return the new case's paths and split, and the existing pair that is its template."""
        if export_case.is_dicom:
            raise FreqsegError("it is DICOM and may show identifiers; export it instead")
        predefined_split, split = self.dataset.predefined_split, self._select_split(export_case)
        if len(self.template_pairs.get(split, ())) != 1:
            raise FreqsegError(f"the dataset has no single directory for new {split} images")
        (template,) = self.template_pairs[split].values()
        reader = open_reader(template.image)
        is_writable = get_image_extension(template.image) in Image.registered_extensions()
        if (
            not is_writable
            or reader.header.kind != "still"
            or reader.read_values(0).dtype != np.uint8
        ):
            raise FreqsegError("cases can be added only to datasets of single-frame 8-bit images")
        match = SPLIT_PREFIX_PATTERN.match(template.image.name)
        prefix = match[0] if match and predefined_split.source == "names" else ""
        for stem in (export_case.stem, f"{export_case.stem}-{export_case.case.id[:8]}"):
            path = self.dataset.infer_image_path(stem, template, prefix)
            if normalize_name(get_nnunet_case_name(path)) in self.used_stems or path.exists():
                continue
            mask_path = self.dataset.infer_mask_path(path)
            return ImageMaskPair(
                path, mask_path, split if predefined_split.splits else None
            ), template
        raise FreqsegError(f"the name {path.name} is in use")

    def register_case(
        self, export_case: ExportCase, pair: ImageMaskPair, template: ImageMaskPair
    ) -> None:
        self.used_stems.add(normalize_name(get_nnunet_case_name(pair.image)))
        self.added_cases.append(_AddedCase(export_case, pair, template))

    def build_case_lists(self) -> dict[Path, bytes]:
        """Return the new contents of the files that list the dataset's cases."""
        if not self.added_cases:
            return {}
        if directory := self.dataset.nnunet_directory:
            contents = {
                path: self._update_folds(path) for path in find_nnunet_splits_files(directory)
            }
            path = directory / "dataset.json"
            return contents | {path: self._update_dataset_json(path)}
        contents = {}
        for path in self.dataset.predefined_split.list_paths:
            old_contents = path.read_bytes()
            lines = [
                _build_list_line(old_contents, template, pair)
                for _, pair, template in self.added_cases
                if pair.split == parse_split_list_name(path)
            ]
            if lines:
                newline = b"\r\n" if b"\r\n" in old_contents else b"\n"
                contents[path] = newline.join([old_contents.rstrip(b"\r\n"), *lines, b""])
        return contents

    def _get_split(self, pair: ImageMaskPair) -> str:
        return self.dataset.get_split(pair) or "train"

    def _list_group_pairs(self, export_case: ExportCase) -> list[ImageMaskPair]:
        return self.pairs_by_group[self.leakage_group_ids[export_case.case.id]]

    def _select_split(self, export_case: ExportCase) -> str:
        """Return the split of the case's group in the dataset, or else its split in the study."""
        splits = set(map(self._get_split, self._list_group_pairs(export_case)))
        if len(splits) > 1:
            raise FreqsegError(f"its group is in the dataset's {' and '.join(sorted(splits))}")
        split = splits.pop() if splits else export_case.split
        if split in self.template_pairs:
            return split
        # A dataset without predefined splits is split by the user's own code.
        has_splits = self.dataset.predefined_split.splits or self.dataset.nnunet_directory
        if split == "test" and has_splits:
            raise FreqsegError("it is in the study's test set, and the dataset has none")
        return "train"

    def _list_training_cases(self) -> list[_AddedCase]:
        return [
            added_case
            for added_case in self.added_cases
            if added_case.pair.image.parent.name == "imagesTr"
        ]

    def _update_dataset_json(self, path: Path) -> bytes:
        with wrap_errors(path, "not a readable dataset description"):
            description = json.loads(path.read_bytes())
            if "dataset" in description or "training" in description:
                raise FreqsegError(f"{path}: lists its files by name, so no case can be added")
            added_count = len(self._list_training_cases())
            description["numTraining"] = description.get("numTraining", 0) + added_count
        return json.dumps(description, indent=4).encode()

    def _update_folds(self, path: Path) -> bytes:
        with wrap_errors(path, "not a readable list of splits"):
            folds = json.loads(path.read_bytes())
            for fold_index, fold in enumerate(folds):
                validation_names = set(fold["val"])
                for export_case, pair, _ in self._list_training_cases():
                    is_validation = export_case.assignment.fold == fold_index
                    if group_pairs := self._list_group_pairs(export_case):
                        names = (
                            get_nnunet_case_name(group_pair.image) for group_pair in group_pairs
                        )
                        is_validation = not validation_names.isdisjoint(names)
                    fold["val" if is_validation else "train"].append(
                        get_nnunet_case_name(pair.image)
                    )
        return json.dumps(folds, indent=4).encode()


def write_image_like(path: Path, pixels: np.ndarray, template_path: Path) -> None:
    """Write uint8 `pixels` in the format and channels of `template_path`, without metadata."""
    reader = open_reader(template_path)
    opaque_mode = "RGB" if reader.header.is_colour else "L"
    mode = {(2,): "LA", (4,): "RGBA"}.get(reader.read_values(0).shape[2:], opaque_mode)
    is_tiff = get_image_extension(template_path).startswith(".tif")
    options: dict[str, Any] = {} if is_tiff else {"quality": 95}
    Image.fromarray(pixels).convert(mode).save(path, **options)


def _build_list_line(contents: bytes, template: ImageMaskPair, pair: ImageMaskPair) -> bytes:
    """Return the template's line with the new stem: a line may have directories and extensions."""
    old_stem, new_stem = (get_image_stem(item.image).encode() for item in (template, pair))
    lines = [
        line for line in contents.removeprefix(codecs.BOM_UTF8).splitlines() if old_stem in line
    ]
    return min(lines, key=len).replace(old_stem, new_stem) if lines else new_stem
