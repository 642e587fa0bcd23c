"""OME-Zarr 0.4 and 0.5: slides, stacks and label images."""

import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from freqseg.errors import FreqsegError
from freqseg.images.formats import MASK_METADATA_KEY, read_leading_bytes
from freqseg.images.readers.array import (
    MILLIMETRES_PER_UNIT,
    ArrayIndex,
    ArrayReader,
    is_auxiliary_series_name,
)
from freqseg.images.readers.base import create_spacing

_MAX_XML_BYTES = 2**24


class OmeZarrReader(ArrayReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        group: Any = zarr.open(path, mode="r")
        if "bioformats2raw.layout" in _get_ome_metadata(group):
            group = group[self.select_series(group)]
        metadata = _get_ome_metadata(group)
        if not metadata.get("multiscales"):
            raise FreqsegError(f"{path}: a zarr directory without OME multiscales metadata")
        multiscale = metadata["multiscales"][0]
        self._arrays = [group[dataset["path"]] for dataset in multiscale["datasets"]]
        axes = [
            {"name": axis} if isinstance(axis, str) else axis
            for axis in multiscale.get("axes", "tczyx"[-self._arrays[0].ndim :])
        ]
        axis_letters = "".join(
            "C" if axis.get("type") == "channel" else axis["name"][0].upper() for axis in axes
        )
        scale = np.array([MILLIMETRES_PER_UNIT.get(axis.get("unit", ""), 0.0) for axis in axes])
        for element in (multiscale, multiscale["datasets"][0]):
            for transformation in element.get("coordinateTransformations", ()):
                scale *= transformation.get("scale", 1)
        if "image-label" in metadata:
            self._read_label_metadata(metadata["image-label"], group.attrs.get(MASK_METADATA_KEY))
        self.initialize_header(
            axis_letters,
            [array.shape for array in self._arrays],
            self._arrays[0].dtype,
            prod(self._arrays[0].chunks),
            create_spacing(scale[axis_letters.find("Y")], scale[axis_letters.find("X")]),
            "OME-Zarr's scale",
        )

    def select_series(self, group: Any) -> str:
        """Return the key of the only image of a bioformats2raw `group`, besides overviews."""
        xml = read_leading_bytes(self.path / "OME" / "METADATA.ome.xml", _MAX_XML_BYTES)
        elements = re.findall(r"<(?:\w+:)?Image\b[^>]*>", xml.decode(errors="replace"))
        auxiliary_keys = {
            str(index) for index, text in enumerate(elements) if is_auxiliary_series_name(text)
        }
        keys = {key for key in group.group_keys() if key.isdecimal()} - auxiliary_keys
        if len(keys) > 1:
            raise FreqsegError(
                f"{self.path}: holds {len(keys)} image series; open one, such as "
                f"{self.path / min(keys)}"
            )
        return min(keys, default="0")

    def read_array(self, level: int, index: ArrayIndex) -> np.ndarray:
        return np.asarray(self._arrays[level][index])

    def _read_label_metadata(self, label_metadata: Any, label_type: str | None) -> None:
        self.has_exact_labels = True
        self.is_instance_mask = label_type == "instances" if label_type else None
        self.class_names = {
            entry["label-value"]: str(name)
            for entry in label_metadata.get("properties", ())
            if (name := entry.get("class") or entry.get("name")) and entry["label-value"]
        }
        self.class_colours = {
            entry["label-value"]: tuple(entry["rgba"][:3])
            for entry in label_metadata.get("colors", ())
            if "rgba" in entry
        }


def _get_ome_metadata(group: Any) -> Any:
    """Version 0.5 nests the metadata under "ome"."""
    return group.attrs.get("ome", group.attrs)
