"""NIfTI, NRRD, MetaImage and DICOM series."""

import struct

import nibabel
import numpy as np
import pytest
import SimpleITK
from support.image_files import (
    SERIES_AFFINE,
    create_bars,
    create_noise,
    write_dicom_series,
    write_nifti,
)

from freqseg import FreqsegError, probe, read_image, read_mask
from freqseg.images import RAS_TO_LPS, find_images, find_skipped_files, lazy_stack, open_reader


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_frames_have_columns_first_and_share_a_window(tmp_path, name):
    frames = np.zeros((3, 4, 6), np.int16)
    frames[:, 1, 4:] = np.array([500, 1000, 2000])[:, None]
    path = write_nifti(tmp_path / name, frames, np.diag([0.3, 0.5, 2, 1]))
    assert np.asarray(lazy_stack(path))[:, 1, 5].tolist() == [64, 128, 255]
    assert probe(path).spacing == (0.5, 0.3)


def test_nifti_vector_image_is_one_colour_frame(tmp_path):
    rgb = create_noise(20, 30, 3)
    volume = nibabel.Nifti1Image(rgb.swapaxes(0, 1).reshape(30, 20, 1, 1, 3), np.eye(4))
    volume.header.set_intent("vector")
    nibabel.save(volume, tmp_path / "a.nii")
    assert np.array_equal(read_image(tmp_path / "a.nii").pixels, rgb)


def test_nifti_header_larger_than_its_file_is_rejected(tmp_path):
    path = write_nifti(tmp_path / "a.nii", np.zeros((3, 4, 6), np.int16))
    contents = bytearray(path.read_bytes())
    struct.pack_into("<3h", contents, 42, 9000, 9000, 9000)
    path.write_bytes(contents)
    with pytest.raises(FreqsegError, match="declares more pixels"):
        probe(path)


@pytest.mark.parametrize("extension", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_itk_volume_has_the_geometry_of_its_nifti_copy(tmp_path, extension):
    frames = create_noise(3, 4, 6)
    affine = nibabel.affines.from_matvec([[0, 0.5, 0], [-0.25, 0, 0], [0, 0, 2]], [5, 6, 7])
    nifti_path = write_nifti(tmp_path / "a.nii", frames, affine)
    path = tmp_path / "itk" / f"a{extension}"
    path.parent.mkdir()
    SimpleITK.WriteImage(SimpleITK.ReadImage(nifti_path), path)
    assert np.array_equal(lazy_stack(path).compute(), frames)
    assert probe(path).spacing == (0.5, 0.25)
    assert np.allclose(open_reader(path).voxel_grid.affine, RAS_TO_LPS @ affine)
    assert (find_images([path.parent]), find_skipped_files([path.parent])) == ([path], [])


def test_layered_slicer_segmentation_has_classes_colours_and_an_overlap_count(tmp_path):
    layers = np.stack([create_bars(1, 1, 0), create_bars(0, 1, 1)], axis=-1)[None]
    image = SimpleITK.GetImageFromArray(layers, isVector=True)
    for index, (name, colour) in enumerate([("liver", "1 0 0"), ("tumour", "0 0.2 1")]):
        fields = {"ID": name, "Name": name, "Color": colour, "Layer": index, "LabelValue": 1}
        for key, value in fields.items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    SimpleITK.WriteImage(image, tmp_path / "a.seg.nrrd")
    mask = read_mask(tmp_path / "a.seg.nrrd")
    assert np.array_equal(mask.labels, create_bars(1, 2, 2))
    assert mask.class_names == ("liver", "tumour")
    assert mask.class_colours == {1: (255, 0, 0), 2: (0, 51, 255)}
    assert "64 pixels in several segments" in mask.conversion


def test_dicom_series_is_listed_and_stacked_in_slice_order(tmp_path):
    slices = create_noise(4, 5, 6)
    paths = write_dicom_series(tmp_path, slices)
    assert find_images([tmp_path]) == paths
    assert np.array_equal(lazy_stack(tmp_path).compute(), slices)
    assert np.allclose(open_reader(tmp_path).voxel_grid.affine, RAS_TO_LPS @ SERIES_AFFINE)


def test_directory_with_two_series_is_not_one_stack(tmp_path):
    paths = [write_dicom_series(tmp_path, create_noise(2, 5, 6), uid) for uid in ("1.2", "1.3")]
    assert find_images([tmp_path]) == paths[0] + paths[1]
    with pytest.raises(FreqsegError, match="one DICOM series; found 2"):
        probe(tmp_path)
