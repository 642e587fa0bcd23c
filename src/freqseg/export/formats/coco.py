"""The `coco` format: one annotation file per split, with run-length encoded masks."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from freqseg.datasets import SPLIT_NAMES
from freqseg.export.formats.base import CaseMetadata, ImageExporter, WrittenCase
from freqseg.export.formats.objects import MaskObject, iter_objects
from freqseg.images import LabelledMask
from freqseg.study import ExportCase


class CocoExporter(ImageExporter):
    title = "COCO"
    summary = "PNG images, and one JSON file of objects per split. The masks are exact."
    keeps_depth = False

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {
            "image": f"{case.split}/{case.stem}.png",
            "annotations": _get_annotations_path(case.split),
        }

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        annotations = []
        for mask_object in iter_objects(mask):
            annotation = encode_annotation(mask_object, *mask.labels.shape)
            if mask_object.is_ignored:
                # COCO's evaluation ignores a crowd region only for the region's own category.
                annotations += [
                    annotation | {"category_id": number, "iscrowd": 1, "ignore": 1}
                    for number in range(1, len(self.class_names) + 1)
                ]
            else:
                annotations.append(annotation)
        self.write_image(self.get_paths(case, {})["image"], pixels)
        return {"annotations": annotations}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        categories = [
            {"id": number, "name": name, "supercategory": name}
            for number, name in enumerate(self.class_names, start=1)
        ]
        images: dict[str, list[Any]] = {split: [] for split in SPLIT_NAMES}
        annotations: dict[str, list[Any]] = {split: [] for split in SPLIT_NAMES}
        annotation_ids = itertools.count(1)
        for image_id, (case, metadata) in enumerate(cases, start=1):
            size = {"height": case.revision.height, "width": case.revision.width}
            images[case.split].append({"id": image_id, "file_name": f"{case.stem}.png", **size})
            annotations[case.split] += [
                {"id": next(annotation_ids), "image_id": image_id, **annotation}
                for annotation in metadata["annotations"]
            ]
        for split in SPLIT_NAMES:
            (self.root / split).mkdir(exist_ok=True)
            content = {
                "info": {"description": f"The {split} split, exported by napari-freqseg"},
                "licenses": [],
                "categories": categories,
                "images": images[split],
                "annotations": annotations[split],
            }
            self.write_json(_get_annotations_path(split), content)
        return []


def encode_annotation(mask_object: MaskObject, height: int, width: int) -> dict[str, Any]:
    """Return the COCO annotation, without ids, of an object in a `height` x `width` image."""
    from pycocotools.mask import frPyObjects

    # Runs are column-major. Finding them in the bounding box avoids a full mask per object.
    columns, rows = np.nonzero(np.diff(np.pad(mask_object.mask.T, ((0, 0), (1, 1)))))
    edges = (columns + mask_object.left) * height + rows + mask_object.top
    # A repeated edge is a run that continues from the end of one column into the next.
    edges, repeat_counts = np.unique(edges, return_counts=True)
    runs = np.trim_zeros(np.diff([0, *edges[repeat_counts == 1].tolist(), height * width]), "b")
    rle = frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
    return {
        "category_id": mask_object.class_number,
        "segmentation": {"size": [height, width], "counts": rle["counts"].decode()},
        "area": int(np.count_nonzero(mask_object.mask)),
        "bbox": [mask_object.left, mask_object.top, *mask_object.mask.shape[::-1]],
        "iscrowd": 0,
    }


def _get_annotations_path(split: str) -> str:
    return f"annotations/instances_{split}.json"
