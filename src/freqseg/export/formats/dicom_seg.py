"""The `dicom-seg` format: one binary DICOM segmentation per source file or series."""

from collections.abc import Mapping, Sequence

import numpy as np

from freqseg.errors import wrap_errors
from freqseg.export.formats.base import CaseMetadata
from freqseg.export.formats.volumes import SourceVolume, VolumeExporter
from freqseg.images import LabelledMask
from freqseg.study import ExportCase


class DicomSegExporter(VolumeExporter):
    title = "DICOM SEG"
    summary = "Segmentations for a PACS or DICOM viewer, of DICOM images, cine loops and series."
    warning = (
        "DICOM SEG files contain the patient's name, id, birth date and study details, because "
        "viewers need them to find the image. They are not anonymous."
    )
    has_pixels = False
    keeps_depth = False
    requires_voxel_grid = False

    @classmethod
    def get_unsupported_reason(cls, case: ExportCase) -> str:
        if not case.is_dicom:
            return "is not DICOM, and a DICOM SEG must reference a DICOM image"
        if case.case.location.region:
            return "is a slide region, for which no DICOM SEG is written; use geojson"
        return ""

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {"mask": f"{case.split}/{metadata['stem']}.dcm"}

    def write_volume(
        self,
        cases: Sequence[ExportCase],
        volume: SourceVolume,
        pixels: np.ndarray,
        masks: Sequence[LabelledMask],
        paths: Mapping[str, str],
    ) -> None:
        # These modules import pydicom.
        from freqseg.export.formats.dicom_seg_dataset import build_segmentation
        from freqseg.export.formats.dicom_sources import read_source_frames

        order = np.argsort(volume.frame_indices).tolist()
        with wrap_errors(cases[0].case.location.path, "cannot be referenced by a DICOM SEG"):
            dataset = build_segmentation(
                read_source_frames([cases[index].case.location for index in order]),
                [masks[index] for index in order],
                self.list_segments(masks),
                [case.revision for case in cases],
            )
        dataset.save_as(self.prepare_path(paths["mask"]), enforce_file_format=True)
