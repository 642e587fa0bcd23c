"""The `nifti` format: DIR/{train,val,test}/{images,masks}/<stem>.nii.gz, with class masks."""

from collections.abc import Mapping, Sequence

import numpy as np

from freqseg.datasets import CLASSES_FILE
from freqseg.export.formats.base import CaseMetadata, WrittenCase
from freqseg.export.formats.volumes import (
    SourceVolume,
    VolumeExporter,
    describe_volumes,
    resolve_affine,
    stack_frames,
)
from freqseg.images import IGNORE_LABEL, RAS_TO_LPS, LabelledMask
from freqseg.study import ExportCase

_RGB_DTYPE = np.dtype([(channel, np.uint8) for channel in "RGB"])


class NiftiExporter(VolumeExporter):
    title = "NIfTI volumes"
    summary = "One image and one class mask per file or DICOM series, with its geometry."

    @property
    def ignore_label(self) -> int:
        return 255 if len(self.class_names) < 255 else IGNORE_LABEL

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        return {
            column: f"{case.split}/{column}s/{metadata['stem']}.nii.gz"
            for column in ("image", "mask")
        }

    def write_volume(
        self,
        cases: Sequence[ExportCase],
        volume: SourceVolume,
        pixels: np.ndarray,
        masks: Sequence[LabelledMask],
        paths: Mapping[str, str],
    ) -> None:
        planes = [np.minimum(mask.class_labels, self.ignore_label) for mask in masks]
        labels = stack_frames(volume, planes, self.ignore_label)
        self._write_nifti(paths["image"], pixels, cases[0], volume)
        dtype = np.min_scalar_type(self.ignore_label)
        self._write_nifti(paths["mask"], labels.astype(dtype), cases[0], volume)

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        content = {"classes": self.class_names, "instances": False}
        self.write_json(CLASSES_FILE, content | {"ignore_label": self.ignore_label})
        return describe_volumes([metadata for _, metadata in cases])

    def _write_nifti(
        self, name: str, frames: np.ndarray, case: ExportCase, volume: SourceVolume
    ) -> None:
        """`frames` is (frames, H, W) or (frames, H, W, C)."""
        import nibabel

        if frames.shape[3:] == (3,) and frames.dtype == np.uint8:
            frames = np.ascontiguousarray(frames).view(_RGB_DTYPE)[..., 0]
        # NIfTI's axes are column, row, slice, time and channel.
        voxels = frames.reshape(-1, volume.slice_count, *frames.shape[1:])
        voxels = voxels.transpose(3, 2, 1, 0, *range(4, voxels.ndim))
        if voxels.shape[3:] == (1,):
            voxels = voxels[..., 0]
        affine = RAS_TO_LPS @ resolve_affine(case, volume)
        image = nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype)
        if voxels.ndim == 5:
            image.header.set_intent("vector")
        if volume.affine is not None or case.case.spacing:
            image.header.set_xyzt_units("mm")
        image.set_qform(affine, code="scanner")
        image.set_sform(affine, code="scanner")
        nibabel.save(image, self.prepare_path(name))
