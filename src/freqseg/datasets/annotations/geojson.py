"""QuPath's GeoJSON: one file per image or slide, in full-resolution pixel coordinates."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.datasets.annotations.base import (
    DEFAULT_CLASS_NAME,
    AnnotationDocument,
    CaseEntry,
    Shape,
    parse_colour,
)
from freqseg.datasets.annotations.geometry import Polygon, compute_bounding_region, validate_points
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.images import ImageHeader, Region, probe

SLIDE_REGION_SIZE = 2048
_PREFIX_BY_SIGNATURE = {
    "features": "features.item",
    "item.geometry.type": "item",
    "geometry.type": "",
}
_CONTAINER_TYPES = ("root", "tmaCore")
_SLIDE_COPY_DIRECTORY = "on-slide"
"""The geojson export repeats a region's annotations there, in slide coordinates."""


class GeoJsonReader:
    title = "QuPath GeoJSON"

    def can_read(self, file: AnnotationFile) -> bool:
        prefixes = file.json_prefixes
        if "features" in prefixes and "type" not in prefixes:
            return "features.item.geometry" in prefixes
        return not prefixes.isdisjoint(_PREFIX_BY_SIGNATURE)

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        if (path := _find_image(file, document)) is None:
            return
        header = probe(path)
        if file.path.parent.name == _SLIDE_COPY_DIRECTORY and header.kind != "slide":
            return
        if header.kind == "still":
            document.add_case((path, None, None), path.name)
        signature = next(name for name in _PREFIX_BY_SIGNATURE if name in file.json_prefixes)
        for feature in file.iter_json(_PREFIX_BY_SIGNATURE[signature]):
            properties = feature.get("properties") or {}
            if properties.get("objectType") not in _CONTAINER_TYPES and feature["geometry"]:
                _add_feature(feature["geometry"], properties, path, header, document)


def _find_image(file: AnnotationFile, document: AnnotationDocument) -> Path | None:
    """Match by file name, unless the user gave this file and a single image."""
    if document.is_explicit and len(document.index.paths) == 1:
        return document.index.paths[0]
    return document.find_image(file.path.stem)


def _add_feature(
    geometry: dict[str, Any],
    properties: dict[str, Any],
    path: Path,
    header: ImageHeader,
    document: AnnotationDocument,
) -> None:
    plane = geometry.get("plane") or {}
    z_index, time_index = int(plane.get("z", 0)), int(plane.get("t", 0))
    if (z_index and time_index) or not 0 <= z_index + time_index < header.frames:
        raise ValueError(f"{path.name} has no plane z={z_index}, t={time_index}")
    frame = z_index + time_index if header.kind == "stack" else None
    rings = [validate_points([point[:2] for point in ring]) for ring in _iter_rings(geometry)]
    polygon = Polygon(rings)
    regions: list[Region | None] = [None]
    if header.kind == "slide":
        regions = list(_iter_slide_regions(polygon, header)) if rings else []
    entries: list[CaseEntry] = [
        document.add_case((path, frame, region), path.name) for region in regions
    ]
    if not rings:
        document.add_unsupported_shape(entries[0] if entries else None, str(geometry["type"]))
        return
    classification = properties.get("classification") or {}
    if isinstance(classification, str):
        classification = {"name": classification}
    class_name = classification.get("name") or ": ".join(classification.get("names", []))
    colour = parse_colour(classification.get("color", classification.get("colorRGB")))
    document.add_shape(entries, Shape(class_name or DEFAULT_CLASS_NAME, polygon), colour)


def _iter_rings(geometry: dict[str, Any]) -> Iterator[Any]:
    match geometry["type"]:
        case "Polygon":
            yield from geometry["coordinates"]
        case "MultiPolygon":
            for polygon in geometry["coordinates"]:
                yield from polygon
        case "GeometryCollection":
            for member in geometry["geometries"]:
                yield from _iter_rings(member)


def _iter_slide_regions(polygon: Polygon, header: ImageHeader) -> Iterator[Region]:
    """Yield the cells of the slide's grid in which `polygon` covers a pixel."""
    size = SLIDE_REGION_SIZE
    points = np.concatenate(polygon.rings)
    top, left, height, width = compute_bounding_region(points, (0, 0, *header.shape))
    rows = range(top // size * size, top + height, size) if height else ()
    columns = range(left // size * size, left + width, size) if width else ()
    for row, column in product(rows, columns):
        region = (row, column, min(size, header.height - row), min(size, header.width - column))
        if len(rows) == len(columns) == 1 or polygon.create_patch(region).mask.any():
            yield region
