"""Write small image and mask files in each format."""

import nibabel
import numpy as np
import pydicom
import tifffile
from PIL import Image


def create_noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def create_bars(*values):
    """Return one 8 x 8 square per value, in a row, separated by background."""
    return np.kron([values], np.pad(np.ones((8, 8), int), 2)).astype(np.uint8)


def create_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def write_image(path, values, palette=None, **options):
    """Write an array or a Pillow image, with tifffile for an array in a .tif."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif" and isinstance(values, np.ndarray):
        tifffile.imwrite(path, values, **options)
        return path
    image = values if isinstance(values, Image.Image) else Image.fromarray(values)
    if palette is not None:
        image.putpalette(np.asarray(palette, np.uint8).tobytes())
    image.save(path, **options)
    return path


def write_nifti(path, frames, affine=None):
    """Write `frames`, whose last two axes are (row, column)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(frames.T, np.eye(4) if affine is None else affine), path)
    return path


def write_dicom(path, values, photometric="MONOCHROME2", encoded=None, **attributes):
    """`encoded` is a transfer syntax and the compressed frames that replace `values`."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(values, photometric, 8 * values.itemsize)
    if "PixelPaddingValue" in attributes:
        dataset.add_new("PixelPaddingValue", "SS", attributes.pop("PixelPaddingValue"))
    dataset.update(attributes)
    if encoded:
        dataset.file_meta.TransferSyntaxUID, frames = encoded
        dataset.PixelData = pydicom.encaps.encapsulate(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


SERIES_AFFINE = np.array([[-0.5, 0, 0, -10], [0, -2, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
"""The NIfTI affine of `write_dicom_series`."""


def write_dicom_series(directory, slices, series_uid="1.2.3"):
    """Write axial `slices` under names in reverse order. Return the paths in slice order."""
    return [
        write_dicom(
            directory / f"{series_uid}-{len(slices) - index}.dcm",
            values,
            SeriesInstanceUID=series_uid,
            PixelSpacing=[2, 0.5],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            ImagePositionPatient=[10, 20, 30 + 3 * index],
        )
        for index, values in enumerate(slices)
    ]


def create_empty_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
