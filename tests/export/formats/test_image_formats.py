"""The 2D formats, read back by independent code."""

import json

import cv2
import numpy as np
import pytest
import yaml
import zarr
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Polygon
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from scipy import ndimage
from skimage.io import imread
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows
from support.exports import (
    CLASS_NAMES,
    create_irregular_labels,
    create_object_mask,
    create_study_with_masks,
)
from support.images import create_blob
from support.studies import SHAPE, create_stripe_mask
from support.videos import create_tissue_image, write_slide

from freqseg.export import export_study
from freqseg.export.formats.coco import encode_annotation
from freqseg.export.formats.objects import MaskObject, split_connected_components
from freqseg.export.formats.polygons import trace_edge_rings, trace_single_ring
from freqseg.images import LabelledMask, read_image
from freqseg.study import list_all_cases, open_region, open_study, set_pixel_spacings

# pycocotools' decoder implements an outdated NumPy protocol.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

LABELS = [
    create_irregular_labels(),
    create_stripe_mask(9),
    create_stripe_mask(0),
    create_irregular_labels()[::-1].copy(),
    np.ones(SHAPE, np.uint16),
]


@pytest.fixture(scope="module", params=[None, {1: 2, 2: 2, 3: 1}], ids=["classes", "objects"])
def export_format(request, tmp_path_factory):
    """Returns a format's result, and (manifest row, pixels, mask) for each case."""
    root = tmp_path_factory.mktemp("formats")
    masks = [LabelledMask(labels, request.param) for labels in LABELS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FREQSEG_HOME", str(root))
        study = create_study_with_masks(root, masks)
    set_pixel_spacings(study, {list_all_cases(study)[0].id: (0.5, 0.25)}, "a table")

    def export_and_list_cases(format_name):
        result = export_study(study, root / format_name, format_name)
        rows = read_manifest_rows(result.directory)
        images = [create_blob(seed, SHAPE)[0] for seed in range(len(masks))]
        return result, list(zip(rows, images, masks, strict=True))

    return export_and_list_cases


def rasterize_rings(rings, shape):
    centres = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    outer, *holes = (Polygon(ring).contains_points(centres).reshape(shape) for ring in rings)
    return outer & ~np.any(holes, axis=0)


def read_geojson_labels(path, class_names, shape):
    labels = np.zeros(shape, int)
    for feature in json.loads(path.read_text())["features"]:
        geometry, name = feature["geometry"], feature["properties"]["classification"]["name"]
        is_multipart = geometry["type"] == "MultiPolygon"
        for rings in geometry["coordinates"] if is_multipart else [geometry["coordinates"]]:
            assert all(ring[0] == ring[-1] for ring in rings)
            labels += rasterize_rings(rings, shape) * (class_names.index(name) + 1)
    return labels


def test_coco_is_read_by_pycocotools(export_format):
    result, cases = export_format("coco")
    for row, pixels, mask in cases:
        coco = COCO(result.directory / row["annotations"])
        [image] = [item for item in coco.imgs.values() if item["file_name"] == f"{row['name']}.png"]
        annotations = coco.imgToAnns[image["id"]]
        actual = np.zeros(SHAPE, int)
        for annotation in annotations:
            actual += coco.annToMask(annotation) * annotation["category_id"]
            assert annotation["bbox"] == coco_mask.toBbox(annotation["segmentation"]).tolist()
            assert annotation["area"] == coco_mask.area(annotation["segmentation"])
        assert np.array_equal(actual, mask.class_labels)
        assert len(annotations) == (
            mask.max_label if mask.has_instances or mask.max_label < 2 else 5
        )
        assert np.array_equal(imread(result.directory / row["split"] / image["file_name"]), pixels)
        assert tuple(category["name"] for category in coco.cats.values()) == CLASS_NAMES


def test_nnunet_has_class_labels_and_five_folds_without_the_test_set(export_format):
    result, cases = export_format("nnunet")
    description = json.loads((result.directory / "dataset.json").read_text())
    assert list(description["labels"]) == ["background", *CLASS_NAMES]
    assert len(description["channel_names"]) == 3
    for row, pixels, mask in cases:
        assert np.array_equal(imread(result.directory / row["image"]), pixels)
        assert np.array_equal(imread(result.directory / row["mask"]), mask.class_labels)
    stems = sorted(path.stem for path in (result.directory / "labelsTr").iterdir())
    assert stems == [row["name"] for row, *_ in cases if row["split"] != "test"]
    folds = json.loads((result.directory / "splits_final.json").read_text())
    assert [sorted(fold["train"] + fold["val"]) for fold in folds] == [stems] * 5
    assert sorted(name for fold in folds for name in fold["val"]) == stems
    assert description["numTraining"] == len(stems)


def test_nnunet_unifies_channels_and_gives_changed_folds_a_new_id(tmp_path):
    (tmp_path / "data").mkdir()
    for seed in range(4):
        pixels = create_blob(seed, SHAPE)[0]
        Image.fromarray(pixels if seed == 3 else pixels[..., 0]).save(tmp_path / f"data/{seed}.png")
    (tmp_path / "nnUNet_preprocessed" / "Dataset502_Other").mkdir(parents=True)
    study, raw_directory = create_study_from_images(tmp_path), tmp_path / "nnUNet_raw"
    first_case, *other_cases = list_all_cases(study)
    approve_mask(study, first_case, create_stripe_mask(3))
    first = export_study(study, raw_directory, "nnunet").directory
    assert [imread(first / row["image"]).ndim for row in read_manifest_rows(first)] == [2]
    assert export_study(study, raw_directory, "nnunet").directory == first
    for case in other_cases:
        approve_mask(study, case, create_stripe_mask(3))
    second = export_study(study, raw_directory, "nnunet").directory
    names = [path.name[:10] for path in (first, *raw_directory.iterdir())]
    assert names == ["Dataset501", "Dataset503"]
    assert [imread(second / row["image"]).ndim for row in read_manifest_rows(second)] == [3] * 4
    named_directory = raw_directory / "Dataset007_Named"
    assert export_study(study, named_directory, "nnunet").directory == named_directory


def test_ignored_pixels_use_the_convention_of_each_format(tmp_path):
    masks = [create_object_mask(has_ignored=True), create_object_mask()]
    study = create_study_with_masks(tmp_path, masks)
    directory = export_study(study, tmp_path / "nnunet", "nnunet").directory
    assert json.loads((directory / "dataset.json").read_text())["labels"]["ignore"] == 4
    labels = imread(directory / read_manifest_rows(directory)[0]["mask"])
    assert np.array_equal(labels == 4, masks[0].ignored)

    directory = export_study(study, tmp_path / "coco", "coco").directory
    coco = COCO(directory / read_manifest_rows(directory)[0]["annotations"])
    crowds = coco.loadAnns(coco.getAnnIds(iscrowd=True))
    assert [annotation["category_id"] for annotation in crowds] == [1, 2, 3]
    assert np.array_equal(coco.annToMask(crowds[0]), masks[0].ignored)

    [error] = export_study(study, tmp_path / "yolo", "yolo").problems
    assert "case0.png: has ignored pixels" in error


def test_yolo_rings_reproduce_the_mask(export_format):
    result, cases = export_format("yolo")
    description = yaml.safe_load((result.directory / "data.yaml").read_text())
    assert tuple(description["names"].values()) == CLASS_NAMES
    for row, _, mask in cases:
        actual = np.zeros(SHAPE, np.uint8)
        for line in (result.directory / row["mask"]).read_text().splitlines():
            class_index, *coordinates = line.split()
            points = np.array(coordinates, np.float32).reshape(-1, 2) * SHAPE[::-1]
            assert len(points) >= 3
            cv2.fillPoly(actual, [points.astype(np.int32)], int(class_index) + 1)
        assert np.array_equal(actual, mask.class_labels)
        assert row["pixels_lost"] == "0"
        assert row["image"].startswith(description[row["split"]])
    messages = " ".join(result.messages)
    assert f"0 of {sum(map(np.count_nonzero, LABELS)):,} mask pixels differ" in messages
    assert ("4 objects are disconnected" in messages) == mask.has_instances


def test_polygon_loss_is_measured(tmp_path, monkeypatch):
    def trace_outer_ring(component):
        filled = ndimage.binary_fill_holes(component.mask).view(np.uint8)
        return trace_single_ring(MaskObject(1, 1, component.top, component.left, filled))

    monkeypatch.setattr("freqseg.export.formats.yolo.trace_single_ring", trace_outer_ring)
    labels = [create_stripe_mask(5), (create_irregular_labels() == 1).astype(np.uint16)]
    study = create_study_with_masks(tmp_path, list(map(LabelledMask, labels)))
    result = export_study(study, tmp_path / "out", "yolo")
    assert [row["pixels_lost"] for row in read_manifest_rows(result.directory)] == ["0", "36"]
    assert "36 of 115 mask pixels differ (31.30%), with the maximum in case1" in str(
        result.messages
    )


def test_geojson_covers_exactly_the_mask(export_format):
    result, cases = export_format("geojson")
    for row, _, mask in cases:
        actual = read_geojson_labels(result.directory / row["mask"], CLASS_NAMES, SHAPE)
        assert np.array_equal(actual, mask.class_labels)
        assert row["pixels_lost"] == "0"


def test_slide_region_also_has_slide_coordinates(tmp_path):
    slide = write_slide(tmp_path / "slide.ome.tif", create_tissue_image((256, 256))[0], levels=2)
    study = open_study(tmp_path / "study", create=True)
    case = open_region(study, slide, (100, 60, *SHAPE), tmp_path / "absent", "")
    approve_mask(study, case, create_stripe_mask(9))
    [row] = read_manifest_rows(export_study(study, tmp_path / "out", "geojson").directory)
    actual = read_geojson_labels(tmp_path / "out" / row["on_slide"], ["object"], (256, 256))
    assert np.array_equal(actual, np.pad(create_stripe_mask(9), ((100, 132), (60, 164))))


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12)), fill=st.nothing()))
def test_any_shape_survives_as_runs_and_as_rings(mask):
    mask_object = MaskObject(1, 1, 0, 0, mask.view(np.uint8))
    from_runs, from_centres, from_edges = np.zeros((3, *mask.shape), np.uint8)
    for component in split_connected_components(mask_object, 8):
        from_runs += coco_mask.decode(encode_annotation(component, *mask.shape)["segmentation"])
        cv2.fillPoly(from_centres, [trace_single_ring(component).astype(np.int32)], 1)
    for component in split_connected_components(mask_object, 4):
        rings = trace_edge_rings(component)
        assert all(len(np.unique(ring, axis=0)) == len(ring) for ring in rings)
        from_edges += rasterize_rings(rings, mask.shape)
    for actual in (from_runs, from_centres, from_edges):
        assert np.array_equal(actual, mask)


def test_ome_zarr_has_the_image_its_labels_and_its_spacing(export_format):
    result, cases = export_format("ome-zarr")
    for row, pixels, mask in cases:
        image = zarr.open_group(result.directory / row["image"], mode="r")
        assert image["0"].metadata.dimension_names == ("c", "y", "x")
        assert np.array_equal(np.moveaxis(image["0"][:], 0, -1), pixels)
        assert np.array_equal(image["labels/mask/0"][:], mask.labels)
    assert read_image(result.directory / cases[0][0]["image"]).spacing == (0.5, 0.25)
