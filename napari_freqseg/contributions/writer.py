"""The writer for File > Save Selected Layers."""

from pathlib import Path
from typing import Any

import npe2

from freqseg.images import save_mask
from freqseg.study import ImageLocation, get_case
from napari_freqseg.layers.canvas import CASE_KEY
from napari_freqseg.layers.managed import ROLE_KEY

_COMMAND_ID = "napari-freqseg.write_mask"


def write_mask_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a labels layer.

    napari selects a writer by layer type and extension alone, so a layer that the plugin does not
    manage is passed on to the writer that would handle it without the plugin.
    """
    metadata = attributes.get("metadata", {})
    if ROLE_KEY not in metadata and (writer := _find_other_writer(path)):
        is_single_layer = sum(limit.max() for limit in writer.layer_type_constraints()) <= 1
        layer_arguments = (
            (data, attributes) if is_single_layer else ([(data, attributes, "labels")],)
        )
        written = writer.exec(args=(path, *layer_arguments))
        return [written] if isinstance(written, str) else written or []
    labels = data[0] if attributes.get("multiscale") else data
    if CASE_KEY in metadata:
        study, case_id = metadata[CASE_KEY]
        case = get_case(study, case_id)
        is_whole_file = case.location == ImageLocation(case.location.path)
        image_path = case.location.path if is_whole_file else None
        classes = () if study.settings.has_instances else study.classes  # Labels are object ids.
        save_mask(path, labels, classes, case.spacing, image_path)
    else:
        save_mask(path, labels)
    return [path]


def _find_other_writer(path: str) -> Any:
    filename = Path(path).name.lower()
    writers = npe2.PluginManager.instance().iter_compatible_writers(["labels"])
    other_writers = (writer for writer in writers if writer.command != _COMMAND_ID)
    return next(
        (
            writer
            for writer in other_writers
            if filename.endswith(tuple(writer.filename_extensions))
        ),
        None,
    )
