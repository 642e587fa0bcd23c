"""Collecting the evidence that images belong to one patient, video or slide, and joining on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from freqseg.datasets.splitting.directory_groups import infer_directory_groups
from freqseg.datasets.splitting.name_patterns import match_group_pattern
from freqseg.images import DICOM_EXTENSIONS, get_image_extension, get_image_stem, normalize_name

if TYPE_CHECKING:
    from scipy.cluster.hierarchy import DisjointSet


class GroupEvidence(StrEnum):
    """What ties a case to its group. The values are stored in studies."""

    TABLE = "table"
    FILE = "file"
    PATTERN = "pattern"
    NAME = "name"
    DIRECTORY = "directory"
    DERIVED_NAME = "derived"
    DUPLICATE = "copy"
    ADJACENT_FRAME = "neighbour"


type GroupKeys = list[tuple[GroupEvidence, str]]
"""The keys of one case. Cases that share a key are in one group."""

_ID_TEMPLATE = r"(?<![a-z])({})[ _-]?0*(\d+)"
_PATIENT_ID = re.compile(_ID_TEMPLATE.format("patient|pat|subject|subj|sub|participant"), re.I)
_RECORDING_ID = re.compile(_ID_TEMPLATE.format("video|sequence|seq|slide"), re.I)
_ANONYMOUS_ID = re.compile(r"anon.*|unknown|none|removed|deidentified|0+", re.I)
_MIN_COHORT_GROUP_COUNT = 10
# The HC18 challenge names further scans of head 010 "010_2HC" and so on.
_FETAL_HEAD_ID = re.compile(r"(\d+)_\d*HC\b")
# Roboflow exports scan.png and its augmented copies as scan_png.rf.<32 hex digits>.jpg.
_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|tiff?|webp))?\.rf\.[0-9a-f]{32}$")
_AUGMENTATION_SUFFIX = re.compile(
    r"([ _-](aug(mented)?|[hv]?flip(ped|lr|ud)?|mirror(ed)?|rot(ated?)?|crop(ped)?)[ _-]?\d*)+$"
)


def collect_group_keys(
    paths: Sequence[Path],
    table_groups: Sequence[str | None],
    file_groups: Sequence[str | None],
    pattern: str = "",
    use_directories: bool = True,
) -> list[GroupKeys]:
    """Return the keys of each case from its table group, its file's own group and its path."""
    # A directory that contains every file does not distinguish groups.
    relative_paths = strip_common_prefix(paths)
    explicit_keys = [
        _create_keys(GroupEvidence.TABLE, table_group)
        + _create_keys(GroupEvidence.PATTERN, pattern and match_group_pattern(pattern, path))
        for path, table_group in zip(paths, table_groups, strict=True)
    ]
    patient_ids = list(map(_find_patient_ids, relative_paths))
    recording_ids = [_find_ids(_RECORDING_ID, path) for path in relative_paths]
    placeholders = _find_placeholder_ids(explicit_keys, patient_ids, file_groups)
    has_patient = [
        bool(keys or ids or (group and get_image_extension(path) in ("", *DICOM_EXTENSIONS)))
        for path, keys, ids, group in zip(
            paths, explicit_keys, patient_ids, file_groups, strict=True
        )
    ]
    # Each patient may have a video1, so a recording id counts only where it is the best evidence.
    active_recording_ids = {
        recording_id
        for index, ids in enumerate(recording_ids)
        if not (explicit_keys[index] or patient_ids[index])
        for recording_id in ids
    }
    directory_groups = infer_directory_groups(relative_paths) if use_directories else {}
    original_names = _infer_original_names(paths)
    path_counts = Counter(paths)
    all_keys = []
    for index, path in enumerate(paths):
        names = [*patient_ids[index], *active_recording_ids.intersection(recording_ids[index])]
        directory = None if has_patient[index] else directory_groups.get(relative_paths[index])
        inferred_keys = [
            *_create_keys(GroupEvidence.FILE, file_groups[index]),
            *_create_keys(GroupEvidence.NAME, *sorted(names)),
            *_create_keys(GroupEvidence.DIRECTORY, directory),
            *_create_keys(GroupEvidence.DERIVED_NAME, original_names[index]),
            *_create_keys(GroupEvidence.FILE, path.as_posix() if path_counts[path] > 1 else None),
        ]
        all_keys.append(
            explicit_keys[index] + [key for key in inferred_keys if key[1] not in placeholders]
        )
    return all_keys


