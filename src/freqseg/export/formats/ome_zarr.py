"""The `ome-zarr` format: one OME-Zarr 0.5 image per case, with its mask in labels/."""

import copy
from typing import Any

import numpy as np

from freqseg.export.formats.base import IGNORE_COLOUR, CaseMetadata, ImageExporter, is_rgb
from freqseg.images import (
    IGNORE_LABEL,
    MASK_METADATA_KEY,
    LabelledMask,
    create_label_store,
    write_label_levels,
)
from freqseg.study import ExportCase

_RGB_CHANNEL_COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}


class OmeZarrExporter(ImageExporter):
    title = "OME-Zarr"
    summary = "One OME-Zarr 0.5 image per case, with its labels and its pixel spacing."

    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        image_name = f"{case.split}/{case.stem}.ome.zarr"
        return {"image": image_name, "mask": f"{image_name}/labels/mask"}

    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        import zarr

        root = self.prepare_path(self.get_paths(case, {})["image"])
        label_type = {MASK_METADATA_KEY: "instances" if mask.has_instances else "classes"}
        label_group = create_label_store(
            root / "labels" / "mask", mask.labels.shape, (), case.case.spacing, label_type
        )
        label_metadata = label_group.attrs["ome"] | {"image-label": self._describe_labels(mask)}
        label_group.attrs["ome"] = label_metadata
        pyramid = label_metadata["multiscales"][0]
        levels = [label_group[dataset["path"]] for dataset in pyramid["datasets"]]
        write_label_levels(levels, 0, 0, mask.labels)
        label_list = {"ome": {"version": "0.5", "labels": ["mask"]}}
        zarr.create_group(root / "labels", attributes=label_list)

        image_metadata = _build_image_metadata(copy.deepcopy(pyramid), case.stem, pixels)
        image_group = zarr.create_group(root, attributes={"ome": image_metadata})
        planes = np.moveaxis(pixels, -1, 0) if pixels.ndim == 3 else pixels
        for index, level in enumerate(levels):
            planes = _halve_resolution(planes) if index else planes
            image_group.create_array(
                str(index),
                data=planes,
                chunks=(*planes.shape[:-2], *level.chunks),
                dimension_names=list("cyx"[-planes.ndim :]),
            )
        return {}

    def _describe_labels(self, mask: LabelledMask) -> dict[str, Any]:
        class_numbers = range(1, len(self.class_names) + 1)
        class_by_label = {number: number for number in class_numbers}
        if mask.has_instances:
            class_by_label = mask.list_objects()
        colours = [
            {"label-value": label, "rgba": [*self.class_colours[number - 1], 255]}
            for label, number in class_by_label.items()
        ]
        properties = [
            {"label-value": label, "class": self.class_names[number - 1]}
            for label, number in class_by_label.items()
        ]
        if mask.ignored.any():
            colours.append({"label-value": IGNORE_LABEL, "rgba": [*IGNORE_COLOUR, 128]})
        # The schema does not allow empty lists.
        tables = {"colors": colours, "properties": properties}
        return {"source": {"image": "../../"}} | {key: rows for key, rows in tables.items() if rows}


def _halve_resolution(planes: np.ndarray) -> np.ndarray:
    """Average 2 x 2 blocks of (..., H, W) `planes`, keeping the dtype. Odd sizes round up."""
    padding = [(0, 0)] * (planes.ndim - 2) + [(0, size % 2) for size in planes.shape[-2:]]
    padded_planes = np.pad(planes, padding, mode="edge")
    blocks = padded_planes.reshape(
        *padded_planes.shape[:-2], padded_planes.shape[-2] // 2, 2, -1, 2
    )
    means = blocks.mean(axis=(-3, -1), dtype=np.result_type(planes.dtype, np.float32))
    return (means if planes.dtype.kind == "f" else np.rint(means)).astype(planes.dtype)


def _build_image_metadata(pyramid: dict[str, Any], name: str, pixels: np.ndarray) -> dict[str, Any]:
    """Derive the image's metadata from the labels' `pyramid`: readers need equal levels in both."""
    pyramid |= {"name": name, "type": "area"}
    channel_colours = {"grey": "FFFFFF"}
    if pixels.ndim == 3:
        pyramid["axes"].insert(0, {"name": "c", "type": "channel"})
        for dataset in pyramid["datasets"]:
            dataset["coordinateTransformations"][0]["scale"].insert(0, 1.0)
        channel_colours = {f"channel {index}": "FFFFFF" for index in range(pixels.shape[2])}
    min_value, max_value = 0.0, 255.0
    if pixels.dtype != np.uint8:
        is_finite = np.isfinite(pixels)
        min_value = float(pixels.min(where=is_finite, initial=0))
        max_value = float(pixels.max(where=is_finite, initial=0))
    window = {"min": min_value, "max": max_value, "start": min_value, "end": max_value}
    channels = [
        {"label": label, "color": colour, "window": window, "active": True}
        for label, colour in (_RGB_CHANNEL_COLOURS if is_rgb(pixels) else channel_colours).items()
    ]
    omero = {"channels": channels, "rdefs": {"model": "color" if is_rgb(pixels) else "greyscale"}}
    return {"version": "0.5", "multiscales": [pyramid], "omero": omero}
