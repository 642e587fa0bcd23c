import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.images import create_blob, write_blobs

import freqseg
from freqseg.metrics import compute_dice
from freqseg.study import list_all_cases, record_decision


@pytest.fixture
def data_directory(tmp_path):
    return write_blobs(tmp_path / "blobs", 3)


def test_scores_equal_those_of_a_manually_edited_network(tiny_model, data_directory):
    model, edited_model = (freqseg.load_model(tiny_model, "cpu", fast=False) for _ in range(2))
    edited_model.network.fusions[0].awareness = None
    for enhancement in edited_model.network.enhancements:
        torch.nn.init.zeros_(enhancement.amplitude_mix.weight)
    images, truths = zip(*map(create_blob, range(3)), strict=True)
    intact_masks, edited_masks = (
        [item.segment(image).mask > 0 for image in images] for item in (model, edited_model)
    )

    (row,) = freqseg.run_knockouts(model, data_directory, "fbe+sea:1").rows
    for key, first_masks, second_masks in (
        ("dice", edited_masks, intact_masks),
        ("truth_dice", edited_masks, truths),
        ("truth_dice_baseline", intact_masks, truths),
    ):
        expected = np.mean(list(map(compute_dice, first_masks, second_masks, strict=True)))
        assert row[key] == pytest.approx(expected, abs=1e-3)
    assert row["dice"] < 1


def test_only_signed_off_masks_of_a_study_are_ground_truth(tiny_model, data_directory, tmp_path):
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(study, data_directory)
    record_decision(study, list_all_cases(study)[1], "approved", "Ann")
    result = freqseg.run_knockouts(tiny_model, study.directory, ["fbe"])
    assert [case.baseline_truth_dice is not None for case in result.cases] == [False, True, False]
    assert (result.rows[0]["cases"], result.rows[0]["truth_cases"]) == (3, 1)


def test_command_tests_each_switch_and_stage(run_command, tiny_model, data_directory, tmp_path):
    (data_directory / "images" / "truncated.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    arguments = ["knock-out", data_directory, "--model", tiny_model]
    exit_code, stdout, stderr = run_command(*arguments, "--by-stage", "--out", tmp_path / "output")
    assert (exit_code, stderr.count("\n"), "truncated.png" in stderr) == (1, 1, True)
    assert "Means over 3 images, 3 with ground truth." in stdout
    with (tmp_path / "output" / "knock-out-cases.csv").open(encoding="utf-8-sig") as file:
        steps = [row["off"] for row in csv.DictReader(file)]
    assert (steps[:3], len(steps)) == (["fbe", "fbe:1", "fbe:2"], 3 * (2 * 5 + 3 * 4))
    rows = json.loads(run_command(*arguments, "--off", "sea", "--json")[1])["knock_outs"]
    assert [row["off"] for row in rows] == ["sea"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [(["--off", "fbe+gate"], "no switch 'gate'"), (["--split", "test"], "of the split 'test'")],
)
def test_invalid_option_prints_one_error(
    run_command, tiny_model, data_directory, options, expected_text
):
    exit_code, _, stderr = run_command("knock-out", data_directory, "--model", tiny_model, *options)
    assert (exit_code, stderr.count("\n"), expected_text in stderr) == (1, 1, True)


def test_knockout_of_a_bundled_model_imports_no_torch(data_directory):
    code = (
        "import sys, freqseg, freqseg.tasks.inspection;"
        "freqseg.run_knockouts(freqseg.load_model('fbnet-gland', 'cpu'), sys.argv[1], 'fbe');"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, data_directory], check=True)


def test_knocked_out_part_has_no_maps(tiny_model):
    result = freqseg.load_model(tiny_model).segment(create_blob(0)[0], True, knock_out=["fbe:2"])
    assert list(result.maps["amplitude_ratio"].stages) == [1, 3, 4]
