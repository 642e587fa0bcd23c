"""Construction of a binary DICOM Segmentation (PS3.3 A.51)."""

import itertools
import re
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.tag import Tag
from skimage.color import rgb2lab

from freqseg.export.formats.dicom_sources import SourceFrame, copy_patient_and_study, create_dataset
from freqseg.export.formats.volumes import Segment
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.study import Revision, RevisionKind

# A class name is free text, so every segment has the most general code.
_TISSUE = ("85756007", "SCT", "Tissue")
_SEGMENTATION = ("113076", "DCM", "Segmentation")
_SOURCE_IMAGE = ("121322", "DCM", "Source image for image processing operation")
_BINARY_IMAGE_ATTRIBUTES = {
    "ImageType": ["DERIVED", "PRIMARY"],
    "SegmentationType": "BINARY",
    "SegmentsOverlap": "NO",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 1,
    "BitsStored": 1,
    "HighBit": 0,
    "PixelRepresentation": 0,
}


def build_segmentation(
    sources: Sequence[SourceFrame],
    masks: Sequence[LabelledMask],
    segments: Sequence[Segment],
    revisions: Sequence[Revision],
) -> Dataset:
    """Return the segmentation of `sources`, which have one mask each.

    It has a frame for each segment and source in which the segment occurs. An empty mask gets an
    empty frame, which distinguishes it from a source frame without a sign-off.
    """
    number_by_key = {segment[:2]: number for number, segment in enumerate(segments, start=1)}
    frames = []  # (segment number, source index)
    for index, mask in enumerate(masks):
        keys = [*mask.list_objects().items()]
        keys += [(IGNORE_LABEL, IGNORE_LABEL)] if mask.ignored.any() else []
        frames += [(number_by_key[key], index) for key in keys] or [(1, index)]
    frames.sort()
    has_geometry = all(
        source.position and source.orientation and source.pixel_spacing for source in sources
    )
    header, now = sources[0].header, datetime.now()
    dataset = create_dataset(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=uid.generate_uid(None),
        **copy_patient_and_study(header),
        Modality="SEG",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=300,
        SeriesDescription="FreqSeg masks (research use)",
        InstanceNumber=1,
        Manufacturer="napari-freqseg",
        ManufacturerModelName="napari-freqseg",
        SoftwareVersions=version("napari-freqseg"),
        DeviceSerialNumber="none",
        ContentDate=now.strftime("%Y%m%d"),
        ContentTime=now.strftime("%H%M%S"),
        ContentLabel="FREQSEG",
        ContentDescription="",
        ContentCreatorName="",
        **_BINARY_IMAGE_ATTRIBUTES,
        LossyImageCompression="01" if header.get("LossyImageCompression") == "01" else "00",
        Rows=masks[0].labels.shape[0],
        Columns=masks[0].labels.shape[1],
        NumberOfFrames=len(frames),
        SegmentSequence=[
            _describe_segment(number, segment, revisions)
            for number, segment in enumerate(segments, start=1)
        ],
        **_describe_references(sources),
        **_describe_dimensions(),
        **_describe_geometry(sources[0], has_geometry),
        PerFrameFunctionalGroupsSequence=[
            _describe_frame(number, index, sources[index], has_geometry) for number, index in frames
        ],
    )
    # Frames are not padded to whole bytes, but eight frames always end on a byte boundary.
    planes = (masks[index].labels == segments[number - 1].label for number, index in frames)
    batches = itertools.batched(planes, 8, strict=False)
    pixel_data = b"".join(np.packbits(batch, bitorder="little").tobytes() for batch in batches)
    dataset.add_new("PixelData", "OB", pixel_data + b"\0" * (len(pixel_data) % 2))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _describe_segment(number: int, segment: Segment, revisions: Sequence[Revision]) -> Dataset:
    lightness, *chroma = rgb2lab(np.array(segment.colour) / 255)
    colour = [lightness * 655.35, *((value + 128) * 257 for value in chroma)]
    item = create_dataset(
        SegmentNumber=number,
        SegmentLabel=_to_long_string(segment.name),
        SegmentedPropertyCategoryCodeSequence=_create_code_sequence(_TISSUE),
        SegmentedPropertyTypeCodeSequence=_create_code_sequence(_TISSUE),
        SegmentAlgorithmType="MANUAL",
        RecommendedDisplayCIELabValue=np.rint(colour).clip(0, 65535).astype(int).tolist(),
    )
    if model := next((revision.model for revision in revisions if revision.model), ""):
        is_automatic = all(revision.kind == RevisionKind.PREDICTION for revision in revisions)
        item.SegmentAlgorithmType = "AUTOMATIC" if is_automatic else "SEMIAUTOMATIC"
        item.SegmentAlgorithmName = _to_long_string(model)
    if segment.is_object:
        item.TrackingID, item.TrackingUID = str(segment.label), uid.generate_uid(None)
    return item


