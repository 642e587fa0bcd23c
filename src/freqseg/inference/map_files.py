"""Writing a result's maps to zarr at the network's resolution."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write_directory
from freqseg.images import read_zarr_attributes
from freqseg.inference.result import Map

MAPS_KEY = "freqseg-maps"
_AXIS_NAMES = {
    "image": ("channel", "y", "x"),
    "frequency": ("channel", "frequency_y", "frequency_x"),
    "neither": ("channel", "row", "column"),
}
_LAYOUT_DESCRIPTIONS = {
    "image": "Covers the whole image, resized to this array's height and width.",
    "frequency": "Zero frequency is at (height // 2, width // 2); a step is one cycle per image.",
    "neither": "Indices are neither image coordinates nor frequencies.",
}


def write_maps(
    path: Path, maps: Mapping[str, Map], root_attributes: Mapping[str, Any] | None = None
) -> None:
    """Write each map to <path>/<map>/stage<N> as float32 (channels, h, w)."""
    import zarr

    if path.exists() and MAPS_KEY not in read_zarr_attributes(path):
        raise FreqsegError(f"{path}: exists and is not a maps store; not overwritten")
    with wrap_errors(path, "could not be written"), atomic_write_directory(path) as temporary_path:
        root = zarr.create_group(
            temporary_path, attributes={MAPS_KEY: list(maps), **(root_attributes or {})}
        )
        for name, network_map in maps.items():
            spec = network_map.spec
            attributes: dict[str, Any] = {
                "title": spec.title,
                "space": spec.space,
                "axes": list(_AXIS_NAMES[spec.space]),
                "layout": _LAYOUT_DESCRIPTIONS[spec.space],
                "range": list(spec.range),
                "meaning": spec.meaning,
                "image_shape": list(network_map.image_shape),
            }
            group = root.create_group(name, attributes=attributes)
            for stage, values in network_map.stages.items():
                group.create_array(
                    f"stage{stage}",
                    data=values,
                    chunks=values.shape,
                    dimension_names=_AXIS_NAMES[spec.space],
                    attributes={**attributes, "stage": stage},
                )
