"""Match masks that are not named after their image: volumes, object files and zarr labels."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from freqseg.datasets.name_matching import Location, get_location, list_mask_keys
from freqseg.errors import FreqsegError
from freqseg.images import (
    VOLUME_EXTENSIONS,
    find_dicom_series,
    get_image_extension,
    has_dicom_name_or_signature,
    is_slicer_segmentation,
    list_zarr_label_images,
    normalize_name,
)


def match_volume_masks(
    image_paths: Sequence[Path], root: Path, mask_paths: Sequence[Path], mask_root: Path
) -> dict[Path, list[Path]]:
    """Match each slice of a DICOM series, or a volume, with a volume mask.

    The mask is named after the series' directory, or is the only one where the series is the only
    one. The latter also applies to a volume beside a Slicer segmentation.
    """
    masks_by_location: dict[Location | str, list[Path]] = defaultdict(list)
    for path in mask_paths:
        if get_image_extension(path) in VOLUME_EXTENSIONS:
            is_unnamed = path == mask_root or not list_mask_keys(path)[1]
            if is_unnamed or is_slicer_segmentation(path):
                masks_by_location[get_location(mask_root, path)].append(path)
            for name in set(filter(None, list_mask_keys(path))):
                masks_by_location[name].append(path)
    if not masks_by_location:
        return {}
    volumes_by_location: dict[Location | str, list[list[Path]]] = defaultdict(list)
    for paths in _list_volumes(image_paths):
        location = get_location(root, paths[0])
        locations: list[Location | str] = [location]
        if len(paths) > 1:
            locations += [location[:-1], normalize_name(paths[0].absolute().parent.name)]
        for key in dict.fromkeys(locations):
            volumes_by_location[key].append(paths)
    masks_by_volume: dict[Path, set[Path]] = defaultdict(set)
    matches: dict[Path, list[Path]] = {}
    for key, volumes in volumes_by_location.items():
        masks = masks_by_location[key]
        if (
            len(volumes) == 1
            and masks
            and (len(volumes[0]) > 1 or is_slicer_segmentation(masks[0]))
        ):
            masks_by_volume[volumes[0][0]].update(masks)
            if len(candidates := sorted(masks_by_volume[volumes[0][0]])) > 1:
                raise FreqsegError(
                    f"{volumes[0][0]}: both {candidates[0]} and {candidates[1]} may be its mask"
                )
            matches |= dict.fromkeys(volumes[0], candidates)
    return matches


def match_object_files(
    image_paths: Sequence[Path], mask_paths: Sequence[Path]
) -> dict[Path, list[Path]]:
    """Match CASE/images/CASE.png with all of CASE/masks/, which holds one file per object."""
    masks_by_directory = defaultdict(list)
    for path in mask_paths:
        masks_by_directory[path.parent].append(path)
    return {
        path: masks_by_directory[directory]
        for path in image_paths
        if path.parent.parent.name == path.stem
        and (directory := path.parent.with_name("masks")) in masks_by_directory
    }


def match_zarr_labels(image_paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Match each OME-Zarr image with the label image inside it."""
    matches = {}
    for path in image_paths:
        label_paths = list_zarr_label_images(path) if path.suffix.lower() == ".zarr" else []
        if len(label_paths) > 1:
            raise FreqsegError(
                f"{path}: both {label_paths[0]} and {label_paths[1]} may be its mask"
            )
        if label_paths:
            matches[path] = label_paths
    return matches


def _list_volumes(image_paths: Sequence[Path]) -> list[list[Path]]:
    """Return the files of each DICOM series, and each NIfTI, NRRD or MetaImage file alone."""
    volumes: dict[object, list[Path]] = defaultdict(list)
    for path in image_paths:
        if get_image_extension(path) in VOLUME_EXTENSIONS:
            volumes[path].append(path)
        elif has_dicom_name_or_signature(path):
            volumes[find_dicom_series(path) or path].append(path)
    return list(volumes.values())
