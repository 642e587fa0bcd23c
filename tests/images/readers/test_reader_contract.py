"""Every registered reader gives consistent headers, source pixels, views, regions and errors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import SimpleITK
from support.image_files import (
    write_dicom,
    write_dicom_series,
    write_image,
    write_nifti,
)
from support.images import create_blob
from support.videos import write_video

from freqseg import FreqsegError, probe, read_image, save_mask
from freqseg.images import (
    IMAGE_EXTENSIONS,
    lazy_stack,
    open_reader,
    read_default_windows,
    read_source_pixels,
    render_channels,
)
from freqseg.images.sources import READERS

RGB = create_blob(0, (48, 64))[0]
FRAMES = np.moveaxis(RGB, 2, 0).astype(np.uint16) * 16


def write_zarr(directory):
    save_mask(directory / "a.ome.zarr", FRAMES)
    return directory / "a.ome.zarr", FRAMES


def write_channel_files(directory):
    paths = [write_image(directory / f"imagesTr/a_000{n}.png", FRAMES[n]) for n in range(2)]
    return paths[0], [np.dstack(FRAMES[:2])]


def write_nrrd(directory):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(FRAMES, isVector=False), directory / "a.nrrd")
    return directory / "a.nrrd", FRAMES


def write_scanner_slide(directory):
    """OpenSlide identifies formats by content, and reads any tiled TIFF."""
    path = write_image(directory / "a.tif", RGB, tile=(16, 16), compression="zlib")
    return path.rename(directory / "a.scn"), [RGB]


SAMPLE_WRITERS = {
    "OmeZarrReader": write_zarr,
    "DicomSeriesReader": lambda root: (write_dicom_series(root / "a", FRAMES)[0].parent, FRAMES),
    "ChannelFilesReader": write_channel_files,
    "DicomReader": lambda root: (write_dicom(root / "a.dcm", FRAMES), FRAMES),
    "OpenSlideReader": write_scanner_slide,
    "TiffReader": lambda root: (write_image(root / "a.tif", FRAMES, photometric=1), FRAMES),
    "NiftiReader": lambda root: (write_nifti(root / "a.nii.gz", FRAMES), FRAMES),
    "ItkReader": write_nrrd,
    "VideoReader": lambda root: (write_video(root / "a.mp4", [RGB] * 3), [RGB] * 3),
    "PillowReader": lambda root: (write_image(root / "a.png", RGB), [RGB]),
}


@pytest.fixture(params=READERS, ids=lambda spec: spec.import_path)
def sample(request, tmp_path):
    """The path of a file for one reader, and its source frames."""
    reader_class = request.param.load_class()
    path, frames = SAMPLE_WRITERS[reader_class.__name__](tmp_path)
    assert type(open_reader(path)) is reader_class
    return path, np.array(frames)


def test_source_pixels_keep_depth_and_match_the_header(sample):
    path, frames = sample
    header = probe(path)
    assert (header.frames, *header.shape) == frames.shape[:3]
    assert header.channel_count == np.atleast_3d(frames[0]).shape[2]
    assert header.is_8bit == (frames.dtype == np.uint8)
    with ThreadPoolExecutor(3) as pool:
        actual = np.array(list(pool.map(lambda n: read_source_pixels(path, n), range(len(frames)))))
    assert actual.dtype == frames.dtype
    assert np.abs(actual - frames.astype(int)).mean() <= (12 if path.suffix == ".mp4" else 0)
    assert np.array_equal(lazy_stack(path, source_depth=True).compute(), actual)


def test_view_is_the_windowed_source_and_regions_crop_it(sample):
    path, frames = sample
    frame = len(frames) - 1
    view = read_image(path, frame).pixels
    assert (view.dtype, view.shape[2:]) == (np.uint8, (3,) * probe(path).is_colour)
    windows = read_default_windows(path, frame)
    assert np.array_equal(view, render_channels(read_source_pixels(path, frame), windows))
    assert np.array_equal(read_image(path, frame, (-3, 50, 13, 99)).pixels, view[:10, 50:])
    with pytest.raises(FreqsegError, match="has no frame"):
        read_image(path, len(frames))


@pytest.mark.parametrize("extension", sorted(IMAGE_EXTENSIONS))
def test_invalid_file_gives_a_one_line_error_with_its_name(tmp_path, extension):
    path = tmp_path / f"a{extension}"
    for contents in (b"", b"just some words\n" * 40):
        path.write_bytes(contents)
        with pytest.raises(FreqsegError, match=rf"^[^\n]*a{extension}: [^\n]*$"):
            read_image(path)


def test_unsupported_format_is_not_reported_as_damaged(tmp_path):
    (tmp_path / "a.nd2").write_bytes(bytes(range(256)))
    with pytest.raises(FreqsegError, match=r"a\.nd2: unsupported file format \.nd2$"):
        probe(tmp_path / "a.nd2")
