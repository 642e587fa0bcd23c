import csv
import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

from freqseg.images import read_mask, write_png_mask
from freqseg.metrics import METRICS


def create_box(left=10, label=1):
    """Return a 30 x 20 px box. A shift of 5 columns gives Dice 0.75 and HD95 5."""
    labels = np.zeros((60, 80), np.uint8)
    labels[10:40, left : left + 20] = label
    return labels


def save_png(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path)


@pytest.fixture
def directories(tmp_path):
    for name, left in (("a", 15), ("b", 10)):
        save_png(tmp_path / "predicted" / f"{name}.png", create_box(left, 255))
        save_png(tmp_path / "truth" / f"{name}_gt.png", create_box(label=255))
    return tmp_path / "predicted", tmp_path / "truth"


@pytest.fixture
def evaluate_json(run_command):
    def run_evaluate(*arguments, expected_exit_code=0):
        exit_code, stdout, stderr = run_command("evaluate", *arguments, "--json")
        result = json.loads(stdout, parse_constant=pytest.fail)
        assert exit_code == expected_exit_code, stderr
        assert len(stderr.splitlines()) == len(result["problems"])
        return result

    return run_evaluate


def test_directories_and_single_files_are_scored(directories, evaluate_json):
    result = evaluate_json(*directories)
    assert list(result["mean"]) == list(METRICS)
    assert len(METRICS) == 16
    assert (result["mean"]["dice"], result["mean"]["hd95"], result["unit"]) == (0.875, 2.5, "px")
    assert [(case["name"], case["dice"]) for case in result["cases"]] == [("a", 0.75), ("b", 1)]
    predicted, truth = directories
    assert evaluate_json(predicted / "a.png", truth / "b_gt.png")["mean"]["dice"] == 0.75
    assert evaluate_json(predicted / "a.png", truth)["mean"]["dice"] == 0.75


def test_table_and_csv_contain_the_scores(directories, run_command, tmp_path):
    exit_code, stdout, _ = run_command("evaluate", *directories, "--csv", tmp_path / "scores.csv")
    assert exit_code == 0
    assert ["HD95", "(px)", "2.5000"] in [line.split() for line in stdout.splitlines()]
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as file:
        assert [row["dice"] for row in csv.DictReader(file)] == ["0.75", "1.0"]


def test_millimetres_require_a_spacing_for_every_case(directories, evaluate_json, tmp_path):
    assert evaluate_json(*directories, "--spacing", "0.2")["mean"]["hd95"] == pytest.approx(0.5)
    assert evaluate_json(*directories, "--spacing", "0.9,0.1")["mean"]["hd95"] == pytest.approx(
        0.25
    )
    table = tmp_path / "sizes.csv"
    table.write_text("name,pixel size (mm)\na.jpg,0.4\nb.jpg,0.1\n")
    result = evaluate_json(*directories, "--spacing", table)
    assert (result["mean"]["hd95"], result["unit"]) == (pytest.approx(1), "mm")
    table.write_text("name,pixel size (mm)\na.jpg,0.4\n")
    result = evaluate_json(*directories, "--spacing", table)
    assert (result["mean"]["hd95"], result["unit"]) == (2.5, "px")
    assert "no spacing, such as b" in result["notes"][-1]


def test_stacks_are_scored_by_frame_with_their_file_spacing(tmp_path, evaluate_json):
    for name, left in (("predicted", 15), ("truth", 10)):
        voxels = np.stack([create_box(left).T, create_box().T], axis=-1)
        nibabel.save(
            nibabel.Nifti1Image(voxels, np.diag([0.2, 0.7, 1, 1])), tmp_path / f"{name}.nii"
        )
    result = evaluate_json(tmp_path / "predicted.nii", tmp_path / "truth.nii")
    assert result["unit"] == "mm"
    assert [case["hd95"] for case in result["cases"]] == pytest.approx([1, 0])


def test_empty_masks_have_defined_scores(directories, evaluate_json):
    predicted, truth = directories
    for path in (predicted / "a.png", predicted / "b.png", truth / "b_gt.png"):
        save_png(path, create_box(label=0))
    cases = evaluate_json(*directories)["cases"]
    actual = [(case["empty"], case["dice"], case["hd95"]) for case in cases]
    assert actual == [("predicted", 0, 100), ("both", 1, 0)]


