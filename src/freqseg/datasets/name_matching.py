"""Match images to masks by their stems and the directories above them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import (
    get_image_stem,
    is_image_directory_name,
    is_mask_directory_name,
    normalize_name,
    parse_split_name,
    strip_image_affix,
    strip_mask_affix,
)

_IMAGE_KEY_COUNT = 4

type Location = tuple[str, ...]


def list_mask_keys(path: Path) -> tuple[str, ...]:
    """Return the image stems that the mask `path` may belong to."""
    stem = get_image_stem(path)
    case_name = strip_mask_affix(stem)
    # A bare "mask_2" is the second mask in a case's directory, or the mask of "img_2".
    number = [stem[-1]] if not case_name and stem[-1].isdecimal() else []
    return normalize_name(stem), case_name, *number


def list_image_keys(path: Path) -> tuple[str, ...]:
    """Return the `_IMAGE_KEY_COUNT` keys that the mask of `path` may have, most specific first."""
    stem = normalize_name(get_image_stem(path))
    return stem, stem.removesuffix("_0000"), strip_image_affix(stem), strip_mask_affix(stem)


def get_location(root: Path, path: Path) -> Location:
    """Return the directories from `root` to `path`, without those that mean "images" or "masks"."""
    return tuple(filter(None, map(_get_directory_key, path.parts[len(root.parts) : -1])))


def match_by_name(
    image_paths: Sequence[Path],
    root: Path,
    mask_paths: Sequence[Path],
    mask_root: Path,
    are_parts_of_one_mask: Callable[[list[Path]], bool] = lambda paths: False,
) -> dict[Path, list[Path]]:
    """Return the mask files of each image that has any.

    Raise FreqsegError if several files match an image and are not `are_parts_of_one_mask`.
    """
    if not mask_paths:
        return {}
    if list(image_paths) == [root] and list(mask_paths) == [mask_root]:
        return {root: [mask_root]}
    masks_by_key: dict[tuple[Location | None, str], list[Path]] = defaultdict(list)
    for mask_path in mask_paths:
        location = get_location(mask_root, mask_path)
        for key in set(list_mask_keys(mask_path)):
            masks_by_key[location, key].append(mask_path)
            if key:
                masks_by_key[None, key].append(mask_path)
    keys_by_image = {path: list_image_keys(path) for path in image_paths}
    locations_by_image = {path: get_location(root, path) for path in image_paths}
    stem_counts = Counter(keys[0] for keys in keys_by_image.values())
    matches: dict[Path, list[Path]] = {}
    matched_masks: set[Path] = set()
    # Exact names in the same location come first, so that looser matches cannot take their masks.
    for rank in range(2 * _IMAGE_KEY_COUNT):
        is_local = rank < _IMAGE_KEY_COUNT
        for image_path in [path for path in image_paths if path not in matches]:
            keys = keys_by_image[image_path]
            lookup = (locations_by_image[image_path] if is_local else None, keys[rank % len(keys)])
            candidates = masks_by_key[lookup]
            if rank:
                candidates[:] = [path for path in candidates if path not in matched_masks]
            if not candidates:
                continue
            if len(candidates) > 1 and not are_parts_of_one_mask(candidates):
                raise FreqsegError(
                    f"{image_path}: both {candidates[0]} and {candidates[1]} may be its mask"
                )
            if candidates[0] in matched_masks or (not is_local and stem_counts[keys[0]] > 1):
                raise FreqsegError(
                    f"{candidates[0]}: may be the mask of several files named "
                    f"{get_image_stem(image_path)}"
                )
            matches[image_path] = list(candidates)
            matched_masks.update(candidates)
    return matches


@cache
def _get_directory_key(name: str) -> str:
    if name in ("imagesTr", "labelsTr", "imagesTs", "labelsTs"):
        return name[-2:]
    if split := parse_split_name(name):
        return split
    if is_mask_directory_name(name) or is_image_directory_name(name):
        return " ".join(re.findall(r"\d+", name.removesuffix("8bit")))
    return normalize_name(name)
