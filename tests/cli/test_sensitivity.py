import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.images import create_blob, write_blobs


@pytest.fixture
def image_directory(tmp_path):
    return write_blobs(tmp_path / "blobs", 3) / "images"


def read_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_models_with_equal_names_get_tables_and_a_plot(
    run_command, tiny_model, image_directory, tmp_path
):
    model_copy, output_directory = (
        shutil.copytree(tiny_model, tmp_path / "model_copy"),
        image_directory / "output",
    )
    exit_code, stdout, _ = run_command(
        "sensitivity",
        image_directory,
        "--model",
        tiny_model,
        "--model",
        model_copy,
        "--out",
        output_directory,
    )
    assert exit_code == 0
    assert "2 to 4 cycles per image" in stdout
    points, cases = (
        read_rows(output_directory / "sensitivity.csv"),
        read_rows(output_directory / "sensitivity-cases.csv"),
    )
    assert {row["model"] for row in points} == {"tiny-blobs", "tiny-blobs (2)"}
    assert (len(points), len(cases)) == (2 * 6, 2 * 6 * 3)
    for point in points:
        case_dice = [
            float(row["dice"])
            for row in cases
            if (row["model"], row["removed_from"]) == (point["model"], point["removed_from"])
        ]
        assert float(point["dice"]) == pytest.approx(np.mean(case_dice))
        assert (
            float(point["dice_low"]) - 1e-9
            <= np.mean(case_dice)
            <= float(point["dice_high"]) + 1e-9
        )
    assert "cycles per image" in "".join(
        ElementTree.parse(output_directory / "sensitivity.svg").getroot().itertext()
    )
    with Image.open(output_directory / "sensitivity.png") as plot:
        assert plot.width > 1000
    second_run = run_command(
        "sensitivity", image_directory, "--model", tiny_model, "--out", output_directory
    )
    assert (second_run[0], len(read_rows(output_directory / "sensitivity-cases.csv"))) == (0, 6 * 3)


def test_blob_model_depends_on_low_frequencies_only(
    run_command, tiny_model, image_directory, tmp_path
):
    run_command("import", tmp_path / "study", image_directory)
    results = [
        json.loads(
            run_command(
                "sensitivity", source, "--model", tiny_model, "--remove", "below", "--json"
            )[1]
        )
        for source in (image_directory, tmp_path / "study")
    ]
    assert [point["dice"] for point in results[0]["points"]] == pytest.approx(
        [point["dice"] for point in results[1]["points"]]
    )
    assert results[0]["points"][-1]["dice"] < 0.5
    above = run_command(
        "sensitivity", image_directory, "--model", tiny_model, "--remove", "above", "--json"
    )
    assert json.loads(above[1])["points"][-1]["dice"] > 0.95


def test_frames_of_one_stack_give_no_interval(run_command, tiny_model, tmp_path):
    frames = np.stack([create_blob(seed)[0] for seed in range(7)])
    tifffile.imwrite(tmp_path / "stack.tif", frames, photometric="rgb")
    _, stdout, _ = run_command(
        "sensitivity", tmp_path / "stack.tif", "--model", tiny_model, "--json"
    )
    first_point = json.loads(stdout)["points"][0]
    assert (first_point["cases"], first_point["dice_low"]) == (5, None)


def test_damaged_file_is_reported_and_the_rest_are_swept(run_command, tiny_model, image_directory):
    (image_directory / "truncated.png").write_bytes(
        (image_directory / "case0.png").read_bytes()[:300]
    )
    exit_code, stdout, stderr = run_command(
        "sensitivity", image_directory, "--model", tiny_model, "--json"
    )
    assert exit_code == 1
    assert stderr.count("\n") == 1
    assert "truncated.png" in stderr
    assert json.loads(stdout)["points"][0]["cases"] == 3


@pytest.mark.parametrize("name", ["absent", "."])
def test_empty_input_prints_one_error_and_writes_nothing(run_command, tiny_model, tmp_path, name):
    output_directory = tmp_path / "output"
    exit_code, _, stderr = run_command(
        "sensitivity", tmp_path / name, "--model", tiny_model, "--out", output_directory
    )
    assert (exit_code, stderr.count("\n"), output_directory.exists()) == (1, 1, False)


def test_masks_in_a_directory_are_ground_truth(run_command, tiny_model, image_directory, tmp_path):
    arguments = ["sensitivity", image_directory.parent, "--model", tiny_model, "--remove", "below"]
    exit_code, stdout, _ = run_command(*arguments, "--out", tmp_path / "output")
    assert (exit_code, "ground truth" in stdout.splitlines()[0]) == (0, True)
    last_point = read_rows(tmp_path / "output" / "sensitivity.csv")[-1]
    assert last_point["truth_cases"] == "3"
    assert float(last_point["truth_dice"]) < 0.5 < float(last_point["truth_dice_baseline"])
