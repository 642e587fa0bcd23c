import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.image_files import write_image

from freqseg import AmbiguousMask, read_mask
from freqseg.images.masks.outlines import draw_outlines, fill_outlines
from freqseg.metrics import compute_dice

RADII = np.hypot(*(np.indices((300, 300)) - 150.3))


def create_ring(radius, width):
    return (np.abs(RADII - radius) <= width / 2).astype(np.uint8)


def draw_ellipse(centre, thickness, axes=(110, 90), angle=20, end_angle=360):
    canvas = np.zeros((300, 400), np.uint8)
    return cv2.ellipse(canvas, centre, axes, angle, 0, end_angle, 255, thickness)


@pytest.mark.parametrize("value", [1, 255])
def test_thin_ring_is_ambiguous(tmp_path, value):
    path = write_image(tmp_path / "wall.png", create_ring(58, 4) * np.uint8(value))
    with pytest.raises(AmbiguousMask) as raised:
        read_mask(path)
    assert raised.value.choices == ("outlines", "binary")
    assert np.array_equal(read_mask(path, read_as="binary").labels, create_ring(58, 4))


@pytest.mark.parametrize("width", [1.2, 2, 2.7, 5])
def test_hc18_outline_is_filled_to_its_centre_line(tmp_path, width):
    path = write_image(tmp_path / "007_HC_Annotation.png", create_ring(120, width) * 255)
    assert np.sqrt(read_mask(path).labels.sum() / np.pi) == pytest.approx(120, abs=0.1)


def test_filled_copy_of_hc18_is_unchanged(tmp_path):
    path = write_image(tmp_path / "007_HC_Annotation.png", RADII < 90)
    assert np.array_equal(read_mask(path).labels, RADII < 90)


@pytest.mark.parametrize("centre", [(200, 150), (200, 225), (95, 75)])
@pytest.mark.parametrize("thickness", [1, 3])
def test_outline_that_leaves_the_image_is_filled(tmp_path, centre, thickness):
    mask = read_mask(
        write_image(tmp_path / "a.png", draw_ellipse(centre, thickness)), read_as="outlines"
    )
    assert compute_dice(mask.labels > 0, draw_ellipse(centre, -1) > 0) > 0.99
    assert mask.is_filled_outline


def test_outline_with_a_gap_is_ambiguous_and_can_be_filled(tmp_path):
    path = write_image(tmp_path / "a.png", draw_ellipse((200, 150), 2, (70, 70), end_angle=340))
    with pytest.raises(AmbiguousMask, match="outline"):
        read_mask(path)
    area = read_mask(path, read_as="outlines").labels.sum()
    assert area == pytest.approx(np.pi * 70**2, rel=0.01)


def test_lines_networks_and_thick_rings_are_not_outlines(tmp_path):
    line, corner, network = np.zeros((3, 200, 200), np.uint8)
    cv2.line(line, (0, 60), (199, 90), 255, 3)
    cv2.line(corner, (0, 120), (120, 0), 255, 3)
    network[20::40], network[:, 20::40] = 255, 255
    for values in (line, corner, network, create_ring(60, 12)):
        assert np.array_equal(read_mask(write_image(tmp_path / "a.png", values)).labels, values > 0)


@given(st.tuples(st.integers(20, 120), st.integers(20, 120)), st.integers(0, 180))
def test_drawn_outline_fills_to_the_same_shape(axes, angle):
    shape = draw_ellipse((200, 150), -1, axes, angle) > 0
    assert np.array_equal(fill_outlines(draw_outlines(shape, 1, close_at_border=False)), shape)
