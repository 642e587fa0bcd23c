"""Leakage groups: the cases that must share a split.

They are cached in the study, and recomputed only when their inputs change.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from freqseg.datasets import (
    FrameDescriptor,
    GroupEvidence,
    collect_group_keys,
    find_adjacent_frames,
    join_by_keys,
)
from freqseg.images import find_duplicate_pairs
from freqseg.study.splits.rules import SplitRules
from freqseg.study.storage.connection import Connection, StorageError
from freqseg.study.storage.database import Study
from freqseg.study.storage.settings_table import fetch_settings, store_settings
from freqseg.study.storage.split_tables import (
    CaseLink,
    GroupingInput,
    ImageDescriptor,
    SplitMember,
    fetch_grouping_inputs,
    fetch_image_descriptors,
    fetch_split_members,
    store_leakage_groups,
)


def read_split_members(study: Study, rules: SplitRules) -> list[SplitMember]:
    """Return every case with its leakage group under `rules`, in insertion order."""
    with study.read_transaction() as connection:
        stored_members = fetch_split_members(connection)
        inputs = fetch_grouping_inputs(connection)
        cache_key = _compute_cache_key(inputs, rules)
        if fetch_settings(connection).leakage_cache_key == cache_key:
            return stored_members
        descriptors = fetch_image_descriptors(connection)
    members, links = _compute_leakage_groups(stored_members, inputs, descriptors, rules)
    # A read-only study is split without the cache.
    with suppress(StorageError), study.write_transaction() as connection:
        if fetch_grouping_inputs(connection) == inputs:
            store_leakage_groups(connection, set(members) - set(stored_members), links)
            store_settings(connection, leakage_cache_key=cache_key)
    return members


def invalidate_leakage_groups(connection: Connection) -> None:
    store_settings(connection, leakage_cache_key=None)


def _compute_cache_key(inputs: Sequence[GroupingInput], rules: SplitRules) -> str:
    values = [rules.pattern, rules.duplicates, rules.directories, list(map(tuple, inputs))]
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _compute_leakage_groups(
    members: Sequence[SplitMember],
    inputs: Sequence[GroupingInput],
    descriptors: Sequence[ImageDescriptor],
    rules: SplitRules,
) -> tuple[list[SplitMember], list[CaseLink]]:
    """Return `members` with their groups and evidence, and the links between similar images."""
    all_keys = collect_group_keys(
        [Path(case.path) for case in inputs],
        [case.table_group for case in inputs],
        [case.file_group for case in inputs],
        rules.pattern,
        rules.directories,
    )
    components = join_by_keys(all_keys)
    evidence_sets = [{evidence for evidence, _ in keys} for keys in all_keys]
    links = []
    if rules.duplicates:
        is_ungrouped = [evidence <= {GroupEvidence.DERIVED_NAME} for evidence in evidence_sets]
        for first_index, second_index, kind in _find_similar_pairs(
            inputs, descriptors, is_ungrouped
        ):
            if components.merge(first_index, second_index) or kind == GroupEvidence.DUPLICATE:
                links.append(CaseLink(inputs[first_index].id, inputs[second_index].id, kind))
                evidence_sets[first_index].add(kind)
                evidence_sets[second_index].add(kind)
    id_by_root: dict[int, str] = {}
    updated_members = [
        member._replace(
            leakage_group_id=id_by_root.setdefault(components[index], member.id),
            evidence=" ".join(sorted(evidence_sets[index])),
        )
        for index, member in enumerate(members)
    ]
    return updated_members, links


def _find_similar_pairs(
    inputs: Sequence[GroupingInput],
    descriptors: Sequence[ImageDescriptor],
    is_ungrouped: Sequence[bool],
) -> Iterator[tuple[int, int, GroupEvidence]]:
    """Yield (index, index, link kind) for near-duplicates and adjacent frames."""
    # A uniform frame has no thumbnail. It occurs in many videos and identifies no patient.
    hash_by_index = {
        index: case.perceptual_hash
        for index, case in enumerate(inputs)
        if case.perceptual_hash and (descriptors[index].thumbnail or is_ungrouped[index])
    }
    indices = list(hash_by_index)
    paths = [inputs[index].path for index in indices]
    for pair in find_duplicate_pairs(list(hash_by_index.values()), paths):
        yield indices[min(pair)], indices[max(pair)], GroupEvidence.DUPLICATE
    frame_by_index = {
        index: FrameDescriptor(
            Path(inputs[index].path), (image.height, image.width), perceptual_hash, image.thumbnail
        )
        for index, perceptual_hash in (hash_by_index.items() if any(is_ungrouped) else ())
        if (image := descriptors[index]).is_whole_file and image.thumbnail
    }
    indices = list(frame_by_index)
    for frames in find_adjacent_frames(list(frame_by_index.values())):
        first_index, second_index = indices[frames.first], indices[frames.second]
        # An uncertain pair depends on the other images, so it must not move an assigned case.
        spans_splits = (
            len({descriptors[first_index].split, descriptors[second_index].split} - {None}) == 2
        )
        if (is_ungrouped[first_index] or is_ungrouped[second_index]) and (
            frames.is_certain or not spans_splits
        ):
            yield first_index, second_index, GroupEvidence.ADJACENT_FRAME
