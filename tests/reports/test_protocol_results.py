"""A protocol's figures are equal in Python, the command's CSV and both forms of the report."""

import csv
from contextlib import closing

import nibabel
import numpy as np
import pypdfium2
import pytest
from PIL import Image
from support.phantoms import create_ellipse, create_heart
from support.studies import write_random_image

import freqseg
from freqseg.plotting import Heading, Table, write_document
from freqseg.reports import set_echo_mark
from freqseg.study import add_comment, list_all_cases


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_pdf_text(path):
    with closing(pypdfium2.PdfDocument(path)) as document:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in document).split())


def write_nifti(path, frames, zooms):
    path.parent.mkdir(exist_ok=True)
    image = nibabel.Nifti1Image(np.asarray(frames, np.uint8).T, np.diag([*zooms, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def test_fetal_head_figures_reach_every_output(tmp_path, run_command):
    labels = create_ellipse(30, 25, (0.5, 0.5), 30)
    write_random_image(tmp_path / "data" / "Żółć <b>.png", 0, labels.shape)
    Image.fromarray(labels > 0).save(tmp_path / "data" / "Żółć <b>_mask.png")
    (tmp_path / "data" / "sizes.csv").write_text(
        "file,spacing\nŻółć <b>.png,0.5\n", encoding="utf-8"
    )
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(study, tmp_path / "data", as_reference=True)
    study.save_settings(classes=["fetal head"])
    add_comment(study, list_all_cases(study)[0].id, "A comment longer than a page. " * 300, "Ann")
    [result] = freqseg.measure_protocol(study, "fetal-head")
    assert (result.sign_off, result.calibration) == ("reference", "the table sizes.csv")
    for source in (study.directory, tmp_path / "data"):
        assert (
            run_command("measure", source, "--protocol", "fetal-head", "--out", tmp_path / "a.csv")[
                0
            ]
            == 0
        )
        [row] = read_rows(tmp_path / "a.csv")
        assert float(row["hc_mm"]) == result.quantities[0].value == pytest.approx(173.1, rel=0.003)
    for name in ("report.html", "report.pdf", "report.pdf"):
        assert run_command("report", study.directory, "--out", tmp_path / name)[0] == 0
    assert sorted(path.name for path in tmp_path.glob("report*.csv")) == [
        "report-fetal-head.csv",
        "report.csv",
    ]
    assert read_rows(tmp_path / "report-fetal-head.csv")[0]["hc_mm"] == row["hc_mm"]
    pdf_text = read_pdf_text(tmp_path / "report.pdf")
    assert "Żółć <b>.png" in pdf_text
    for text in (pdf_text, (tmp_path / "report.html").read_text(encoding="utf-8")):
        overview = text.partition("Review status")[0]
        assert all(quantity.text in overview for quantity in result.quantities)
        assert "Hadlock" in overview


def test_echo_reads_bare_masks_and_needs_no_calibration_for_ef(tmp_path, run_command):
    for view in ("4CH", "2CH"):
        for phase, radius in (("ED", 26), ("ES", 18)):
            labels = create_heart(70, radius, (0.5, 0.5)).astype(np.uint8)
            Image.fromarray(labels).save(tmp_path / f"patient9_{view}_{phase}.png")
    assert (
        run_command("measure", tmp_path, "--protocol", "echo", "--out", tmp_path / "a.csv")[0] == 0
    )
    [row] = read_rows(tmp_path / "a.csv")
    assert (row["name"], row["edv_ml"], row["esv_ml"]) == ("patient9", "", "")
    assert float(row["ef_percent"]) == pytest.approx(100 * (1 - (18 / 26) ** 2), abs=1)
    assert "52." in run_command("measure", tmp_path, "--protocol", "echo")[1]
    assert "choose from" in run_command("measure", tmp_path, "--protocol", "liver")[2]


def test_marks_move_the_phases_and_the_report_hides_a_dated_exam_name(tmp_path, run_command):
    masks = [create_heart(70, radius, (1, 1)) for radius in (25, 21, 17)]
    write_nifti(tmp_path / "images" / "Doe_20240131.nii.gz", np.multiply(masks, 60), (1, 1, 1))
    write_nifti(tmp_path / "masks" / "Doe_20240131.nii.gz", masks, (1, 1, 1))
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(study, tmp_path / "images", tmp_path / "masks", read_as="labels")
    cases = list_all_cases(study)
    for case, value, expected in ((0, "", 2), (0, "ES", 0), (1, "ES", 1), (2, "", 2)):
        set_echo_mark(study, cases[case], "phase", value)
        assert freqseg.measure_protocol(study, "echo")[0].details["es_frame"] == expected
    run_command("report", study.directory, "--protocol", "echo", "--out", tmp_path / "r.html")
    for name in ("r.html", "r-echo.csv"):
        assert "Doe_" not in (tmp_path / name).read_text(encoding="utf-8")


def test_case_report_has_the_results_of_its_exam_only(tmp_path):
    for patient, es_radius in (("first", 17), ("second", 21)):
        for phase, radius in (("ED", 25), ("ES", es_radius)):
            labels, name = create_heart(70, radius, (1, 1)), f"{patient}_4CH_{phase}.nii.gz"
            write_nifti(tmp_path / "images" / name, labels * 60, (1, 1, 1))
            write_nifti(tmp_path / "masks" / name, labels, (1, 1, 1))
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(study, tmp_path / "images", tmp_path / "masks", read_as="labels")
    table_path = freqseg.report(study, tmp_path / "r.pdf", ["first_4CH_ED"], protocol="echo")
    text, [result, _] = read_pdf_text(tmp_path / "r.pdf"), freqseg.measure_protocol(study, "echo")
    assert all(quantity.text in text for quantity in result.quantities)
    assert "first_4CH_ES" in text
    assert "second" not in text
    assert "waiting" not in text
    assert {row["name"] for row in read_rows(table_path)} == {"first_4CH_ED.nii.gz"}


def test_long_table_starts_on_the_first_page_of_a_pdf(tmp_path):
    rows = [[f"case{index}", "<b>" * 100 * (index == 1)] for index in range(100)]
    write_document(tmp_path / "r.pdf", "Title", [Heading("Results"), Table(["A", "B"], rows)])
    with closing(pypdfium2.PdfDocument(tmp_path / "r.pdf")) as document:
        text = document[0].get_textpage().get_text_range()
    assert "case0" in text
    assert "".join(text.split()).count("<b>") == 100


def test_lesion_volume_uses_the_slice_distance(tmp_path):
    masks = np.zeros((3, 20, 20))
    masks[:2, 5:15, 5:10] = 1
    write_nifti(tmp_path / "mask.nii.gz", masks, (0.5, 0.8, 3))
    rows = [
        result.to_row() for result in freqseg.measure_protocol(tmp_path / "mask.nii.gz", "lesion")
    ]
    assert [row["volume_ml"] for row in rows] == pytest.approx([100 * 0.5 * 0.8 * 3 / 1000] * 3)
