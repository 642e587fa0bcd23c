import csv
import re
from html.parser import HTMLParser

import pytest
from support.images import write_blobs
from support.studies import (
    SHAPE,
    create_small_study,
    decide_case,
    save_stripe_edit,
    save_stripe_prediction,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.reports import find_case_ids_by_name, write_report
from freqseg.study import (
    add_comment,
    get_case,
    get_revision,
    import_images,
    open_study,
    set_pixel_spacings,
)


class ParsedReport(HTMLParser):
    def __init__(self, study, directory, case_ids=None):
        super().__init__()
        self.tags, self.urls, self.text = set(), [], ""
        table_path = write_report(study, directory / "report.html", case_ids)
        self.feed((directory / "report.html").read_text(encoding="utf-8"))
        self.text = re.sub(r"\s+", " ", self.text)
        with table_path.open(encoding="utf-8-sig", newline="") as file:
            self.rows = list(csv.DictReader(file))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_case_report_has_sign_off_measurements_agreement_and_history(tmp_path):
    study, case_id, *_ = create_small_study(tmp_path)
    save_stripe_prediction(study, case_id, 10)
    save_stripe_edit(study, case_id, 20)
    decide_case(study, case_id)
    save_stripe_edit(study, case_id, 20, "Bob", reading=2)
    case = decide_case(study, case_id, reviewer="Bob", reading=2)
    set_pixel_spacings(study, {case_id: (0.5, 0.25)}, "a line of 10 mm")
    report = ParsedReport(study, tmp_path, [case_id])
    digest = get_revision(study, case.heads[1]).digest
    expected_texts = [
        "Signed by Ann",
        "prediction of net@abc",
        digest,
        "25.0 mm²",
        "from a line of 10 mm",
    ]
    expected_texts += ["approved, Bob", "1.000", "Predicted by net@abc", "not a medical device"]
    assert [text for text in expected_texts if text not in report.text] == []
    assert [url[:11] for url in report.urls] == ["data:image/"]
    [row] = report.rows
    assert (row["area_mm2"], row["signed_by"], row["mask_digest"]) == ("25.0", "Ann", digest)


def test_study_table_separates_units_and_empty_from_missing_masks(tmp_path):
    study, *case_ids = create_small_study(tmp_path, ["a/x.png", "b/x.png", "y.png", "z.png"])
    for case_id, width in zip(case_ids, (20, 10, 0), strict=False):
        save_stripe_edit(study, case_id, width)
    set_pixel_spacings(study, {case_ids[0]: (0.5, 0.5)}, "a table")
    report = ParsedReport(study, tmp_path)
    actual = {row["name"]: (row["count"], row["area_mm2"], row["area_px"]) for row in report.rows}
    assert actual == {
        "a/x.png": ("1", "50.0", ""),
        "b/x.png": ("1", "", "100.0"),
        "y.png": ("0", "", ""),
        "z.png": ("", "", ""),
    }
    assert "In pixels: the file has no calibration" in report.text
    assert find_case_ids_by_name(study, ["b/x.png", "Y"]) == case_ids[1:3]
    for name, cause in (("x.png", "more of its path"), ("w", "no case")):
        with pytest.raises(FreqsegError, match=cause):
            find_case_ids_by_name(study, [name])


@pytest.mark.parametrize("event", ["changed", "missing", "edited", "disputed"])
def test_invalidated_sign_off_is_not_shown(tmp_path, event):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    save_stripe_edit(study, case_id, 9)
    path = decide_case(study, case_id).location.path
    {
        "changed": lambda: write_random_image(path, 99),
        "missing": path.unlink,
        "edited": lambda: save_stripe_edit(study, case_id, 8),
        "disputed": lambda: decide_case(study, case_id, "no lesion", "Bob", reading=2),
    }[event]()
    for case_ids in (None, [case_id]):
        report = ParsedReport(study, tmp_path, case_ids)
        assert "Signed by Ann" not in report.text
        assert str(tmp_path) not in report.text
        assert report.rows[0]["status"] != "approved"
        assert report.rows[0]["signed_by"] == ""


def test_reference_mask_has_no_sign_off(tmp_path):
    study = open_study(tmp_path / "study", create=True)
    import_images(study, write_blobs(tmp_path / "data", 2, SHAPE), as_reference=True)
    report = ParsedReport(study, tmp_path)
    assert report.text.count("Sign-off None") == report.text.count("existing ground truth") == 2
    assert {(row["status"], row["signed_at"]) for row in report.rows} == {("reference", "")}


def test_markup_quotes_and_formulas_stay_text(tmp_path):
    name, comment = "=1+1 <video> \"'&amp;.png", '=SUM(A1) </dd><script>{{ 7*7 }}</script>, "x"'
    study, case_id = create_small_study(tmp_path, [name])
    save_stripe_edit(study, case_id, 9, "<u>")
    decide_case(study, case_id, reviewer="@<i>Ann")
    add_comment(study, case_id, comment, "Ann")
    set_pixel_spacings(study, {case_id: (1, 1)}, "<s>")
    for case_ids in (None, [case_id]):
        report = ParsedReport(study, tmp_path, case_ids)
        assert not report.tags & {"video", "script", "u", "i", "s"}
        assert all(text in report.text for text in (name, comment, "@<i>Ann"))
        cells = [report.rows[0][column] for column in ("name", "comment", "signed_by")]
        assert cells == [f"'{name}", f"'{comment}", "'@<i>Ann"]


def test_only_the_unmodified_table_of_the_same_report_is_replaced(tmp_path):
    study, case_id, *_ = create_small_study(tmp_path)
    report = tmp_path / "scores.html"
    (tmp_path / "scores.csv").write_text("user data")
    for width in (3, 4):
        save_stripe_edit(study, case_id, width)
        assert write_report(study, report).name == "scores (2).csv"
    with (tmp_path / "scores (2).csv").open("a") as file:
        file.write("user note")
    assert write_report(study, report).name == "scores (3).csv"
    assert (tmp_path / "scores.csv").read_text() == "user data"
    with pytest.raises(FreqsegError, match=r"end in \.html"):
        write_report(study, get_case(study, case_id).location.path)