def join_by_keys(all_keys: Sequence[GroupKeys]) -> DisjointSet:
    """Return the connected components of the indices into `all_keys`."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    components = DisjointSet(range(len(all_keys)))
    first_index_by_key: dict[str, int] = {}
    for index, keys in enumerate(all_keys):
        for _, key in keys:
            components.merge(first_index_by_key.setdefault(key, index), index)
    return components


def merge_groups_by_name(
    paths: Sequence[Path], groups: Sequence[str | None], is_explicit: Sequence[bool]
) -> list[str]:
    """Return each file's group after joining `groups` on the evidence in `paths`.

    `is_explicit` marks the `groups` that come from a table and not from the file.
    """
    pairs = list(zip(groups, is_explicit, strict=True))
    all_keys = collect_group_keys(
        paths,
        [group if explicit else None for group, explicit in pairs],
        [None if explicit else group for group, explicit in pairs],
    )
    names = [
        keys[0][1] if keys else path.as_posix()
        for keys, path in zip(all_keys, strip_common_prefix(paths), strict=True)
    ]
    name_by_index: dict[int, str] = {}
    for indices in join_by_keys(all_keys).subsets():
        name_by_index |= dict.fromkeys(indices, min(names[index] for index in indices))
    return [name_by_index[index] for index in range(len(paths))]


def strip_common_prefix(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` relative to the deepest directory that contains all of them."""
    parts_by_depth = zip(*(path.parent.parts for path in paths), strict=False)
    prefix_length = len(list(takewhile(lambda parts: len(set(parts)) == 1, parts_by_depth)))
    return [Path(*path.parts[max(prefix_length, path.is_absolute()) :]) for path in paths]


def _create_keys(evidence: GroupEvidence, *values: str | None) -> GroupKeys:
    return [(evidence, value) for value in values if value]


def _find_ids(pattern: re.Pattern[str], path: Path) -> list[str]:
    return [f"{prefix.lower()} {number}" for prefix, number in pattern.findall(path.as_posix())]


def _find_patient_ids(path: Path) -> list[str]:
    # The first id only: in patient3/sub1.png, sub1 is not a second patient.
    if patient_ids := _find_ids(_PATIENT_ID, path):
        return patient_ids[:1]
    match = _FETAL_HEAD_ID.match(path.name)
    return [f"head {match[1]}"] if match else []


def _find_placeholder_ids(
    explicit_keys: Sequence[GroupKeys],
    patient_ids: Sequence[list[str]],
    file_groups: Sequence[str | None],
) -> set[str]:
    """Return the ids that every case has, if they are an anonymizer's and not one patient's."""
    if not (explicit_keys and all(explicit_keys)):
        return set()
    id_sets = [{*ids, group or ""} for ids, group in zip(patient_ids, file_groups, strict=True)]
    has_many_groups = len({keys[0] for keys in explicit_keys}) >= _MIN_COHORT_GROUP_COUNT
    return {
        value
        for value in set.intersection(*id_sets)
        if has_many_groups or _ANONYMOUS_ID.fullmatch(value)
    }


def _infer_original_names(paths: Sequence[Path]) -> list[str | None]:
    """Return a shared key for an image and the augmented copies that are named after it."""
    stems = [normalize_name(get_image_stem(path)) for path in paths]
    originals = [_AUGMENTATION_SUFFIX.sub("", _ROBOFLOW_SUFFIX.sub("", stem)) for stem in stems]
    directories_by_stem = defaultdict(set)
    for path, stem in zip(paths, stems, strict=True):
        directories_by_stem[stem].add(path.parent)
    augmented_stems = {
        original for original, stem in zip(originals, stems, strict=True) if original != stem
    }
    keys: list[str | None] = []
    for path, original in zip(paths, originals, strict=True):
        # A name such as image.png in each patient's directory is unique only within it.
        scope = path.parent.as_posix() if len(directories_by_stem[original]) > 1 else ""
        keys.append(f"original {scope}/{original}" if original in augmented_stems else None)
    return keys
