"""Pair images with their masks, and masks with other masks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from freqseg.datasets.layout_matching import (
    match_object_files,
    match_volume_masks,
    match_zarr_labels,
)
from freqseg.datasets.name_matching import list_image_keys, list_mask_keys, match_by_name
from freqseg.datasets.nnunet import find_nnunet_directory, get_nnunet_case_name, read_nnunet_splits
from freqseg.images import (
    get_image_stem,
    get_object_mask_path,
    is_mask_directory_name,
    list_image_files,
    parse_split_name,
    separate_masks,
)

_RATER_PATTERN = re.compile(r"rater|reader|expert|annotator|observer|manual|\d", re.IGNORECASE)


@dataclass(frozen=True)
class ImageMaskPair:
    """An image and its mask. `read_pair_mask` reads all of the mask's files."""

    image: Path
    mask: Path | None
    split: str | None = None
    """"train", "val" or "test", if the directory layout states it."""
    extra_masks: tuple[Path, ...] = ()
    """Further files that are merged with `mask`."""
    class_directories: tuple[str, ...] = ()
    """The directory names of class 1, class 2 and so on, if each class has its own directory."""
    has_object_files: bool = False
    """Whether each mask file holds one object."""

    @property
    def mask_paths(self) -> tuple[Path, ...]:
        return (self.mask, *self.extra_masks) if self.mask else ()


@dataclass(frozen=True)
class MaskMatches:
    pairs: list[tuple[Path, Path]]
    only_first: list[Path]
    only_second: list[Path]


def pair_images(images: Path, masks: Path | None = None) -> list[ImageMaskPair]:
    """Return every image in or below `images` with its mask, from `masks` or the same tree."""
    image_paths, mask_paths = _list_images_and_masks(images, masks)
    splits = infer_directory_splits(images, image_paths)
    pairs = pair_files(image_paths, images, mask_paths, masks or images)
    return [replace(pair, split=splits.get(pair.image)) for pair in pairs]


def pair_files(
    image_paths: Sequence[Path], root: Path, mask_paths: Sequence[Path], mask_root: Path
) -> list[ImageMaskPair]:
    """Return a pair for each of `image_paths`, which are below `root`."""
    mask_paths = _exclude_object_masks(mask_paths)
    object_matches = match_object_files(image_paths, mask_paths)
    matches = match_by_name(image_paths, root, mask_paths, mask_root, _are_parts_of_one_mask)
    object_matches = {path: masks for path, masks in object_matches.items() if path not in matches}
    matches |= object_matches
    matched_masks = {path for paths in matches.values() for path in paths}
    unmatched_images = [path for path in image_paths if path not in matches]
    unmatched_masks = [path for path in mask_paths if path not in matched_masks]
    matches |= match_volume_masks(unmatched_images, root, unmatched_masks, mask_root)
    if mask_root == root:
        matches |= match_zarr_labels(unmatched_images)
    class_roots = {paths[0].parent.parent for paths in matches.values() if _are_class_parts(paths)}
    class_directories = {path.parent for path in matched_masks if path.parent.parent in class_roots}
    class_names = tuple(sorted({directory.name for directory in class_directories}))
    pairs = []
    for image_path in image_paths:
        first_mask, *extra_masks = matches.get(image_path, [None])
        pairs.append(
            ImageMaskPair(
                image_path,
                first_mask,
                extra_masks=tuple(filter(None, extra_masks)),
                class_directories=class_names
                if first_mask and first_mask.parent.name in class_names
                else (),
                has_object_files=image_path in object_matches,
            )
        )
    return pairs


def match_images_to_masks(
    image_paths: Sequence[Path], root: Path, mask_paths: Sequence[Path], mask_root: Path
) -> dict[Path, Path]:
    """Return the mask that is named after each image. Raise FreqsegError if there are several."""
    matches = match_by_name(image_paths, root, _exclude_object_masks(mask_paths), mask_root)
    return {image_path: paths[0] for image_path, paths in matches.items()}


