"""Pyramids and slides are imported with their mask images."""

import numpy as np
import pytest
import tifffile
from support.annotation_sets import import_into_new_study, write_image

import freqseg
from freqseg.study import ImageLocation, add_cases, list_all_cases


@pytest.fixture
def slide_labels(tmp_path):
    """Writes a slide that is too wide for one case, with an object in two of its five cells."""
    labels = np.zeros((64, 8300), np.uint16)
    labels[10:20, 100:130], labels[30:40, 8200:8250] = 7, 900
    (tmp_path / "data").mkdir()
    for name, values in (("a.tif", np.full(labels.shape, 90, np.uint8)), ("a_mask.tif", labels)):
        with tifffile.TiffWriter(tmp_path / "data" / name) as file:
            file.write(values, tile=(64, 256), subifds=1, compression="zlib")
            file.write(values[::2, ::2], tile=(64, 256), subfiletype=1, compression="zlib")
    return labels


def test_exported_ome_zarr_pyramid_is_imported_as_one_case(tmp_path):
    labels = np.zeros((40, 2500), np.uint8)
    labels[10:30, 2000:2400] = 1
    write_image(tmp_path / "data" / "a.png", 100 + 50 * labels)
    write_image(tmp_path / "data" / "a_mask.png", 255 * labels)
    study, _ = import_into_new_study(tmp_path / "first", tmp_path / "data", as_reference=True)
    freqseg.export_study(study, tmp_path / "export", "ome-zarr")
    assert freqseg.probe(next((tmp_path / "export").glob("*/a.ome.zarr"))).kind == "slide"
    _, [mask] = import_into_new_study(tmp_path / "second", tmp_path / "export")
    np.testing.assert_array_equal(mask, labels)


def test_slide_gets_a_case_for_each_cell_with_a_label(tmp_path, slide_labels):
    study, masks = import_into_new_study(tmp_path / "study", tmp_path / "data", read_as="instances")
    regions = [case.location.region for case in list_all_cases(study)]
    assert regions == [(0, 0, 64, 2048), (0, 8192, 64, 108)]
    np.testing.assert_array_equal(masks[0] > 0, slide_labels[:, :2048] > 0)
    np.testing.assert_array_equal(masks[1] > 0, slide_labels[:, 8192:] > 0)


@pytest.mark.usefixtures("slide_labels")
def test_meaning_of_a_slide_mask_is_not_guessed(tmp_path):
    study = freqseg.open_study(tmp_path / "study", create=True)
    result = freqseg.import_images(study, tmp_path / "data")
    assert result.mask_count == 0
    assert "choose binary or labels or instances" in result.errors[0]


@pytest.mark.usefixtures("slide_labels")
def test_cell_that_overlaps_an_existing_region_is_reported(tmp_path):
    study = freqseg.open_study(tmp_path / "study", create=True)
    add_cases(study, [ImageLocation(tmp_path / "data" / "a.tif", None, (0, 2000, 64, 100))])
    result = freqseg.import_images(study, tmp_path / "data", read_as="binary")
    assert result.mask_count == 1
    assert "(0, 0, 64, 2048) overlaps" in result.errors[0]
