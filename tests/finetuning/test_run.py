import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy import stats
from support.blob_studies import add_blob_case, add_corrected_cases, create_dilated_mask
from support.images import create_blob

import freqseg
from freqseg.finetuning.plan import FineTuningPlan, FineTuningSettings
from freqseg.finetuning.planning import create_plan
from freqseg.images import compute_perceptual_hash
from freqseg.models import read_card
from freqseg.study import (
    Edit,
    add_class,
    get_case,
    get_revision,
    list_all_cases,
    load_current_mask,
    record_decision,
    save_edit,
    set_groups,
)


def write_short_recipe(tiny_recipe, directory, epochs):
    path = directory / "short.yaml"
    path.write_text(tiny_recipe.read_text().replace("epochs: 12", f"epochs: {epochs}"))
    return str(path)


def create_study(directory):
    return freqseg.open_study(directory / "study", create=True)


def create_default_plan(study, model):
    return create_plan(study, freqseg.load_model(model), model, FineTuningSettings())


def compute_dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory, tiny_model, tiny_recipe):
    """(study, case case_ids by role, model directory, result) of a run on corrected masks."""
    root = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FREQSEG_HOME", str(root / "home"))
        study = create_study(root)
        case_ids = add_corrected_cases(study)
        old = freqseg.load_model(tiny_model)
        hashes = old.card.training_hashes
        seen_seed = next(
            seed for seed in range(24) if compute_perceptual_hash(create_blob(seed)[0]) in hashes
        )
        predictions = {seed: old.segment(create_blob(seed)[0]).mask for seed in (51, 52, 53, 54)}
        case_ids |= {
            "independent": add_blob_case(study, 50, "test", final=create_blob(50)[1]),
            "unchanged": add_blob_case(study, 51, "test", predictions[51]),
            "undone": add_blob_case(study, 52, "test", predictions[52], predictions[52]),
            "copied": add_blob_case(study, 53, "test", final=predictions[53]),
            "unchanged val": add_blob_case(study, 54, "val", predictions[54]),
            "seen": add_blob_case(study, seen_seed, "test", final=create_dilated_mask(seen_seed)),
            "same patient": add_blob_case(study, 55, "test", final=create_dilated_mask(55)),
            "waiting": add_blob_case(study, 56, predicted=create_blob(56)[1]),
            "edited": add_blob_case(
                study, 57, predicted=create_blob(57)[1], final=create_dilated_mask(57)
            ),
        }
        set_groups(study, {case_ids["seen"]: "patient", case_ids["same patient"]: "patient"})
        recipe = write_short_recipe(tiny_recipe, root, 3)
        result = freqseg.fine_tune(study, tiny_model, root / "new", "cpu", recipe=recipe)
    return study, case_ids, root / "new", result


def test_new_model_improves_and_is_scored_on_unbiased_cases(finished_run, tiny_model):
    _, case_ids, model_directory, result = finished_run
    provenances = {score.case_id: score.provenance for score in result.scores}
    assert provenances == {
        **dict.fromkeys(case_ids["test"], "corrected"),
        case_ids["independent"]: "independent",
        **{case_ids[name]: "approved unchanged" for name in ("unchanged", "undone", "copied")},
    }
    cases = [(seed, create_dilated_mask(seed) > 0) for seed in range(110, 117)] + [
        (50, create_blob(50)[1])
    ]
    old, new = (
        [compute_dice(model.segment(create_blob(seed)[0]).mask > 0, truth) for seed, truth in cases]
        for model in map(freqseg.load_model, (tiny_model, model_directory))
    )
    summary = result.fair
    assert (summary.old_dice, summary.new_dice) == pytest.approx((np.mean(old), np.mean(new)))
    assert summary.wilcoxon_p == pytest.approx(stats.wilcoxon(new, old).pvalue)
    assert result.subsets[0].dice_difference > 0.05
    assert result.subsets[2].old_dice == 1
    assert result.improves_validation_dice
    assert result.is_recommended


