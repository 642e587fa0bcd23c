import csv

import numpy as np
import pytest
from PIL import Image
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows, write_dicom
from support.images import create_blob
from support.studies import SHAPE, create_stripe_mask

from freqseg.export import FORMATS, export_study
from freqseg.images import read_image
from freqseg.study import (
    PrivacySettings,
    RedactionRegion,
    list_all_cases,
    list_redaction_preview_cases,
    set_groups,
)

IMAGE_FORMATS = [
    name for name, exporter_class in FORMATS.items() if not exporter_class.writes_volumes
]


@pytest.fixture
def clinical_study(tmp_path):
    """A DICOM file without an extension, a two-frame cine loop, and a photograph with EXIF."""
    write_dicom(tmp_path / "data" / "Mueller_1", 0)
    write_dicom(tmp_path / "data" / "Mueller_2.dcm", 1, frames=2)
    exif = Image.Exif()
    exif[0x010E] = "Mueller's arm"
    Image.fromarray(create_blob(5, SHAPE)[0]).save(tmp_path / "data" / "photo.jpg", exif=exif)
    study = create_study_from_images(tmp_path)
    for case in list_all_cases(study):
        approve_mask(study, case, create_stripe_mask(4))
    set_groups(study, {case.id: "Mueller"})
    return study


def read_all_names_and_bytes(directory):
    return b"".join(
        path.relative_to(directory).as_posix().encode()
        + (path.read_bytes() if path.is_file() else b"")
        for path in directory.rglob("*")
    )


@pytest.mark.parametrize("format_name", IMAGE_FORMATS)
def test_export_has_no_identifiers_and_regions_are_redacted(clinical_study, tmp_path, format_name):
    privacy = PrivacySettings(
        blanks=(RedactionRegion(0, 0, 50, 10), RedactionRegion(0, 50, 100, 100, (99, 99)))
    )
    result = export_study(clinical_study, tmp_path / "out", format_name, privacy=privacy)
    content = read_all_names_and_bytes(tmp_path / "out")
    identifiers = [
        "Mueller",
        "ller^Eva",
        "MRN-",
        "1.2.826",
        tmp_path.name,
        clinical_study.settings.secret,
    ]
    assert [identifier for identifier in identifiers if identifier.encode() in content] == []
    rows = read_manifest_rows(result.directory)
    assert [row["name"][:5] for row in rows] == ["case-"] * 3 + ["photo"]
    for row, case in zip(rows, list_all_cases(clinical_study), strict=True):
        expected = read_image(case.location.path, case.location.frame).pixels.copy()
        expected[:3, :16] = 0
        assert np.array_equal(read_image(result.directory / row["image"]).pixels, expected)
    assert any("hides part of the mask in 4" in message for message in result.messages)


def test_privacy_settings_persist_and_the_key_reverses_pseudonyms(
    clinical_study, tmp_path, run_command
):
    output_directory, key_path = tmp_path / "out", tmp_path / "key.csv"

    def run_export(*options):
        exit_code, stdout, _ = run_command(
            "export", clinical_study.directory, "--out", output_directory, *options
        )
        assert exit_code == 0
        row = read_manifest_rows(output_directory)[-1]
        return (
            row["name"],
            bool(np.asarray(Image.open(output_directory / row["image"]))[0].any()),
            stdout,
        )

    name, has_top_row, stdout = run_export()
    assert (name, has_top_row, "3 images from DICOM have no redaction" in stdout) == (
        "photo",
        True,
        True,
    )
    name, has_top_row, stdout = run_export(
        "--pseudonyms", "--blank", "0,0,100,5@32x24", "--key", key_path
    )
    assert (name[:5], has_top_row, "no redaction" in stdout) == ("case-", False, False)
    assert b"photo" not in read_all_names_and_bytes(output_directory)
    assert run_export()[:2] == (name, False)
    with key_path.open(encoding="utf-8-sig") as file:
        key_rows = {row["pseudonym"]: row for row in csv.DictReader(file)}
    assert key_rows[name]["file"].endswith("photo.jpg")
    assert key_rows[name]["group"] == "Mueller"
    assert {row["name"]: row["group"] for row in read_manifest_rows(output_directory)} == {
        item: row["group_pseudonym"] for item, row in key_rows.items()
    }
    assert run_export("--real-names", "--clear-blanks")[:2] == ("photo", True)
    for options, cause in [
        (["--key", output_directory / "train" / "key.csv"], "must be outside"),
        (["--out", tmp_path / "new", "--key", tmp_path / "new" / "key.csv"], "must be outside"),
        (["--key", tmp_path / "data" / "photo.jpg"], "is not a key"),
        (["--out", output_directory, "--blank", "0,0,640,40"], "in percent"),
        (["--out", output_directory, "--blank", "top"], "in percent"),
        (["--out", output_directory, "--blank", "0,0,100,5@24x32"], "no image has this size"),
        ([], "--out"),
    ]:
        exit_code, _, stderr = run_command("export", clinical_study.directory, *options)
        assert (exit_code, cause in stderr, len(stderr.splitlines())) == (1, True, 1)


def test_preview_starts_with_one_image_per_size(tmp_path):
    for index, shape in enumerate([SHAPE, SHAPE, (30, 30)]):
        write_dicom(tmp_path / "data" / f"{index}.dcm", index, shape=shape)
    Image.fromarray(create_blob(5, SHAPE)[0]).save(tmp_path / "data" / "3.png")
    study = create_study_from_images(tmp_path)
    for case, shape in zip(list_all_cases(study), [SHAPE, SHAPE, (30, 30), SHAPE], strict=True):
        approve_mask(study, case, np.ones(shape, np.uint16))
    assert [case.name for case in list_redaction_preview_cases(study, True)] == [
        "0.dcm",
        "2.dcm",
        "1.dcm",
    ]
    assert len(list_redaction_preview_cases(study, False)) == 4