def infer_directory_splits(root: Path, image_paths: Sequence[Path]) -> dict[Path, str]:
    """Return the split that a directory below `root`, or nnU-Net's fold 0, gives each image."""
    nnunet_directory = find_nnunet_directory(root) if root.is_dir() else None
    nnunet_splits = read_nnunet_splits(nnunet_directory) if nnunet_directory else {}
    splits = {}
    for path in image_paths:
        if not nnunet_directory:
            names = reversed(path.parts[len(root.parts) : -1])
            split = next(filter(None, map(parse_split_name, names)), None)
        elif path.parent.name == "imagesTs":
            split = "test"
        else:
            split = nnunet_splits.get(get_nnunet_case_name(path))
        if split:
            splits[path] = split
    return splits


def find_unpaired_masks(images: Path, masks: Path | None = None) -> list[Path]:
    """Return the masks for which `pair_images` finds no image."""
    image_paths, mask_paths = _list_images_and_masks(images, masks)
    pairs = pair_files(image_paths, images, mask_paths, masks or images)
    paired_masks = {path for pair in pairs for path in pair.mask_paths}
    return [path for path in _exclude_object_masks(mask_paths) if path not in paired_masks]


def match_masks(first: Path, second: Path) -> MaskMatches:
    """Pair two mask files, or the masks of two directories by stem, ignoring mask affixes."""
    first_paths, second_paths = find_masks(first), find_masks(second)
    matches = match_images_to_masks(first_paths, first, second_paths, second)
    matched_paths = set(matches.values())
    return MaskMatches(
        [(path, matches[path]) for path in first_paths if path in matches],
        [path for path in first_paths if path not in matches],
        [path for path in second_paths if path not in matched_paths],
    )


def find_masks(root: Path) -> list[Path]:
    """Return the masks in or below `root`: all files, unless the images of some are among them."""
    paths = list_image_files(root)
    other_paths, mask_paths = separate_masks(root, paths)
    image_keys = {key for path in other_paths for key in list_image_keys(path)}
    has_images = any(key in image_keys for path in mask_paths for key in list_mask_keys(path))
    return _exclude_object_masks(mask_paths if has_images else paths)


def _list_images_and_masks(images: Path, masks: Path | None) -> tuple[list[Path], list[Path]]:
    paths = list_image_files(images)
    image_paths, mask_paths = separate_masks(images, paths)
    if masks is None or masks.resolve() == images.resolve():
        return image_paths, mask_paths
    mask_paths = find_masks(masks)
    resolved_masks = {path.resolve() for path in mask_paths}
    return [
        path for path in image_paths or paths if path.resolve() not in resolved_masks
    ], mask_paths


def _exclude_object_masks(mask_paths: Sequence[Path]) -> list[Path]:
    """VOC's and Cityscapes' object ids are read through the class mask of the same image."""
    object_paths = set(map(get_object_mask_path, mask_paths))
    return [path for path in mask_paths if path not in object_paths]


def _are_parts_of_one_mask(paths: list[Path]) -> bool:
    return _are_numbered_parts(paths) or _are_class_parts(paths)


def _are_numbered_parts(paths: list[Path]) -> bool:
    """Return whether `paths` are NAME, NAME_1, NAME_2 and so on, as in BUSI."""
    pattern = re.compile(re.escape(get_image_stem(paths[0])) + r"_\d")
    return all(
        path.parent == paths[0].parent and pattern.fullmatch(get_image_stem(path))
        for path in paths[1:]
    )


def _are_class_parts(paths: list[Path]) -> bool:
    """Return whether `paths` are masks/CLASS/NAME, each in the directory of another class."""
    parent = paths[0].parent.parent
    names = {path.parent.name for path in paths if path.parent.parent == parent}
    is_class_name = not any(_RATER_PATTERN.search(name) or parse_split_name(name) for name in names)
    return len(names) == len(paths) > 1 and is_class_name and is_mask_directory_name(parent.name)
