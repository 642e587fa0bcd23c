"""Zstandard compression of the arrays that are stored as BLOBs."""

import imagecodecs
import numpy as np


def compress_array(array: np.ndarray) -> bytes:
    return bytes(
        imagecodecs.zstd_encode(
            np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, level=1
        )
    )


def decompress_array(blob: bytes, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    array = np.empty(shape, dtype)
    imagecodecs.zstd_decode(blob, out=array.reshape(-1).view(np.uint8).data)
    return array