def _describe_references(sources: Sequence[SourceFrame]) -> dict[str, Any]:
    headers = {source.header.SOPInstanceUID: source.header for source in sources}.values()
    series = create_dataset(
        SeriesInstanceUID=sources[0].header.SeriesInstanceUID,
        ReferencedInstanceSequence=[_reference_instance(header) for header in headers],
    )
    return {"ReferencedSeriesSequence": [series]}


def _describe_dimensions() -> dict[str, Any]:
    organization_uid = uid.generate_uid(None)
    indices = [
        create_dataset(
            DimensionOrganizationUID=organization_uid,
            DimensionIndexPointer=Tag(keyword),
            FunctionalGroupPointer=Tag(sequence_keyword),
        )
        for keyword, sequence_keyword in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("InStackPositionNumber", "FrameContentSequence"),
        )
    ]
    return {
        "DimensionOrganizationSequence": [
            create_dataset(DimensionOrganizationUID=organization_uid)
        ],
        "DimensionIndexSequence": indices,
    }


def _describe_geometry(source: SourceFrame, has_geometry: bool) -> dict[str, Any]:
    """Without a position and an orientation, only the source references locate the frames."""
    shared_groups = Dataset()
    attributes: dict[str, Any] = {"SharedFunctionalGroupsSequence": [shared_groups]}
    if not has_geometry:
        return attributes | {"PatientOrientation": source.header.get("PatientOrientation", "")}
    thickness = source.get_attribute("PixelMeasuresSequence", "SliceThickness") or 1
    measures = create_dataset(PixelSpacing=source.pixel_spacing, SliceThickness=thickness)
    shared_groups.PixelMeasuresSequence = [measures]
    orientation = create_dataset(ImageOrientationPatient=source.orientation)
    shared_groups.PlaneOrientationSequence = [orientation]
    # Anonymizers may remove the source's, but plane positions require one.
    reference_uid = source.header.get("FrameOfReferenceUID") or uid.generate_uid(None)
    return attributes | {"FrameOfReferenceUID": reference_uid, "PositionReferenceIndicator": ""}


def _describe_frame(
    segment_number: int, source_index: int, source: SourceFrame, has_geometry: bool
) -> Dataset:
    reference = _reference_instance(source.header)
    if source.frame_index is not None:
        reference.ReferencedFrameNumber = source.frame_index + 1
    reference.SpatialLocationsPreserved = "YES"
    reference.PurposeOfReferenceCodeSequence = _create_code_sequence(_SOURCE_IMAGE)
    derivation = create_dataset(
        SourceImageSequence=[reference], DerivationCodeSequence=_create_code_sequence(_SEGMENTATION)
    )
    content = create_dataset(
        StackID="1",
        InStackPositionNumber=source_index + 1,
        DimensionIndexValues=[segment_number, source_index + 1],
    )
    groups = create_dataset(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[content],
        SegmentIdentificationSequence=[create_dataset(ReferencedSegmentNumber=segment_number)],
    )
    if has_geometry:
        groups.PlanePositionSequence = [create_dataset(ImagePositionPatient=source.position)]
    return groups


def _reference_instance(header: Dataset) -> Dataset:
    return create_dataset(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID
    )


def _create_code_sequence(code: tuple[str, str, str]) -> list[Dataset]:
    value, scheme, meaning = code
    return [create_dataset(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _to_long_string(text: str) -> str:
    """Return `text` as the VR LO allows it: 64 bytes, without backslashes or control characters."""
    valid_text = re.sub(r"[\\\x00-\x1f]", " ", text).encode()[:64].decode(errors="ignore")
    return valid_text.strip() or "unnamed"
