"""Grey levels, colours, noise and legends."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support.image_files import create_bars, write_image
from support.images import create_blob

from freqseg import AmbiguousMask, FreqsegError, read_mask

BLOB = create_blob(0)[1]
WHITE_BLOB = BLOB.astype(np.uint8) * 255
THREE_CLASSES = np.zeros((72, 96), np.uint8)
THREE_CLASSES[8:30, 8:40], THREE_CLASSES[30:60, 8:40], THREE_CLASSES[16:50, 56:88] = 1, 2, 3
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
GREY_LEVELS = np.array([0, 255, 170, 85], np.uint8)


@pytest.mark.parametrize(
    ("name", "values", "conversion"),
    [
        ("a.png", BLOB.astype(np.uint8), ""),
        ("a.png", BLOB, "0/255"),
        ("a.png", WHITE_BLOB, "0/255"),
        ("a.png", np.dstack([WHITE_BLOB] * 3), "0/255"),
        ("a.png", BLOB.astype(np.uint16) * 65535, "0/255"),
        ("a.png", WHITE_BLOB // 2, "127 as label 1"),
        ("a.png", Image.fromarray(WHITE_BLOB).convert("RGB").quantize(2), "0/255"),
        ("a.png", np.dstack([0 * WHITE_BLOB] * 3 + [WHITE_BLOB]), "transparent"),
        ("a.png", COLOURS[BLOB.astype(int)], "#ff0000 as label 1"),
        ("a.png", np.where(BLOB[..., None], COLOURS[1], 255), "white as background"),
        ("a.jpg", WHITE_BLOB, "JPEG noise"),
        ("a.tif", np.where(BLOB, 0.9, 0.2).astype(np.float32), "thresholded at 0.5"),
        ("a.tif", np.where(BLOB, 1, np.nan).astype(np.float32), "not numbers"),
    ],
)
def test_one_class_is_read_in_any_encoding(tmp_path, name, values, conversion):
    mask = read_mask(write_image(tmp_path / name, values), BLOB.shape)
    assert mask.labels.dtype == np.uint16
    assert np.array_equal(mask.labels, BLOB)
    assert conversion in mask.conversion
    assert bool(conversion) == bool(mask.conversion)


@pytest.mark.parametrize("sigma", [0.4, 1, 3])
def test_grey_edges_are_thresholded_halfway(tmp_path, sigma):
    blurred = cv2.GaussianBlur(WHITE_BLOB, (0, 0), sigma)
    mask = read_mask(write_image(tmp_path / "a.png", blurred))
    assert np.array_equal(mask.labels, blurred > 127)
    assert "grey edges" in mask.conversion
    assert mask.is_black_and_white


def test_jpeg_noise_in_a_png_is_removed(tmp_path):
    with Image.open(write_image(tmp_path / "first" / "a.jpg", WHITE_BLOB, quality=60)) as image:
        noisy = np.asarray(image)
    assert np.array_equal(read_mask(write_image(tmp_path / "a.png", noisy)).labels, noisy > 127)


@pytest.mark.parametrize("lookup", [COLOURS, GREY_LEVELS])
@pytest.mark.parametrize("extension", ["png", "jpg"])
@pytest.mark.parametrize(
    "names", [["val", "val", "train", "train", "test"], ["p1", "p2", "p3", "p4", "p5"]]
)
def test_class_keeps_its_label_in_files_without_the_others(tmp_path, lookup, extension, names):
    expected = {}
    for index, classes in enumerate([[3], [1], [2, 3], [1, 2], [2]]):
        labels = THREE_CLASSES * np.isin(THREE_CLASSES, classes)
        path = tmp_path / names[index] / "masks" / f"{index}.{extension}"
        expected[write_image(path, lookup[labels], quality=90)] = labels
    for path, labels in expected.items():
        assert (read_mask(path).labels != labels).mean() <= (0.002 if extension == "jpg" else 0)


def test_known_legend_keeps_its_labels_and_is_extended(tmp_path):
    first = read_mask(write_image(tmp_path / "january" / "a.png", create_bars(128, 0)))
    path = write_image(tmp_path / "february" / "b.png", create_bars(255, 128, 60))
    second = read_mask(path, known_legend=first.legend)
    assert np.array_equal(second.labels, create_bars(2, 1, 3))
    assert second.legend == {"#808080": 1, "#ffffff": 2, "#3c3c3c": 3}


def test_colours_without_black_or_white_are_numbered_over_the_set_on_request(tmp_path):
    lookup = np.array([(9, 9, 90), (200, 0, 0), (0, 200, 0)], np.uint8)
    write_image(tmp_path / "a.png", lookup[create_bars(1, 2)])
    path = write_image(tmp_path / "b.png", lookup[create_bars(0, 2)])
    with pytest.raises(AmbiguousMask, match="may be the background"):
        read_mask(path)
    assert np.array_equal(read_mask(path, read_as="labels").labels, create_bars(0, 2))


def test_blended_colour_edges_create_no_classes(tmp_path):
    blurred = cv2.GaussianBlur(COLOURS[THREE_CLASSES], (3, 3), 0.6)
    assert np.array_equal(read_mask(write_image(tmp_path / "a.png", blurred)).labels, THREE_CLASSES)


def test_palette_indices_are_labels_however_far_apart(tmp_path):
    palette = np.zeros((256, 3), np.uint8)
    palette[[1, 20, 40]] = COLOURS[1:]
    for indices in (create_bars(20, 1), create_bars(40, 20)):
        path = write_image(tmp_path / "a.png", indices, palette)
        assert np.array_equal(read_mask(path).labels, indices)


@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_legend_numbers_colours_and_must_list_them_all(tmp_path, extension):
    path = write_image(tmp_path / f"a.{extension}", COLOURS[THREE_CLASSES], quality=95)
    legend = {"#ff0000": 3, "#00ff00": 2, "#0000ff": 1}
    assert (read_mask(path, legend=legend).labels == (4 - THREE_CLASSES) % 4).mean() > 0.998
    with pytest.raises(FreqsegError, match="no row for #0"):
        read_mask(path, legend={"red": 1})


def test_legend_file_gives_labels_names_and_an_ignore_value(tmp_path):
    path = write_image(tmp_path / "masks" / "a.png", create_bars(1, 2, 255))
    text = "value;label;name\n1;2;wall\n2;1;cavity\n255;ignore\n"
    (tmp_path / "mask-legend.csv").write_text(text)
    mask = read_mask(path)
    assert np.array_equal(mask.labels, create_bars(2, 1, 0))
    assert np.array_equal(mask.ignored, create_bars(0, 0, 1))
    assert mask.class_names == ("cavity", "wall")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1\n1,2\n", "line 2 gives 1 a second"),
        ("read as,x\n", "line 1 must"),
        ("a,b\n", "no row"),
    ],
)
def test_invalid_legend_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "mask-legend.csv").write_text(text)
    with pytest.raises(FreqsegError, match=rf"mask-legend\.csv: {message}"):
        read_mask(write_image(tmp_path / "a.png", create_bars(1)))


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_photograph_is_rejected(tmp_path, name, mode):
    with pytest.raises(FreqsegError, match=name):
        read_mask(write_image(tmp_path / name, Image.fromarray(create_blob(0)[0]).convert(mode)))


def test_mask_of_another_size_is_rejected(tmp_path):
    with pytest.raises(
        FreqsegError, match=r"a\.png: the mask is 96 x 72 pixels, its image 72 x 96"
    ):
        read_mask(write_image(tmp_path / "a.png", WHITE_BLOB), (96, 72))
