"""labelme: one JSON file per image."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from freqseg.datasets.annotations.base import AnnotationDocument, Shape
from freqseg.datasets.annotations.geometry import (
    EncodedBitmap,
    Geometry,
    Patch,
    compute_bounding_region,
    validate_points,
)
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.images import Region

_AREA_TYPES = {"polygon", "circle", "mask"}
_CLASS_LIST_FILE = "labels.txt"


@dataclass(frozen=True)
class LabelmeShape:
    """Filled as labelme's converters do: by Pillow, with the outline included."""

    shape_type: str
    points: list[list[float]]

    def create_patch(self, window: Region) -> Patch:
        points = validate_points(self.points)
        if self.shape_type == "circle":
            centre, outline_point = points
            radius = np.linalg.norm(outline_point - centre)
            points = validate_points([centre - radius, centre + radius])
        top, left, height, width = compute_bounding_region(points, window)
        image = Image.new("1", (width, height))
        draw = ImageDraw.Draw(image)
        draw_shape = draw.ellipse if self.shape_type == "circle" else draw.polygon
        draw_shape((points - (left, top)).ravel().tolist(), fill=1, outline=1)
        return Patch(top, left, np.asarray(image) > 0)


class LabelmeReader:
    title = "labelme"

    def can_read(self, file: AnnotationFile) -> bool:
        prefixes = file.json_prefixes
        return "shapes.item.points" in prefixes or {"shapes", "imagePath"} <= prefixes

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        [content] = file.iter_json("")
        path = file.path
        for directory in path.parents[:2]:
            if (class_list := directory / _CLASS_LIST_FILE).is_file():
                names = class_list.read_text(encoding="utf-8-sig").splitlines()
                document.declared_classes |= dict.fromkeys(filter(str.strip, names))
                break
        # labelme's export writes img.png, label.png and label_viz.png into one of these.
        for name in (path.stem, f"{path.stem}_json"):
            if (path.parent / name / "label_viz.png").is_file():
                document.auxiliary_paths.append(path.parent / name)
        # Users rename an image together with its JSON file, which keeps the old imagePath.
        sibling = document.index.find_sibling(path)
        reference = sibling.name if sibling else content["imagePath"]
        height = content.get("imageHeight")
        entry = document.add_image(reference, (height, content["imageWidth"]) if height else None)
        if entry is None:
            return
        for z_order, shape in enumerate(content["shapes"]):
            shape_type = shape.get("shape_type") or "polygon"
            if shape_type not in _AREA_TYPES:
                document.add_unsupported_shape(entry, str(shape_type))
                continue
            group_id = shape.get("group_id")
            object_id = None if group_id is None else int(group_id)
            geometry = _create_geometry(shape_type, shape)
            document.add_shape(entry, Shape(shape["label"], geometry, z_order, object_id))


def _create_geometry(shape_type: str, shape: dict[str, Any]) -> Geometry:
    if shape_type != "mask":
        return LabelmeShape(shape_type, shape["points"])
    left, top = validate_points(shape["points"])[0].round().astype(int).tolist()
    return EncodedBitmap(base64.b64decode(shape["mask"]), top, left)
