import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from support.image_files import create_noise, write_dicom_series

from freqseg import FreqsegError, read_mask, save_mask
from freqseg.images import IGNORE_LABEL, write_png_mask

SCANNER_AFFINE = nibabel.affines.from_matvec(np.diag([-0.7, 0.8, 3]), [4, -9, 12])
TEMPLATE_AFFINE = nibabel.affines.from_matvec(np.diag([-0.7, 0.8, 3]), [70, -100, -60])
SHEARED_AFFINE = SCANNER_AFFINE + 0.4 * np.eye(4, k=1) * [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("qform", "sform"),
    [
        ((None, 0), (None, 0)),
        ((SCANNER_AFFINE, 1), (TEMPLATE_AFFINE, 4)),
        ((SCANNER_AFFINE, 1), (SHEARED_AFFINE, 1)),
    ],
    ids=["no codes", "registered", "sheared"],
)
def test_saved_mask_has_the_image_qform_and_sform(tmp_path, qform, sform):
    image_path, mask_path = tmp_path / "image.nii.gz", tmp_path / "mask.nii.gz"
    image = nibabel.Nifti1Image(np.ones((12, 10, 4), np.int16), None)
    image.header.set_zooms((0.7, 0.8, 3))
    image.header.set_xyzt_units("mm")
    image.set_qform(*qform)
    image.set_sform(*sform)
    nibabel.save(image, image_path)
    save_mask(mask_path, np.ones((4, 10, 12), np.uint16), ["organ"], (0.8, 0.7), image_path)
    expected, actual = (nibabel.load(path).header for path in (image_path, mask_path))
    assert actual["qform_code"] == expected["qform_code"]
    assert actual["sform_code"] == expected["sform_code"]
    assert np.allclose(actual.get_qform(), expected.get_qform())
    assert np.allclose(actual.get_sform(), expected.get_sform())


LABEL_ARRAYS = st.sampled_from([1, 3, 255, 65534]).flatmap(
    lambda max_label: st.sampled_from([0, IGNORE_LABEL]).flatmap(
        lambda extra: arrays(np.uint16, (5, 7), elements=st.sampled_from([0, 1, max_label, extra]))
    )
)


@given(LABEL_ARRAYS, st.integers(1, 3))
def test_png_reads_back_exactly(tmp_path, labels, class_count):
    write_png_mask(tmp_path / "a.png", labels, class_count)
    mask = read_mask(tmp_path / "a.png")
    assert np.array_equal(mask.to_labelled_mask().labels, labels)
    assert mask.instances == (class_count == 1 and mask.labels.max() > 1)


def test_written_ring_is_not_ambiguous(tmp_path):
    ring = np.abs(np.hypot(*(np.indices((99, 99)) - 50)) - 40) < 1
    save_mask(tmp_path / "a.png", ring)
    assert np.array_equal(read_mask(tmp_path / "a.png").labels, ring)


@pytest.mark.parametrize("extension", ["tif", "nii", "nii.gz", "ome.zarr"])
@pytest.mark.parametrize("shape", [(9, 4), (3, 9, 4)])
def test_other_formats_read_back_exactly(tmp_path, extension, shape):
    labels = np.random.default_rng(0).choice([0, 1, 255, 300], shape)
    path = tmp_path / f"a.b.{extension}"
    for _ in range(2):
        save_mask(path, labels, ["gland"], (0.002, 0.001))
    masks = [read_mask(path, (9, 4), frame) for frame in range(labels.size // 36)]
    assert np.array_equal(np.reshape([mask.labels for mask in masks], shape), labels)
    assert masks[0].instances
    assert list(tmp_path.iterdir()) == [path]


def test_mask_of_a_dicom_series_has_the_geometry_that_itk_reads(tmp_path):
    labels = create_noise(4, 5, 6) % 3
    slice_paths = write_dicom_series(tmp_path / "series", create_noise(4, 5, 6))
    save_mask(tmp_path / "volume.nii", labels, image=tmp_path / "series")
    save_mask(tmp_path / "slice.nii", labels[2], image=slice_paths[2])
    series, mask = SimpleITK.ReadImage(slice_paths), SimpleITK.ReadImage(tmp_path / "volume.nii")
    assert mask.IsSameImageGeometryAs(series)
    for name in ("volume.nii", "slice.nii"):
        assert np.array_equal(read_mask(tmp_path / name, image=slice_paths[2]).labels, labels[2])


def test_unrelated_directory_is_not_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(FreqsegError, match="not a mask"):
        save_mask(tmp_path / "a.zarr", np.ones((4, 4), np.uint8))
