"""Locate the zarr store that holds a model's predictions for a stack or slide.

A store's name omits the file's directory, so that a moved project keeps its predictions.
"""

import hashlib
from functools import lru_cache
from pathlib import Path

from freqseg.images import find_series_stack, get_source_version
from freqseg.inference import is_result_of_input, read_provenance
from freqseg.models import Card
from freqseg.study.storage.database import Study

_SAMPLE_COUNT, _SAMPLE_BYTES = 64, 4096


def get_prediction_store_path(study: Study, path: Path, model: str) -> Path:
    """Return the zarr path for this version of the file `path` and the model identity `model`."""
    version = get_source_version(path)
    key = f"{path.name} {version} {model}"
    # Studies of earlier releases name their stores without the content samples.
    unsampled_path = _format_store_path(study, key)
    if unsampled_path.exists() and _is_store_of_file(unsampled_path, path):
        return unsampled_path
    return _format_store_path(study, f"{key} {_hash_content_samples(path, version)}")


def find_prediction_store(study: Study, path: Path, card: Card | None) -> tuple[Path, str]:
    """Return the store to display for `path`, and the identity of its model.

    Until `card` has been run on the file, that is the latest store of a model with the same name.
    """
    identity = card.identity if card else ""
    store_path = get_prediction_store_path(study, path, identity)
    directory = store_path.parent
    if card and directory.exists() and not store_path.exists():
        for stored_identity in _list_stored_models(directory, directory.stat().st_mtime_ns):
            earlier_path = get_prediction_store_path(study, path, stored_identity)
            if stored_identity.rpartition("@")[0] == card.name and earlier_path.exists():
                return earlier_path, stored_identity
    return store_path, identity


@lru_cache(maxsize=4)
def _list_stored_models(directory: Path, mtime_ns: int) -> list[str]:
    """Return the model identities in `directory`, latest first. `mtime_ns` keys the cache."""
    store_paths = sorted(directory.glob("*.zarr"), key=lambda path: -path.stat().st_mtime_ns)
    provenances = filter(None, map(read_provenance, store_paths))
    return list(dict.fromkeys(provenance["model"] for provenance in provenances))


def _format_store_path(study: Study, key: str) -> Path:
    return study.directory / "predictions" / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.zarr"


@lru_cache(maxsize=256)
def _is_store_of_file(store_path: Path, path: Path) -> bool:
    provenance = read_provenance(store_path)
    return provenance is not None and is_result_of_input(provenance, path)


@lru_cache(maxsize=256)
def _hash_content_samples(path: Path, version: str) -> str:
    """Distinguish files of equal name, size and time, as an archive of patient directories has.

    `version` keys the cache. That of a DICOM series is already a digest of its files.
    """
    digest = hashlib.sha256()
    if path.is_file():
        stride = max(_SAMPLE_BYTES, path.stat().st_size // _SAMPLE_COUNT)
        with path.open("rb") as file:
            for index in range(_SAMPLE_COUNT):
                file.seek(index * stride)
                digest.update(file.read(_SAMPLE_BYTES))
    elif find_series_stack(path) is None:
        names = sorted(f"{parent}/{name}" for parent, _, files in path.walk() for name in files)
        for name in names[:: max(1, len(names) // _SAMPLE_COUNT)]:
            with Path(name).open("rb") as file:
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
