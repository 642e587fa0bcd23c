import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from pycocotools import mask as coco_mask
from skimage.measure import points_in_poly

from freqseg.datasets.annotations.coco import CocoPolygons
from freqseg.datasets.annotations.geometry import Polygon
from freqseg.datasets.annotations.run_lengths import (
    CocoRunLengths,
    CvatRunLengths,
    LabelStudioRunLengths,
)

MASKS = arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40)))
SEEDS = st.integers(0, 2**32)


def draw_geometry(geometry, height, width, top=0, left=0):
    window = (top, left, height, width)
    patch = geometry.create_patch(window).clip_to(window)
    mask = np.zeros((height, width), bool)
    mask[patch.top :, patch.left :][: patch.mask.shape[0], : patch.mask.shape[1]] = patch.mask
    return mask


def count_runs(values):
    edges = np.flatnonzero(np.diff(values, prepend=False))
    return np.diff([0, *edges, len(values)]).tolist()


@given(SEEDS, st.integers(0, 20), st.integers(0, 20))
def test_polygon_covers_the_pixel_centres_inside_it(seed, top, left):
    ring = np.random.default_rng(seed).uniform(-10, 60, (7, 2))
    rows, columns = np.indices((30, 40)).reshape(2, -1) + 0.5
    expected = points_in_poly(np.column_stack([columns + left, rows + top]), ring)
    assert_array_equal(draw_geometry(Polygon([ring]), 30, 40, top, left).ravel(), expected)


def test_rotated_ellipse_has_its_area_and_direction():
    mask = draw_geometry(Polygon.from_ellipse((50, 50), (40, 10), 45), 100, 100)
    assert mask.sum() == pytest.approx(np.pi * 400, rel=0.01)
    assert mask[72, 72]
    assert not mask[28, 72]


@given(SEEDS)
def test_coco_polygons_equal_pycocotools(seed):
    generator = np.random.default_rng(seed)
    points = generator.integers(-20, 90, 2)[:, None] + generator.uniform(0, 40, (2, 10))
    polygons = points.round(1).tolist()  # Tenths are ties in pycocotools' rounding.
    expected = coco_mask.merge(coco_mask.frPyObjects(polygons, 70, 90))
    actual = coco_mask.encode(np.asfortranarray(draw_geometry(CocoPolygons(polygons), 70, 90)))
    assert coco_mask.area(coco_mask.merge([actual, expected], intersect=True)) == (
        coco_mask.area(coco_mask.merge([actual, expected]))
    )


@given(MASKS)
def test_run_lengths_decode_exactly(mask):
    compressed_counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    for geometry in (
        CocoRunLengths(compressed_counts, mask.shape),
        CocoRunLengths(count_runs(mask.T.ravel()), mask.shape),
        CvatRunLengths(", ".join(map(str, count_runs(mask.ravel()))), (0, 0, *mask.shape)),
    ):
        assert_array_equal(draw_geometry(geometry, *mask.shape), mask)


@given(MASKS)
def test_label_studio_run_lengths_decode_exactly(mask):
    bits = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for index, value in enumerate(255 * mask.ravel()):
        # Alternately a repeated run and a literal run, of the 4 channels of one pixel.
        bits += f"100{3:03b}{value:08b}" if index % 2 else f"001{3:04b}" + f"{value:08b}" * 4
    data = np.packbits(np.array(list(bits), int)).tobytes()
    assert_array_equal(draw_geometry(LabelStudioRunLengths(data), *mask.shape), mask)


@given(st.text("0123456789:;<=>?@PQR`ano", max_size=12), st.binary(max_size=24))
def test_arbitrary_run_lengths_are_rejected_with_value_errors(text, data):
    header = (4 * 1009 * 997).to_bytes(4)
    for geometry in (CocoRunLengths(text, (1009, 997)), LabelStudioRunLengths(header + data)):
        with pytest.raises(ValueError, match="RLE"):
            geometry.create_patch((0, 0, 1009, 997))


@pytest.mark.parametrize(
    "ring", [[0, 0, 5, np.nan, 5, 5], [0, 0, 1e12, 0, 5, 5], [0, 0, 0, 1e6] * 20, [0, 0, 5]]
)
@pytest.mark.parametrize("geometry_type", [Polygon, CocoPolygons])
def test_invalid_or_oversized_outline_is_rejected(geometry_type, ring):
    with pytest.raises(ValueError, match=r"finite|longer than|pairs"):
        geometry_type([ring]).create_patch((0, 0, 10, 10))
