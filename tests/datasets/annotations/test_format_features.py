"""What is particular to each format."""

import base64
import json
from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support import annotation_writers as writers
from support.annotation_sets import (
    HEIGHT,
    WIDTH,
    create_noise_image,
    get_axial_geometry,
    write_dicom,
    write_image,
    write_json,
)
from support.annotation_writers import create_box_mask, create_dataset, list_corners, render_masks
from support.videos import write_slide, write_video

from freqseg.datasets import find_annotations
from freqseg.images import IGNORE_LABEL

OUTER, INNER = (4, 4, 30, 30), (10, 10, 5, 5)


def format_cvat_points(*box):
    return ";".join(f"{x},{y}" for x, y in list_corners(*box))


def test_smaller_object_is_on_top_and_the_loss_is_counted(tmp_path):
    inner_polygon, outer_polygon = (
        [np.ravel(list_corners(*box)).tolist()] for box in (INNER, OUTER)
    )
    writers.write_coco(
        tmp_path, [("ulcer", inner_polygon), ("polyp", outer_polygon), ("polyp", inner_polygon)]
    )
    result = render_masks(tmp_path)[1]["a", None]
    assert_array_equal(result.mask.labels, 2 * create_box_mask(*OUTER) + create_box_mask(*INNER))
    assert (result.overlap_pixel_count, result.hidden_object_count) == (50, 1)


def test_coco_ignore_flag_and_roboflow_root_category(tmp_path):
    path = writers.write_coco(tmp_path)
    document = json.loads(path.read_text())
    document["categories"][0]["supercategory"] = "project"
    document["categories"].append({"id": -1, "name": "project", "supercategory": "none"})
    document["annotations"][1]["ignore"] = 1
    write_json(path, document)
    annotation_set, masks = render_masks(tmp_path)
    assert [entry.name for entry in annotation_set.classes] == ["polyp", "ulcer"]
    assert_array_equal(masks["a", None].mask.ignored, writers.create_object_labels() == 2)


def test_bounding_boxes_never_become_masks_or_empty_masks(tmp_path):
    writers.write_coco(tmp_path, [("polyp", [])])
    annotation_set = find_annotations(tmp_path)
    assert annotation_set.images == []
    assert "bounding box: 1" in annotation_set.messages[0]


def test_cvat_z_order_groups_background_and_masks(tmp_path):
    writers.write_cvat(
        tmp_path,
        f"""<polygon label="ulcer" z_order="1" group_id="9" points="{format_cvat_points(*OUTER)}"/>
        <polygon label="polyp" z_order="0" points="{format_cvat_points(20, 20, 2, 2)}"/>
        <polygon label="background" z_order="2" points="{format_cvat_points(*INNER)}"/>
        <mask label="ulcer" group_id="9" rle="1, 4, 1" left="50" top="40" width="3" height="2"/>
        <box label="polyp" xtl="0" ytl="0" xbr="9" ybr="9"/>""",
    )
    annotation_set, masks = render_masks(tmp_path)
    expected = create_box_mask(*OUTER) & ~create_box_mask(*INNER)
    expected[40:42, 50:53] = [[0, 1, 1], [1, 1, 0]]
    result = masks["a", None]
    assert_array_equal(result.mask.class_labels, 2 * expected)
    assert (len(result.mask.list_objects()), result.hidden_object_count) == (1, 1)
    assert annotation_set.classes[0].colour == (255, 128, 0)


@pytest.mark.parametrize("has_frame_images", [False, True])
def test_cvat_tracks_keep_their_ids_across_frames(tmp_path, has_frame_images):
    frames = [create_noise_image(seed) for seed in range(5)]
    write_video(tmp_path / "clip.mp4", frames)
    for index, pixels in enumerate(frames if has_frame_images else []):
        write_image(tmp_path / "images" / f"frame_{index:06}.PNG", pixels)
    shapes = "".join(
        f'<polygon frame="{frame}" outside="{int(frame == 3)}" '
        f'points="{format_cvat_points(frame, 0, 5, 5)}"/>'
        for frame in (1, 2, 3)
    )
    (tmp_path / "annotations.xml").write_text(
        "<annotations><meta><task><source>clip.mp4</source></task></meta>"
        f'<track id="6" label="tool">{shapes}</track></annotations>'
    )
    masks = render_masks(tmp_path)[1]
    assert len(masks) == 3
    for frame, label in ((1, 7), (2, 7), (3, 0)):
        key = (f"frame_{frame:06}", None) if has_frame_images else ("clip", frame)
        assert_array_equal(masks[key].mask.labels, label * create_box_mask(frame, 0, 5, 5))


