"""The user's image layers: which can be segmented, and which file their pixels come from."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image

from freqseg.study import Case, ImageLocation
from napari_freqseg.layers.managed import is_managed_layer

# Metadata keys that the plugin's reader sets.
SOURCE_PATH_KEY = "freqseg file"
STACK_NAME_KEY = "freqseg stack array"
SLIDE_PATH_KEY = "freqseg slide"


def is_trackable(layer: Any) -> bool:
    """Return whether `layer` can become the active case or slide."""
    return isinstance(layer, Image) and not is_managed_layer(layer)


def is_user_image(layer: Any) -> bool:
    return is_trackable(layer) and SLIDE_PATH_KEY not in layer.metadata


def is_unmodified_stack(layer: Any) -> bool:
    """Return whether `layer` still holds the lazy array that the reader made of its file."""
    return layer.metadata.get(STACK_NAME_KEY, "") == getattr(layer.data, "name", None)


def get_plane_index(viewer: Any, layer: Any) -> tuple[int, ...]:
    """Return the index of the plane of `layer` that the sliders select; empty for a 2D image."""
    position = layer.world_to_data(viewer.dims.point)[:-2]
    return tuple(
        int(np.clip(round(coordinate), 0, plane_count - 1))
        for coordinate, plane_count in zip(position, layer.data.shape, strict=False)
    )


def get_layer_location(layer: Any, plane_index: tuple[int, ...]) -> ImageLocation | None:
    """Return the file and frame that the plane was read from, if napari knows them."""
    path = layer.metadata.get(SOURCE_PATH_KEY) or layer.source.path
    if not path or len(plane_index) > 1:
        return None
    return ImageLocation(Path(path).resolve(), plane_index[0] if plane_index else None)


def show_frame(viewer: Any, layer: Any, frame: int) -> None:
    """Move the slider to `frame` of the stack `layer`."""
    viewer.dims.set_point(viewer.dims.ndim - 3, layer.data_to_world((frame, 0, 0))[0])


def find_stack_layer(viewer: Any, case: Case) -> Any:
    """Return the unmodified stack layer that has `case` as a frame, or None."""
    stacks = (
        layer for layer in viewer.layers if is_user_image(layer) and is_unmodified_stack(layer)
    )
    return next(
        (layer for layer in stacks if layer.metadata[SOURCE_PATH_KEY] == case.stack_path), None
    )
