"""A small cache of images and masks that are decoded in advance, outside the GUI thread."""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from freqseg.images import LabelledMask, probe
from freqseg.study import Case, ImageMetadata, Study, load_labelled_mask, read_case_image
from napari_freqseg.layers.boundary import compute_boundary

_CACHE_SIZE = 6


class PreparedImage(NamedTuple):
    pixels: np.ndarray
    metadata: ImageMetadata | None = None
    """None for the pixels of a user's layer, whose case is already up to date."""
    pixel_aspect_ratio: float = 1


class PreparedMask(NamedTuple):
    saved_mask: LabelledMask
    labels: np.ndarray
    """An editable copy of `saved_mask.labels`."""
    boundary: np.ndarray


def prepare_mask(mask: LabelledMask, has_instances: bool) -> PreparedMask:
    mask = mask.convert_mode(has_instances)
    return PreparedMask(mask, mask.labels.copy(), compute_boundary(mask.labels))


class PrefetchCache:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(2, thread_name_prefix="freqseg-prefetch")
        self._futures: OrderedDict[object, Future[Any]] = OrderedDict()
        self._lock = Lock()

    def request_image(self, case: Case) -> Future[PreparedImage]:
        location = case.location
        key: object = object()
        with suppress(OSError):
            status = location.path.stat()
            key = (location, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return self._get_or_submit(key, lambda: _prepare_image(case))

    def request_mask(self, study: Study, revision_id: str, has_instances: bool) -> None:
        self._get_or_submit(
            (revision_id, has_instances), lambda: _load_mask(study, revision_id, has_instances)
        )

    def pop_mask(self, study: Study, revision_id: str, has_instances: bool) -> PreparedMask:
        """Return a mask and evict it, since the caller edits its `labels`."""
        with self._lock:
            future = self._futures.pop((revision_id, has_instances), None)
        if future and not future.cancel() and not future.exception():
            return future.result()
        return _load_mask(study, revision_id, has_instances)

    def _get_or_submit(self, key: object, function: Callable[[], Any]) -> Future[Any]:
        with self._lock:
            future = self._futures.pop(key, None)
            if future is None or (future.done() and future.exception()):
                future = self._executor.submit(function)
            self._futures[key] = future
            if len(self._futures) > _CACHE_SIZE:
                self._futures.popitem(last=False)[1].cancel()
            return future


def _load_mask(study: Study, revision_id: str, has_instances: bool) -> PreparedMask:
    return prepare_mask(load_labelled_mask(study, revision_id), has_instances)


def _prepare_image(case: Case) -> PreparedImage:
    image = read_case_image(case)
    aspect_ratio = probe(case.location.path).pixel_aspect_ratio
    return PreparedImage(image.pixels, ImageMetadata.from_image(image), aspect_ratio)
