"""Files as napari layer data, read by the same readers as the commands and training use."""

from pathlib import Path
from typing import Any

from freqseg import images
from napari_freqseg.layers.user_images import SLIDE_PATH_KEY, SOURCE_PATH_KEY, STACK_NAME_KEY

type LayerData = tuple[Any, dict[str, Any], str]


def read_layer_data(path: Path) -> LayerData:
    """Return a single-frame image as an array, and a stack or a slide as lazy arrays."""
    if images.separate_masks(path.parent, [path])[1]:
        return _read_mask_layer_data(path)
    header = images.probe(path)
    options: dict[str, Any] = {
        "name": images.get_image_stem(path),
        "rgb": header.is_colour,
        "contrast_limits": (0, 255),
    }
    if header.kind == "slide":
        options |= {"multiscale": True, "metadata": {SLIDE_PATH_KEY: path}}
        return images.lazy_levels(path), options, "image"
    aspect_ratio = header.pixel_aspect_ratio
    if header.kind == "still":
        pixels = images.read_image(path).pixels
        return pixels, options | {"rgb": pixels.ndim == 3, "scale": (aspect_ratio, 1)}, "image"
    stack = images.lazy_stack(path)
    options |= {
        "metadata": {SOURCE_PATH_KEY: path, STACK_NAME_KEY: stack.name},
        "axis_labels": ("frame", "row", "column"),
        "scale": (1, aspect_ratio, 1),
    }
    return stack, options, "image"


def _read_mask_layer_data(path: Path) -> LayerData:
    options = {"name": images.get_image_stem(path)}
    if not path.is_dir():
        return _read_stored_labels(path), options, "labels"
    levels = images.open_label_levels(path)
    return (levels if len(levels) > 1 else levels[0]), options, "labels"


def _read_stored_labels(path: Path) -> Any:
    try:
        return images.read_mask(path).labels
    except images.AmbiguousMask as error:
        # The layer is only displayed, so it shows the stored pixels without asking.
        read_as: Any = "binary" if "binary" in error.choices else "labels"
        return images.read_mask(path, read_as=read_as).labels
