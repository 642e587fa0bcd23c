"""Polygon annotations of other tools are imported as masks with their class names."""

import numpy as np
import pytest
from support.annotation_sets import (
    HEIGHT,
    RECTANGLE_CORNERS,
    WIDTH,
    create_noise_image,
    create_rectangle_mask,
    import_into_new_study,
    write_image,
    write_json,
)


def write_coco(directory):
    write_image(directory / "frame.png", create_noise_image())
    annotation = {"id": 3, "image_id": 5, "category_id": 9, "iscrowd": 0}
    annotation["segmentation"] = [np.ravel(RECTANGLE_CORNERS).tolist()]
    document = {
        "images": [{"id": 5, "file_name": "frame.png", "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": 9, "name": "ulcer"}],
        "annotations": [annotation],
    }
    write_json(directory / "_annotations.coco.json", document)


def write_cvat_xml(directory):
    write_image(directory / "images" / "frame.png", create_noise_image())
    points = ";".join(f"{x},{y}" for x, y in RECTANGLE_CORNERS)
    (directory / "annotations.xml").write_text(
        f"""<annotations>
          <version>1.1</version>
          <image id="0" name="frame.png" height="{HEIGHT}" width="{WIDTH}">
            <polygon label="ulcer" points="{points}" z_order="0"/>
          </image>
        </annotations>"""
    )


def write_labelme(directory):
    write_image(directory / "frame.png", create_noise_image())
    shapes = [{"label": "ulcer", "shape_type": "polygon", "points": RECTANGLE_CORNERS}]
    document = {"imagePath": "frame.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}
    write_json(directory / "frame.json", document | {"version": "5.5.0", "shapes": shapes})


def write_qupath_geojson(directory):
    write_image(directory / "frame.png", create_noise_image())
    ring = [*RECTANGLE_CORNERS, RECTANGLE_CORNERS[0]]
    feature = {
        "type": "Feature",
        "properties": {"objectType": "annotation", "classification": {"name": "ulcer"}},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    write_json(directory / "frame.geojson", {"type": "FeatureCollection", "features": [feature]})


@pytest.mark.parametrize(
    "write_dataset", [write_coco, write_cvat_xml, write_labelme, write_qupath_geojson]
)
def test_polygon_is_imported_with_its_class_name(tmp_path, write_dataset):
    write_dataset(tmp_path / "data")
    study, (mask,) = import_into_new_study(tmp_path / "study", tmp_path / "data")
    assert mask is not None
    # Tools differ on whether the last row and column, which the outline touches, are inside.
    assert np.all(mask[create_rectangle_mask() > 0] == 1)
    assert np.count_nonzero(mask) == np.count_nonzero(mask[4:21, 8:41])
    assert study.classes == ("ulcer",)
