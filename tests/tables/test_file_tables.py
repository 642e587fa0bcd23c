import csv

import openpyxl
import pytest
from hypothesis import given, strategies as st
from support.image_files import create_empty_files

from freqseg import FreqsegError, groups_beside, spacings_beside
from freqseg.tables import read_group_table, read_number_table, read_spacing_table

CLEAN_TEXT = "filename,patient,pixel size (mm)\na.png,P1,0.125\nb.png,P2,1.5\n"


def write_table(directory, text, name="table.csv"):
    (directory / name).write_bytes(text.encode())
    return directory / name


def list_partition(table, names):
    """Return `names` as sorted strings of those with an equal value, such as ["ab", "c"]."""
    values = {table.find_value(name) for name in names}
    assert None not in values
    return sorted("".join(n for n in names if table.find_value(n) == value) for value in values)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_TEXT,
        "\ufeff" + CLEAN_TEXT.replace("\n", "\r\n"),
        CLEAN_TEXT.replace("\n", "\r"),
        CLEAN_TEXT.replace(",", "\t"),
        CLEAN_TEXT.replace(",", ";").replace("0.1", "0,1").replace("1.5", "1,5"),
        CLEAN_TEXT.replace("0.125", '"0,125"'),
        CLEAN_TEXT.replace("filename,patient", "File Name, PATIENT_ID").replace("a.png", " A.PNG "),
        CLEAN_TEXT.replace("\n", "\n\n,,\n"),
        "Scans of March, ward 4\n\n" + CLEAN_TEXT,
        "sep=;\n" + CLEAN_TEXT.replace(",", ";"),
        "Patient;Pixel size (µm);Image\nP1;125;a\nP2;1500;b\n",
    ],
)
def test_spreadsheet_variants_give_the_clean_result(tmp_path, text):
    path, names = write_table(tmp_path, text), ("x/a.png", "b.png", "c.png")
    assert list(map(read_group_table(path).find_value, names)) == ["P1", "P2", None]
    assert list(map(read_spacing_table(path).find_value, names)) == [(0.125,) * 2, (1.5,) * 2, None]


def test_workbook_with_merged_cells_and_several_sheets_is_read(tmp_path):
    workbook = openpyxl.Workbook()
    for title, rows in {"train": [(7, "a"), (None, "b")], "test": [(8.0, "c")]}.items():
        sheet = workbook.create_sheet(title)
        for row in [("patient", "file"), *rows]:
            sheet.append(row)
    workbook["train"].merge_cells("A2:A3")
    workbook.save(tmp_path / "a.xlsx")
    assert read_group_table(tmp_path / "a.xlsx").values == {"a": "7", "b": "7", "c": "8"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,group,patient\na,benign,1\nb,benign,2\nc,malignant,2\n", ["a", "bc"]),
        ("file,group,patient\na,benign,1\nb,benign,2\nc,malignant,3\n", ["a", "b", "c"]),
        ("file,video,patient\na,1,P\nb,2,P\nc,1,Q\n", ["ab", "c"]),
        ("file,video,patient\na,1,2\nb,1,\nc,2,\n", ["ab", "c"]),
        ("file,group,video\na,benign,1\nb,malignant,1\nc,benign,2\n", ["ab", "c"]),
        ("file,slide,case\na,1,x\nb,1,y\nc,2,y\n", ["abc"]),
        ("file,lesion,case\na,1,x\nb,2,x\nc,1,y\n", ["ab", "c"]),
    ],
)
def test_all_id_columns_are_combined_and_diagnoses_are_not(tmp_path, text, expected):
    assert list_partition(read_group_table(write_table(tmp_path, text)), "abc") == expected


def test_tables_of_several_splits_are_merged(tmp_path):
    create_empty_files(tmp_path, "train/a.png", "train/b.png", "test/a.png")
    write_table(tmp_path / "train", "file,patient,spacing\na.png,P,1\nb.png,Q,2\n")
    write_table(tmp_path / "test", "file,patient,spacing\na.png,q,3\n")
    paths = [tmp_path / name for name in ("train/a.png", "train/b.png", "test/a.png")]
    assert [groups_beside(tmp_path).find_value(path).upper() for path in paths] == ["P", "Q", "Q"]
    assert len({groups_beside(tmp_path).find_value(path) for path in paths}) == 2
    assert [spacings_beside(tmp_path).find_value(path)[0] for path in paths] == [1, 2, 3]


