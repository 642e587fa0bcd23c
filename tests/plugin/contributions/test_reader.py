"""Which files napari offers to the plugin's reader."""

import npe2
import numpy as np
import pytest
from napari.components import ViewerModel

from freqseg.images import IMAGE_EXTENSIONS


@pytest.fixture(autouse=True)
def discovered_plugins():
    npe2.PluginManager.instance().discover()


def is_offered_to_plugin(filename):
    readers = npe2.PluginManager.instance().iter_compatible_readers(filename)
    return "napari-freqseg" in {reader.plugin_name for reader in readers}


@pytest.mark.parametrize("filename", ["a.npy", "a.csv", "a.lif", "a.h5", "scan.2024.npy", "a.py"])
def test_unsupported_extension_is_not_claimed(filename):
    assert not is_offered_to_plugin(filename)


def test_numpy_file_opens_without_a_reader_choice(tmp_path):
    np.save(tmp_path / "array.npy", np.eye(5))
    [layer] = ViewerModel().open(tmp_path / "array.npy", plugin=None)
    np.testing.assert_array_equal(layer.data, np.eye(5))


@pytest.mark.parametrize("extension", sorted(IMAGE_EXTENSIONS))
def test_every_supported_extension_is_claimed(extension):
    assert is_offered_to_plugin(f"scan{extension.upper()}")


@pytest.mark.parametrize("filename", ["1", "IM0001", "IMAGE_000000017", "1.2.840.10008.57"])
def test_dicom_name_without_an_extension_is_claimed(filename):
    assert is_offered_to_plugin(filename)
