"""The `yolo` format: Ultralytics' segmentation layout, with one ring per object."""

from collections.abc import Sequence

import cv2
import numpy as np
import yaml

from freqseg.datasets import SPLIT_NAMES
from freqseg.errors import FreqsegError
from freqseg.export.formats.base import CaseMetadata, ImageExporter, WrittenCase
from freqseg.export.formats.objects import iter_objects, split_connected_components
from freqseg.export.formats.polygons import (
    describe_polygon_loss,
    measure_polygon_loss,
    trace_single_ring,
)
from freqseg.images import LabelledMask
from freqseg.study import ExportCase


class YoloExporter(ImageExporter):
    title = "YOLO"
    summary = "PNG images, one polygon per object, and data.yaml. Lost pixels are reported."
    keeps_depth = False

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {
            "image": f"images/{case.split}/{case.stem}.png",
            "mask": f"labels/{case.split}/{case.stem}.txt",
        }

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        if mask.ignored.any():
            raise FreqsegError(
                f"{case.case.location.path}: has ignored pixels, which YOLO would train on as "
                "background"
            )
        size = np.array(mask.labels.shape[::-1])
        polygon_labels = np.zeros(mask.labels.shape, np.uint16)
        lines, split_object_count = [], 0
        for mask_object in iter_objects(mask):
            components = split_connected_components(mask_object, connectivity=8)
            rings = [trace_single_ring(component) for component in components]
            split_object_count += len(rings) > 1
            for ring in rings:
                # A line with two points would be read as a box.
                ring = np.pad(ring, ((0, max(0, 3 - len(ring))), (0, 0)), mode="edge")
                points = ((ring + 0.5) / size).round(6)
                coordinates = " ".join(f"{value:.6f}" for value in points.ravel().tolist())
                lines.append(f"{mask_object.class_number - 1} {coordinates}\n")
                # As the YOLO trainer rasterizes: truncated points, with the boundary included.
                pixel_points = (points * size).astype(np.int32)
                cv2.fillPoly(polygon_labels, [pixel_points], mask_object.class_number)
        paths = self.get_paths(case, {})
        self.write_image(paths["image"], pixels)
        self.prepare_path(paths["mask"]).write_bytes("".join(lines).encode())
        loss = measure_polygon_loss(polygon_labels, mask.class_labels)
        return loss | {"split_object_count": split_object_count}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        for split in SPLIT_NAMES:
            for name in ("images", "labels"):
                (self.root / name / split).mkdir(parents=True, exist_ok=True)
        # Without a "path" key these are relative to data.yaml, so the export can be moved.
        description: dict[str, object] = {split: f"images/{split}" for split in SPLIT_NAMES}
        description["names"] = dict(enumerate(self.class_names))
        self.prepare_path("data.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
        messages = [describe_polygon_loss(cases)]
        if count := sum(metadata["split_object_count"] for _, metadata in cases):
            messages.append(f"{count} objects are disconnected; each component became an object.")
        return messages
