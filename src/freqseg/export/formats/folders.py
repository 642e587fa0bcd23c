"""The `folders` format: DIR/{train,val,test}/{images,masks}/<stem>.*."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.datasets import CLASSES_FILE, SPLIT_NAMES
from freqseg.export.formats.base import (
    CaseMetadata,
    ImageExporter,
    PixelOptions,
    WrittenCase,
    select_image_extension,
)
from freqseg.images import MASK_METADATA_KEY, LabelledMask, write_png_mask
from freqseg.study import ExportCase


class FoldersExporter(ImageExporter):
    title = "Folders"
    summary = "Images and PNG masks in train, val and test directories. FreqSeg trains on these."

    def __init__(
        self,
        root: Path,
        cases: Sequence[ExportCase],
        options: PixelOptions,
        previous_metadata: Mapping[str, CaseMetadata],
    ) -> None:
        super().__init__(root, cases, options, previous_metadata)
        for split in SPLIT_NAMES:
            for name in ("images", "masks"):
                (root / split / name).mkdir(parents=True)
        self.prepare_path(CLASSES_FILE).touch()  # Reserves the name before the cases are written.
        # 255 must mean the same in all masks, so one ignored pixel rules out 0/255 for the set.
        self.is_binary = len(self.class_names) == 1 and not self.has_instances
        self.is_binary = self.is_binary and not any(
            metadata["has_ignored"]
            if (metadata := previous_metadata.get(case.case.id))
            else case.load_mask().ignored.any()
            for case in cases
        )

    def get_encoding_settings(self) -> list[Any]:
        return [*super().get_encoding_settings(), self.is_binary]

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {
            "image": f"{case.split}/images/{case.stem}{metadata['extension']}",
            "mask": f"{case.split}/masks/{case.stem}.png",
        }

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        metadata: CaseMetadata = {"extension": select_image_extension(pixels)}
        paths = self.get_paths(case, metadata)
        self.write_image(paths["image"], pixels)
        label_type = {MASK_METADATA_KEY: "instances" if mask.has_instances else "classes"}
        write_png_mask(
            self.root / paths["mask"], mask.labels, 1 if self.is_binary else 2, label_type
        )
        if mask.has_instances and len(self.class_names) > 1:
            metadata["object_classes"] = mask.list_objects()
        return metadata | {"has_ignored": bool(mask.ignored.any())}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        content: dict[str, Any] = {"classes": self.class_names, "instances": self.has_instances}
        messages = ["Masks contain object ids."] * self.has_instances
        if tables := {
            case.stem: item["object_classes"] for case, item in cases if "object_classes" in item
        }:
            content["object_classes"] = tables
            messages.append(f"{CLASSES_FILE} has the class of each object.")
        if any(metadata["has_ignored"] for _, metadata in cases):
            messages.append("Ignored pixels are 255 in 8-bit masks, and 65535 in 16-bit masks.")
        self.write_json(CLASSES_FILE, content)
        return messages
