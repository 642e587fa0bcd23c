"""Resolve the image references of annotation files, which may come from another machine."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from freqseg.errors import FreqsegError
from freqseg.images import get_image_stem, normalize_name, parse_split_name, separate_masks


class ImageIndex:
    """The image files of an import. A reference resolves to one of them, never to another file."""

    def __init__(self, root: Path, paths: Sequence[Path]) -> None:
        self.root = root
        self.paths = paths
        self._paths_by_stem = defaultdict(list)
        for path in paths:
            self._paths_by_stem[_get_stem(path.name)].append(path)
        self._paths_by_tail_by_stem: dict[str, dict[tuple[str, ...], list[Path]]] = {}

    def find_image(self, reference: str, directory: Path, subset: str = "") -> Path | None:
        """Return the image that `reference`, in a file in `directory`, names; None if absent.

        The file extension may differ. Namesakes are told apart by the longest common path suffix,
        then by a directory named after `subset`. Raise FreqsegError if several remain.
        """
        reference_path = PurePosixPath(reference.replace("\\", "/"))
        stem = _get_stem(reference_path.name)
        candidates = self._paths_by_stem.get(stem, [])
        expected_directory = Path(os.path.normpath(directory / reference_path)).parent
        if len(candidates) > 1:
            candidates = self._match_directories(stem, expected_directory, reference_path.parent)
        if split := find_split_in_name(subset):
            candidates = [path for path in candidates if self._find_split(path) in (None, split)]
        preferences: list[Callable[[Path], object]] = [
            lambda path: normalize_name(subset) in map(normalize_name, path.parent.parts),
            lambda path: split and self._find_split(path) == split,
            lambda path: separate_masks(self.root, [path])[0],
            lambda path: normalize_name(path.name) == normalize_name(reference_path.name),
        ]
        for is_preferred in preferences:
            if len(candidates) > 1:
                candidates = list(filter(is_preferred, candidates)) or candidates
        if len(candidates) > 1:
            raise FreqsegError(f"{reference} matches both {candidates[0]} and {candidates[1]}")
        return candidates[0] if candidates else None

    def find_sibling(self, path: Path) -> Path | None:
        """Return the only image in the directory of `path` that has its stem."""
        stem = normalize_name(path.stem)
        if stem not in self._paths_by_stem:
            return None
        candidates = self._match_directories(stem, path.parent, PurePosixPath())
        return (
            candidates[0] if len(candidates) == 1 and candidates[0].parent == path.parent else None
        )

    def _match_directories(
        self, stem: str, expected_directory: Path, reference_directory: PurePosixPath
    ) -> list[Path]:
        if stem not in self._paths_by_tail_by_stem:
            paths_by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
            self._paths_by_tail_by_stem[stem] = paths_by_tail
            for path in self._paths_by_stem[stem]:
                for tail in _list_tails(path.parent.parts):
                    paths_by_tail[tail].append(path)
        tails = [_list_tails(expected_directory.parts)[0], *_list_tails(reference_directory.parts)]
        return next(filter(None, map(self._paths_by_tail_by_stem[stem].get, tails)))

    def _find_split(self, path: Path) -> str | None:
        names = (self.root.name, *path.parent.parts[len(self.root.parts) :])
        return next(filter(None, map(_parse_split_directory, reversed(names))), None)


def find_split_in_name(name: str) -> str | None:
    """Return the split that a name such as "instances_val2017" or "Validation" contains."""
    splits = set(map(parse_split_name, re.findall(r"[^\W\d_]+", name))) - {None}
    return splits.pop() if len(splits) == 1 else None


def _parse_split_directory(name: str) -> str | None:
    return parse_split_name(re.sub(r"\d{4}$", "", name))


def _get_stem(name: str) -> str:
    return normalize_name(get_image_stem(Path(name)))


def _list_tails(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the suffixes of `parts`, from the longest to the empty one."""
    names = tuple(map(normalize_name, parts))
    return [names[start:] for start in range(len(names) + 1)]
