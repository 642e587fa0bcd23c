"""The plugin's writer must not change how unrelated labels layers are saved."""

import npe2
import numpy as np
import pytest
import tifffile
from napari.layers import Labels


@pytest.mark.parametrize("plugin", [None, "napari"])
@pytest.mark.parametrize(
    "labels",
    [np.ones((2, 5, 8, 8), np.uint8), np.full((8, 8), 70_000, np.int32)],
    ids=["4D", "label above uint16"],
)
def test_unrelated_layer_is_saved_unchanged(tmp_path, labels, plugin):
    npe2.PluginManager.instance().discover()
    Labels(labels).save(str(tmp_path / "labels.tif"), plugin=plugin)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "labels.tif"), labels)
