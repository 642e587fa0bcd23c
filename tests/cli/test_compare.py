import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from support.dicom import write_dicom
from support.images import create_blob, write_blobs

from freqseg import training
from freqseg.comparison.perturbations import PERTURBATIONS
from freqseg.images import compute_perceptual_hash
from freqseg.models import read_card, write_card


def read_rows(path, **filters):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if filters.items() <= row.items()]


def test_models_are_compared_on_unseen_images(tiny_model, run_command, tmp_path):
    from freqseg.inference import load_model

    data, output_directory = write_blobs(tmp_path / "data", 30), tmp_path / "output"
    for subdirectory in ("images", "masks"):
        (data / subdirectory / "case29.png").rename(data / subdirectory / "=case & 29.png")
    (data / "masks" / "case28.png").write_bytes(b"damaged")
    other_model = shutil.copytree(tiny_model, tmp_path / "other")
    changes = {"name": "<i>$x^$", "training_hashes": (compute_perceptual_hash(create_blob(27)[0]),)}
    write_card(other_model, read_card(other_model).model_copy(update=changes))

    models = ["--model", tiny_model, "--model", other_model]
    exit_code, stdout, stderr = run_command(
        "compare", data, *models, "--out", output_directory, "--robustness", "--spacing=0.5"
    )
    assert (exit_code, len(stderr.splitlines())) == (1, 1)
    assert "case28.png" in stderr
    assert "HD95 (mm)" in stdout

    training_hashes = read_card(tiny_model).training_hashes
    seeds = [
        seed
        for seed in (*range(27), 29)
        if compute_perceptual_hash(create_blob(seed)[0]) not in training_hashes
    ]
    cases = read_rows(
        output_directory / "comparison-cases.csv", model="tiny-blobs", condition="unchanged"
    )
    expected = {f"case{seed}" for seed in seeds[:-1]} | {"'=case & 29"}
    assert {case["name"] for case in cases} == expected

    model = load_model(tiny_model)
    masks = [(model.segment(create_blob(seed)[0]).mask > 0, create_blob(seed)[1]) for seed in seeds]
    dice = np.mean(
        [
            2 * (predicted & truth).sum() / (predicted.sum() + truth.sum())
            for predicted, truth in masks
        ]
    )
    means = read_rows(output_directory / "comparison.csv", model="tiny-blobs", metric="dice")
    assert [row["condition"] for row in means] == ["unchanged", *PERTURBATIONS]
    assert float(means[0]["low"]) < float(means[0]["mean"]) < float(means[0]["high"])
    assert float(means[0]["mean"]) == pytest.approx(dice)
    assert len({row["mean"] for row in means}) > 5
    assert (
        read_rows(output_directory / "comparison-tests.csv", metric="dice")[0]["wilcoxon_holm_p"]
        == "1.0"
    )

    html = (output_directory / "comparison.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;$x^$" in html
    assert "<i>" not in html
    assert "case28.png" in html
    assert set(re.findall(r'(?:src|href)="([^/]*)', html)) == {"data:image"}


def test_cross_validation_holds_out_groups_and_resumes(
    tiny_recipe, run_command, tmp_path, monkeypatch
):
    data, output_directory = write_blobs(tmp_path / "data", 12), tmp_path / "output"
    for seed in range(12):
        labels = create_blob(seed)[1].astype(np.uint8)
        labels[:8, :8] = 2
        Image.fromarray(labels).save(data / "masks" / f"case{seed}.png")
    groups = tmp_path / "groups.csv"
    groups.write_text(
        "file,patient\n" + "".join(f"case{seed}.png,p{seed // 2}\n" for seed in range(12))
    )
    arguments = [
        "compare",
        data,
        "--recipe",
        tiny_recipe,
        "--out",
        output_directory,
        "--groups",
        groups,
    ]
    arguments += ["--folds=2", "--epochs=1"]
    train, started_folds = training.train, []

    def fail_second_call(data, recipe, directory, *arguments, **keywords):
        started_folds.append(directory.name)
        if len(started_folds) == 2:
            raise OSError(28, "No space left on device")
        return train(data, recipe, directory, *arguments, **keywords)

    monkeypatch.setattr(training, "train", fail_second_call)
    assert run_command(*arguments)[0] == 1
    assert run_command(*arguments)[0] == 0
    assert started_folds == ["fold-1", "fold-2", "fold-2"]

    cases = read_rows(output_directory / "comparison-cases.csv", **{"class": "all"})
    assert (
        len(cases)
        == len(read_rows(output_directory / "comparison-cases.csv", **{"class": "class 2"}))
        == 12
    )
    assert len({(case["group"], case["fold"]) for case in cases}) == 6
    for fold in "12":
        training_hashes = read_card(
            output_directory / "folds" / "tiny" / f"fold-{fold}"
        ).training_hashes
        training_seeds = [int(case["name"][4:]) for case in cases if case["fold"] != fold]
        assert set(training_hashes) == {
            compute_perceptual_hash(create_blob(seed)[0]) for seed in training_seeds
        }

    assert "another recipe" in run_command(*arguments, "--epochs=2")[2]
    assert "another set of images" in run_command(*arguments, "--folds=3")[2]
    assert len(started_folds) == 3


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ([], "at least one model or recipe"),
        (["--model=missing"], "no such model"),
        (["--recipe=fbnet-compact", "--metric=auc"], "no metric is called"),
        (["--recipe=fbnet-compact", "--folds=1"], "at least 2 folds"),
        (["--recipe=fbnet-compact"], "at least 5 groups"),
        (["--recipe=fbnet-compact"] * 2, "also named"),
    ],
)
def test_invalid_option_prints_one_error_and_writes_nothing(
    run_command, tmp_path, options, expected_message
):
    data = write_blobs(tmp_path / "data", 3)
    exit_code, _, stderr = run_command("compare", data, "--out", tmp_path / "output", *options)
    assert (exit_code, len(stderr.splitlines())) == (1, 1)
    assert expected_message in stderr
    assert not (tmp_path / "output").exists()