def test_invalid_files_are_reported_and_the_rest_are_scored(directories, evaluate_json):
    predicted, truth = directories
    for name in ("broken", "small", "unpredicted"):
        save_png(truth / f"{name}_gt.png", create_box())
    (predicted / "broken.png").write_bytes(b"not an image")
    save_png(predicted / "small.png", create_box()[:30])
    save_png(predicted / "stray.png", create_box())
    result = evaluate_json(*directories, expected_exit_code=1)
    assert result["mean"]["dice"] == 0.875
    for name in ("broken.png", "small.png: its size is 80 x 30", "stray.png", "unpredicted_gt.png"):
        assert sum(name in error for error in result["problems"]) == 1


def test_missing_predictions_require_subset_option(directories, evaluate_json):
    (directories[0] / "b.png").unlink()
    evaluate_json(*directories, expected_exit_code=1)
    assert "left out: 1" in evaluate_json(*directories, "--subset")["notes"][0]


def test_instance_ids_and_jpeg_noise_are_scored_as_one_class(tmp_path, evaluate_json):
    save_png(tmp_path / "predicted.png", create_box(10, 255) + create_box(40, 255))
    save_png(tmp_path / "ids.png", create_box(10, 1) + create_box(40, 2))
    save_png(tmp_path / "noisy.jpg", create_box(10, 255) + create_box(40, 255))
    for truth in ("ids.png", "noisy.jpg"):
        assert evaluate_json(tmp_path / "predicted.png", tmp_path / truth)["mean"]["dice"] == 1
    per_class = evaluate_json(tmp_path / "predicted.png", tmp_path / "ids.png", "--per-class")
    assert per_class["mean"]["dice"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "write_mask", [save_png, lambda path, labels: write_png_mask(path, labels, class_count=2)]
)
def test_unpredicted_class_scores_zero(tmp_path, evaluate_json, write_mask):
    write_mask(tmp_path / "predicted.png", create_box(15))
    write_mask(tmp_path / "truth.png", create_box(10, 1) + create_box(40, 2))
    result = evaluate_json(tmp_path / "predicted.png", tmp_path / "truth.png")
    assert {label: scores["dice"] for label, scores in result["classes"].items()} == {
        "1": 0.75,
        "2": 0,
    }
    assert result["mean"]["dice"] == 0.375


def test_inconsistent_grey_levels_are_rejected(tmp_path, run_command):
    save_png(tmp_path / "predicted" / "a.png", create_box(10, 80))
    save_png(tmp_path / "truth" / "a.png", create_box(10, 80) + create_box(40, 160))
    exit_code, _, stderr = run_command("evaluate", tmp_path / "predicted", tmp_path / "truth")
    assert exit_code == 1
    assert "mask-legend.csv" in stderr


@pytest.mark.parametrize(
    "option",
    ["--spacing=0", "--spacing=nan", "--spacing=gone.csv", "--tolerance=-1", "--csv=a.png"],
)
def test_invalid_option_prints_one_error(directories, run_command, option):
    exit_code, stdout, stderr = run_command("evaluate", *directories, option)
    assert (exit_code, stdout, len(stderr.splitlines())) == (1, "", 1)


def test_directories_without_pairs_print_one_error(directories, run_command, tmp_path):
    save_png(tmp_path / "other" / "c.png", create_box())
    (tmp_path / "bare").mkdir()
    for name, expected_message in {"other": "c.png", "bare": "no masks", "gone": "no such"}.items():
        exit_code, _, stderr = run_command("evaluate", directories[0], tmp_path / name)
        assert (exit_code, len(stderr.splitlines())) == (1, 1)
        assert expected_message in stderr


@pytest.mark.parametrize(("name", "suffix"), [("glas", "_anno"), ("hc18", "_Annotation")])
def test_published_ground_truth_is_read(public_data, tmp_path, evaluate_json, name, suffix):
    truth = public_data / "as-published" / name
    for path in truth.rglob(f"*{suffix}.*"):
        write_png_mask(
            tmp_path / f"{path.stem.removesuffix(suffix)}.png", read_mask(path).labels > 0
        )
    assert [case["dice"] for case in evaluate_json(tmp_path, truth)["cases"]] == [1] * 5


def test_torch_is_not_imported(directories):
    arguments = [sys.executable, "-X", "importtime", "-m", "freqseg", "evaluate", *directories]
    process = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in process.stderr.splitlines()}
    assert "freqseg.evaluation.mask_pairs" in imported
    assert "torch" not in imported
