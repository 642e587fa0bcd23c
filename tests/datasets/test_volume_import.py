"""Volumes and their masks in NIfTI, NRRD and DICOM are imported slice by slice."""

import nibabel
import numpy as np
from scipy.ndimage import uniform_filter
from support.annotation_sets import (
    HEIGHT,
    WIDTH,
    assert_masks_equal,
    create_noise_image,
    create_rectangle_mask,
    create_two_class_mask,
    get_axial_geometry,
    import_into_new_study,
    write_dicom,
    write_image,
)

import freqseg
from freqseg.study import list_all_cases, read_image_at


def write_nifti(path, volume):
    """Write `volume`, whose last two axes are (row, column)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), path)
    return path


def write_nrrd(path, pixels):
    fields = ["NRRD0004", "type: uint8", "dimension: 2", "encoding: raw"]
    fields += [f"sizes: {WIDTH} {HEIGHT}", "spacings: 0.5 0.5"]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("\n".join(fields).encode() + b"\n\n" + pixels.tobytes())


def test_resampled_nifti_labels_are_read_in_every_slice(tmp_path):
    labels = np.stack([create_rectangle_mask(), create_two_class_mask()])
    resampled = uniform_filter(labels.astype(np.float32), (1, 2, 2))
    image_path = write_nifti(tmp_path / "a.nii.gz", create_noise_image(shape=labels.shape))
    mask_path = write_nifti(tmp_path / "a_seg.nii.gz", resampled)
    _, masks = import_into_new_study(tmp_path / "study", image_path, mask_path, read_as="labels")
    assert [mask is not None for mask in masks] == [True, True]
    is_unchanged = resampled == labels
    np.testing.assert_array_equal(np.stack(masks)[is_unchanged], labels[is_unchanged])


def test_multimodal_nifti_takes_a_mask_for_each_slice(tmp_path):
    data, labels = tmp_path / "data", np.stack([create_rectangle_mask(top) for top in (4, 26)])
    write_nifti(data / "imagesTr" / "a.nii.gz", create_noise_image(shape=(4, *labels.shape)))
    write_nifti(data / "labelsTr" / "a.nii.gz", labels)
    _, masks = import_into_new_study(tmp_path / "study", data)
    assert_masks_equal([mask for mask in masks if mask is not None][:2], labels)


def test_slicer_segmentation_is_paired_with_its_nrrd_image(tmp_path):
    data, pixels = tmp_path / "data", create_noise_image(shape=(HEIGHT, WIDTH))
    write_nrrd(data / "a.nrrd", pixels)
    write_nrrd(data / "a.seg.nrrd", create_rectangle_mask())
    np.testing.assert_array_equal(freqseg.read_image(data / "a.nrrd").pixels, pixels)
    _, masks = import_into_new_study(tmp_path / "study", data)
    assert_masks_equal(masks, [create_rectangle_mask()])


def test_dicom_series_is_listed_in_slice_order(tmp_path):
    for stem, number in zip("wxyz", (2, 4, 1, 3), strict=True):
        pixels = np.full((HEIGHT, WIDTH), number, np.uint8)
        path = tmp_path / "data" / f"{stem}.dcm"
        write_dicom(path, pixels, InstanceNumber=number, **get_axial_geometry(number))
    study, _ = import_into_new_study(tmp_path / "study", tmp_path / "data")
    assert [read_image_at(case.location).pixels[0, 0] for case in list_all_cases(study)] == [
        1,
        2,
        3,
        4,
    ]


def test_exported_dicom_seg_is_imported_with_the_same_labels(tmp_path):
    data, labels = tmp_path / "data", create_two_class_mask()
    pixels = create_noise_image(shape=(HEIGHT, WIDTH))
    image_path = write_dicom(data / "a.dcm", pixels, **get_axial_geometry(0))
    write_image(data / "a_mask.png", labels)
    study, _ = import_into_new_study(tmp_path / "first", data, as_reference=True)
    freqseg.export_study(study, tmp_path / "export", "dicom-seg")
    (seg_path,) = (tmp_path / "export").rglob("*.dcm")
    _, masks = import_into_new_study(tmp_path / "second", image_path, seg_path)
    assert_masks_equal(masks, [labels])
