"""The reader for File > Open and drag and drop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from freqseg.images import find_stack_path, get_image_extension, is_dicom_file, is_zarr_directory
from napari_freqseg.layers.file_data import read_layer_data


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    paths = [Path(name) for name in ([path] if isinstance(path, str) else path)]
    if all(map(_is_image, paths)):
        return lambda _: _read_layers(paths)
    if len(paths) == 1 and paths[0].is_dir() and napari.current_viewer() is not None:
        return lambda _: _open_as_cases(paths[0])
    return None


def _read_layers(paths: list[Path]) -> list[Any]:
    """Any slices of a DICOM series give one layer with the whole series."""
    stack_paths = dict.fromkeys(find_stack_path(path.resolve()) for path in paths)
    return list(map(read_layer_data, stack_paths))


def _is_image(path: Path) -> bool:
    return bool(get_image_extension(path)) or is_zarr_directory(path) or is_dicom_file(path)


def _open_as_cases(directory: Path) -> list[Any]:
    # Imported here, since reading a file must not need Qt.
    from napari_freqseg.contributions.docks import open_docks

    open_docks(napari.current_viewer(), [directory])
    return [(None,)]  # napari's sentinel for a successful read without layers.
