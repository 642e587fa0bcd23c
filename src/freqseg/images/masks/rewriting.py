"""Write stored values to a file with the format, depth and header of an existing mask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_extension
from freqseg.images.formats import (
    MASK_METADATA_KEY,
    NIFTI_EXTENSIONS,
    PILLOW_EXTENSIONS,
    TIFF_EXTENSIONS,
)
from freqseg.images.geometry import invert_orientation
from freqseg.images.sources import open_reader

_SAVE_OPTIONS_BY_FORMAT: dict[str | None, dict[str, Any]] = {
    "JPEG": {"quality": 100, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
    "GIF": {"optimize": False},
}
_TIFF_ORIENTATION_TAG = 274


def write_with_template(
    output_path: Path,
    template_path: Path,
    values_by_frame: Mapping[int, np.ndarray],
    image_path: Path | None = None,
) -> None:
    """Write a copy of `template_path` with new frames, given as `read_values` returns them.

    With `image_path`, write a new mask for that image, with only the format of the template.
    """
    reader, extension = open_reader(template_path), get_image_extension(template_path)
    frame_count = len(values_by_frame) if image_path else reader.header.frames
    orientation = 1 if image_path else reader.header.orientation
    planes = (
        values_by_frame[frame] if frame in values_by_frame else reader.read_values(frame)
        for frame in range(frame_count)
    )
    stack = np.stack([invert_orientation(plane, orientation) for plane in planes])
    if extension in NIFTI_EXTENSIONS:
        _write_nifti(output_path, template_path, stack, image_path)
    elif extension in TIFF_EXTENSIONS and reader.header.kind != "slide":
        _write_tiff(output_path, template_path, stack, orientation, is_new=bool(image_path))
    elif extension in PILLOW_EXTENSIONS and frame_count == 1:
        _write_with_pillow(output_path, template_path, stack[0], orientation)
    else:
        raise FreqsegError(f"masks cannot be written to {extension or 'such'} files")


def _write_with_pillow(
    output_path: Path, template_path: Path, values: np.ndarray, orientation: int
) -> None:
    if values.ndim == 3 and values.dtype != np.uint8:
        raise FreqsegError("masks cannot be written to 16-bit colour PNG files")
    image = Image.fromarray(values)
    with Image.open(template_path) as template:
        file_format = template.format
        kept_keys: tuple[str, ...] = ("transparency", "dpi")
        options = {key: template.info[key] for key in kept_keys if key in template.info}
        if template.mode == "P":
            image.putpalette(template.getpalette() or [])
        if label_type := template.info.get(MASK_METADATA_KEY):
            options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
            chunks.add_text(MASK_METADATA_KEY, label_type)
    if orientation != 1:
        options["exif"] = exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
    image.save(output_path, file_format, **options, **_SAVE_OPTIONS_BY_FORMAT.get(file_format, {}))


def _write_tiff(
    output_path: Path, template_path: Path, stack: np.ndarray, orientation: int, is_new: bool
) -> None:
    import tifffile

    with tifffile.TiffFile(template_path) as template:
        page = template.series[0].keyframe
        options: dict[str, Any] = {
            "photometric": page.photometric,
            "compression": page.compression,
            "colormap": page.colormap,
            "extrasamples": page.extrasamples or None,
            "planarconfig": "contig" if stack.ndim == 4 else None,
        }
        if stack.dtype == bool and page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            stack = ~stack
        if is_new:
            label_type = (template.shaped_metadata or [{}])[0].get(MASK_METADATA_KEY)
            options["metadata"] = {MASK_METADATA_KEY: label_type} if label_type else {}
        else:
            # ImageJ and OME store the axes and calibration in the description, of one series.
            description = page.description.encode() if len(template.series) == 1 else None
            options |= {"description": description or None, "metadata": None}
            options |= {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
            if orientation != 1:
                options["extratags"] = [(_TIFF_ORIENTATION_TAG, "H", 1, orientation)]
    tifffile.imwrite(output_path, stack if len(stack) > 1 else stack[0], ome=False, **options)


def _write_nifti(
    output_path: Path, template_path: Path, stack: np.ndarray, image_path: Path | None
) -> None:
    import nibabel

    if image_path and get_image_extension(image_path) not in NIFTI_EXTENSIONS:
        raise FreqsegError("a new NIfTI mask needs a NIfTI image, for its geometry")
    template: Any = nibabel.load(template_path)
    reference: Any = nibabel.load(image_path) if image_path else template
    # With affine=None, the header keeps both its qform and its sform.
    volume = type(reference)(stack.T.reshape(reference.shape, order="F"), None, reference.header)
    volume.set_data_dtype(template.get_data_dtype())
    if image_path:
        description = template.header["descrip"].item()
        is_own_mask = description.startswith(MASK_METADATA_KEY.encode())
        volume.header["descrip"] = description if is_own_mask else b""
        volume.header["cal_min"] = volume.header["cal_max"] = 0
    nibabel.save(volume, output_path)