def test_regressions_list_unedited_predictions_last(finished_run):
    study, case_ids, _, result = finished_run
    regressed_ids = [case.id for case, _ in result.find_regressions(study, 10)]
    assert regressed_ids[0] == case_ids["independent"]
    assert set(regressed_ids[1:]) == {case_ids["unchanged"], case_ids["undone"], case_ids["copied"]}


def test_card_records_parent_and_data_without_case_names(finished_run, tiny_model):
    _, case_ids, model_directory, result = finished_run
    parent, card = read_card(tiny_model), read_card(model_directory)
    assert card.parent == parent.identity
    assert (card.data[:-1], card.data[-1].images) == (parent.data, 8)
    training_hashes = {compute_perceptual_hash(create_blob(seed)[0]) for seed in range(100, 108)}
    assert set(card.training_hashes) == training_hashes.union(parent.training_hashes)
    [score] = card.scores
    assert (score.images, score.dice) == (8, round(result.fair.new_dice, 4))
    assert [
        mask.case_id
        for mask in FineTuningPlan.read_json(model_directory).masks
        if mask.split == "val"
    ] == case_ids["val"]
    assert not any(b"blob1" in path.read_bytes() for path in model_directory.iterdir())


def test_batch_norm_statistics_are_preserved(finished_run, tiny_model):
    old, new = (
        load_file(directory / "model.safetensors") for directory in (tiny_model, finished_run[2])
    )
    statistics = [name for name in old if "running_" in name]
    assert statistics
    for name in statistics:
        np.testing.assert_array_equal(new[name], old[name])


def test_adopt_option_replaces_only_unedited_predictions(finished_run, tiny_model, run_command):
    study, case_ids, model_directory, _ = finished_run
    recipe = model_directory.with_name("short.yaml")
    arguments = ["fine-tune", study.directory, "--model", tiny_model]
    arguments += ["--out", model_directory, "--recipe", recipe]
    original_heads = {case.id: case.heads for case in list_all_cases(study)}
    exit_code, stdout, _ = run_command(*arguments)
    assert exit_code == 0
    assert "The new model is better" in stdout
    assert "blob50.png" in stdout
    assert study.settings.model is None
    assert run_command(*arguments, "--adopt")[0] == 0
    assert study.settings.model == str(model_directory)
    assert [case.id for case in list_all_cases(study) if case.heads != original_heads[case.id]] == [
        case_ids["waiting"]
    ]
    case = get_case(study, case_ids["waiting"])
    assert get_revision(study, case.heads[1]).model == read_card(model_directory).identity
    expected = freqseg.load_model(model_directory).segment(create_blob(56)[0]).mask
    np.testing.assert_array_equal(load_current_mask(study, case), expected)
    exit_code, _, stderr = run_command(*arguments, "--minutes", 9)
    assert (exit_code, "differs in its settings" in stderr) == (1, True)


def test_cancelled_run_resumes_on_its_original_masks(tmp_path, tiny_model, tiny_recipe):
    study = create_study(tmp_path)
    case_ids = add_corrected_cases(study, 3, 1, 1)
    settings = {
        "device": "cpu",
        "recipe": write_short_recipe(tiny_recipe, tmp_path, 2),
        "minutes": 10_000,
    }
    uninterrupted_result = freqseg.fine_tune(
        study, tiny_model, tmp_path / "uninterrupted", **settings
    )

    curves = [()]
    with pytest.raises(freqseg.Cancelled):
        freqseg.fine_tune(
            study,
            tiny_model,
            tmp_path / "resumed",
            on_progress=lambda progress: curves.append(progress.curve),
            cancelled=lambda: len(curves[-1]) == 2,
            **settings,
        )
    case = get_case(study, case_ids["train"][0])
    edited_case = save_edit(study, Edit(case.id, create_dilated_mask(1), case.heads[1], "Ann"))
    record_decision(study, edited_case, "approved", "Ann")
    add_blob_case(study, 60, "train", final=create_dilated_mask(60))
    add_blob_case(study, 61, "test", final=create_dilated_mask(61))
    progress_updates = []
    resumed_result = freqseg.fine_tune(
        study, tiny_model, tmp_path / "resumed", on_progress=progress_updates.append, **settings
    )
    assert next(len(progress.curve) for progress in progress_updates if progress.curve) == 2
    assert (
        resumed_result.new_model.partition("@")[2]
        == uninterrupted_result.new_model.partition("@")[2]
    )
    assert (resumed_result.baseline_dice, resumed_result.fair.case_count) == (
        uninterrupted_result.baseline_dice,
        2,
    )


