"""Find the near-duplicates in a large set of hashes without comparing every pair.

The search is exact. Hashes that differ in few bits are equal under at least one of a fixed set of
bit masks (Pagh's covering hashes), so sorting by each mask makes every duplicate pair adjacent.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from freqseg.images.hashing.hashes import MAX_DUPLICATE_DISTANCE, decode_hashes, orient_hashes

_HASH_BITS = 256
_SORT_BATCH_SIZE = 2**16
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Each of the 8 flips and rotations maps one of these EXIF orientations to another of them.
_SEARCHED_ORIENTATIONS = (1, 2, 4, 6)


def find_duplicate_pairs(
    hashes: Sequence[str], groups: Sequence[str], max_distance: int = MAX_DUPLICATE_DISTANCE
) -> list[tuple[int, int]]:
    """Return the fewest index pairs of duplicates that connect all `groups` that share an image.

    Duplicates differ in at most `max_distance` bits after some flip or rotation by 90 degrees.
    """
    if len(set(groups)) < 2:
        return []
    words = decode_hashes(hashes)
    words = np.concatenate([orient_hashes(words, code) for code in _SEARCHED_ORIENTATIONS])
    search = _DuplicateSearch(words, list(groups) * len(_SEARCHED_ORIENTATIONS), max_distance)
    bits = np.unpackbits(words.view(np.uint8), axis=1)
    batch_size = max(1, _SORT_BATCH_SIZE // len(words))
    for bit_indices, masks in _create_covering_masks(max_distance):
        block = _pack_words(bits[:, bit_indices])
        for start in range(0, len(masks), batch_size):
            search.compare_equal_keys(block & masks[start : start + batch_size, None])
    return [
        (first_indices % len(hashes), second_indices % len(hashes))
        for first_indices, second_indices in search.pairs
    ]


@cache
def _create_covering_masks(max_distance: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the bit indices of each block of the hash, with the block's masks.

    The blocks' ranks sum to `max_distance` + 1, so in some block duplicates differ in fewer bits
    than its rank. Assign each bit a vector of `rank` binary digits: some vector is orthogonal to
    those of all differing bits, and the mask of the bits not orthogonal to it excludes them all.
    """
    generator = np.random.default_rng(0)
    rank_sum = max_distance + 1
    block_count = max(_HASH_BITS // 64, -(-rank_sum // 9))
    blocks = []
    shuffled_indices = generator.permutation(_HASH_BITS)
    for block_index, bit_indices in enumerate(np.array_split(shuffled_indices, block_count)):
        if rank := rank_sum // block_count + (block_index < rank_sum % block_count):
            vectors = np.arange(1, 2**rank)
            bit_vectors = np.resize(generator.permutation(vectors), len(bit_indices))
            masks = _pack_words(np.bitwise_count(vectors[:, None] & bit_vectors) & 1)
            blocks.append((bit_indices, masks))
    return blocks


def _pack_words(bits: np.ndarray) -> np.ndarray:
    """Return each row of up to 64 `bits` as one uint64."""
    padded_bits = np.pad(bits, ((0, 0), (0, 64 - bits.shape[1])))
    return np.ascontiguousarray(np.packbits(padded_bits, axis=1)).view(np.uint64).ravel()


class _DuplicateSearch:
    def __init__(self, words: np.ndarray, groups: Sequence[str], max_distance: int) -> None:
        self.words = words
        self.max_distance = max_distance
        group_indices = {group: index for index, group in enumerate(dict.fromkeys(groups))}
        self.components = np.array([group_indices[group] for group in groups])
        """Equal for hashes that are already connected and need no comparison."""
        self.pairs: list[tuple[int, int]] = []

    def compare_equal_keys(self, keys: np.ndarray) -> None:
        """Compare the hashes that have equal values in a row of `keys`, (masks, hashes)."""
        hash_count = keys.shape[1]
        index_bits = hash_count.bit_length()
        # One word holds a digest of the key, the component and the index: sort beats argsort.
        digests = (keys ^ keys >> 32) * _HASH_MULTIPLIER >> 2 * index_bits << 2 * index_bits
        while True:
            payloads = (self.components << index_bits | np.arange(hash_count)).astype(np.uint64)
            entries = np.sort(digests | payloads, axis=1).ravel()
            equals_next = entries[1:] >> 2 * index_bits == entries[:-1] >> 2 * index_bits
            equals_next[hash_count - 1 :: hash_count] = False
            if not equals_next.any():
                return
            positions = np.flatnonzero(np.r_[equals_next, False] | np.r_[False, equals_next])
            indices = (entries[positions] & (1 << index_bits) - 1).astype(np.intp)
            continues_run = equals_next[positions[:-1]]
            # Adjacent entries first: that merges a large cluster, such as a static video, at once.
            if not self._link_duplicates(indices[:-1][continues_run], indices[1:][continues_run]):
                break
        components = self.components[indices]
        run_ends = _find_run_ends(continues_run)
        first_indices = indices
        second_indices = _find_run_ends(continues_run & (components[1:] == components[:-1]))
        while (is_in_run := second_indices < run_ends).any():
            first_indices, second_indices, run_ends = (
                first_indices[is_in_run],
                second_indices[is_in_run],
                run_ends[is_in_run],
            )
            self._link_duplicates(first_indices, indices[second_indices])
            second_indices = second_indices + 1

    def _link_duplicates(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Merge the components of those index pairs that are duplicates; False if none."""
        pair_count = len(self.pairs)
        distances = np.bitwise_count(self.words[first] ^ self.words[second]).sum(axis=1)
        first, second = (
            first[distances <= self.max_distance],
            second[distances <= self.max_distance],
        )
        while (is_separate := self.components[first] != self.components[second]).any():
            first, second = first[is_separate], second[is_separate]
            lower, higher = np.sort([self.components[first], self.components[second]], axis=0)
            # Each component joins one with a lower index, which cannot create a cycle.
            higher, pair_indices = np.unique(higher, return_index=True)
            self.pairs += zip(
                first[pair_indices].tolist(), second[pair_indices].tolist(), strict=True
            )
            parents = np.arange(len(self.components))
            parents[higher] = lower[pair_indices]
            while not np.array_equal(parents, parents[parents]):
                parents = parents[parents]
            self.components = parents[self.components]
        return len(self.pairs) > pair_count


def _find_run_ends(continues_run: np.ndarray) -> np.ndarray:
    """Return the index after each item's run. `continues_run[i]` joins items i and i + 1."""
    run_ends = np.flatnonzero(np.r_[~continues_run, True]) + 1
    return np.repeat(run_ends, np.diff(run_ends, prepend=0))
