"""Garbage collector and allocator settings for long-lived processes."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_IS_GLIBC = platform.libc_ver()[0] == "glibc"
# Parameters of glibc's mallopt
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@contextmanager
def suspend_gc_and_freeze() -> Iterator[None]:
    """Disable garbage collection in the block, then exclude its objects from later collections.

    Objects created by imports live until the process exits. Scanning them slows start-up and
    stalls the process at every full collection.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def enable_heap_reuse() -> None:
    """Let glibc retain up to 256 MB of freed memory.

    By default it unmaps each large array when it is freed, and the resulting page faults
    take a fifth of the time of an inference or an import.
    """
    if _IS_GLIBC:
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def trim_heap() -> None:
    """Release free heap pages, which glibc retains while any allocation lies above them."""
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
