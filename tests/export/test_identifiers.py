"""Patient identifiers in pixels and file names stay out of exports and study reports."""

import pytest
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows, write_dicom
from support.studies import create_stripe_mask, write_random_image

from freqseg.study import IdentifierDetector, list_all_cases


def import_and_approve(root):
    study = create_study_from_images(root)
    for case in list_all_cases(study):
        approve_mask(study, case, create_stripe_mask(5))
    return study


@pytest.mark.parametrize("options", [["--blank", "0,0,100,10"], ["--allow-burned-in-text"]])
def test_declared_burned_in_text_requires_a_region_or_confirmation(tmp_path, run_command, options):
    write_dicom(tmp_path / "data" / "a.dcm", 0, BurnedInAnnotation="YES")
    write_dicom(tmp_path / "data" / "b.dcm", 1, shape=(24, 32), BurnedInAnnotation="NO")
    study, report_path = import_and_approve(tmp_path), tmp_path / "report.html"
    arguments = ["export", study.directory, "--out", tmp_path / "out"]
    exit_code, _, stderr = run_command(*arguments)
    assert exit_code == 1
    assert "a.dcm: declares burnt-in text;" in stderr
    assert not (tmp_path / "out").exists()
    run_command("report", study.directory, "--out", report_path)
    assert report_path.read_text(encoding="utf-8").count("data:image/") == 1
    assert run_command(*arguments, *options)[0] == 0


def test_identifying_file_names_are_pseudonymized_by_default(tmp_path, run_command):
    for seed, name in enumerate(["Smith_19700101.png", "lesion.png", "Jones_photo.png"]):
        write_random_image(tmp_path / "data" / name, seed)
    write_dicom(tmp_path / "data" / "Jones_4711.dcm", 3, PatientName="JONES^TOM", PatientID="4711")
    study, report_path = import_and_approve(tmp_path), tmp_path / "report.html"
    assert run_command("export", study.directory, "--out", tmp_path / "out")[0] == 0
    assert len(read_manifest_rows(tmp_path / "out")) == 4
    (tmp_path / "data" / "Smith_19700101.png").unlink()  # Its error message is in the report.
    assert run_command("report", study.directory, "--out", report_path)[0] == 0
    for name in ("out/manifest.csv", "report.html", "report.csv"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "lesion" in text
        assert "Smith_" not in text
        assert "Jones_" not in text
    for options in (["--real-names"], ["--case", "Jones_4711"]):
        run_command("report", study.directory, "--out", report_path, *options)
        assert "Jones_4711" in report_path.read_text(encoding="utf-8")


def test_detector_finds_dates_names_and_ids_but_not_dataset_names(tmp_path):
    write_dicom(tmp_path / "data" / "a.dcm", 0)  # Müller^Eva, MRN-77310
    detector = IdentifierDetector(list_all_cases(create_study_from_images(tmp_path)))
    identifying_names = [
        *["x_20240131", "IMG20240131120501", "2024-1-31 scan", "31.01.2024", "01312024_a"],
        *["31-01-24", "5Jan2024", "March 5, 2024", "2024/01/31/a.png"],
        *["Mueller_1", "MULLER", "EvaMüller2", "muellereva", "mrn_77310_left", "MRN77310"],
    ]
    other_names = [
        *["ISIC_0014233", "patient0001_2CH_ED", "010_2HC", "cju0qkwl35piu0993l0dewei2", "testA_12"],
        *["TCGA-18-5592-01Z-00-DX1", "00000012", "frame_10_12_15", "evaluation", "MRN-773100"],
    ]
    assert (
        list(filter(detector.is_identifying, identifying_names + other_names)) == identifying_names
    )
