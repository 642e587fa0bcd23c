import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from support.image_files import create_exif, write_image
from support.images import create_blob

from freqseg import FreqsegError, probe, read_image

RGB = create_blob(0)[0]
GREY = RGB[..., 0].copy()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "avif"])
def test_exif_orientation_matches_pillow(tmp_path, orientation, extension):
    path = write_image(tmp_path / f"a.{extension}", RGB, exif=create_exif(orientation), speed=10)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(read_image(path).pixels, expected)
    assert probe(path).shape == expected.shape[:2]


def test_tiff_orientation_rotates_pixels_and_spacing(tmp_path):
    options = {"resolution": (1e4, 2e4), "resolutionunit": "CENTIMETER"}
    path = write_image(tmp_path / "a.tif", RGB, extratags=[(274, "H", 1, 6, True)], **options)
    image = read_image(path)
    assert np.array_equal(image.pixels, np.rot90(RGB, -1))
    assert image.spacing == pytest.approx((0.001, 0.0005))


@pytest.mark.parametrize(
    ("mode", "extension"),
    [
        *((mode, "png") for mode in ("1", "L", "LA", "P", "RGBA")),
        *((mode, "tif") for mode in ("1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr")),
        *(("CMYK", "jpg"), ("P", "bmp"), ("RGBA", "webp")),
    ],
)
def test_every_mode_gives_its_8bit_equivalent(tmp_path, mode, extension):
    compression = "tiff_lzw" if extension == "tif" else 0
    source = Image.fromarray(RGB).convert(mode)
    path = write_image(tmp_path / f"a.{extension}", source, compression=compression)
    with Image.open(path) as image:
        expected = np.asarray(image.convert("L" if mode in ("1", "L", "LA") else "RGB"))
    pixels = read_image(path).pixels
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).max() <= 2


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (RGB.astype(np.uint16) * 257, {"photometric": "rgb"}, RGB),
        (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (RGB, {"photometric": "minisblack", "planarconfig": "contig"}, RGB),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (np.where(GREY < 30, np.nan, GREY / 255).astype("f4"), {}, GREY * (GREY >= 30)),
    ],
)
def test_tiff_sample_layouts_give_the_same_pixels(tmp_path, stored, options, expected):
    path = write_image(tmp_path / "a.tif", stored, **options)
    assert np.array_equal(read_image(path).pixels, expected)


@pytest.mark.parametrize(("name", "file_format"), [("é 图.JPG", "PNG"), ("a.png", "TIFF")])
def test_misnamed_16bit_file_is_read_by_content(tmp_path, name, file_format):
    path = write_image(tmp_path / name, GREY.astype(np.uint16) * 257, format=file_format)
    assert np.array_equal(read_image(path).pixels, GREY)


def test_print_resolution_is_not_a_calibration(tmp_path):
    header = probe(write_image(tmp_path / "a.tif", RGB, resolution=(300, 300), resolutionunit=2))
    assert header.spacing is None
    assert "no calibration" in header.spacing_source


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "bmp", "webp"])
def test_truncated_file_gives_a_one_line_error(tmp_path, extension):
    path = write_image(tmp_path / f"cut.{extension}", Image.fromarray(RGB))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FreqsegError, match=rf"^[^\n]*cut\.{extension}: [^\n]*$"):
        read_image(path)


@pytest.mark.parametrize("side", [15_000, 100_000])
def test_png_header_over_the_limit_is_rejected(tmp_path, side):
    path = write_image(tmp_path / "a.png", GREY)
    contents = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + contents[24:29]
    path.write_bytes(contents[:12] + header + struct.pack(">I", zlib.crc32(header)) + contents[33:])
    with pytest.raises(FreqsegError, match="limit of 200 megapixels"):
        probe(path)


@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_tiff_header_over_the_limit_is_rejected(tmp_path, tile):
    path = write_image(tmp_path / "a.tif", GREY, tile=tile, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(2_000_000)
    with pytest.raises(FreqsegError, match=r"limit|truncated"):
        probe(path)


def test_reading_png_files_imports_no_other_codec(tmp_path):
    write_image(tmp_path / "a.png", RGB)
    write_image(tmp_path / "a_mask.png", GREY > 120)
    code = (
        "import pathlib, sys, freqseg\n"
        "(pair,) = freqseg.pair_images(pathlib.Path(sys.argv[1]))\n"
        "freqseg.read_image(pair.image), freqseg.read_mask(pair.mask, image=pair.image)\n"
        "slow = {'torch', 'av', 'pydicom', 'nibabel', 'dask', 'zarr', 'SimpleITK', 'openslide'}\n"
        "print(*sys.modules.keys() & slow)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == ""
