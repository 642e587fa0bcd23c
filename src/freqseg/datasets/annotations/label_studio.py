"""Label Studio's JSON or JSON-MIN export, alone or with its "Brush labels to PNG" export."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from PIL import Image

from freqseg.datasets.annotations.base import (
    DEFAULT_CLASS_NAME,
    AnnotationDocument,
    CaseEntry,
    Shape,
)
from freqseg.datasets.annotations.geometry import (
    EncodedBitmap,
    Geometry,
    Patch,
    Polygon,
    validate_points,
)
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.datasets.annotations.run_lengths import LabelStudioRunLengths
from freqseg.images import LABEL_STUDIO_BRUSH_PATTERN, Region, get_image_extension

_SIGNATURES = {"item.annotations.item.result", "item.completions.item.result"}
_UPLOAD_PREFIX_PATTERN = re.compile(r"^/data/upload/(\d+/)?([0-9a-f]{8}-)?")
_MINIMAL_SIGNATURE_PATTERN = re.compile(r"item\.(annotation_id|[^.]+\.item\.(original_width|rle))")


class LabelStudioReader:
    title = "Label Studio"

    def can_read(self, file: AnnotationFile) -> bool:
        prefixes = file.json_prefixes
        is_task_list = {"item.annotations", "item.data"} <= prefixes
        return is_task_list or not _SIGNATURES.isdisjoint(prefixes) or _is_minimal_export(file)

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        brush_files = defaultdict(list)
        for path in sorted(file.path.parent.glob("task-*.png")):
            if match := LABEL_STUDIO_BRUSH_PATTERN.fullmatch(path.name):
                brush_files[match["id"]].append((path, match["class_name"]))
                document.auxiliary_paths.append(path)
        tasks: Iterable[Any] = file.iter_json("item")
        for task in _expand_minimal_records(tasks) if _is_minimal_export(file) else tasks:
            if (annotation := _select_annotation(task, document)) is None:
                continue
            results = annotation["result"]
            sizes = (
                (result["original_height"], result["original_width"])
                for result in results
                if "original_height" in result
            )
            if entry := document.add_image(_get_image_reference(task), next(sizes, None)):
                _add_results(results, entry, document)
                if not entry.shape_offsets:
                    for path, class_name in brush_files[str(annotation.get("id"))]:
                        document.add_shape(entry, Shape(class_name, _BrushFile(path)))


@dataclass(frozen=True)
class _BrushFile:
    path: Path

    def create_patch(self, window: Region) -> Patch:
        with Image.open(self.path, formats=["PNG"]) as image:
            if image.size[::-1] != window[2:]:
                raise ValueError(f"{self.path.name} is {image.width} x {image.height}")
        return EncodedBitmap(self.path.read_bytes()).create_patch(window)


def _is_minimal_export(file: AnnotationFile) -> bool:
    return any(map(_MINIMAL_SIGNATURE_PATTERN.fullmatch, file.json_prefixes))


def _expand_minimal_records(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield JSON-MIN as tasks. It has one flat record per annotation, grouped by task."""
    for task_id, task_records in groupby(records, lambda record: record["id"]):
        annotations = []
        for record in task_records:
            regions = [
                item for value in record.values() if isinstance(value, list) for item in value
            ]
            results = [{**item, "value": {}} for item in regions if isinstance(item, dict)]
            if results or record.get("annotation_id"):
                annotations.append({"id": record.get("annotation_id"), "result": results})
        yield {"id": task_id, "data": record, "annotations": annotations}


def _select_annotation(task: dict[str, Any], document: AnnotationDocument) -> Any:
    """Return the task's only submitted annotation, or the one that is marked as ground truth."""
    annotations = task.get("annotations") or task.get("completions") or []
    annotations = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    marked_annotations = [
        annotation for annotation in annotations if annotation.get("ground_truth")
    ]
    if len(annotations := marked_annotations or annotations) > 1:
        document.errors.append(
            f"{document.path}: task {task.get('id')} has {len(annotations)} annotations; "
            "mark one as ground truth in Label Studio"
        )
    return annotations[0] if len(annotations) == 1 else None


def _get_image_reference(task: dict[str, Any]) -> str:
    """Return the path in the task's only image URL, without the prefix that an upload adds."""
    references = []
    for value in task["data"].values():
        if isinstance(value, str):
            url = urlsplit(value)
            path = parse_qs(url.query).get("d", [unquote(url.path)])[0]
            if get_image_extension(Path(path)):
                references.append(_UPLOAD_PREFIX_PATTERN.sub("", path))
    if not references and task.get("file_upload"):
        references.append(_UPLOAD_PREFIX_PATTERN.sub("", f"/data/upload/{task['file_upload']}"))
    if len(references) != 1:
        raise ValueError(f"task {task.get('id')} has {len(references)} images, not 1")
    return references[0]


def _add_results(results: list[Any], entry: CaseEntry, document: AnnotationDocument) -> None:
    # With a separate Labels control, two results share a region's id: its shape and its class.
    region_by_id: dict[object, dict[str, Any]] = defaultdict(dict)
    for index, result in enumerate(results):
        if "original_height" in result:
            if result.get("image_rotation"):
                raise ValueError(f"{entry.reference} was annotated in a rotated view")
            region_by_id[result.get("id", index)] |= result | result["value"]
    for region in region_by_id.values():
        if geometry := _create_geometry(region):
            names = [name for key in region if key.endswith("labels") for name in region[key]]
            class_name = "-".join(dict.fromkeys(names)) or DEFAULT_CLASS_NAME
            document.add_shape(entry, Shape(class_name, geometry))
        elif "x" in region:
            document.add_unsupported_shape(entry, "bounding box" if "height" in region else "point")
        elif "vertices" in region:
            document.add_unsupported_shape(entry, "vector path")


def _create_geometry(region: dict[str, Any]) -> Geometry | None:
    """Coordinates in `region` are percentages of the image size."""
    scale = region["original_width"] / 100, region["original_height"] / 100
    if "rle" in region:
        return LabelStudioRunLengths(bytes(list(region["rle"])))
    if "imageDataURL" in region:
        return EncodedBitmap(base64.b64decode(region["imageDataURL"].partition(",")[2]))
    if "points" in region:
        return Polygon([validate_points(region["points"]) * scale])
    if "radiusX" in region:
        centre = region["x"] * scale[0], region["y"] * scale[1]
        radii = region["radiusX"] * scale[0], region["radiusY"] * scale[1]
        return Polygon.from_ellipse(centre, radii, region.get("rotation", 0))
    return None
