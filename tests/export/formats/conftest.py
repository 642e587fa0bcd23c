import highdicom
import pytest


@pytest.fixture(autouse=True)
def close_highdicom_databases(monkeypatch):
    """highdicom indexes a segmentation in an SQLite connection that it never closes."""
    segmentations, read_segmentation = [], highdicom.seg.segread

    def read_and_register(path):
        segmentations.append(read_segmentation(path))
        return segmentations[-1]

    monkeypatch.setattr(highdicom.seg, "segread", read_and_register)
    yield
    for segmentation in segmentations:
        segmentation._db_con.close()
