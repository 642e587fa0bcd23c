import shutil

import cv2
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from support.directories import list_changed_paths, read_directory_contents
from support.images import create_blob, write_blobs
from support.studies import decide_case, write_random_image
from support.write_backs import (
    SHAPE,
    create_box_mask,
    find_case,
    import_dataset,
    read_pixels,
    save_correction,
)

from freqseg.datasets import pair_images
from freqseg.images import read_mask
from freqseg.study import (
    list_all_cases,
    load_current_mask,
)
from freqseg.writeback import roll_back, write_back


def save_palette_mask(path, labels):
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(path)


def draw_outline(labels):
    """Return a stroke, two pixels wide, that is centred on the boundary."""
    kernel = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return 255 * cv2.morphologyEx((labels > 0).astype(np.uint8), cv2.MORPH_GRADIENT, kernel)


def create_pillow_writer(convert):
    return lambda path, labels: Image.fromarray(convert(labels)).save(path)


COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]], np.uint8)


# The extension, the class count, the dataset's mask writer, and the import's `read_as`.
ENCODINGS = {
    "0/1": (".png", 1, create_pillow_writer(np.uint8), None),
    "one bit": (".png", 1, create_pillow_writer(np.bool_), None),
    "16 bits": (".png", 1, create_pillow_writer(lambda labels: np.uint16(labels) * 65535), None),
    "RGB": (
        ".BMP",
        1,
        create_pillow_writer(lambda labels: np.dstack([np.uint8(labels * 255)] * 3)),
        None,
    ),
    "alpha": (
        ".png",
        1,
        create_pillow_writer(lambda labels: np.dstack([np.uint8(labels * 255)] * 4)),
        None,
    ),
    "GIF": (".gif", 1, create_pillow_writer(lambda labels: np.uint8(labels * 255)), None),
    "inverted": (
        ".png",
        1,
        create_pillow_writer(lambda labels: np.uint8(255 - labels * 255)),
        "inverted",
    ),
    "outlines": (".png", 1, create_pillow_writer(draw_outline), "outlines"),
    "greys": (
        ".png",
        2,
        create_pillow_writer(lambda labels: np.uint8([0, 255, 128])[labels]),
        None,
    ),
    "colours": (".png", 2, create_pillow_writer(lambda labels: COLOURS[labels]), None),
    "palette": (".png", 2, save_palette_mask, None),
    "floats": (".tif", 2, lambda path, labels: tifffile.imwrite(path, np.float32(labels)), None),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_masks_are_written_in_the_dataset_encoding(tmp_path, encoding):
    extension, class_count, save_mask, read_as = ENCODINGS[encoding]
    dataset = tmp_path / "data"
    (dataset / "gt").mkdir(parents=True)
    for index in range(4):
        write_random_image(dataset / "images" / f"img_{index}.png", index, SHAPE)
    # The first lacks the last class, the second is empty, and the fourth has no mask at all.
    two_class_labels = create_blob(2)[1].astype(np.uint16)
    two_class_labels[60:, :20] = class_count * (class_count > 1)
    for index, labels in enumerate(
        [create_blob(0)[1].astype(np.uint16), create_box_mask(0), two_class_labels]
    ):
        save_mask(dataset / "gt" / f"mask_{index}{extension}", labels)
    if read_as:
        (dataset / "gt" / f"mask_1{extension}").unlink()
    study = import_dataset(tmp_path, dataset, read_as=read_as)
    for index in (0, 1, 3):
        save_correction(study, find_case(study, f"img_{index}"), create_box_mask(class_count))
    result = write_back(study, dataset)
    assert (len(result.changes), result.problems) == (3, [])
    save_mask(tmp_path / f"expected{extension}", create_box_mask(class_count))
    with Image.open(tmp_path / f"expected{extension}") as expected:
        for index in (0, 1, 3):
            with Image.open(dataset / "gt" / f"mask_{index}{extension}") as actual:
                assert (actual.format, actual.mode) == (expected.format, expected.mode)
                if encoding == "outlines":  # The stroke is widened to keep the corners.
                    assert not np.asarray(actual)[15:35, 25:45].any()
                    labels = read_mask(actual.filename, read_as=read_as).labels
                    assert np.array_equal(labels, create_box_mask())
                    continue
                assert np.array_equal(actual.convert("RGB"), expected.convert("RGB"))
                assert encoding == "GIF" or np.array_equal(actual, expected)


def test_erasing_leaves_no_fringe_and_keeps_ignored_pixels(tmp_path):
    blurred_dataset, ignore_dataset = (
        write_blobs(tmp_path / "soft", 1),
        write_blobs(tmp_path / "ignoring", 1),
    )
    Image.fromarray(cv2.GaussianBlur(np.uint8(create_box_mask(255)), (5, 5), 0)).save(
        blurred_dataset / "masks/case0.png"
    )
    labels = np.uint8(create_box_mask(2))
    labels[50:] = 255
    Image.fromarray(labels).save(ignore_dataset / "masks/case0.png")
    for dataset, read_as in ((blurred_dataset, None), (ignore_dataset, "ignore-255")):
        study = import_dataset(tmp_path / f"for-{dataset.name}", dataset, read_as=read_as)
        decide_case(study, list_all_cases(study)[0].id, "no lesion")
        write_back(study, dataset)
    assert not read_pixels(blurred_dataset / "masks/case0.png").any()
    assert np.array_equal(read_pixels(ignore_dataset / "masks/case0.png"), labels * (labels == 255))


def test_mask_of_unrotated_pixels_stays_unrotated(tmp_path):
    dataset = write_blobs(tmp_path / "data", 1)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(create_blob(0)[0]).save(dataset / "images" / "case0.png", exif=exif)
    study = import_dataset(tmp_path, dataset)
    save_correction(study, list_all_cases(study)[0], np.rot90(create_box_mask(), -1))
    write_back(study, dataset)
    assert np.array_equal(read_pixels(dataset / "masks" / "case0.png"), create_box_mask(255))


def test_one_frame_of_an_imagej_stack_is_replaced(tmp_path):
    (tmp_path / "data").mkdir()
    frames = np.stack([create_blob(seed)[0][..., 0] for seed in range(3)])
    masks = np.stack([np.uint8(create_blob(seed)[1]) * 255 for seed in range(3)])
    for name, stack in (("loop.tif", frames), ("loop_mask.tif", masks)):
        tifffile.imwrite(tmp_path / "data" / name, stack, imagej=True, metadata={"axes": "TYX"})
    study = import_dataset(tmp_path, tmp_path / "data")
    save_correction(study, list_all_cases(study)[1], create_box_mask())
    assert write_back(study, tmp_path / "data").problems == []
    masks[1] = create_box_mask(255)
    with tifffile.TiffFile(tmp_path / "data" / "loop_mask.tif") as file:
        assert file.series[0].axes == "TYX"
        assert np.array_equal(file.asarray(), masks)


def test_mask_that_the_encoding_cannot_hold_is_reported(tmp_path, dataset):
    for path in (dataset / "masks").iterdir():
        Image.fromarray(draw_outline(read_pixels(path))).save(path)
    study = import_dataset(tmp_path, dataset, read_as="outlines")
    ring = create_box_mask()
    ring[20:30, 30:40] = 0
    save_correction(study, find_case(study, "case0"), ring)
    study.save_settings(classes=["object", "other"])
    save_correction(study, find_case(study, "case1"), create_box_mask(2))
    old_contents = read_directory_contents(dataset)
    first, second = write_back(study, dataset).problems
    assert ("case0.png" in first, "holes" in first, "label 2" in second) == (True, True, True)
    assert read_directory_contents(dataset) == old_contents


def test_single_class_study_does_not_erase_other_classes(tmp_path, dataset):
    Image.fromarray(np.uint8(create_box_mask(2))).save(dataset / "masks" / "case0.png")
    study = import_dataset(tmp_path, dataset / "images")
    save_correction(study, find_case(study, "case0"), create_box_mask())
    assert "2 classes" in write_back(study, dataset).problems[0]


def read_stored_mask(path):
    """Return a mask's values and file format, read by an independent library."""
    if path.name.endswith(".nii.gz"):
        volume = nibabel.load(path)
        return np.asarray(volume.dataobj).T, volume.header.binaryblock
    with Image.open(path) as image:
        return np.array(image), (image.format, image.mode)


@pytest.mark.parametrize(
    "name", ["kvasir-seg", "hc18", "cvc-clinicdb", "glas", "ddti", "isic2017", "camus"]
)
def test_published_layouts_keep_their_encoding(public_data, tmp_path, name):
    dataset = shutil.copytree(public_data / "as-published" / name, tmp_path / name)
    for directory in (dataset, *dataset.rglob("*/")):
        directory.chmod(0o755)
    study, old_contents = (
        import_dataset(tmp_path, dataset, as_reference=True),
        read_directory_contents(dataset),
    )
    cases = list_all_cases(study)
    masks = {pair.image.resolve(): pair.mask for pair in pair_images(dataset)}
    expected = {}
    for case in [cases[0], *[case for case in cases if case.location.frame == 3]]:
        labels = load_current_mask(study, case).copy()
        labels[np.roll(labels, 9, axis=1) == 0] = 0
        labels[5:45, 5:45] = labels.max() + (name == "glas")
        expected[save_correction(study, case, labels).location] = labels
    decide_case(study, cases[1].id)
    old_masks = {location: read_stored_mask(masks[location.path]) for location in expected}
    result = write_back(study, dataset)
    assert (result.problems, result.unchanged_count) == ([], 1)
    written = [masks[location.path].relative_to(dataset).as_posix() for location in expected]
    assert list_changed_paths(old_contents, dataset) == sorted(written)
    for location, labels in expected.items():
        (old, old_file_format), (new, file_format) = (
            old_masks[location],
            read_stored_mask(masks[location.path]),
        )
        assert (file_format, new.dtype, new.shape) == (old_file_format, old.dtype, old.shape)
        if location.frame is not None:
            assert np.array_equal(np.delete(old, 3, 0), np.delete(new, 3, 0))
            new = new[3]
        new = new[..., 0] if new.ndim == 3 else new
        assert np.array_equal(new if name in ("glas", "camus") else new > 127, labels)
        assert np.array_equal(read_mask(masks[location.path], frame=location.frame).labels, labels)
    roll_back(study)
    assert read_directory_contents(dataset) == old_contents
