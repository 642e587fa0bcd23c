"""The run-length encodings of COCO, CVAT and Label Studio.

pycocotools' decoder is not used: it allocates the whole image for each object, and does not
check that the runs cover it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.datasets.annotations.geometry import (
    EMPTY_PATCH,
    Patch,
    check_mask_size,
    crop_mask,
    threshold_coverage,
)
from freqseg.images import Region

_MAX_CHARACTERS_PER_COUNT = 7


@dataclass(frozen=True)
class CocoRunLengths:
    """Alternating background and object runs over the whole image, column by column."""

    counts: str | Sequence[int]
    size: Sequence[int]
    """(height, width)"""

    def create_patch(self, window: Region) -> Patch:
        if list(self.size) != list(window[2:]):
            raise ValueError(f"an RLE has size {self.size}, not {list(window[2:])}")
        counts = decode_coco_counts(self.counts) if isinstance(self.counts, str) else self.counts
        transposed_patch = expand_runs(_validate_runs(counts, window[2] * window[3]), window[2])
        return crop_mask(transposed_patch.mask.T, 0, transposed_patch.top)


@dataclass(frozen=True)
class CvatRunLengths:
    """Alternating background and object runs over `box`, row by row."""

    text: str
    box: Region

    def create_patch(self, window: Region) -> Patch:
        top, left, height, width = self.box
        check_mask_size(height, width, window)
        counts = [int(count) for count in self.text.split(",")]
        patch = expand_runs(_validate_runs(counts, height * width), width)
        return Patch(top + patch.top, left, patch.mask)


@dataclass(frozen=True)
class LabelStudioRunLengths:
    """A bit-packed stream of the image's RGBA values, of which alpha is the mask."""

    data: bytes

    def create_patch(self, window: Region) -> Patch:
        bits = (np.unpackbits(np.frombuffer(self.data, np.uint8)) + ord("0")).tobytes()
        position = 0

        def read_bits(bit_count: int) -> int:
            nonlocal position
            position += bit_count
            if position > len(bits):
                raise ValueError("a brush RLE is truncated")
            return int(bits[position - bit_count : position], 2)

        value_count, value_bit_count = read_bits(32), read_bits(5) + 1
        if value_count != 4 * window[2] * window[3] or value_bit_count > 8:
            raise ValueError(f"a brush RLE is not an RGBA image of {window[3]} x {window[2]}")
        length_bit_counts = [read_bits(4) + 1 for _ in range(4)]
        values = bytearray()
        while len(values) < value_count:
            is_repeated = read_bits(1)
            length = read_bits(length_bit_counts[read_bits(2)]) + 1
            if is_repeated:
                values += bytes([read_bits(value_bit_count)]) * length
            else:
                values += bytes(read_bits(value_bit_count) for _ in range(length))
        alpha = np.frombuffer(values, np.uint8)[3:value_count:4]
        return crop_mask(threshold_coverage(alpha.reshape(window[2:])))


def decode_coco_counts(text: str) -> np.ndarray:
    """Return the int64 run lengths in COCO's compressed string.

    Each character holds 5 bits of a signed little-endian number and a continuation bit. From the
    fourth on, a number is the difference to the run two positions earlier.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - ord("0")
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("an RLE string is invalid")
    ends = np.flatnonzero(codes < 32) + 1
    starts = np.concatenate([[0], ends[:-1]])
    lengths = ends - starts
    if lengths.max() > _MAX_CHARACTERS_PER_COUNT:
        raise ValueError("an RLE string is invalid")
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, lengths))
    counts = np.add.reduceat((codes & 31) << shifts, starts)
    counts -= (codes[ends - 1] >> 4) << (5 * lengths)
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts


def _validate_runs(counts: Sequence[int] | np.ndarray, pixel_count: int) -> np.ndarray:
    runs = np.array(counts, np.int64)
    if runs.ndim != 1 or not 0 <= runs.min() <= runs.max() <= pixel_count == runs.sum():
        raise ValueError(f"an RLE's runs do not cover its {pixel_count} pixels")
    return runs


def expand_runs(runs: np.ndarray, width: int) -> Patch:
    """Return the rows of a row-major mask from its first object run to its last."""
    runs = runs[: len(runs) // 2 * 2].copy()
    if not runs[1::2].any():
        return EMPTY_PATCH
    top, runs[0] = divmod(int(runs[0]), width)
    runs = np.concatenate([runs, [-runs.sum() % width]])
    mask = (np.arange(len(runs)) % 2 == 1).repeat(runs)
    return Patch(top, 0, mask.reshape(-1, width))