def test_prediction_directories_get_paired_tests_and_ordinal_grading(
    tiny_model, run_command, tmp_path
):
    data, output_directory = write_blobs(tmp_path / "data", 40), tmp_path / "output"
    areas = {seed: create_blob(seed)[1].sum() for seed in range(24, 40)}
    for seed in range(40):
        mask = create_blob(seed)[1].astype(np.uint8) * 255
        for name, shift in (("exact", 0), ("shifted", 6)):
            (tmp_path / name).mkdir(exist_ok=True)
            Image.fromarray(np.roll(mask, shift, 1)).save(tmp_path / name / f"case{seed}_pred.png")
    (tmp_path / "shifted" / "case39_pred.png").unlink()
    median_area = np.median(list(areas.values()))
    rows = "".join(
        f"case{seed}.png,{2 * int(area > median_area)}\n" for seed, area in areas.items()
    )
    (tmp_path / "mayo.csv").write_text(f"file,Mayo\n{rows}")
    arguments = ["--model", tiny_model, "--scores", tmp_path / "mayo.csv", "--robustness"]
    arguments += ["--predictions", tmp_path / "exact", "--predictions", tmp_path / "shifted"]
    exit_code, stdout, stderr = run_command("compare", data, "--out", output_directory, *arguments)
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert "0 masks for case39" in stderr
    assert "exact has no model card" in stdout

    model, exact_row, shifted_row = read_rows(output_directory / "comparison-table.csv")
    assert (exact_row["Method"], exact_row["Dice ↑"], exact_row["GFLOPs"]) == (
        "exact",
        "1.0000",
        "",
    )
    assert (exact_row["p"], shifted_row["p"]) == ("<0.001", "<0.001")
    [accuracy] = read_rows(
        output_directory / "comparison.csv", model="tiny-blobs", metric="accuracy"
    )
    assert float(model["MAE ↓"]) == pytest.approx(1 - float(accuracy["mean"]), abs=1e-4)
    assert min(float(model[name]) for name in ("Parameters (M)", "GFLOPs", "Frames/s")) > 0
    grading_rows = read_rows(output_directory / "comparison-grading.csv", model="exact")
    assert [row["score"] for row in grading_rows] == ["0.0", "2.0"]
    assert sum(int(row[f"predicted_{grade}"]) for row in grading_rows for grade in (0, 2)) == 15
    assert float(grading_rows[0]["auc"]) > 0.9
    assert (output_directory / "comparison-grading.pdf").read_bytes().startswith(b"%PDF")


def test_probability_maps_are_thresholded_for_dice_but_not_for_mae(run_command, tmp_path):
    data, directory = write_blobs(tmp_path / "data", 4), tmp_path / "maps"
    directory.mkdir()
    for seed in range(4):
        probability_map = np.where(create_blob(seed)[1], 204, 51).astype(np.uint8)
        Image.fromarray(probability_map[seed // 3 :]).save(directory / f"case{seed}.png")
    arguments = ["--predictions", directory, "--probabilities", "--out", tmp_path / "output"]
    exit_code, _, stderr = run_command("compare", data, *arguments)
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert "case3.png: has shape" in stderr
    [row] = read_rows(tmp_path / "output" / "comparison-table.csv")
    assert (row["Dice ↑"], row["MAE ↓"]) == ("1.0000", "0.2000")


@pytest.mark.parametrize("declaration", ["YES", "NO"])
def test_report_omits_images_that_declare_burned_in_text(
    tiny_model, run_command, tmp_path, declaration
):
    data, output_directory = tmp_path / "data", tmp_path / "output"
    (data / "masks").mkdir(parents=True)
    for seed in range(40, 46):
        pixels, mask = create_blob(seed)
        path = data / "images" / f"case{seed}.dcm"
        write_dicom(path, seed, shape=pixels.shape[:2], BurnedInAnnotation=declaration)
        Image.fromarray(mask).save(data / "masks" / f"case{seed}.png")
    exit_code, _, _ = run_command("compare", data, "--model", tiny_model, "--out", output_directory)
    assert exit_code == 0
    [report_path] = output_directory.glob("*.html")
    has_images = "data:image/jpeg" in report_path.read_text(encoding="utf-8")
    assert has_images == (declaration == "NO")