def test_keep_interpolates_old_and_new_weights(tmp_path, tiny_model, tiny_recipe):
    study = create_study(tmp_path)
    add_corrected_cases(study, 3, 1, 0)
    settings = {"recipe": write_short_recipe(tiny_recipe, tmp_path, 1), "minutes": 10_000}
    for keep in (0, 0.6):
        with pytest.warns(UserWarning, match="No case can test the new model"):
            result = freqseg.fine_tune(
                study, tiny_model, tmp_path / str(keep), keep=keep, **settings
            )
    old, trained_values, interpolated_values = (
        load_file(directory / "model.safetensors")["head.weight"].astype(float)
        for directory in (tiny_model, tmp_path / "0", tmp_path / "0.6")
    )
    assert np.abs(trained_values - old).max() > 0.01
    np.testing.assert_allclose(interpolated_values, 0.6 * old + 0.4 * trained_values, atol=1e-3)
    assert result.verdict().startswith("No test case")


def create_tool_case(seed):
    pixels, mask = create_blob(seed)
    labels = mask.astype(np.uint16)
    tool_region = np.s_[2:14, 4 + seed % 40 : 44 + seed % 40]
    pixels[tool_region], labels[tool_region] = (0, 40, 255), 2
    return {"pixels": pixels, "final": labels}


@pytest.mark.parametrize("from_encoder", [False, True])
def test_added_class_is_learned(tmp_path, tiny_model, tiny_recipe, from_encoder):
    study = create_study(tmp_path)
    study.save_settings(classes=["polyp"])
    assert add_class(study, " tool ") == 2
    for seed, split in enumerate(["train"] * 6 + ["test"] * 2, start=100):
        add_blob_case(study, seed, split, **create_tool_case(seed))
    recipe = write_short_recipe(tiny_recipe, tmp_path, 5)
    result = freqseg.fine_tune(
        study, tiny_model, tmp_path / "new", recipe=recipe, from_encoder=from_encoder
    )
    card = read_card(tmp_path / "new")
    assert card.classes == ("polyp", "tool")
    assert card.parent == (None if from_encoder else read_card(tiny_model).identity)
    polyp, tool = result.subsets[-2:]
    assert (tool.title, tool.old_dice) == ("Class: tool", 0)
    assert min(polyp.old_dice, polyp.new_dice, tool.new_dice) > 0.6


def test_recipe_depends_on_the_parent_dice(tmp_path, tiny_model):
    study = create_study(tmp_path)
    add_corrected_cases(study, 2, 1, 0)
    plan = create_default_plan(study, tiny_model)
    assert plan.preserves_parent
    assert plan.recipe["learning_rate"] == freqseg.load_recipe("fine-tune").learning_rate
    assert plan.recipe["augmentation"] == {"horizontal_flip": True, "brightness": 0.1}

    other_study = create_study(tmp_path / "other_study")
    for seed, split in ((1, "train"), (2, "val")):
        add_blob_case(other_study, seed, split, final=1 - create_dilated_mask(seed))
    plan = create_default_plan(other_study, tiny_model)
    assert not plan.preserves_parent
    assert plan.recipe["augmentation"]["rotation"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ([], "at least two patients"),
        (["--minutes", "0"], "minutes"),
        (["--keep", "nan"], "keep"),
        (["--out", "."], "not an empty directory"),
    ],
)
def test_invalid_input_prints_one_error(
    run_command, tmp_path, monkeypatch, tiny_model, options, expected_message
):
    monkeypatch.chdir(tmp_path)
    study = create_study(tmp_path)
    add_corrected_cases(study, 1, 0, 1)
    exit_code, _, stderr = run_command(
        "fine-tune", "study", "--model", tiny_model, "--out", "new", *options
    )
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert expected_message in stderr
    assert not (tmp_path / "new").exists()
