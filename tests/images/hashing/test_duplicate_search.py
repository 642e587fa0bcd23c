import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import connected_components
from support.images import create_blob

from freqseg.images import compute_perceptual_hash, find_duplicate_pairs, find_matching_hashes


def encode_hashes(bits):
    return [row.tobytes().hex() for row in np.packbits(bits, axis=1)]


def compute_reachability(adjacency):
    components = connected_components(adjacency, directed=False)[1]
    return components[:, None] == components


def list_orientations(bits):
    """Return (8, hashes, 256): the sign bits of the DCT terms after each flip and transposition."""
    grids, is_odd = bits.reshape(-1, 16, 16), np.arange(16) % 2 == 1
    flips = [
        (is_odd[:, None] & rows) ^ (is_odd & columns)
        for rows in (False, True)
        for columns in (False, True)
    ]
    oriented = [grid ^ flip for grid in (grids, grids.swapaxes(1, 2)) for flip in flips]
    return np.reshape(oriented, (8, -1, 256))


@given(st.integers(0, 2**32), st.sampled_from([0, 2, 8, 32, 44]), st.integers(2, 60))
def test_search_connects_exactly_what_comparing_all_pairs_does(seed, max_distance, count):
    generator = np.random.default_rng(seed)
    bits = generator.random((count, 256)) < 0.5
    for index in range(1, count):
        # Reoriented copies of earlier hashes, mostly just at or just beyond the limit.
        distances = [0, max_distance // 3, max_distance, max_distance, max_distance + 1, 128]
        bits[index] = generator.choice(list_orientations(bits[generator.integers(index)]))
        bits[index, generator.permutation(256)[: generator.choice(distances)]] ^= True
    groups, hashes = generator.integers(3 * count, size=count), encode_hashes(bits)
    is_near = (list_orientations(bits)[:, :, None] != bits).sum(axis=3).min(axis=0) <= max_distance
    is_same_group = groups[:, None] == groups
    pairs = find_duplicate_pairs(hashes, list(map(str, groups)), max_distance)
    is_linked = is_same_group.copy()
    for first, second in pairs:
        assert is_near[first, second]
        is_linked[first, second] = True
    expected = is_near | is_same_group
    assert np.array_equal(compute_reachability(is_linked), compute_reachability(expected))
    assert len(pairs) == len(set(groups)) - connected_components(expected)[0]
    assert np.array_equal(
        list(find_matching_hashes(hashes, hashes, max_distance)), np.argwhere(is_near)
    )


def test_single_duplicate_is_found_in_a_dense_cluster():
    bits = np.random.default_rng(0).random((1000, 256)) < 0.02
    bits[-1] = bits[777]
    bits[-1, np.flatnonzero(~bits[777])[:32]] = True
    near_indices = np.flatnonzero((bits[:-1] != bits[-1]).sum(axis=1) <= 32)
    assert len(near_indices) < 10
    (pair,) = find_duplicate_pairs(encode_hashes(bits), ["video"] * 999 + ["photograph"])
    assert min(pair) in near_indices


@pytest.mark.parametrize("turn_count", range(4))
@pytest.mark.parametrize("column_step", [1, -1])
def test_flipped_and_rotated_copies_are_duplicates(turn_count, column_step):
    images = [create_blob(seed)[0] for seed in range(6)]
    images.append(np.rot90(images[2][:, ::column_step], turn_count).copy())
    pairs = find_duplicate_pairs(list(map(compute_perceptual_hash, images)), list("abcdefg"))
    assert list(map(sorted, pairs)) == [[2, 6]]
