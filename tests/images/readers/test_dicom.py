import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file
from support.image_files import write_dicom
from support.images import create_blob
from support.videos import create_numbered_frame, decode_frame_number, write_video

from freqseg import FreqsegError, frame_times, probe, read_image
from freqseg.images import read_default_windows, read_source_pixels

GREY = create_blob(0)[0][..., 0].copy()


def create_region(column_cm, row_cm, spatial_format=1, units=3):
    region = pydicom.Dataset()
    region.RegionSpatialFormat = spatial_format
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = units
    region.PhysicalDeltaX, region.PhysicalDeltaY = column_cm, row_cm
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = 95, 71
    return region


def create_region_attributes(*regions):
    return {"SequenceOfUltrasoundRegions": list(regions)}


def test_monochrome1_without_an_extension_is_inverted_and_grouped_by_patient(tmp_path):
    path = write_dicom(tmp_path / "IM1", 255 - GREY, "MONOCHROME1", PatientID="P7")
    assert np.array_equal(read_image(path).pixels, GREY)
    assert read_image(path).group == "P7"
    assert read_default_windows(path) == [(255, 0)]


def test_values_are_rescaled_and_windowed(tmp_path):
    stored = np.array([[0, 840, 1040, 1239, 3000]], np.uint16)
    rescale = {"RescaleSlope": 1, "RescaleIntercept": -1000}
    path = write_dicom(
        tmp_path / "a", stored, WindowCenter=[40, 9], WindowWidth=[400, 9], **rescale
    )
    assert read_image(path).pixels.tolist() == [[0, 0, 128, 255, 255]]
    assert read_source_pixels(path).tolist() == [[-1000, -160, 40, 239, 2000]]


@pytest.mark.parametrize(
    ("syntax", "encode_frame"),
    [
        (uid.JPEGLosslessSV1, lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEG2000Lossless,
            lambda pixels: imagecodecs.jpeg2k_encode(pixels, 0, codecformat="j2k"),
        ),
    ],
)
def test_compressed_cine_loop_is_decoded_by_frame(tmp_path, syntax, encode_frame):
    frames = np.stack([GREY, GREY[::-1], 255 - GREY])
    encoded = (syntax, [bytes(encode_frame(frame)) for frame in frames])
    path = write_dicom(tmp_path / "a.dcm", frames, encoded=encoded, FrameTime=20)
    assert all(np.array_equal(read_image(path, index).pixels, frames[index]) for index in (2, 0, 1))
    assert frame_times(path).tolist() == [0, 0.02, 0.04]
    with pytest.raises(FreqsegError, match="holds 3 frames"):
        read_image(path)


def test_lossless_colour_jpeg_equals_its_rle_copy():
    jpeg_path, rle_path = (get_testdata_file(f"SC_rgb_{name}.dcm") for name in ("jpeg_gdcm", "rle"))
    assert np.array_equal(read_image(jpeg_path).pixels, pydicom.dcmread(rle_path).pixel_array)


def test_embedded_h264_is_decoded_by_frame(tmp_path):
    frames = np.stack([create_numbered_frame(index) for index in range(15)])
    stream = write_video(io.BytesIO(), frames, format="mp4").getvalue()
    path = write_dicom(tmp_path / "a.dcm", frames, "RGB", (uid.MPEG4HP41, [stream]))
    assert [decode_frame_number(read_image(path, index).pixels) for index in (14, 3)] == [14, 3]


@pytest.mark.parametrize(
    ("attributes", "spacing", "source"),
    [
        ({"PixelSpacing": [0.2, 0.4]}, (0.2, 0.4), "pixel spacing"),
        (
            create_region_attributes(create_region(1, 1, 3, 4), create_region(0.01, -0.02)),
            (0.2, 0.1),
            "region",
        ),
        (
            create_region_attributes(create_region(0.01, 0.01), create_region(0.02, 0.02)),
            None,
            "different",
        ),
        (create_region_attributes(create_region(1, 1, units=0)), None, "centimetres"),
        ({"ImagerPixelSpacing": [0.1, 0.1]}, None, "detector"),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.1, 0.1]}, None, "detector"),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.09, 0.09]}, (0.09, 0.09), "pixel"),
        ({"Modality": "DX", "PixelSpacing": [0.1, 0.1]}, None, "detector"),
        (
            {"Modality": "DX", "PixelSpacing": [1, 1], "PixelSpacingCalibrationType": "FIDUCIAL"},
            (1, 1),
            "pixel",
        ),
        ({"PixelSpacing": [0, 0]}, None, "no calibration"),
    ],
)
def test_spacing_is_the_patients_or_none_with_a_reason(tmp_path, attributes, spacing, source):
    image = read_image(write_dicom(tmp_path / "a.dcm", GREY, **attributes))
    assert image.spacing == (spacing and pytest.approx(spacing))
    assert source in image.spacing_source


@pytest.mark.parametrize("keyword", ["PixelAspectRatio", "ImagerPixelSpacing", "PixelSpacing"])
def test_header_has_the_pixel_aspect_ratio_and_burned_in_flag(tmp_path, keyword):
    path = write_dicom(tmp_path / "a.dcm", GREY, BurnedInAnnotation="YES", **{keyword: [3, 4]})
    assert (probe(path).pixel_aspect_ratio, probe(path).has_burned_in_annotation) == (0.75, True)


def test_palette_example_is_looked_up_and_calibrated():
    path = get_testdata_file("examples_palette.dcm")
    dataset, image = pydicom.dcmread(path), read_image(path)
    green_table = np.frombuffer(dataset.GreenPaletteColorLookupTableData, "<u2") >> 8
    assert np.array_equal(image.pixels[..., 1], green_table[dataset.pixel_array])
    assert image.spacing == pytest.approx((0.2623, 0.2623), abs=1e-4)


def test_colour_examples_are_rgb_and_stale_calibration_is_dropped():
    path = get_testdata_file("examples_rgb_color.dcm")
    assert np.array_equal(read_image(path).pixels, pydicom.dcmread(path).pixel_array)
    image = read_image(get_testdata_file("examples_ybr_color.dcm"), 29)
    # Unconverted YBR would make the black border green.
    assert np.median(image.pixels, axis=(0, 1)).max() < 10
    assert image.spacing is None
    assert "outside the image" in image.spacing_source


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"Rows": 60000, "Columns": 60000}, "limit"),
        ({"NumberOfFrames": 10**8}, "limit"),
        ({"NumberOfFrames": 5000}, "more pixels than the file holds"),
    ],
)
def test_oversized_header_is_rejected(tmp_path, attributes, message):
    with pytest.raises(FreqsegError, match=message):
        probe(write_dicom(tmp_path / "a.dcm", GREY, **attributes))
