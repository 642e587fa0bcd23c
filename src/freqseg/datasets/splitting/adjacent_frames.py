"""Detecting numbered image files that are consecutive frames of one video scene.

The camera moves too far between such frames for them to be near-duplicates. They are detected
because consecutively numbered images are much more similar than other pairs in the same set.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from freqseg.images import decode_hashes, get_image_stem, get_natural_sort_key, normalize_name

_MAX_FRAME_GAP = 5
"""A scene may contain a few consecutive outliers, such as a splash on the lens."""
_MAX_HASH_DISTANCE = 56
"""In bits. Pairs within it are adjacent frames regardless of the rest of the set."""
_SIMILARITY_PERCENTILE = 10
"""Frames are similar if their distance is below this percentile of the distant pairs."""
_DISTANT_GAP_RANGE = (30, 120)
"""In frames. With larger gaps, a run of images from one scanner would count as a scene."""
_MAX_VIDEO_DISTANCE_RATIO = 0.55
"""A set is a video if its consecutive pairs' median distance is below this times the distant's."""
_MIN_PAIR_COUNT = 20
_SAMPLE_SIZE = 4000
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")


class FrameDescriptor(NamedTuple):
    path: Path
    shape: tuple[int, int]
    perceptual_hash: str
    thumbnail: bytes


class AdjacentFrames(NamedTuple):
    """Two indices into the input of `find_adjacent_frames`."""

    first: int
    second: int
    is_certain: bool
    """False if the result depends on the rest of the set, and so may change as it grows."""


def find_adjacent_frames(frames: Sequence[FrameDescriptor]) -> Iterator[AdjacentFrames]:
    indices_by_set = defaultdict(list)
    for index, frame in enumerate(frames):
        template, number_count = re.subn(r"\d+", "0", normalize_name(get_image_stem(frame.path)))
        if number_count:
            indices_by_set[template, frame.shape].append(index)
    for indices in indices_by_set.values():
        if len(indices) > 1:
            indices.sort(key=lambda index: get_natural_sort_key(frames[index].path))
            for pair in _find_pairs_in_set([frames[index] for index in indices]):
                yield AdjacentFrames(indices[pair.first], indices[pair.second], pair.is_certain)


def _find_pairs_in_set(frames: list[FrameDescriptor]) -> Iterator[AdjacentFrames]:
    """`frames` are in natural order, and share one shape and one name template."""
    frame_count = len(frames)
    sequence_keys = [_get_sequence_key(frame.path) for frame in frames]
    sequence_ids = np.unique(sequence_keys, return_inverse=True)[1]
    hashes = decode_hashes([frame.perceptual_hash for frame in frames])
    thumbnail_bytes = np.frombuffer(b"".join(frame.thumbnail for frame in frames), np.uint8)
    thumbnails = thumbnail_bytes.reshape(frame_count, -1).astype(np.int16)

    def compute_distances(first_indices: np.ndarray, second_indices: np.ndarray) -> np.ndarray:
        return np.abs(thumbnails[first_indices] - thumbnails[second_indices]).sum(axis=1)

    def list_pairs(gap: int) -> tuple[np.ndarray, np.ndarray]:
        first_indices = np.flatnonzero(sequence_ids[:-gap] == sequence_ids[gap:])
        return first_indices, first_indices + gap

    generator = np.random.default_rng(0)
    sample = generator.integers(frame_count, size=_SAMPLE_SIZE)
    quarter = frame_count // 4
    min_gap, max_gap = np.minimum(_DISTANT_GAP_RANGE, [quarter, frame_count - quarter])
    gaps = generator.integers(min_gap, max_gap, _SAMPLE_SIZE)
    threshold, distant_median = np.percentile(
        compute_distances(sample, (sample + gaps) % frame_count), [_SIMILARITY_PERCENTILE, 50]
    )
    consecutive_distances = compute_distances(*list_pairs(1))
    is_video = (
        len(consecutive_distances) >= _MIN_PAIR_COUNT
        and np.median(consecutive_distances) < _MAX_VIDEO_DISTANCE_RATIO * distant_median
    )
    for gap in range(1, _MAX_FRAME_GAP + 1):
        first_indices, second_indices = list_pairs(gap)
        hash_distances = np.bitwise_count(hashes[first_indices] ^ hashes[second_indices]).sum(
            axis=1
        )
        is_certain = hash_distances <= _MAX_HASH_DISTANCE
        is_similar = is_video & (compute_distances(first_indices, second_indices) < threshold)
        for index in np.flatnonzero(is_certain | is_similar):
            yield AdjacentFrames(
                int(first_indices[index]), int(second_indices[index]), bool(is_certain[index])
            )


def _get_sequence_key(path: Path) -> str:
    """Return `path` without its frame number and extension."""
    return f"{path.parent}/{_LAST_NUMBER.sub('', get_image_stem(path))}"
