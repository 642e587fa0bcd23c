"""The masks that belong together, and what only the whole set shows about their values."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import filenames, formats
from freqseg.images.masks.decoding import decode_mask_values
from freqseg.images.masks.normalization import normalize_stored_values
from freqseg.images.masks.values import (
    MAX_NOISE,
    AmbiguousMask,
    DecodedMask,
    count_components_per_label,
    find_colour_index,
)
from freqseg.images.sources import open_reader

MAX_SET_COLOURS = 256
SAMPLE_SIZE = 16
_SNAP_STEP = 4
_CASE_DIRECTORY_PATTERN = re.compile(
    r"(patient|case|subject|sub|video|seq|sequence|scan|study|p)?[ _-]?\d+"
)
_MASK_EXTENSIONS = {
    *formats.PILLOW_EXTENSIONS,
    *formats.TIFF_EXTENSIONS,
    *formats.VOLUME_EXTENSIONS,
}
_cache_lock = threading.Lock()

type _DirectoryFamily = tuple[Path, str, tuple[str, ...]]
"""The directories `parent/<any name of this kind>/<tail>`."""


class MaskSet:
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.has_plain_labels = False
        """Whether some file stores high labels directly. `list_colours` sets it."""
        self.dominant_colour: int | None = None
        """The most frequent colour of the first file with colours. `list_colours` sets it."""
        self._colours: list[int] | None = None
        self._lock = threading.Lock()

    def list_colours(self, mask: DecodedMask) -> list[int]:
        """Return the packed colours of the set and of `mask`, in descending order.

        The scan stops after more than `MAX_SET_COLOURS`.
        """
        with self._lock:
            if self._colours is None:
                self._colours = []
                for member in _decode_files(self.paths, all_frames=True):
                    if isinstance(member, DecodedMask):
                        self._add_colours(member, self._colours)
                    if len(self._colours) > MAX_SET_COLOURS:
                        break
            self._add_colours(mask, self._colours)
            return sorted(self._colours, reverse=True)

    @property
    def may_hold_instances(self) -> bool:
        """Whether the labels have the pattern of instance ids, which classes can also have."""
        return self._sample_findings[0]

    @property
    def may_ignore_255(self) -> bool:
        """Whether many of the files hold 255 beside small labels."""
        return self._sample_findings[1]

    @cached_property
    def _sample_findings(self) -> tuple[bool, bool]:
        sample_paths = self.paths[:: max(1, len(self.paths) // SAMPLE_SIZE)]
        label_arrays, ignore_count = [], 0
        for member in _decode_files(sample_paths, all_frames=False):
            if isinstance(member, AmbiguousMask):
                ignore_count += "ignore-255" in member.choices
            elif not member.colours:
                label_arrays.append(member.values)
        return has_instance_pattern(label_arrays), 4 * ignore_count > len(sample_paths)

    def _add_colours(self, mask: DecodedMask, colours: list[int]) -> None:
        if not mask.colours:
            self.has_plain_labels |= not mask.instances and bool(mask.values.max() > MAX_NOISE)
        elif self.dominant_colour is None:
            self.dominant_colour = mask.colours[np.bincount(mask.values.ravel()).argmax()]
        for colour in mask.colours:
            is_new = len(colours) <= MAX_SET_COLOURS
            if is_new and find_colour_index(colour, colours, mask.is_noisy) is None:
                colours.append(colour)


def has_instance_pattern(label_arrays: Iterable[np.ndarray]) -> bool:
    """Return whether labels are consecutive, one component each, and vary in number."""
    label_counts, consecutive_flags, component_counts = [], [], []
    for labels in label_arrays:
        if max_label := int(labels.max()):
            label_counts.append(int(np.count_nonzero(np.unique(labels))))
            consecutive_flags.append(label_counts[-1] >= 0.9 * max_label or max_label > 255)
            component_counts.append(count_components_per_label(labels) if max_label > 1 else 1)
    if not label_counts or np.mean(consecutive_flags) < 0.8 or np.median(component_counts) > 1.25:
        return False
    return max(label_counts) > 12 or (max(label_counts) > 4 and len(set(label_counts)) > 2)


def find_mask_set(path: Path) -> MaskSet:
    """Return the masks named like `path`: in its directory, and in other splits and cases."""
    directory = path.absolute().parent
    is_jpeg = filenames.get_image_extension(path) in formats.JPEG_EXTENSIONS
    with _cache_lock:
        cache = _get_mask_set_cache(_list_families(directory), _get_set_affix(path), is_jpeg)
        return cache.get_mask_set(directory)


class _MaskSetCache:
    """Rebuilds a mask set when its directories change, in constant amortized time per lookup."""

    def __init__(self, families: tuple[_DirectoryFamily, ...], affix: str, is_jpeg: bool) -> None:
        self._families, self._affix, self._is_jpeg = families, affix, is_jpeg
        self._mtimes: dict[Path, int] = {}
        self._lookup_count = 0
        self._mask_set = MaskSet([])

    def get_mask_set(self, directory: Path) -> MaskSet:
        self._lookup_count += 1
        is_scan_due = self._lookup_count * 4 >= len(self._mtimes)
        if is_scan_due or self._mtimes.get(directory) != directory.stat().st_mtime_ns:
            directories = {directory}.union(*map(_list_family_directories, self._families))
            mtimes = {member: member.stat().st_mtime_ns for member in sorted(directories)}
            if mtimes != self._mtimes:
                paths = (path for member in mtimes for path in sorted(member.iterdir()))
                self._mask_set = MaskSet(list(filter(self._is_member, paths)))
            self._mtimes, self._lookup_count = mtimes, 0
        return self._mask_set

    def _is_member(self, path: Path) -> bool:
        extension = filenames.get_image_extension(path)
        # Beside lossless masks, the JPEG files are the photographs.
        is_photograph = extension in formats.JPEG_EXTENSIONS and not self._is_jpeg
        is_candidate = extension in _MASK_EXTENSIONS and not path.name.startswith(".")
        return is_candidate and not is_photograph and _get_set_affix(path) == self._affix


_get_mask_set_cache = lru_cache(maxsize=16)(_MaskSetCache)


def _get_set_affix(path: Path) -> str:
    """Return the mask affix of `path`, equal for mask_1 and mask_10."""
    stem = filenames.get_image_stem(path)
    affix = filenames.get_mask_affix(stem)
    return affix.rstrip("0123456789") if len(affix) == len(stem) else affix


def _list_families(directory: Path) -> tuple[_DirectoryFamily, ...]:
    candidates = [
        (directory.parent.parent, _classify_directory(directory.parent.name), (directory.name,)),
        (directory.parent, _classify_directory(directory.name), ()),
    ]
    return tuple(family for family in candidates if family[1]) or ((directory, "", ()),)


def _list_family_directories(family: _DirectoryFamily) -> list[Path]:
    parent, kind, tail = family
    with suppress(OSError):
        members = parent.iterdir() if kind else ()
        paths = (path.joinpath(*tail) for path in members if _classify_directory(path.name) == kind)
        return list(filter(Path.is_dir, paths))
    return []


def _classify_directory(name: str) -> str:
    if name in ("labelsTr", "labelsTs") or filenames.parse_split_name(name):
        return "image split" if filenames.is_image_directory_name(name) else "split"
    return "case" if _CASE_DIRECTORY_PATTERN.fullmatch(name.lower()) else ""


def _decode_files(paths: list[Path], all_frames: bool) -> Iterator[DecodedMask | AmbiguousMask]:
    """Yield all frames or the middle frame of each file, or the ambiguity that prevents it."""
    for path in paths:
        try:
            with wrap_errors(path, "not a readable mask"):
                reader = open_reader(path)
                frame_count = reader.header.frames
                for frame in range(frame_count) if all_frames else [frame_count // 2]:
                    mask = normalize_stored_values(reader.read_values(frame), reader.read_palette())
                    yield decode_mask_values(mask.values, reader.is_lossy, snap_step=_SNAP_STEP)
        except AmbiguousMask as ambiguity:
            yield ambiguity
        except FreqsegError:
            continue  # The error is reported when this file is read itself.