def test_labelme_order_ignore_label_masks_and_previews(tmp_path):
    png = BytesIO()
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(png, "PNG")
    mask_shape = {"shape_type": "mask", "mask": base64.b64encode(png.getvalue()).decode()}
    writers.write_labelme(
        tmp_path,
        [
            {"label": "ulcer", "points": list_corners(*OUTER, 1), "group_id": 5},
            {"label": "__ignore__", "points": list_corners(*INNER, 1)},
            {"label": "Ulcer ", "points": [[50, 40], [52, 42]], "group_id": 5, **mask_shape},
            {"label": "ulcer", "points": [[0, 0], [60, 40]], "shape_type": "rectangle"},
        ],
    )
    (tmp_path / "labels.txt").write_text("__ignore__\n_background_\nzone\nulcer\n")
    write_image(tmp_path / "a_json" / "label_viz.png", create_noise_image())
    preview = write_image(tmp_path / "a_json" / "img.png", create_noise_image())
    annotation_set, masks = render_masks(tmp_path)
    expected = 5 * create_box_mask(*OUTER)
    expected[create_box_mask(*INNER)] = IGNORE_LABEL
    expected[40:43, 50:53] = 5 * np.eye(3)
    assert_array_equal(masks["a", None].mask.labels, expected)
    assert masks["a", None].mask.list_objects() == {5: 2}
    assert preview.resolve() in annotation_set.auxiliary_paths


def test_geojson_holes_and_colours(tmp_path):
    feature = writers.create_feature("Tumor", list_corners(*OUTER), list_corners(*INNER))
    feature["properties"]["classification"]["colorRGB"] = -3670016
    writers.write_geojson(tmp_path, [feature])
    annotation_set, masks = render_masks(tmp_path)
    expected = create_box_mask(*OUTER) & ~create_box_mask(*INNER)
    assert_array_equal(masks["a", None].mask.labels, expected)
    assert annotation_set.classes == (("Tumor", (200, 0, 0)),)


def test_geojson_on_a_slide_gives_the_regions_that_it_covers(tmp_path):
    write_slide(tmp_path / "slide.svs", np.full((2200, 4200, 3), 200, np.uint8))
    feature = writers.create_feature("gland", list_corners(2100, 2000, 20, 100))
    write_json(tmp_path / "slide.geojson", feature)
    first_image, second_image = find_annotations(tmp_path / "slide.svs").images
    assert (first_image.region, second_image.region) == (
        (2048, 0, 152, 2048),
        (2048, 2048, 152, 2048),
    )
    labels = np.hstack(
        [image.render_mask((152, 2048)).mask.labels for image in (first_image, second_image)]
    )
    assert labels.sum() == labels[52:72, 2000:2100].sum() == 2000


def test_label_studio_needs_one_annotation_per_task(tmp_path):
    path = writers.write_label_studio(tmp_path)
    tasks = json.loads(path.read_text())
    tasks[0]["annotations"] += [{"id": 8, "result": []}, {"result": [], "was_cancelled": True}]
    tasks[1]["annotations"] = []
    write_json(path, tasks)
    annotation_set = find_annotations(tmp_path)
    assert annotation_set.images == []
    assert "task 0 has 2 annotations" in annotation_set.errors[0]
    tasks[0]["annotations"][0]["ground_truth"] = True
    write_json(path, tasks)
    labels = render_masks(tmp_path)[1]["a", None].mask.labels
    assert_array_equal(labels, writers.create_object_labels())


def test_label_studio_brush_files_and_ellipses(tmp_path):
    ellipse = writers.create_label_studio_result(
        "ellipse", "cyst", x=50, y=50, radiusX=25, radiusY=25
    )
    writers.write_label_studio(tmp_path, [ellipse])
    brush = 255 * create_box_mask(*INNER).astype(np.uint8)
    write_image(tmp_path / "task-1-annotation-1-by-a@b.org-tag-flat-polyp-0.png", brush)
    annotation_set, masks = render_masks(tmp_path)
    assert [entry.name for entry in annotation_set.classes] == ["cyst", "flat-polyp"]
    assert masks["a", None].mask.labels.sum() == pytest.approx(np.pi * 16 * 12, rel=0.02)
    assert_array_equal(masks["b", None].mask.class_labels, 2 * (brush > 0))


