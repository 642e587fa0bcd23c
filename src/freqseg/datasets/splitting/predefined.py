"""Reading a dataset's predefined split from its directories, lists, tables or file names."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from freqseg.datasets.nnunet import (
    find_nnunet_directory,
    get_nnunet_case_name,
    read_nnunet_validation_folds,
)
from freqseg.datasets.pairing import infer_directory_splits
from freqseg.errors import FreqsegError
from freqseg.images import get_image_stem, normalize_name, parse_split_name
from freqseg.tables import CsvTable
from freqseg.tabular import list_table_files

# The optional letter covers GlaS, whose files are named testA_1 and testB_1.
SPLIT_PREFIX_PATTERN = re.compile(
    r"(train|training|val|valid|validation|test|testing)[a-c]?[ _-]+", re.IGNORECASE
)
_MAX_LIST_BYTES = 20_000_000


class PredefinedSplit(NamedTuple):
    splits: dict[Path, str]
    source: Literal["", "folders", "lists", "table", "names"] = ""
    list_paths: tuple[Path, ...] = ()


def find_predefined_split(root: Path, paths: Sequence[Path]) -> PredefinedSplit:
    """Return the split of those `paths`, in or below `root`, that the dataset assigns to one."""
    if splits := infer_directory_splits(root, paths) or _find_split_from_root_name(root, paths):
        return PredefinedSplit(splits, "folders")
    for directory in (root, root.absolute().parent) if root.is_dir() else ():
        for read_split in (_read_split_lists, _read_split_tables):
            candidate = read_split(directory, paths)
            if _is_plausible(candidate.splits, len(paths)):
                return candidate
    splits = {
        path: parse_split_name(match[1]) or ""
        for path in paths
        if (match := SPLIT_PREFIX_PATTERN.match(path.name))
    }
    is_plausible = _is_plausible(splits, len(paths))
    return PredefinedSplit(splits, "names") if is_plausible else PredefinedSplit({})


def find_predefined_folds(root: Path, paths: Sequence[Path], fold_count: int) -> dict[Path, int]:
    """Return the validation fold of `paths` in an nnU-Net dataset of at most `fold_count` folds."""
    directory = find_nnunet_directory(root) if root.is_dir() else None
    fold_by_name = read_nnunet_validation_folds(directory) if directory else {}
    if not fold_by_name or max(fold_by_name.values()) >= fold_count:
        return {}
    return {
        path: fold
        for path in paths
        if (fold := fold_by_name.get(get_nnunet_case_name(path))) is not None
    }


def parse_split_list_name(path: Path) -> str | None:
    """Return the split that a list such as val.txt or subgroup_training.txt is named after."""
    splits = set(map(parse_split_name, re.split(r"[\W_]+", path.stem))) - {None}
    return splits.pop() if len(splits) == 1 else None


def _is_plausible(splits: Mapping[Path, str], file_count: int) -> bool:
    # A single list may only name the annotated files, and a few matches may be coincidence.
    return len(set(splits.values())) > 1 and 2 * len(splits) > file_count


def _find_split_from_root_name(root: Path, paths: Sequence[Path]) -> dict[Path, str]:
    """Handle a `root` that is one split, such as data/test/images next to data/train."""
    for directory in (root.absolute(), root.absolute().parent):
        if split := parse_split_name(directory.name):
            with suppress(OSError):
                siblings = directory.parent.glob("*/")
                if {parse_split_name(sibling.name) for sibling in siblings} - {None, split}:
                    return dict.fromkeys(paths, split)
    return {}


def _read_split_lists(directory: Path, paths: Sequence[Path]) -> PredefinedSplit:
    split_by_stem: dict[str, str | None] = {}
    candidates = [*directory.glob("[!.]*.txt"), *directory.glob("splits/*.txt")]
    list_paths = sorted(filter(_is_within_size_limit, filter(parse_split_list_name, candidates)))
    for list_path in list_paths:
        split = parse_split_list_name(list_path)
        text = list_path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise FreqsegError(f"{list_path}: a split list must be UTF-8 text; save it as UTF-8")
        for line in text.splitlines():
            # A line may have the mask's name as a second field.
            for name in {line, *re.split(r"[\s,;]+", line.strip())[:1]}:
                _add_entry(split_by_stem, name, split)
    return PredefinedSplit(_look_up_splits(split_by_stem, paths), "lists", tuple(list_paths))


def _read_split_tables(directory: Path, paths: Sequence[Path]) -> PredefinedSplit:
    split_by_stem: dict[str, str | None] = {}
    for table_path in filter(_is_within_size_limit, list_table_files(directory)):
        with suppress(FreqsegError):  # The table may be unrelated to the images.
            table = CsvTable(table_path)
            split_column = table.find_column("(data ?)?(split|subset|partition|set)")
            if split_column is None:
                continue
            for _, cells in table.rows:
                if max(table.file_column_index, split_column) < len(cells):
                    split = parse_split_name(cells[split_column])
                    _add_entry(split_by_stem, cells[table.file_column_index], split)
    return PredefinedSplit(_look_up_splits(split_by_stem, paths), "table")


def _is_within_size_limit(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _MAX_LIST_BYTES


def _add_entry(split_by_stem: dict[str, str | None], name: str, split: str | None) -> None:
    """A name that is listed in two splits, as in the lists of several folds, gets None."""
    stem = get_image_stem(Path(normalize_name(name).strip().replace("\\", "/")))
    split_by_stem[stem] = split if split_by_stem.get(stem, split) == split else None


def _look_up_splits(
    split_by_stem: Mapping[str, str | None], paths: Sequence[Path]
) -> dict[Path, str]:
    """An entry names a file, or the patient in patient0001_2CH_ED or patient0001/scan."""
    splits = {}
    for path in paths if split_by_stem else []:
        stem = normalize_name(get_image_stem(path))
        keys = (stem, stem.partition("_")[0], normalize_name(path.parent.name))
        if split := next((split_by_stem[key] for key in keys if key in split_by_stem), None):
            splits[path] = split
    return splits
