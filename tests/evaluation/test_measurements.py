import csv
import math

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.special import ellipe
from skimage.measure import label, regionprops

from freqseg.errors import FreqsegError
from freqseg.evaluation.measurements import MEASUREMENTS, measure, visible_field
from freqseg.images import IGNORE_LABEL

ROWS, COLUMNS = np.mgrid[:300, :400]


def get_rotated_coordinates(degrees, centre=(150.3, 200.2), spacing=(1, 1)):
    row_offsets, across = (ROWS - centre[0]) * spacing[0], (COLUMNS - centre[1]) * spacing[1]
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return row_offsets * cosine + across * sine, across * cosine - row_offsets * sine


def compute_ellipse_perimeter(major, minor):
    return 4 * major * ellipe(1 - (minor / major) ** 2)


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_registered_measurement_scales_with_its_unit_power(name):
    spec = MEASUREMENTS[name]
    mask = np.hypot(*get_rotated_coordinates(0)) < 40
    (in_pixels,), (in_mm,) = measure(mask), measure(mask, (0.25, 0.25))
    assert getattr(in_pixels, name) == in_pixels.values[name] == in_pixels.to_json()[name] > 0
    assert in_mm.values[name] == pytest.approx(in_pixels.values[name] * 0.25**spec.unit_power)
    suffixes = {0: ("", "%"), 1: ("_mm", " mm"), 2: ("_mm2", " mm²")}[spec.unit_power]
    assert spec.get_column_name("mm") == name + suffixes[0]
    assert spec.format_value(in_mm.values[name], "mm").endswith(suffixes[1])


@pytest.mark.parametrize("radius", [8, 12, 40, 120])
def test_disc_matches_analytic_values(radius):
    (disc,) = measure(np.hypot(*get_rotated_coordinates(0)) < radius)
    assert disc.unit == "px"
    assert disc.centre == pytest.approx((150.3, 200.2), abs=0.2)
    assert disc.perimeter == pytest.approx(2 * math.pi * radius, rel=0.01)
    assert disc.circumference == pytest.approx(2 * math.pi * radius, rel=0.01)
    assert disc.diameter == pytest.approx(2 * radius, abs=1)


@pytest.mark.parametrize("degrees", [0, 5, 22, 30, 45])
def test_square_matches_analytic_values_at_any_angle(degrees):
    (square,) = measure(np.maximum(*np.abs(get_rotated_coordinates(degrees))) < 75)
    assert square.perimeter == pytest.approx(600, rel=0.01)
    assert square.diameter == pytest.approx(150 * math.sqrt(2), rel=0.01)


def test_anisotropic_spacing_gives_millimetres():
    along, across = get_rotated_coordinates(30, spacing=(0.5, 0.2))
    (result,) = measure((along / 35) ** 2 + (across / 20) ** 2 < 1, (0.5, 0.2))
    assert result.unit == "mm"
    assert result.area == pytest.approx(math.pi * 35 * 20, rel=0.005)
    assert result.diameter == pytest.approx(70, rel=0.01)
    assert result.perimeter == pytest.approx(compute_ellipse_perimeter(35, 20), rel=0.01)
    assert result.circumference == pytest.approx(compute_ellipse_perimeter(35, 20), rel=0.002)


def test_circumference_covers_full_ellipse_when_truncated_by_border():
    along, across = get_rotated_coordinates(70, centre=(50, 90))
    (head,) = measure((along / 120) ** 2 + (across / 90) ** 2 < 1)
    assert head.cut_by_frame
    assert head.circumference == pytest.approx(compute_ellipse_perimeter(120, 90), rel=0.005)


@pytest.mark.parametrize("mask", [ROWS >= 0, ROWS < 100, (ROWS == 5) & (COLUMNS == 5)])
def test_circumference_is_none_when_underdetermined(mask):
    assert measure(mask)[0].circumference is None


def test_hole_reduces_area_not_perimeter_and_island_is_separate_object():
    radius = np.hypot(*get_rotated_coordinates(0))
    ring, island = measure((radius < 100) & ((radius > 60) | (radius < 20)), field_pixels=50_000)
    assert ring.share == pytest.approx(math.pi * (100**2 - 60**2) / 50_000, rel=0.005)
    assert ring.perimeter == pytest.approx(2 * math.pi * 100, rel=0.01)
    assert island.perimeter == pytest.approx(2 * math.pi * 20, rel=0.01)


