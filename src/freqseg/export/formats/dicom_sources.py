"""The attributes that a DICOM SEG takes from its source images, which may be nonconforming."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import validate_value

from freqseg.errors import FreqsegError
from freqseg.images import get_functional_group
from freqseg.study import ImageLocation

_REFERENCE_UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
# Type 2 attributes: required, but may be empty.
_PATIENT_AND_STUDY_ATTRIBUTES = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
# ACR-NEMA wrote dates as YYYY.MM.DD and times as HH:MM:SS.
_LEGACY_SEPARATORS = {"DA": ".-/", "TM": ":", "CS": ""}


@dataclass(frozen=True)
class SourceFrame:
    header: Dataset
    frame_index: int | None
    """0-based; None for a single-frame instance."""

    def get_attribute(self, sequence_keyword: str, keyword: str) -> Any:
        """Return an attribute from a functional group of an enhanced image, or from the header."""
        return get_functional_group(self.header, sequence_keyword, self.frame_index or 0).get(
            keyword
        )

    @property
    def position(self) -> Any:
        return self.get_attribute("PlanePositionSequence", "ImagePositionPatient")

    @property
    def orientation(self) -> Any:
        return self.get_attribute("PlaneOrientationSequence", "ImageOrientationPatient")

    @property
    def pixel_spacing(self) -> Any:
        return self.get_attribute("PixelMeasuresSequence", "PixelSpacing")


def read_source_frames(locations: Sequence[ImageLocation]) -> list[SourceFrame]:
    """Return the DICOM instance and frame of each location, reading each header once."""
    read_header = cache(_read_header)
    return [SourceFrame(read_header(location.path), location.frame) for location in locations]


def create_dataset(**attributes: Any) -> Dataset:
    """Return a dataset without validating the values: a source's invalid UID must be copied."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        vr = dictionary_VR(keyword)
        dataset.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return dataset


def copy_patient_and_study(source: Dataset) -> dict[str, Any]:
    """Return the required patient and study attributes. Invalid dates and times become empty."""
    attributes = {"StudyInstanceUID": source.StudyInstanceUID}
    for keyword in _PATIENT_AND_STUDY_ATTRIBUTES:
        value, vr = str(source.get(keyword) or ""), dictionary_VR(keyword)
        if vr in _LEGACY_SEPARATORS:
            value = value.translate(dict.fromkeys(map(ord, _LEGACY_SEPARATORS[vr])))
            try:
                validate_value(vr, value, config.RAISE)
            except ValueError:
                value = ""
        attributes[keyword] = value
    return attributes


def _read_header(path: Path) -> Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if missing_keywords := [keyword for keyword in _REFERENCE_UIDS if not header.get(keyword)]:
        raise FreqsegError(
            f"{path}: has no {missing_keywords[0]}, so a DICOM SEG cannot reference it"
        )
    return header
