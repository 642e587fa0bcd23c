"""The `nnunet` format: a raw dataset for nnU-Net v2, with five grouped folds."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.datasets import NNUNET_SPLITS_FILE
from freqseg.errors import FreqsegError
from freqseg.export.formats.base import (
    CaseMetadata,
    ImageExporter,
    PixelOptions,
    WrittenCase,
    read_source_image,
)
from freqseg.filesystem import replace_file
from freqseg.images import LabelledMask, probe
from freqseg.study import FOLD_COUNT, ExportCase, ImageLocation, Study, compute_pseudonym

_DATASET_NAME_PATTERN = re.compile(r"Dataset(\d{3})_(.+)")
# nnU-Net's examples and the public challenges use the low ids.
_FIRST_DATASET_ID = 501


class NnUNetExporter(ImageExporter):
    title = "nnU-Net v2"
    summary = "A dataset with five grouped folds. Choose your nnUNet_raw directory, or a new one."

    def __init__(
        self,
        root: Path,
        cases: Sequence[ExportCase],
        options: PixelOptions,
        previous_metadata: Mapping[str, CaseMetadata],
    ) -> None:
        super().__init__(root, cases, options, previous_metadata)
        # nnU-Net requires one channel count and one file extension for all cases.
        self._pixel_types: dict[Path, tuple[int, str]] = {}
        for case in cases:
            path = case.case.location.path
            if metadata := previous_metadata.get(case.case.id):
                self._pixel_types[path] = tuple(metadata["pixel_type"])
            elif path not in self._pixel_types:
                with suppress(FreqsegError):  # The case is excluded when it is written.
                    self._pixel_types[path] = self._read_pixel_type(case.case.location)
        pixel_types = self._pixel_types.values()
        channel_counts = Counter(channel_count for channel_count, _ in pixel_types)
        if 3 in channel_counts:  # Grey images are converted to RGB.
            channel_counts[3] += channel_counts.pop(1, 0)
        self.channel_count = max(channel_counts, key=channel_counts.__getitem__, default=1)
        png_dtypes = {1: {"uint8", "uint16"}, 3: {"uint8"}}.get(self.channel_count, set())
        self.extension = ".png" if {dtype for _, dtype in pixel_types} <= png_dtypes else ".tif"
        for name in ("imagesTr", "labelsTr"):
            (root / name).mkdir()

    @classmethod
    def resolve_output_directory(cls, requested_directory: Path, study: Study) -> Path:
        if _DATASET_NAME_PATTERN.fullmatch(requested_directory.name):
            return requested_directory
        name = f"FreqSeg{compute_pseudonym(study.settings.secret, 'nnunet', 6)}"
        previous_directory = max(
            requested_directory.glob(f"Dataset[0-9][0-9][0-9]_{name}"), default=None
        )
        return previous_directory or _find_unused_dataset_path(
            requested_directory, name, _FIRST_DATASET_ID
        )

    def get_encoding_settings(self) -> list[Any]:
        return [*super().get_encoding_settings(), self.channel_count, self.extension]

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        subset = "Ts" if case.split == "test" else "Tr"
        # A PNG file holds all channels; TIFF files hold one each.
        file_count = 1 if self.extension == ".png" else self.channel_count
        paths = {}
        for index in range(file_count):
            column = f"image_{index}" if index else "image"
            paths[column] = f"images{subset}/{case.stem}_{index:04}{self.extension}"
        return paths | {"mask": f"labels{subset}/{case.stem}{self.extension}"}

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        path = case.case.location.path
        channels = list(np.moveaxis(np.atleast_3d(pixels), -1, 0))
        if (len(channels), self.channel_count) == (1, 3):
            channels *= 3
            pixels = np.dstack(channels)
        if len(channels) != self.channel_count:
            raise FreqsegError(
                f"{path}: has {len(channels)} channels, and the dataset has {self.channel_count}"
            )
        *image_names, mask_name = self.get_paths(case, {}).values()
        images = [pixels] if self.extension == ".png" else channels
        for name, image in zip(image_names, images, strict=True):
            self.write_image(name, image)
        # nnU-Net requires "ignore" to be the highest label, and would read a palette as colours.
        ignore_label = len(self.class_names) + 1
        labels = np.minimum(mask.class_labels, ignore_label)
        self.write_image(mask_name, labels.astype(np.min_scalar_type(ignore_label)))
        pixel_type = self._pixel_types.get(path, (len(channels), pixels.dtype.name))
        return {"pixel_type": pixel_type, "has_ignored": bool(mask.ignored.any())}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        fold_by_stem = {
            case.stem: case.assignment.fold for case, _ in cases if case.split != "test"
        }
        labels = {"background": 0}
        for label, name in enumerate(self.class_names, start=1):
            labels[f"{name} {label}" if name in labels or name == "ignore" else name] = label
        if any(metadata["has_ignored"] for _, metadata in cases):
            labels["ignore"] = len(self.class_names) + 1
        channel_names = {1: ["grey"], 3: list("RGB")}.get(
            self.channel_count, [f"channel {index}" for index in range(self.channel_count)]
        )
        description = {
            "channel_names": dict(enumerate(channel_names)),
            "labels": labels,
            "numTraining": len(fold_by_stem),
            "file_ending": self.extension,
            "overwrite_image_reader_writer": "NaturalImage2DIO",
        }
        self.write_json("dataset.json", description, indent=2)
        # nnU-Net silently replaces a missing fold with a random split, so all are written.
        stems = sorted(fold_by_stem)
        splits = [
            {
                "train": [stem for stem in stems if fold_by_stem[stem] != fold],
                "val": [stem for stem in stems if fold_by_stem[stem] == fold],
            }
            for fold in range(FOLD_COUNT)
        ]
        self.write_json(NNUNET_SPLITS_FILE, splits)
        messages = ["nnU-Net has no object ids, so masks contain classes."] * self.has_instances
        if empty_folds := [
            str(fold) for fold, split in enumerate(splits) if not all(split.values())
        ]:
            messages.append(f"There are too few groups to train folds {', '.join(empty_folds)}.")
        return messages

    def on_published(
        self, directory: Path, requested_directory: Path, changed_files: set[str]
    ) -> tuple[Path, list[str]]:
        """nnU-Net's planner fails on changed folds under a dataset id that it has processed."""
        match = _DATASET_NAME_PATTERN.fullmatch(directory.name)
        assert match
        messages = []
        if NNUNET_SPLITS_FILE in changed_files:
            messages = [f"The folds changed: delete nnUNet_preprocessed/{match[0]} if it exists."]
            if directory != requested_directory:
                with suppress(OSError, FreqsegError):  # The export is complete under the old id.
                    path = _find_unused_dataset_path(directory.parent, match[2], int(match[1]) + 1)
                    replace_file(directory, path)
                    directory, messages = path, [f"The folds changed, so {match[0]} has a new id."]
        command = f"nnUNetv2_plan_and_preprocess -d {directory.name[7:10]} -c 2d"
        return directory, [*messages, f"With nnUNet_raw set to {directory.parent}, run: {command}"]

    def _read_pixel_type(self, location: ImageLocation) -> tuple[int, str]:
        """Return the channel count and dtype name that `read_pixels` gives for `location`."""
        header = probe(location.path)
        if self.needs_source_pixels(location.path):
            return header.channel_count, read_source_image(location).dtype.name
        return 3 if header.is_colour else 1, "uint8"


def _find_unused_dataset_path(parent: Path, name: str, first_id: int) -> Path:
    """Return a path in `parent` with a dataset id that none of nnU-Net's directories uses."""
    directories = [parent]
    for variable in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results"):
        directories += [parent.parent / variable, Path(os.environ.get(variable, parent))]
    used_ids = {path.name[7:10] for directory in directories for path in directory.glob("Dataset*")}
    for dataset_id in (*range(first_id, 1000), *range(1, first_id)):
        if f"{dataset_id:03}" not in used_ids:
            return parent / f"Dataset{dataset_id:03}_{name}"
    raise FreqsegError(f"{parent}: all nnU-Net dataset ids are in use")
