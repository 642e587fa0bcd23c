"""A groups table may be an Excel workbook."""

import openpyxl
import pytest
from support.images import write_blobs

import freqseg
from freqseg.study import list_all_cases


@pytest.mark.parametrize("is_named_by_option", [False, True])
def test_groups_are_read_from_a_workbook(tmp_path, run_command, is_named_by_option):
    data = write_blobs(tmp_path / "data", 4)
    expected_groups = {f"case{index}.png": patient for index, patient in enumerate("PQQP")}
    workbook = openpyxl.Workbook()
    for row in [("file", "patient"), *expected_groups.items()]:
        workbook.active.append(row)
    table_path = (tmp_path if is_named_by_option else data) / "patients.xlsx"
    workbook.save(table_path)
    options = ["--groups", table_path] if is_named_by_option else []
    exit_code, _, _ = run_command("import", tmp_path / "study", data, *options)
    assert exit_code == 0
    cases = list_all_cases(freqseg.open_study(tmp_path / "study"))
    assert {case.name: case.group for case in cases} == expected_groups
