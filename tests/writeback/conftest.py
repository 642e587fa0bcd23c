import pytest
from support.images import write_blobs
from support.write_backs import create_box_mask, find_case, import_dataset, save_correction


@pytest.fixture
def dataset(tmp_path):
    return write_blobs(tmp_path / "data", 3)


@pytest.fixture
def study(tmp_path, dataset):
    study = import_dataset(tmp_path, dataset, as_reference=True)
    save_correction(study, find_case(study, "case0"), create_box_mask())
    return study
