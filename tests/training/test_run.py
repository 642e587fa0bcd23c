import csv
import subprocess
import sys

import pytest
import torch
from support.images import write_blobs
from support.interruptions import Interrupted, interrupt_in_epoch

import freqseg
from freqseg.models import read_card


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_blobs(tmp_path_factory.mktemp("data"), 10)


def read_history(directory):
    with (directory / "history.csv").open() as file:
        return [(row["loss"], row["validation_dice"]) for row in csv.DictReader(file)]


def test_resumed_run_equals_an_uninterrupted_one(data, tiny_recipe, tmp_path):
    recipe = freqseg.load_recipe(tiny_recipe, epochs=8, learning_rate=0.03)
    uninterrupted_card = freqseg.train(data, recipe, tmp_path / "whole", "cpu")
    with pytest.raises(Interrupted):
        freqseg.train(data, recipe, tmp_path / "broken", "cpu", on_progress=interrupt_in_epoch(3))
    assert freqseg.load_model(tmp_path / "broken").card.scores == ()
    other_recipe = recipe.model_copy(update={"seed": 1})
    with pytest.raises(freqseg.FreqsegError, match="unfinished run with another recipe"):
        freqseg.train(data, other_recipe, tmp_path / "broken", "cpu")
    epochs = []
    resumed_card = freqseg.train(
        data,
        recipe,
        tmp_path / "broken",
        "cpu",
        on_progress=lambda progress: epochs.append(progress.epoch),
    )
    assert epochs[0] == 3
    assert read_history(tmp_path / "broken") == read_history(tmp_path / "whole")
    assert resumed_card.weights_sha256 == uninterrupted_card.weights_sha256
    with pytest.raises(freqseg.FreqsegError, match="already holds a finished model"):
        freqseg.train(data, recipe, tmp_path / "whole", "cpu")


def test_the_best_epoch_is_kept_in_half_precision_and_scored_on_unseen_images(tiny_model):
    from safetensors.torch import load_file

    card = read_card(tiny_model)
    assert card.validation_dice == max(float(dice) for _, dice in read_history(tiny_model))
    [score] = card.scores
    assert score.dice > 0.85
    assert score.images + len(card.training_hashes) == 24
    assert load_file(tiny_model / "model.safetensors")["head.weight"].dtype == torch.float16


@pytest.mark.parametrize("limit", [{"minutes": 0.001}, {"patience": 1, "learning_rate": 1e-12}])
def test_a_time_budget_or_patience_ends_a_run_with_a_model(data, tiny_recipe, tmp_path, limit):
    card = freqseg.train(data, freqseg.load_recipe(tiny_recipe, epochs=500, **limit), tmp_path)
    assert len(read_history(tmp_path)) < 100
    assert card.scores


def test_test_score_excludes_the_training_images_of_the_parent(tiny_model, tiny_recipe, tmp_path):
    parent = read_card(tiny_model)
    data = write_blobs(tmp_path / "renamed", 24)
    for path in list(data.glob("*/*.png")):
        path.rename(path.with_name(f"other-{path.name}"))
    recipe = freqseg.load_recipe(
        tiny_recipe, epochs=1, start_from=str(tiny_model), learning_rate=1e-5
    )
    card = freqseg.train(data, recipe, tmp_path / "child")
    assert card.parent == parent.identity
    assert card.validation_dice > 0.85
    assert sum(score.images for score in card.scores) == 24 - len(card.training_hashes)


def test_mixed_precision_on_two_processes(data, tiny_recipe, tmp_path):
    recipe = tmp_path / "mixed.yaml"
    recipe.write_text(tiny_recipe.read_text().replace("32-true", "bf16-mixed"))
    options = ["--recipe", recipe, "--epochs", "2", "--device", "cpu", "--devices", "2"]
    command = [sys.executable, "-m", "freqseg", "train", data, *options, "--out", tmp_path / "out"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("Epoch 2") == 1
    assert read_card(tmp_path / "out").scores


@pytest.mark.parametrize(
    ("text", "cause"),
    [("epochs: [", "not a valid recipe"), ("epoks: 3", "epoks"), ("preset: huge", "compact")],
)
def test_a_bad_recipe_gives_one_line(run_command, data, tiny_recipe, tmp_path, text, cause):
    recipe = tmp_path / "bad.yaml"
    recipe.write_text(tiny_recipe.read_text() + text)
    exit_code, _, stderr = run_command("train", data, "--recipe", recipe, "--out", tmp_path / "out")
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert cause in stderr


def test_single_image_is_rejected_and_leaves_no_directory(run_command, tiny_recipe, tmp_path):
    data = write_blobs(tmp_path / "one", 1)
    exit_code, _, stderr = run_command(
        "train", data, "--recipe", tiny_recipe, "--out", tmp_path / "out"
    )
    assert exit_code == 1
    assert "two groups" in stderr
    assert not (tmp_path / "out").exists()
