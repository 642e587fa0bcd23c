"""A mask is aligned with its image by geometry and orientation, or it is rejected."""

import itertools

import nibabel
import numpy as np
import pytest
from PIL import Image, ImageOps
from support.image_files import (
    SERIES_AFFINE,
    create_exif,
    create_noise,
    write_dicom,
    write_dicom_series,
    write_image,
    write_nifti,
)

from freqseg import AmbiguousMask, FreqsegError, read_mask

LESION = np.zeros((40, 56), np.uint8)
LESION[4:14, 8:30] = 1
LABEL_VOLUME = create_noise(4, 5, 6) % 3


@pytest.fixture(scope="module")
def slice_paths(tmp_path_factory):
    return write_dicom_series(tmp_path_factory.mktemp("series"), create_noise(4, 5, 6))


def read_slices(path, image_paths):
    return np.array([read_mask(path, image=image_path).labels for image_path in image_paths])


def write_photograph(directory, stem, orientation, mask=LESION):
    """Write a JPEG with an EXIF orientation, and an untagged mask."""
    exif = create_exif(orientation)
    image_path = write_image(directory / f"images/{stem}.jpg", LESION * 255, exif=exif)
    return image_path, write_image(directory / f"masks/{stem}_gt.png", mask * 255)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("directions", [(1, 1, 1), (1, -1, 1), (-1, -1, -1)])
def test_volume_mask_in_any_axis_order_is_aligned_with_each_slice(
    tmp_path, slice_paths, axes, directions
):
    volume = nibabel.Nifti1Image(LABEL_VOLUME.T, SERIES_AFFINE)
    nibabel.save(volume.as_reoriented(np.c_[axes, directions]), tmp_path / "a.nii")
    assert np.array_equal(read_slices(tmp_path / "a.nii", slice_paths), LABEL_VOLUME)


def test_cropped_mask_is_padded(tmp_path, slice_paths):
    volume = nibabel.Nifti1Image(LABEL_VOLUME.T, SERIES_AFFINE)
    nibabel.save(volume.slicer[2:5, 1:, 1:3], tmp_path / "a.nii")
    expected = np.zeros_like(LABEL_VOLUME)
    expected[1:3, 1:, 2:5] = LABEL_VOLUME[1:3, 1:, 2:5]
    assert np.array_equal(read_slices(tmp_path / "a.nii", slice_paths), expected)


@pytest.mark.parametrize(
    ("scale", "offset"),
    [(4, (0, 0, 0)), (1, (2, 0, 0)), (1, (0, 0.5, 0)), (1, (0, 0, 1)), (1, (0, 0, 99))],
)
def test_mask_on_another_voxel_grid_is_rejected(tmp_path, slice_paths, scale, offset):
    affine = SERIES_AFFINE @ nibabel.affines.from_matvec(np.diag([scale, scale, 1.0]), offset)
    path = write_nifti(tmp_path / "a_mask.nii", LABEL_VOLUME, affine)
    for image_path in (
        slice_paths[0],
        write_nifti(tmp_path / "a.nii", LABEL_VOLUME, SERIES_AFFINE),
    ):
        with pytest.raises(FreqsegError, match=r"a_mask\.nii: its voxel grid"):
            read_mask(path, frame=0, image=image_path)


def test_mirrored_mask_of_a_dicom_without_geometry_is_rejected(tmp_path):
    image_path = write_dicom(tmp_path / "a.dcm", LESION)
    path = write_nifti(tmp_path / "itk.nii", LESION, np.diag([-1, -1, 1, 1]))
    assert np.array_equal(read_mask(path, image=image_path).labels, LESION)
    path = write_nifti(tmp_path / "dcm2niix.nii", LESION[::-1], np.diag([-1, 1, 1, 1]))
    with pytest.raises(FreqsegError, match="mirrors DICOM's"):
        read_mask(path, image=image_path)


def test_3d_mask_applies_to_each_modality_but_not_to_each_time_point(tmp_path):
    path, image = write_nifti(tmp_path / "mask.nii", LABEL_VOLUME), create_noise(2, 4, 5, 6)
    modalities_path = write_nifti(tmp_path / "imagesTr" / "a.nii", image)
    assert np.array_equal(read_mask(path, frame=6, image=modalities_path).labels, LABEL_VOLUME[2])
    with pytest.raises(FreqsegError, match="the mask has 4 frames, its image 8"):
        read_mask(path, frame=6, image=write_nifti(tmp_path / "cine.nii", image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("is_unrotated", [False, True])
def test_masks_follow_the_convention_that_their_set_shows(tmp_path, orientation, is_unrotated):
    tagged_path = write_image(tmp_path / "tagged.png", LESION, exif=create_exif(orientation))
    with Image.open(tagged_path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    write_photograph(tmp_path, "A", 6, LESION if is_unrotated else np.rot90(LESION, -1))
    image_path, path = write_photograph(
        tmp_path, "B", orientation, LESION if is_unrotated else expected
    )
    for mask_path in (path, tagged_path):
        assert np.array_equal(read_mask(mask_path, image=image_path).labels, expected)


def test_mask_that_fits_both_orientations_is_ambiguous(tmp_path):
    image_path, path = write_photograph(tmp_path, "a", 3)
    with pytest.raises(AmbiguousMask) as raised:
        read_mask(path, image=image_path)
    masks = [read_mask(path, image=image_path, read_as=choice) for choice in raised.value.choices]
    assert np.array_equal([mask.labels for mask in masks], [LESION, np.rot90(LESION, 2)])
