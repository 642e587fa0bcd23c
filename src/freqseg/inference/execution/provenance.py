"""The input, model and settings that an output was computed from.

Each output stores its provenance. A later run uses it to tell a current result from a stale one,
and both from a file that another program wrote or a user edited.
"""

import hashlib
import json
import shutil
from collections.abc import Buffer, Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write_directory, compute_file_digest
from freqseg.images import EDITED_ATTRIBUTE, find_series_stack, read_mask, read_zarr_attributes

type Provenance = dict[str, Any]

PROVENANCE_KEY = "freqseg"
"""The PNG text key or zarr attribute that holds the provenance."""
PATH_DIGEST_KEY = "place"
CONTENT_DIGEST_KEY = "input"
MASK_DIGEST_KEY = "pixels"
OOD_SCORE_KEY = "ood_score"
_MAX_HASHED_BYTES = 64 * 2**20
_DIGEST_LENGTH = 32


def create_provenance(
    input_path: Path, model_identity: str, fingerprint: str, **settings: Any
) -> Provenance:
    """Return the provenance of a result. It holds no path, since a path can identify a patient."""
    with wrap_errors(input_path, "not a readable image"):
        content_digest = _hash_input_content(input_path)
    return {
        PATH_DIGEST_KEY: hash_input_path(input_path),
        CONTENT_DIGEST_KEY: content_digest,
        "model": model_identity,
        "fingerprint": fingerprint,
        **settings,
    }


def hash_input_path(input_path: Path) -> str:
    return _compute_short_digest(bytes(input_path.resolve()))


def is_result_of_input(provenance: Provenance, input_path: Path) -> bool:
    """Return whether `provenance` records the path or the content of `input_path`."""
    if provenance.get(PATH_DIGEST_KEY) == hash_input_path(input_path):
        return True
    return bool(provenance.get(CONTENT_DIGEST_KEY) == _hash_input_content(input_path))


def is_same_result(first: Provenance, second: Provenance) -> bool:
    """Compare two provenances, ignoring the input's path, the model's name and the outputs."""
    keys = (first.keys() | second.keys()) - {
        PATH_DIGEST_KEY,
        "model",
        MASK_DIGEST_KEY,
        OOD_SCORE_KEY,
    }
    return all(first.get(key) == second.get(key) for key in keys)


def compute_mask_digest(mask: np.ndarray) -> str:
    return _compute_short_digest(np.ascontiguousarray(mask, np.uint8).data)


def read_provenance(output_path: Path) -> Provenance | None:
    """Return the provenance of a PNG or zarr output; None if `output_path` has none."""
    try:
        if output_path.is_dir():
            metadata = json.loads((output_path / "zarr.json").read_bytes())
            return metadata["attributes"][PROVENANCE_KEY]
        with Image.open(output_path, formats=["PNG"]) as image:
            return json.loads(image.info[PROVENANCE_KEY])
    except OSError, ValueError, KeyError, TypeError:
        return None


def check_output_replaceable(output_path: Path) -> Provenance | None:
    """Return the provenance of `output_path`, or None if it does not exist.

    Raise FreqsegError if it has no provenance metadata or was edited after segmentation.
    """
    if not output_path.exists():
        return None
    provenance = read_provenance(output_path)
    if provenance is None:
        raise FreqsegError(
            f"{output_path}: exists without freqseg provenance metadata; not overwritten"
        )
    if output_path.is_dir():
        is_edited = bool(read_zarr_attributes(output_path).get(EDITED_ATTRIBUTE))
    else:
        mask_digest = compute_mask_digest(read_mask(output_path).labels)
        is_edited = mask_digest != provenance.get(MASK_DIGEST_KEY)
    if is_edited:
        raise FreqsegError(f"{output_path}: has been edited since segmentation; not overwritten")
    return provenance


def prepare_store(
    output_path: Path, provenance: Provenance, create_store: Callable[[Path], None], replace: bool
) -> None:
    """Create a zarr store at `output_path`, unless one with the same `provenance` is there."""
    stored_provenance = check_output_replaceable(output_path)
    if stored_provenance is not None and is_same_result(stored_provenance, provenance):
        return
    if stored_provenance is not None and not replace:
        raise FreqsegError(
            f"{output_path}: holds the result of another image, model or setting; "
            "pass replace=True to overwrite it"
        )
    with (
        wrap_errors(output_path, "could not be written"),
        atomic_write_directory(output_path) as temporary_path,
    ):
        create_store(temporary_path)


def remove_stale_maps(maps_path: Path, provenance: Provenance) -> None:
    """Delete the maps store `maps_path` if it belongs to a result other than `provenance`."""
    stored_provenance = read_provenance(maps_path) if maps_path.is_dir() else None
    if stored_provenance is not None and not is_same_result(stored_provenance, provenance):
        shutil.rmtree(maps_path)


def _hash_input_content(input_path: Path) -> str:
    if series := find_series_stack(input_path):
        return series.version[:_DIGEST_LENGTH]
    if input_path.is_file() and input_path.stat().st_size <= _MAX_HASHED_BYTES:
        return compute_file_digest(input_path)[:_DIGEST_LENGTH]
    # Hashing a whole slide or long video would take longer than segmenting a part of it.
    paths = sorted(input_path.rglob("*")) if input_path.is_dir() else [input_path]
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        status = path.stat()
        digest.update(
            f"{path.relative_to(input_path)!a} {status.st_size} {status.st_mtime_ns}".encode()
        )
    return digest.hexdigest()[:_DIGEST_LENGTH]


def _compute_short_digest(data: Buffer) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]
