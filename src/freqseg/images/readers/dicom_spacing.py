"""The pixel spacing and aspect ratio of a DICOM dataset."""

from typing import TYPE_CHECKING, Any

import numpy as np

from freqseg.images.readers.base import NO_SPACING, Spacing, create_spacing

if TYPE_CHECKING:
    from pydicom import Dataset

_REGION_FORMAT_2D = 1
_UNIT_CENTIMETRES = 3
# Scanners count region bounds from 0 or from 1, and some exceed the image by a few pixels.
_REGION_BOUNDS_TOLERANCE = 0.02
_DETECTOR_SPACING_KEYWORDS = ("ImagerPixelSpacing", "NominalScannedPixelSpacing")
_PROJECTION_MODALITIES = ("CR", "DX", "MG", "XA", "RF", "PX", "IO")
_DETECTOR_SPACING_ONLY = "its spacing is that of the detector or film, not of the patient"


def read_dicom_spacing(dataset: Dataset) -> tuple[Spacing | None, str]:
    """Return the spacing in the patient and its source, or None and the reason."""
    if regions := dataset.get("SequenceOfUltrasoundRegions"):
        calibrated_regions = list(filter(_get_region_spacing, regions))
        if calibrated_regions or not dataset.get("PixelSpacing"):
            return _read_ultrasound_spacing(calibrated_regions, dataset)
    frames = range(len(dataset.get("PerFrameFunctionalGroupsSequence") or [0]))
    measures = [get_functional_group(dataset, "PixelMeasuresSequence", frame) for frame in frames]
    spacings = {parse_spacing(measure.get("PixelSpacing")) for measure in measures}
    if len(spacings) > 1:
        return None, "its frames have different pixel spacings"
    spacing, detector_spacings = spacings.pop(), _list_detector_spacings(dataset)
    if spacing is None:
        return None, _DETECTOR_SPACING_ONLY if detector_spacings else NO_SPACING
    # PS3.3 10.7.1.1: a projection is calibrated if it says so or if the two spacings differ.
    if not dataset.get("PixelSpacingCalibrationType"):
        if any(
            np.allclose(spacing, detector_spacing, rtol=1e-4)
            for detector_spacing in detector_spacings
        ):
            return None, _DETECTOR_SPACING_ONLY
        if not detector_spacings and dataset.get("Modality") in _PROJECTION_MODALITIES:
            return None, "its spacing may be that of the detector; no calibration type is given"
    return spacing, "DICOM's pixel spacing"


def read_dicom_aspect_ratio(dataset: Dataset) -> float:
    """Return a pixel's height divided by its width, for a dataset without patient spacing."""
    keywords = ("PixelAspectRatio", *_DETECTOR_SPACING_KEYWORDS, "PixelSpacing")
    sizes = filter(None, (parse_spacing(dataset.get(keyword)) for keyword in keywords))
    height, width = next(sizes, (1, 1))
    return height / width


def get_functional_group(dataset: Dataset, keyword: str, frame: int) -> Dataset:
    """Return the item of the functional group `keyword` for `frame`; `dataset` if it has none."""
    frame_groups = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*frame_groups, *(dataset.get("SharedFunctionalGroupsSequence") or ())):
        if groups.get(keyword):
            return groups.get(keyword)[0]
    return dataset


def parse_spacing(value: Any) -> Spacing | None:
    """Return a two-valued attribute as positive floats, or None."""
    try:
        return create_spacing(float(value[0]), float(value[1]))
    except TypeError, ValueError, IndexError:
        return None


def _list_detector_spacings(dataset: Dataset) -> list[Spacing]:
    spacings = (parse_spacing(dataset.get(keyword)) for keyword in _DETECTOR_SPACING_KEYWORDS)
    return list(filter(None, spacings))


def _read_ultrasound_spacing(
    regions: list[Dataset], dataset: Dataset
) -> tuple[Spacing | None, str]:
    if not regions:
        return None, "none of its ultrasound regions is a 2D image measured in centimetres"
    for region in regions:
        right, bottom = region.get("RegionLocationMaxX1", 0), region.get("RegionLocationMaxY1", 0)
        # Cropping the bottom keeps the scale. Resizing also makes the image too narrow.
        is_too_narrow = right > dataset.Columns * (1 + _REGION_BOUNDS_TOLERANCE) + 1
        if is_too_narrow or bottom > 1.5 * dataset.Rows:
            return None, "its ultrasound regions lie outside the image, so it has been resized"
    spacings = np.array([_get_region_spacing(region) for region in regions])
    if not np.allclose(spacings, spacings[0], rtol=0.005, atol=0):
        return None, "its ultrasound regions have different scales"
    return _get_region_spacing(regions[0]), "DICOM's ultrasound region"


def _get_region_spacing(region: Dataset) -> Spacing | None:
    units = {region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")}
    if region.get("RegionSpatialFormat") != _REGION_FORMAT_2D or units != {_UNIT_CENTIMETRES}:
        return None
    row_cm, column_cm = region.get("PhysicalDeltaY") or 0, region.get("PhysicalDeltaX") or 0
    return create_spacing(10 * abs(row_cm), 10 * abs(column_cm))
