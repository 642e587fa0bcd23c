"""Format 1 models give the same predictions, and their runs and batches resume."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import freqseg
from freqseg.inference import segment_stack

RUN_SETTINGS = {"device": "cpu", "recipe": "recipe.yaml", "minutes": 10_000}


def read_history(directory):
    with (directory / "history.csv").open(encoding="utf-8", newline="") as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_model_keeps_its_card_and_probabilities(project):
    model = freqseg.load_model("model", "cpu", fast=False)
    stored_card = json.loads((project / "model" / "card.json").read_bytes())
    assert model.card.identity == "model@4f685273c2dd"
    assert list(model.card.training_hashes) == stored_card["training_hashes"]
    assert [(score.images, score.dice) for score in model.card.scores] == [(6, 0.9814)]
    with Image.open("batch/a_probability.png") as image:
        expected = np.asarray(image) / 255
    probability = model.segment("batch/inputs/a.png").probability
    np.testing.assert_allclose(probability, expected, atol=2 / 255)
    assert freqseg.load_recipe("model/trained-with.yaml").epochs == 30


def test_batch_reuses_its_stored_outputs(project, square_mask):
    model = freqseg.load_model("model", "cpu")
    stored_files = read_files(project / "batch" / "masks")
    report = freqseg.segment_files(model, ["batch/inputs"], "batch/masks")
    assert (report.written, report.failed) == ({}, {})
    assert sorted(path.name for path in report.reused.values()) == ["a.png", "b.png", "stack.zarr"]
    report = freqseg.segment_files(model, ["batch/inputs/a.png"], "batch/masks", maps=True)
    assert len(report.reused) == 1
    predictions = segment_stack(model, "batch/inputs/stack.tif", "batch/masks/stack.zarr")
    for index in range(2):
        mask = np.asarray(predictions.masks[index])
        assert np.count_nonzero(mask != square_mask(index)) < 30
        assert predictions.areas()[index, 0] == mask.sum()
    assert read_files(project / "batch" / "masks") == stored_files


def test_finished_fine_tuning_returns_its_stored_comparison(project):
    stored_files = read_files(project / "finished_fine_tuning")
    result = freqseg.fine_tune("objects/study", "model", "finished_fine_tuning", **RUN_SETTINGS)
    assert (result.fair.old_dice, result.fair.new_dice) == pytest.approx(
        (0.86605, 0.87786), abs=1e-5
    )
    assert "0.866 → 0.878" in result.verdict()
    assert "0.900 → 0.907" in result.verdict()
    assert read_files(project / "finished_fine_tuning") == stored_files


def test_unfinished_fine_tuning_resumes_from_its_checkpoint(project):
    directory = project / "unfinished_fine_tuning"
    epoch_counts = []
    result = freqseg.fine_tune(
        "objects/study",
        "model",
        directory,
        on_progress=lambda progress: epoch_counts.append(len(progress.curve)),
        **RUN_SETTINGS,
    )
    assert set(epoch_counts) - {0} == {2}
    losses, expected_losses = (
        [row["loss"] for row in read_history(path)]
        for path in (directory, project / "finished_fine_tuning")
    )
    assert losses == pytest.approx(expected_losses, rel=0.01)
    assert (result.fair.old_dice, result.fair.new_dice) == pytest.approx((0.866, 0.878), abs=0.01)
    assert not (directory / "unfinished").exists()