@pytest.mark.parametrize(
    ("orientation", "position_mm", "transform"),
    [
        ([1, 0, 0, 0, 1, 0], (1.5, 1), lambda mask: mask[2:39, 3:50]),
        ([-1, 0, 0, 0, -1, 0], (31.5, 23.5), lambda mask: mask[::-1, ::-1]),
        ([0, 1, 0, -1, 0, 0], (31.5, 0), np.rot90),
    ],
)
def test_dicom_seg_is_placed_by_geometry(tmp_path, orientation, position_mm, transform):
    for z_mm in range(3):
        pixels = create_noise_image(z_mm, (HEIGHT, WIDTH))
        write_dicom(tmp_path / f"{z_mm}.dcm", pixels, **get_axial_geometry(z_mm))
    expected = {1: create_box_mask(5, 6, 7, 20), 2: create_box_mask(20, 9, 11, 3)}
    frames = [
        (1, transform(mask), {"PlanePositionSequence": [position]})
        for z_mm, mask in expected.items()
        for position in [create_dataset(ImagePositionPatient=[*position_mm, z_mm])]
    ]
    shared_groups = create_dataset(
        PlaneOrientationSequence=[create_dataset(ImageOrientationPatient=orientation)],
        PixelMeasuresSequence=[create_dataset(PixelSpacing=[0.5, 0.5])],
    )
    attributes = {
        "SharedFunctionalGroupsSequence": [shared_groups],
        "ReferencedSeriesSequence": [create_dataset(SeriesInstanceUID="1.2.826.2")],
    }
    writers.write_seg(tmp_path / "seg.dcm", ["liver"], frames, **attributes)
    masks = render_masks(tmp_path)[1]
    assert len(masks) == 2
    for z_mm, mask in expected.items():
        assert_array_equal(masks[str(z_mm), None].mask.labels, mask)
        assert not masks[str(z_mm), None].mask.has_instances

    shared_groups.PixelMeasuresSequence[0].PixelSpacing = [0.6, 0.6]
    writers.write_seg(tmp_path / "seg.dcm", ["liver"], frames, **attributes)
    assert "resample" in find_annotations(tmp_path).errors[0]


def test_dicom_seg_frames_of_a_cine_loop_and_its_colour(tmp_path):
    pixels = np.stack([create_noise_image(seed) for seed in range(3)])
    attributes = {"SOPInstanceUID": "2.25.5", "NumberOfFrames": 3, "PixelData": pixels.tobytes()}
    write_dicom(tmp_path / "loop.dcm", pixels[0], **attributes)
    reference = writers.create_source_reference("2.25.5", ReferencedFrameNumber=3)
    # sRGB red is L* 54.3, a* 80.8, b* 69.9 under D50.
    lab = [round(54.3 * 655.35), round(208.8 * 257), round(197.9 * 257)]
    segment = create_dataset(SegmentNumber=1, SegmentLabel="LV", RecommendedDisplayCIELabValue=lab)
    frames = [(1, create_box_mask(*INNER), reference)]
    writers.write_seg(tmp_path / "seg.dcm", [], frames, SegmentSequence=[segment])
    annotation_set, masks = render_masks(tmp_path)
    assert list(masks) == [("loop", 2)]
    assert annotation_set.classes[0].colour == pytest.approx((255, 0, 0), abs=6)


def test_label_studio_json_min_is_read_and_two_annotations_of_a_task_are_reported(tmp_path):
    path = writers.write_label_studio(tmp_path)
    results = json.loads(path.read_text())[0]["annotations"][0]["result"]
    size = {"original_height": HEIGHT, "original_width": WIDTH}
    regions = [result["value"] | size for result in results]
    records = [{"image": "/data/upload/1/a.png", "id": 1, "label": regions, "annotation_id": 4}]
    records += [{"image": "b.png", "id": 2, "annotation_id": number} for number in (5, 6)]
    write_json(path, records)
    annotation_set, masks = render_masks(tmp_path)
    assert list(masks) == [("a", None)]
    assert masks["a", None].mask.list_objects() == {1: 1, 2: 2, 3: 1}
    assert "task 2 has 2 annotations" in annotation_set.errors[0]
