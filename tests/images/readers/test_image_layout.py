"""Every page, series, frame and channel of a file is read."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.image_files import create_noise, write_image

from freqseg import FreqsegError, probe, read_image
from freqseg.images import lazy_stack, read_source_pixels


def write_channels(path, channels):
    return write_image(path, channels, imagej=True, metadata={"axes": "CYX"})


def test_tiff_written_page_by_page_is_one_stack(tmp_path):
    pages = create_noise(5, 20, 30)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for page in pages:
            writer.write(page)
    assert np.array_equal(lazy_stack(tmp_path / "a.tif").compute(), pages)


def test_tiff_overview_series_does_not_replace_the_scan(tmp_path):
    scan = create_noise(192, 256, 3)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", ome=True) as writer:
        for name, step in (("overview", 8), ("scan", 1)):
            metadata = {"Name": name, "PhysicalSizeX": step, "PhysicalSizeY": step}
            writer.write(scan[::step, ::step], metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert np.array_equal(image.pixels, scan)
    assert image.spacing == (0.001, 0.001)


def test_tiff_with_unrelated_series_is_rejected(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", ome=True) as writer:
        writer.write(create_noise(60, 80), metadata={"Name": "well 1"})
        writer.write(create_noise(70, 80), metadata={"Name": "well 2"})
    with pytest.raises(FreqsegError, match="2 image series"):
        probe(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_animation_is_a_stack(tmp_path, name):
    first, *others = (Image.new("RGB", (8, 6), (level, 0, 0)) for level in (10, 90, 200))
    path = write_image(tmp_path / name, first, save_all=True, append_images=others, lossless=True)
    assert [read_image(path, frame).pixels[0, 0, 0] for frame in (2, 0, 1)] == [200, 10, 90]


@pytest.mark.parametrize("channel_count", [2, 4, 9])
def test_every_channel_is_visible_and_kept(tmp_path, channel_count):
    # Channel n is lit in row n only, and each is dimmer than the one before.
    channels = np.eye(channel_count, dtype=np.uint16)[:, :, None].repeat(5, axis=2)
    channels *= (60000 >> np.arange(channel_count)).astype(np.uint16)[:, None, None]
    path = write_channels(tmp_path / "a.tif", channels)
    assert read_image(path).pixels.max(axis=(1, 2)).min() > 50
    assert np.array_equal(read_source_pixels(path), np.moveaxis(channels, 0, 2))


def test_channels_and_window_select_the_view(tmp_path):
    channels = create_noise(5, 20, 30)
    path = write_channels(tmp_path / "a.tif", channels)
    assert np.array_equal(read_image(path, channels=[3]).pixels, channels[3])
    assert np.array_equal(
        read_image(path, channels=[4, 0, 2]).pixels, np.dstack(channels[[4, 0, 2]])
    )
    windowed = read_image(path, channels=[1], window=(100, 151)).pixels
    assert np.array_equal(windowed, np.clip(5 * (channels[1] - 100.0), 0, 255))
    with pytest.raises(FreqsegError, match=r"channels must be in \[0, 4\], got \[5\]"):
        read_image(path, channels=[5])
