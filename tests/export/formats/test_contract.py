"""Requirements on every registered format."""

import hashlib

import pytest
from support.dicom import create_study_from_images, read_manifest_rows, write_dicom
from support.exports import CLASS_NAMES, approve_labelled_mask, create_irregular_labels

from freqseg.export import EXPORT_INDEX_FILE, FORMATS, export_study
from freqseg.images import LabelledMask
from freqseg.study import list_all_cases

pytestmark = pytest.mark.parametrize("format_name", FORMATS)


@pytest.fixture
def study(tmp_path):
    """A single-frame DICOM file and a cine loop, which every format supports."""
    write_dicom(tmp_path / "data" / "image.dcm", 0)
    write_dicom(tmp_path / "data" / "loop.dcm", 1, frames=2)
    study = create_study_from_images(tmp_path)
    study.save_settings(classes=CLASS_NAMES)
    for case in list_all_cases(study):
        approve_labelled_mask(study, case.id, LabelledMask(create_irregular_labels()))
    return study


def compute_checksum(path):
    if path.is_file():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    listing = "".join(f"{compute_checksum(path / name)}  {name}\n" for name in names)
    return hashlib.sha256(listing.encode()).hexdigest()


def test_export_is_complete_private_and_incremental(study, tmp_path, format_name):
    result = export_study(study, tmp_path / "out", format_name)
    assert result.problems == []
    rows = read_manifest_rows(result.directory)
    assert [row["frame"] for row in rows] == ["", "0", "1"]
    for row in rows:
        columns = [name.removesuffix("_sha256") for name in row if name.endswith("_sha256")]
        assert ("image" in columns) == FORMATS[format_name].has_pixels
        for column in columns:
            assert compute_checksum(result.directory / row[column]) == row[f"{column}_sha256"]
        assert all(row[column] for column in ("split", "group", "revision"))
        assert row["group_evidence"] != "none"
        assert (row["reviewer"], row["model"]) == ("Ann", "net@abc")
    files = [path for path in result.directory.rglob("*") if path.is_file()]
    has_identifiers = any(b"MRN-" in path.read_bytes() for path in files)
    assert has_identifiers == bool(FORMATS[format_name].warning)
    assert str(tmp_path) not in (result.directory / EXPORT_INDEX_FILE).read_text()
    assert export_study(study, tmp_path / "out", format_name).unchanged_count == 3


def test_format_is_described_and_listed_in_the_command_help(run_command, format_name):
    assert FORMATS[format_name].title
    assert FORMATS[format_name].summary
    assert format_name in run_command("export", "--help")[1]
