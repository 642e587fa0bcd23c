"""The `labelme` format: a JSON file beside each image, with one `mask` shape per object."""

import base64
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from freqseg.export.formats.base import IGNORE_CLASS_NAME, CaseMetadata, ImageExporter, WrittenCase
from freqseg.export.formats.objects import MaskObject, iter_objects
from freqseg.images import LabelledMask
from freqseg.study import ExportCase

# The first release with `mask` shapes.
_LABELME_VERSION = "5.4.0"


class LabelmeExporter(ImageExporter):
    title = "labelme"
    summary = "PNG images, each with a JSON file of exact masks, for labelme 5.4 or later."
    keeps_depth = False

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {"image": f"{case.split}/{case.stem}.png", "mask": f"{case.split}/{case.stem}.json"}

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        content: dict[str, object] = {
            "version": _LABELME_VERSION,
            "flags": {},
            "shapes": [self._encode_shape(mask_object) for mask_object in iter_objects(mask)],
            "imagePath": f"{case.stem}.png",
            "imageData": None,
            "imageHeight": case.revision.height,
            "imageWidth": case.revision.width,
        }
        paths = self.get_paths(case, {})
        self.write_image(paths["image"], pixels)
        self.write_json(paths["mask"], content, indent=2)
        return {}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        lines = [IGNORE_CLASS_NAME, "_background_", *self.class_names, ""]
        self.prepare_path("labels.txt").write_bytes("\n".join(lines).encode())
        return []

    def _encode_shape(self, mask_object: MaskObject) -> dict[str, Any]:
        top, left, (height, width) = mask_object.top, mask_object.left, mask_object.mask.shape
        return {
            "label": [IGNORE_CLASS_NAME, *self.class_names][mask_object.class_number],
            # The corners of the bounding box are inclusive.
            "points": [[left, top], [left + width - 1, top + height - 1]],
            "group_id": mask_object.label or None,
            "description": "",
            "shape_type": "mask",
            "flags": {},
            "mask": base64.b64encode(cv2.imencode(".png", mask_object.mask)[1]).decode(),
        }
