import csv

import numpy as np
import pytest

from freqseg.errors import FreqsegError
from freqseg.tables import write_csv


def read_cells(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+4", "-left", "@A1", " =1", "\t5"])
def test_formula_text_is_escaped(tmp_path, text):
    write_csv(tmp_path / "table.csv", [{text: text}])
    assert read_cells(tmp_path / "table.csv") == [[f"'{text}"]] * 2


def test_numbers_are_unescaped_and_rows_may_have_different_keys(tmp_path):
    rows = [{"a": -1.5, "b": np.int64(-3)}, {"a": np.nan, "c": 'Zoë, "第一"\nline'}]
    write_csv(tmp_path / "table.csv", iter(rows))
    assert (tmp_path / "table.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    expected = [["a", "b", "c"], ["-1.5", "-3", ""], ["", "", 'Zoë, "第一"\nline']]
    assert read_cells(tmp_path / "table.csv") == expected


def test_failed_write_keeps_the_previous_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise OSError(28, "No space left on device")

    write_csv(tmp_path / "table.csv", [{"a": 1}])
    with pytest.raises(FreqsegError, match=r"table\.csv.*No space"):
        write_csv(tmp_path / "table.csv", [{"a": 2}, {"a": Unprintable()}])
    assert [read_cells(path) for path in tmp_path.iterdir()] == [[["a"], ["1"]]]
