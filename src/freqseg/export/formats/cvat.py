"""The `cvat` format: "CVAT for images 1.1", with one run-length encoded mask per object."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from freqseg.export.formats.base import (
    IGNORE_CLASS_NAME,
    IGNORE_COLOUR,
    CaseMetadata,
    ImageExporter,
    WrittenCase,
)
from freqseg.export.formats.objects import MaskObject, iter_objects
from freqseg.images import LabelledMask
from freqseg.plotting import format_css_colour
from freqseg.study import ExportCase

_ANNOTATIONS_FILE = "annotations.xml"
_NON_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


class CvatExporter(ImageExporter):
    title = "CVAT XML"
    summary = "PNG images and annotations.xml with exact masks. Zip it, and import it in CVAT."
    keeps_depth = False

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {"image": f"images/{case.split}/{case.stem}.png", "annotations": _ANNOTATIONS_FILE}

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        shapes = [self._encode_shape(mask_object) for mask_object in iter_objects(mask)]
        self.write_image(self.get_paths(case, {})["image"], pixels)
        return {"shapes": shapes}

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        root = ElementTree.Element("annotations")
        _add_element(root, "version", "1.1")
        task = _add_element(_add_element(root, "meta"), "task")
        _add_element(task, "size", str(len(cases)))
        _add_element(task, "mode", "annotation")
        labels = _add_element(task, "labels")
        colour_by_name = dict(zip(self.class_names, self.class_colours, strict=True))
        for image_id, (case, metadata) in enumerate(cases):
            attributes = {"id": image_id, "name": f"{case.stem}.png", "subset": case.split}
            size = {"width": case.revision.width, "height": case.revision.height}
            image = _add_element(root, "image", **attributes, **size)
            for shape in metadata["shapes"]:
                _add_element(image, "mask", **shape)
                colour_by_name.setdefault(shape["label"], IGNORE_COLOUR)
        for name, colour in colour_by_name.items():
            label = _add_element(labels, "label")
            _add_element(label, "name", name)
            _add_element(label, "color", format_css_colour(colour))
            _add_element(label, "type", "any")
            _add_element(label, "attributes")
        ElementTree.indent(root)
        tree = ElementTree.ElementTree(root)
        tree.write(self.prepare_path(_ANNOTATIONS_FILE), encoding="utf-8", xml_declaration=True)
        return []

    def _encode_shape(self, mask_object: MaskObject) -> dict[str, object]:
        """Runs are row-major within the bounding box, and start with the background."""
        values = mask_object.mask.ravel()
        edges = np.flatnonzero(np.diff(values, prepend=0))
        runs = np.diff([0, *edges.tolist(), values.size])
        height, width = mask_object.mask.shape
        return {
            "label": [IGNORE_CLASS_NAME, *self.class_names][mask_object.class_number],
            "source": "file",
            "occluded": 0,
            "rle": ", ".join(map(str, runs.tolist())),
            "left": mask_object.left,
            "top": mask_object.top,
            "width": width,
            "height": height,
            "z_order": 0,
        }


def _add_element(
    parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: object
) -> ElementTree.Element:
    values = {name: _NON_XML_CHARACTERS.sub(" ", str(value)) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, values)
    element.text = _NON_XML_CHARACTERS.sub(" ", text)
    return element
