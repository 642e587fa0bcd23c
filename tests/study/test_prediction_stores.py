import hashlib
import os
import shutil

import numpy as np
import pytest

from freqseg.images import create_label_store
from freqseg.inference.execution.provenance import PROVENANCE_KEY, create_provenance
from freqseg.study import Study, get_prediction_store_path

MODEL = "net@1"


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


@pytest.fixture
def volume_paths(tmp_path):
    """Two patients' files of equal name, size and modification time."""
    paths = [tmp_path / patient / "volume.nii" for patient in ("a", "b")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        path.write_bytes(bytes(300_000) + np.random.default_rng(seed).bytes(50_000))
        os.utime(path, (1_000_000, 1_000_000))
    return paths


def test_store_follows_a_moved_file_and_is_not_shared_by_two_patients(
    study, volume_paths, tmp_path
):
    moved_path = tmp_path / "volume.nii"
    shutil.copy2(volume_paths[0], moved_path)
    first, second, moved = (
        get_prediction_store_path(study, path, MODEL) for path in (*volume_paths, moved_path)
    )
    assert first == moved != second


def test_store_of_an_earlier_release_is_found_only_for_its_own_file(study, volume_paths, tmp_path):
    own_path, other_path = volume_paths
    key = f"volume.nii 350000 {own_path.stat().st_mtime_ns} {MODEL}"
    name = hashlib.sha256(key.encode()).hexdigest()[:20]
    store_path = study.directory / "predictions" / f"{name}.zarr"
    attributes = {PROVENANCE_KEY: create_provenance(own_path, MODEL, "")}
    create_label_store(store_path, (8, 8), extra_attributes=attributes)
    moved_path = tmp_path / "volume.nii"
    shutil.copy2(own_path, moved_path)
    assert get_prediction_store_path(study, own_path, MODEL) == store_path
    assert get_prediction_store_path(study, moved_path, MODEL) == store_path
    assert get_prediction_store_path(study, other_path, MODEL) != store_path