@pytest.mark.parametrize(
    "headers", ["spacing_x,spacing_y", "column spacing (mm),row spacing (mm)", "column_mm,row_mm"]
)
def test_unequal_spacings_are_row_then_column(tmp_path, headers):
    path = write_table(tmp_path, f"name,{headers}\na,0.1,0.2\n")
    assert read_spacing_table(path).find_value("a.dcm") == (0.2, 0.1)


def test_directories_distinguish_equal_names(tmp_path):
    groups = read_group_table(write_table(tmp_path, "one\\1.png,A\ntwo/1.png,B\n7.png,C\n"))
    names = ["data/One/1.png", "two/1.png", "three/1.png", "007.png"]
    assert [groups.find_value(tmp_path / name) for name in names] == ["A", "B", None, "C"]


@pytest.mark.parametrize(
    ("read_table", "text", "message"),
    [
        (read_group_table, "name,age,sex\na,1,f\n", "needs a column named group.*age, sex"),
        (read_group_table, "name,group\na,1\nA,2\n", "line 3 gives A a second"),
        (read_group_table, "", "needs a column of file names"),
        (read_spacing_table, "name,spacing\na,0,5\n", "line 2 has more cells"),
        (read_spacing_table, "name,spacing\na,-1\n", "line 2 gives -1"),
        (read_spacing_table, "name,spacing\na,wide\n", 'line 2, "wide" is not a number'),
        (read_number_table, "name;area\na;1,234\n", "decimals or thousands"),
        (read_number_table, "name,x,y\na,1,2\n", "just one column of numbers"),
    ],
)
def test_invalid_table_names_the_cause(tmp_path, read_table, text, message):
    with pytest.raises(FreqsegError, match=rf"table\.csv: .*{message}"):
        read_table(write_table(tmp_path, text))


@given(
    st.lists(st.floats(-900, 900), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_numbers_are_read_in_any_dialect(tmp_path, numbers, delimiter, decimal_separator):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["file", "HC (mm)", "age"])
        for index, number in enumerate(numbers):
            writer.writerow([f"s{index}.png", f"{number:.2f}".replace(".", decimal_separator), 1])
    table = read_number_table(tmp_path / "a.csv", "hc (mm)")
    actual = [table.find_value(f"s{index}.jpg") for index in range(len(numbers))]
    assert actual == [round(number, 2) for number in numbers]


def test_table_without_headers_keeps_its_first_row(tmp_path):
    assert read_group_table(write_table(tmp_path, "left,Ann\nright,Bo\n")).values["left"] == "Ann"
    assert read_spacing_table(write_table(tmp_path, "left,0.5\nright,2\n")).values["left"] == (
        0.5,
        0.5,
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_discovered_table_in_another_encoding_is_an_error(tmp_path, encoding):
    create_empty_files(tmp_path, "a.png")
    (tmp_path / "a.csv").write_bytes("name,patient\na,Müller\n".encode(encoding))
    with pytest.raises(FreqsegError, match="not UTF-8"):
        groups_beside(tmp_path)


def test_only_tables_about_the_images_are_discovered(tmp_path):
    create_empty_files(tmp_path, "images/a.png")
    write_table(tmp_path, "name,grade\na,benign\n", "grades.csv")
    write_table(tmp_path, "name,patient\nz,9\nz,8\n", "other.csv")
    assert groups_beside(tmp_path) is None
    write_table(tmp_path, CLEAN_TEXT)
    assert groups_beside(tmp_path / "images").find_value("a.png") == "P1"
    assert spacings_beside(tmp_path).find_value("a.png") == (0.125, 0.125)


def test_published_tables_are_discovered(public_data):
    published = public_data / "as-published"
    assert groups_beside(published / "glas").find_value("testA_2.bmp") == "3"
    assert groups_beside(public_data / "cvc-clinicdb").find_value("26.png") == "2"
    assert spacings_beside(published / "hc18").find_value("000_HC.png") == (0.069135804,) * 2
    assert spacings_beside(public_data / "hc18").find_value("000_HC.jpg") == (0.108024694,) * 2