@given(arrays(np.uint16, (14, 17), elements=st.sampled_from([0, 1, 300]), fill=st.nothing()))
def test_objects_match_scikit_image(labels):
    regions = regionprops(label(labels, connectivity=2))
    expected = [(labels[tuple(item.coords[0])], item.area, *item.centroid) for item in regions]
    result = measure(labels)
    actual = [(item.label, item.area, *item.centre) for item in result]
    assert sorted(np.round(actual, 6).tolist()) == sorted(np.round(expected, 6).tolist())
    assert all(item.perimeter > 0 and item.diameter >= 1 for item in result)


def test_ignored_pixels_are_not_an_object():
    labels = np.select([ROWS < 10, ROWS < 30], [IGNORE_LABEL, 2]).astype(np.uint16)
    assert [(item.label, item.area) for item in measure(labels)] == [(2, 20 * 400)]


@pytest.mark.parametrize("spacing", [(0, 1), (-1, 1), (1, math.nan)])
def test_invalid_spacing_raises(spacing):
    with pytest.raises(FreqsegError, match="positive"):
        measure(ROWS < 5, spacing)


def test_head_circumference_matches_hc18_values(public_data):
    errors = []
    with (public_data / "hc18" / "pixel_size_and_hc.csv").open() as file:
        for row in csv.DictReader(file):
            mask = np.asarray(Image.open(public_data / "hc18" / "masks" / f"{row['name']}.png"))
            head = measure(mask > 0, (float(row["pixel_size_mm"]),) * 2)[0]
            errors.append(abs(head.circumference - float(row["head_circumference_mm"])))
    assert len(errors) > 800
    assert np.mean(errors) < 0.5


@pytest.mark.parametrize("black", [0, 14])
@pytest.mark.parametrize("zoom", [1, 4])
def test_field_of_view_of_endoscope(black, zoom):
    field = (np.hypot(*get_rotated_coordinates(0)) < 160) & ~((ROWS > 200) & (COLUMNS < 150))
    pixels = np.random.default_rng(0).integers(black, black * 1.3 + 1, (300, 400, 3), np.uint8)
    pixels[field] = (190, 110, 90)
    pixels[np.hypot(*get_rotated_coordinates(0, centre=(110, 230))) < 50] = 0
    cv2.putText(pixels, "ID 42", (3, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    pixels, field = (item.repeat(zoom, 0).repeat(zoom, 1) for item in (pixels, field))
    result = visible_field(pixels)
    assert (result != field).mean() < 0.01
    assert not result[: 25 * zoom, : 50 * zoom].any()
    assert result[110 * zoom, 230 * zoom]


def test_field_of_view_of_ultrasound_fan():
    row_offsets, across = get_rotated_coordinates(0, centre=(0, 200))
    fan = (np.abs(across) < 0.8 * row_offsets) & (np.hypot(row_offsets, across) < 290)
    speckle = np.random.default_rng(0).rayleigh(40, fan.shape).clip(0, 255).astype(np.uint8)
    pixels = speckle * (fan & (np.hypot(*get_rotated_coordinates(0)) > 45))
    pixels[50:150, 5:10] = 255
    assert (visible_field(pixels) != fan).mean() < 0.015


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000, 3), (90, 120), (90, 120, 3)])
@pytest.mark.parametrize("value", [0, 20, 180])
def test_image_without_border_is_all_field_of_view(shape, value):
    field = visible_field(np.full(shape, value, np.uint8))
    assert field.shape == shape[:2]
    assert field.all()


@pytest.mark.parametrize("name", ["kvasir-seg", "cvc-clinicdb", "hc18", "ddti"])
def test_field_of_view_contains_public_lesions_and_excludes_border(public_data, name):
    lesion_coverages, field_fractions = [], []
    for path in sorted((public_data / name / "images").iterdir())[::30]:
        field = visible_field(np.asarray(Image.open(path)))
        mask = Image.open(next((public_data / name / "masks").glob(f"{path.stem}.*")))
        values = np.asarray(mask.convert("L"))
        lesion_coverages.append(field[values > values.max() / 2].mean())
        field_fractions.append(field.mean())
    assert np.mean(lesion_coverages) > 0.98
    assert np.mean(field_fractions) < 0.9
