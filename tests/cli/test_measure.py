import csv
import json

import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

WIDTHS = [0, 8, 12, 16, 20]
SCORES = [0, 1, 1, 3, 2]


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """Rectangles 20 rows high, on a grey field of 60 x 60 between black bars."""
    monkeypatch.chdir(tmp_path)
    for subdirectory in ("images", "annotated"):
        (tmp_path / subdirectory).mkdir()
    for index, width in enumerate(WIDTHS):
        pixels, mask = np.zeros((2, 60, 100), np.uint8)
        pixels[:, 20:80] = 120 + index
        mask[20:40, 30 : 30 + width] = 255
        Image.fromarray(pixels).save(f"images/c{index}.png")
        Image.fromarray(mask).save(f"annotated/c{index}.png")
    rows = "".join(f"c{index};{score}\n" for index, score in enumerate(SCORES))
    (tmp_path / "mayo.csv").write_text(f"file;Mayo $x$\n{rows}")
    (tmp_path / "sizes.txt").write_text("file,pixel size (mm)\nc1.png,0.5\n")
    return tmp_path


def test_files_and_their_study_give_equal_measurements(run_command, dataset):
    run_command("import", "study", "images", "--masks", "annotated")
    for source in (["study"], ["annotated", "--images", "images"]):
        exit_code, stdout, _ = run_command("measure", *source, "--spacing", "sizes.txt", "--json")
        cases = json.loads(stdout)["cases"]
        assert exit_code == 0
        assert [case["area"] for case in cases] == [0, 40, 240, 320, 400]
        assert [case["unit"] for case in cases] == ["px", "mm", "px", "px", "px"]
        assert cases[1]["calibration"] == "the table sizes.txt"
        fractions = [20 * width / 3600 for width in WIDTHS]
        assert [case["total_share"] for case in cases] == pytest.approx(fractions, rel=0.02)


def test_masks_without_images_are_measured_and_invalid_ones_reported(run_command, dataset):
    (dataset / "annotated" / "c9.png").write_text("no image")
    exit_code, stdout, stderr = run_command("measure", "annotated", "--out", "sizes.csv")
    assert (exit_code, "c9.png" in stderr, "whole frame" in stdout) == (1, True, True)
    with (dataset / "sizes.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["count"] for row in rows] == ["0", "1", "1", "1", "1", ""]
    assert float(rows[4]["share"]) == 400 / 6000
    assert "400 px" in run_command("measure", "annotated/c4.png")[1]


def test_scores_are_correlated_and_plotted_without_replacing_a_file(run_command, dataset):
    (dataset / "result.png").write_text("user file")
    assert (
        run_command("measure", "annotated", "--scores", "mayo.csv", "--out", "result.json")[0] == 0
    )
    correlation = json.loads((dataset / "result.json").read_text())["correlation"]
    assert (correlation["rho"], correlation["cases"]) == (
        pytest.approx(spearmanr(WIDTHS, SCORES)[0]),
        5,
    )
    with Image.open(dataset / "result (2).png") as plot:
        assert plot.width > 500
    assert (dataset / "result.png").read_text() == "user file"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--scores", "mayo.csv", "--out", "mayo.csv"],
        ["--out", "annotated/c1.png"],
        ["--scores", "mayo.csv", "--score-column", "other"],
        ["--scores", "sizes.txt"],
        ["--spacing", "0"],
        ["--plot", "a.png"],
    ],
)
def test_invalid_option_prints_one_error_and_writes_nothing(run_command, dataset, arguments):
    original_files = {path: path.read_bytes() for path in dataset.rglob("*.*")}
    exit_code, _, stderr = run_command("measure", "annotated", *arguments)
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert {path: path.read_bytes() for path in dataset.rglob("*.*")} == original_files


def test_head_circumference_matches_published_value(run_command, public_data):
    dataset = public_data / "as-published" / "hc18"
    with next(dataset.glob("*.csv")).open() as file:
        published = {row[0]: row[2] for row in csv.reader(file)}
    cases = json.loads(run_command("measure", dataset, "--json")[1])["cases"]
    differences = [
        case["objects"][0]["circumference"] - float(published[case["name"]]) for case in cases
    ]
    assert len(differences) == 5
    assert np.abs(differences).max() < 1
