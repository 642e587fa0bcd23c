"""Perceptual hashes, which change little when an image is recompressed or resized."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from freqseg.images.pixels import resize_to_square_rgb

MAX_DUPLICATE_DISTANCE = 32
"""In bits, of 256. Unrelated images of one modality differ in about 100."""
HASH_INPUT_SIZE = 64
"""Images are first resized to a square of this side, so resizing them beforehand is free."""
_HASH_SIDE = 16
_MAX_BLANK_RANGE = 4


def compute_perceptual_hash(pixels: np.ndarray) -> str:
    """Return 64 hex digits: which of the 16 x 16 lowest DCT terms of `pixels` exceed the median."""
    grey = cv2.cvtColor(resize_to_square_rgb(pixels, HASH_INPUT_SIZE), cv2.COLOR_RGB2GRAY)
    terms = cv2.dct(grey.astype(np.float32))[:_HASH_SIDE, :_HASH_SIDE]
    return np.packbits(terms > np.median(terms)).tobytes().hex()


def compute_thumbnail(pixels: np.ndarray) -> bytes:
    """Return 8-bit `pixels` as 8 x 8 RGB, or b"" if they are uniform.

    Camera motion changes a thumbnail less than it changes the hash.
    """
    resized_pixels = resize_to_square_rgb(pixels, HASH_INPUT_SIZE)
    is_blank = max(map(np.ptp, cv2.split(resized_pixels))) <= _MAX_BLANK_RANGE
    return b"" if is_blank else resize_to_square_rgb(resized_pixels, 8).tobytes()


def find_matching_hashes(
    first: Sequence[str], second: Sequence[str], max_distance: int = MAX_DUPLICATE_DISTANCE
) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of `first` and `second` that are duplicates in some orientation."""
    second_words = decode_hashes(second).T.copy()
    first_words = decode_hashes(first)
    orientations = np.stack([orient_hashes(first_words, code) for code in range(1, 9)], axis=1)
    for first_index, words in enumerate(orientations):
        distances = np.bitwise_count(second_words ^ words[..., None]).sum(axis=1, dtype=np.uint16)
        for second_index in np.flatnonzero(distances.min(axis=0) <= max_distance):
            yield first_index, int(second_index)


def decode_hashes(hashes: Sequence[str]) -> np.ndarray:
    """Return hexadecimal `hashes` as uint64 (hashes, 4)."""
    return np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64).reshape(-1, 4)


def orient_hashes(words: np.ndarray, orientation: int) -> np.ndarray:
    """Return the uint64 (hashes, 4) `words` that the images have under the EXIF `orientation`.

    A flip negates the DCT terms that are odd along its axis, and a transposition transposes them.
    The few terms between zero and the median get the wrong bit.
    """
    bits = np.unpackbits(words.view(np.uint8), axis=1).reshape(-1, _HASH_SIDE, _HASH_SIDE)
    if orientation in (5, 6, 7, 8):
        bits = bits.swapaxes(1, 2)
    if orientation in (2, 3, 6, 7):
        bits[:, :, 1::2] ^= 1
    if orientation in (3, 4, 7, 8):
        bits[:, 1::2] ^= 1
    return np.packbits(bits.reshape(-1, _HASH_SIDE**2), axis=1).view(np.uint64)
