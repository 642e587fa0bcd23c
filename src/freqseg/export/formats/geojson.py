"""The `geojson` format: QuPath annotations beside their images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from freqseg.datasets import CLASSES_FILE
from freqseg.export.formats.base import (
    IGNORE_COLOUR,
    CaseMetadata,
    ImageExporter,
    WrittenCase,
    select_image_extension,
)
from freqseg.export.formats.objects import iter_objects, split_connected_components
from freqseg.export.formats.polygons import (
    describe_polygon_loss,
    measure_polygon_loss,
    trace_edge_rings,
)
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.study import ExportCase

type PolygonObject = tuple[int, list[list[np.ndarray]]]
"""A class number or IGNORE_LABEL, and the outer ring and holes of each of an object's polygons."""

_QUPATH_IGNORE_CLASS = {"name": "Ignore*", "color": IGNORE_COLOUR}


class GeoJsonExporter(ImageExporter):
    title = "GeoJSON for QuPath"
    summary = "Images with annotation files. Open an image in QuPath and drop its file on it."

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        name = f"{case.split}/{case.stem}"
        paths = {"image": name + metadata["extension"], "mask": f"{name}.geojson"}
        if case.case.location.region:
            paths["on_slide"] = f"{case.split}/on-slide/{case.stem}.geojson"
        return paths

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        metadata = {"extension": select_image_extension(pixels)}
        paths = self.get_paths(case, metadata)
        objects: list[PolygonObject] = []
        for mask_object in iter_objects(mask):
            # QuPath rejects a polygon whose parts meet only at a corner.
            components = split_connected_components(mask_object, connectivity=4)
            polygons = [trace_edge_rings(component) for component in components]
            objects.append((mask_object.class_number or IGNORE_LABEL, polygons))
        self.write_image(paths["image"], pixels)
        self.write_json(paths["mask"], self._build_feature_collection(objects, 0, 0))
        if region := case.case.location.region:
            self.write_json(paths["on_slide"], self._build_feature_collection(objects, *region[:2]))
        polygon_labels = _rasterize_polygons(objects, mask.labels.shape)
        return metadata | measure_polygon_loss(polygon_labels, mask.class_labels)

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        self.write_json(CLASSES_FILE, {"classes": self.class_names})
        messages = [describe_polygon_loss(cases)]
        if any(case.case.location.region for case, _ in cases):
            messages.append("The files in on-slide are in the coordinates of the whole slide.")
        return messages

    def _build_feature_collection(self, objects: list[PolygonObject], top: int, left: int) -> Any:
        features, offset = [], np.array([left, top])
        for class_number, polygons in objects:
            # GeoJSON rings are closed, and have the opposite winding order to OpenCV's.
            coordinates = [
                [(np.vstack([ring, ring[:1]])[::-1] + offset).tolist() for ring in rings]
                for rings in polygons
            ]
            geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": coordinates}
            if len(coordinates) == 1:
                geometry = {"type": "Polygon", "coordinates": coordinates[0]}
            classification = _QUPATH_IGNORE_CLASS
            if class_number != IGNORE_LABEL:
                index = class_number - 1
                classification = {
                    "name": self.class_names[index],
                    "color": self.class_colours[index],
                }
            properties = {"objectType": "annotation", "classification": classification}
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
        return {"type": "FeatureCollection", "features": features}


def _rasterize_polygons(objects: list[PolygonObject], shape: tuple[int, ...]) -> np.ndarray:
    """Return the class at each pixel centre. Edges are axis-aligned, so prefix sums fill them."""
    steps = np.zeros((shape[0] + 1, shape[1] + 1), np.int32)
    for class_number, polygons in objects:
        for starts in (ring for rings in polygons for ring in rings):
            ends = np.roll(starts, -1, axis=0)
            weights = class_number * (starts[:, 0] == ends[:, 0])
            np.add.at(steps, (starts[:, 1], starts[:, 0]), weights)
            np.add.at(steps, (ends[:, 1], ends[:, 0]), -weights)
    return steps.cumsum(axis=0, out=steps).cumsum(axis=1, out=steps)[:-1, :-1]
