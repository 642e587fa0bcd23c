"""COCO instance annotations: polygons and run-length masks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.mask import frPyObjects, merge

from freqseg.datasets.annotations.base import (
    IGNORE_CLASS_NAME,
    AnnotationDocument,
    CaseEntry,
    Shape,
    parse_colour,
)
from freqseg.datasets.annotations.geometry import (
    EMPTY_PATCH,
    Geometry,
    Patch,
    compute_bounding_region,
    validate_points,
)
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.datasets.annotations.run_lengths import CocoRunLengths, decode_coco_counts, expand_runs
from freqseg.errors import FreqsegError
from freqseg.images import Region

PANOPTIC_PREFIX = "panoptic_"
_SIGNATURES = {"images.item.file_name", "annotations.item.image_id", "categories.item.name"}
# COCO's other tasks have the same structure and list the same images.
_OTHER_TASK_PATTERN = re.compile(r"(captions|image_info|labels|person_keypoints)_")


@dataclass(frozen=True)
class CocoPolygons:
    """The union of flat [x, y, x, y, ...] polygons, filled by pycocotools."""

    polygons: Sequence[Sequence[float]]

    def create_patch(self, window: Region) -> Patch:
        rings = [ring for ring in map(validate_points, self.polygons) if len(ring) >= 3]
        if not rings:
            return EMPTY_PATCH
        top, left, height, width = compute_bounding_region(np.concatenate(rings), window)
        if not (height and width):
            return EMPTY_PATCH
        # Translating the points would change how pycocotools rounds them.
        polygons = [ring.ravel().tolist() for ring in rings]
        counts = merge(frPyObjects(polygons, top + height, left + width))["counts"].decode()
        first_column, _, columns = expand_runs(decode_coco_counts(counts), top + height)
        return Patch(top, first_column, columns[:, top:].T.copy())


class CocoReader:
    title = "COCO"

    def can_read(self, file: AnnotationFile) -> bool:
        is_other_task = _OTHER_TASK_PATTERN.match(file.path.name) or is_panoptic_file(file)
        return not is_other_task and not _SIGNATURES.isdisjoint(file.json_prefixes)

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        subset = file.path.stem.removeprefix("instances_")
        for annotation, entry, name_by_id in iterate_annotations(file, document, subset):
            if "segments_info" in annotation:
                raise FreqsegError(
                    f"{file.path}: is a panoptic file; name it and its directory of PNGs "
                    f"{PANOPTIC_PREFIX}{subset}"
                )
            if (category_id := annotation["category_id"]) not in name_by_id:
                raise ValueError(f"category_id {category_id} is undefined")
            if segmentation := annotation.get("segmentation"):
                name = IGNORE_CLASS_NAME if annotation.get("ignore") else name_by_id[category_id]
                document.add_shape(entry, Shape(name, _create_geometry(segmentation)))
            else:
                document.add_unsupported_shape(entry, "bounding box")


def is_panoptic_file(file: AnnotationFile) -> bool:
    """The name also decides, since the annotations may start too late in the file to be seen."""
    prefixes = file.json_prefixes
    is_named = file.path.name.startswith(PANOPTIC_PREFIX) and not _SIGNATURES.isdisjoint(prefixes)
    return is_named or "annotations.item.segments_info" in prefixes


def iterate_annotations(
    file: AnnotationFile, document: AnnotationDocument, subset: str
) -> Iterator[tuple[dict[str, Any], CaseEntry, dict[Any, str]]]:
    """Add the categories and images to `document`.

    Yield each annotation whose image exists, with its case and the class name of each category id.
    """
    categories = sorted(file.iter_json("categories.item"), key=lambda category: category["id"])
    name_by_id = {category["id"]: str(category["name"]) for category in categories}
    parent_names = {category.get("supercategory") for category in categories}
    for category in categories:
        # Roboflow adds the project as a root category.
        if not (category.get("supercategory") == "none" and category["name"] in parent_names):
            colour = parse_colour(category.get("color"))
            document.declared_classes[name_by_id[category["id"]]] = colour
    entry_by_id = {}
    for image in file.iter_json("images.item"):
        if image["id"] in entry_by_id:
            raise ValueError(f"two images have the id {image['id']}")
        shape = (image["height"], image["width"]) if image.get("height") else None
        entry_by_id[image["id"]] = document.add_image(image["file_name"], shape, subset)
    for annotation in file.iter_json("annotations.item"):
        if (image_id := annotation["image_id"]) not in entry_by_id:
            raise ValueError(f"image_id {image_id} is undefined")
        if entry := entry_by_id[image_id]:
            yield annotation, entry, name_by_id


def _create_geometry(segmentation: Any) -> Geometry:
    if isinstance(segmentation, dict):
        return CocoRunLengths(segmentation["counts"], segmentation["size"])
    return CocoPolygons(segmentation if isinstance(segmentation[0], list) else [segmentation])
