import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.images import create_blob, write_blobs
from support.split_studies import get_assignments, get_splits, import_datasets, write_dataset
from support.studies import SHAPE, copy_study, decide_case, load_case_pixels, write_random_image

import freqseg
from freqseg.datasets import match_group_pattern
from freqseg.errors import FreqsegError
from freqseg.study import (
    assign_and_store_splits,
    import_images,
    list_all_cases,
    merge_studies,
    open_paths,
    open_study,
    purge_case,
    read_split_rules,
    set_groups,
    split_study,
)


def find_case_in_split(study, split):
    return next(case.id for case in list_all_cases(study) if case.split == split)


@pytest.fixture
def assigned_study(tmp_path):
    study = import_datasets(
        tmp_path, write_dataset(tmp_path / "a", [f"a{index}" for index in range(20)])
    )
    assign_and_store_splits(study)
    return study


def test_splits_and_folds_are_balanced_and_stable_as_cases_are_added(assigned_study, tmp_path):
    initial_state = get_assignments(assigned_study)
    later_state = get_assignments(
        import_datasets(tmp_path, write_dataset(tmp_path / "b", map("b{}".format, range(20)), 20))
    )
    assert later_state.items() >= initial_state.items()
    assert split_study(assigned_study).table[0] == ("cases", [28, 6, 6])
    folds = [item.fold for item in later_state.values()]
    assert [folds.count(fold) for fold in (0, 1, 2, 3, 4, None)] == [6, 7, 7, 7, 7, 6]
    assert all((item.fold == 0) == (item.split == "val") for item in later_state.values())
    assert get_splits(import_datasets(tmp_path / "again", tmp_path / "a")).items() <= (
        get_splits(assigned_study).items()
    )


def test_zero_test_percentage_admits_no_new_groups(assigned_study, tmp_path):
    split_study(assigned_study, test=0)
    import_datasets(tmp_path, write_dataset(tmp_path / "b", map("b{}".format, range(10)), 20))
    assert list(get_splits(assigned_study).values()).count("test") == 3


@pytest.mark.parametrize("target", ["train", "test"])
def test_group_spanning_the_test_set_blocks_exports_until_resolved(
    assigned_study, tmp_path, target
):
    pair = [find_case_in_split(assigned_study, "train"), find_case_in_split(assigned_study, "test")]
    set_groups(assigned_study, dict.fromkeys(pair, "Mrs X"))
    with pytest.raises(FreqsegError, match=r"\(train\) and a\d+.png \(test\) belong together"):
        freqseg.export_study(assigned_study, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert len(split_study(assigned_study).conflicts) == 1
    assert len(freqseg.split_study(assigned_study, resolve=target).moves) == 1
    assert [assign_and_store_splits(assigned_study)[item].split for item in pair] == [target] * 2


def test_group_spanning_train_and_val_moves_to_train(assigned_study):
    pair = [find_case_in_split(assigned_study, "train"), find_case_in_split(assigned_study, "val")]
    set_groups(assigned_study, dict.fromkeys(pair, "Mrs X"))
    assert [move[1:3] for move in split_study(assigned_study).moves] == [("val", "train")]
    first_item, second_item = (assign_and_store_splits(assigned_study)[item] for item in pair)
    assert first_item == second_item
    assert first_item.fold != 0


def test_dry_run_stores_nothing_and_start_over_reassigns(assigned_study):
    initial_state = get_splits(assigned_study)
    proposed_summary = split_study(assigned_study, test=50, val=10, start_over=True, dry_run=True)
    assert (get_splits(assigned_study), read_split_rules(assigned_study).test) == (
        initial_state,
        15,
    )
    assert (
        split_study(assigned_study, test=50, val=10, start_over=True).placements
        == proposed_summary.placements
    )
    assert proposed_summary.table[0] == ("cases", [8, 2, 10])


def test_class_balance_counts_cases_per_class(tmp_path):
    for case_index, present_labels in enumerate([(1, 2), (2,), (2,), ()]):
        write_random_image(tmp_path / "data" / f"patient1_{case_index}.png", case_index)
        labels = np.zeros(SHAPE, np.uint8)
        for label in present_labels:
            labels[8 * label : 8 * label + 8] = label
        Image.fromarray(labels).save(tmp_path / "data" / f"patient1_{case_index}_mask.png")
    splits = split_study(import_datasets(tmp_path, tmp_path / "data"))
    assert [(title, counts[0]) for title, counts in splits.table] == [
        *[("cases", 4), ("groups", 1), ("class 1", 1), ("class 2", 3), ("no lesion", 1)]
    ]
    assert splits.warnings == ["No case is in val or test: there are too few groups."]


PREDEFINED_INDICES = {"train": range(6), "val": range(6, 8), "test": range(8, 12)}


@pytest.mark.parametrize("layout", ["folders", "one by one", "lists", "table", "names"])
def test_predefined_split_is_preserved(tmp_path, layout):
    dataset = tmp_path / "data"
    name = {"folders": "{0}/c{1}", "one by one": "{0}/c{1}", "names": "{0}_{1}"}.get(layout, "c{1}")
    split_by_name = {
        name.format(split, index): split
        for split, indices in PREDEFINED_INDICES.items()
        for index in indices
    }
    write_dataset(dataset, split_by_name)
    for split in PREDEFINED_INDICES if layout == "lists" else []:
        lines = [
            f"images/{item}.png masks/{item}.png"
            for item in split_by_name
            if split_by_name[item] == split
        ]
        (dataset / f"{split}_list.txt").write_text("\r\n".join(lines))
    if layout == "table":
        rows = "".join(f"{item}.png;{split.title()}\n" for item, split in split_by_name.items())
        (dataset / "about.csv").write_text(f"file;Split\n{rows}")
    directories = (
        [dataset / split for split in PREDEFINED_INDICES] if layout == "one by one" else [dataset]
    )
    expected = {Path(item).name: split for item, split in split_by_name.items()}
    assert get_splits(import_datasets(tmp_path, *directories)) == expected
    if layout != "one by one":
        implicit_study = open_paths([dataset]).study
        for case in list_all_cases(implicit_study):
            decide_case(implicit_study, load_case_pixels(implicit_study, case.id).id, "no lesion")
        assert get_splits(implicit_study) == expected


def test_utf16_split_list_is_rejected_and_not_ignored(tmp_path):
    directory = write_dataset(tmp_path / "data", ["a"])
    (directory / "test.txt").write_text("a.png", encoding="utf-16")
    with pytest.raises(FreqsegError, match="must be UTF-8"):
        import_datasets(tmp_path, directory)


def test_groups_override_predefined_split_unless_it_is_kept(tmp_path, run_command):
    names = ["train/patient1_a", "train/patient1_b", "test/patient1_c", "test/patient2_a"]
    write_dataset(tmp_path / "data", names)
    output = run_command("import", tmp_path / "study", tmp_path / "data", "--as-reference")[1]
    assert "patient1_c.png: predefined test → train" in output
    study = open_study(tmp_path / "study")
    assert sorted(get_splits(study).items())[2:] == [
        ("patient1_c", "train"),
        ("patient2_a", "test"),
    ]
    assert "patient1_c.png: predefined test → train" in run_command("split", study.directory)[1]
    assert "divides 1 groups" in run_command("split", study.directory, "--official", "keep")[1]
    assert get_splits(study)["patient1_c"] == "test"
    code, _, error = run_command("split", study.directory, "--official", "groups")
    assert (code, error.count("\n")) == (1, 1)


def test_new_cases_do_not_all_fill_the_split_that_a_dataset_lacks(tmp_path):
    predefined_dataset = write_dataset(
        tmp_path / "a", [*map("train/a{}".format, range(30)), "val/a30"]
    )
    study = import_datasets(
        tmp_path, predefined_dataset, write_dataset(tmp_path / "b", "stuvwxy", 40)
    )
    assert split_study(study).table[0] == ("cases", [35, 2, 1])


def test_nnunet_folds_are_preserved(tmp_path):
    dataset = write_blobs(tmp_path / "Dataset001_X", 10, SHAPE)
    (dataset / "masks").rename(dataset / "labelsTr")
    for path in list((dataset / "images").rename(dataset / "imagesTr").iterdir()):
        path.rename(path.with_stem(f"{path.stem}_0000"))
    (dataset / "dataset.json").write_text('{"labels": {"background": 0, "spot": 1}}')
    cases = [f"case{case_index}" for case_index in range(10)]
    folds = [
        {"val": cases[index::5], "train": sorted({*cases} - {*cases[index::5]})}
        for index in range(5)
    ]
    (dataset / "splits_final.json").write_text(json.dumps(folds))
    actual = get_assignments(import_datasets(tmp_path, dataset))
    assert [actual[f"{case}_0000"].fold for case in cases] == [0, 1, 2, 3, 4] * 2


@pytest.mark.parametrize(
    ("pattern", "path", "group"),
    [
        ("{group}_*", "x/Müller_03_b.PNG", "müller"),
        ("*_{group}_*.png", "scan_17_left_2.png", "17"),
        ("?{group:4}", "20012.png", "0012"),
        ("{group}\\images/*", "set/Ann (2)/images/1.png", "ann (2)"),
        ("(a+){group}", "(a+)7.png", "7"),
        ("{group}_*", "x_y/plain.png", None),
    ],
)
def test_pattern_extracts_group(pattern, path, group):
    assert match_group_pattern(pattern, Path(path)) == group


def test_pattern_is_previewed_and_applies_to_later_imports(tmp_path, run_command):
    study = import_datasets(
        tmp_path, write_dataset(tmp_path / "a", ["eve_1", "eve_2", "bob_1", "odd"])
    )
    output = run_command("split", study.directory, "--pattern", "{group}_*", "--dry-run")[1]
    assert "3 of 4 files match, in 2 groups.\neve: eve_1.png, eve_2.png" in output
    assert not read_split_rules(study).pattern
    assert run_command("split", study.directory, "--pattern", "{group}_*")[0] == 0
    actual = get_assignments(import_datasets(tmp_path, write_dataset(tmp_path / "b", ["Bob_9"], 9)))
    assert actual["eve_1"] == actual["eve_2"] != actual["bob_1"] == actual["Bob_9"]


@pytest.mark.parametrize(
    "options",
    [
        ["--pattern", "*_1"],
        ["--pattern", "zz{group}"],
        ["--test", "90"],
        ["--val", "nan"],
        ["--official", "mine"],
        ["--resolve", "val"],
        ["--folds", "3"],
    ],
)
def test_invalid_option_gives_one_line_and_is_not_stored(tmp_path, run_command, options):
    study = import_datasets(tmp_path, write_dataset(tmp_path / "a", ["a_1"]))
    initial_state = read_split_rules(study)
    code, _, error = run_command("split", study.directory, *options)
    assert (code, error.count("\n"), read_split_rules(study)) == (1, 1, initial_state)


def test_custom_fold_count_keeps_groups_intact(tmp_path, run_command):
    names = [f"patient{case_index // 2}_{case_index}" for case_index in range(20)]
    study = import_datasets(tmp_path, write_dataset(tmp_path / "a", names))
    run_command("split", study.directory, "--table", tmp_path / "folds.csv", "--folds", 3)
    with (tmp_path / "folds.csv").open(encoding="utf-8-sig") as file:
        actual = {(row["name"].split("_")[0], row["fold"]) for row in csv.DictReader(file)}
    assert (len(actual), {fold for _, fold in actual}) == (10, {"0", "1", "2", ""})


def test_merge_copies_rules_and_purge_removes_links(tmp_path):
    write_dataset(tmp_path / "a", ["one"])
    study = import_datasets(tmp_path, write_dataset(tmp_path / "a", ["two"]))
    study_copy = copy_study(study, tmp_path / "copy")
    split_study(study_copy, test=0)
    merge_studies(study, study_copy)
    assert read_split_rules(study).test == 0
    ((first_item, second_item),) = split_study(study).copies
    purge_case(study, first_item)
    assert (split_study(study).copies, list(assign_and_store_splits(study))) == ([], [second_item])


def test_uniform_frames_do_not_link_videos(tmp_path):
    (tmp_path / "data").mkdir()
    for seed in range(2):
        frames = np.stack([create_blob(seed, SHAPE)[0][..., 0], np.zeros(SHAPE, np.uint8)])
        tifffile.imwrite(tmp_path / "data" / f"{'ab'[seed]}.tif", frames, photometric="minisblack")
    study = open_study(tmp_path / "study", create=True)
    import_images(study, tmp_path / "data")
    for case in list_all_cases(study):
        decide_case(study, load_case_pixels(study, case.id).id, "no lesion")
    assert len({item.group for item in assign_and_store_splits(study).values()}) == 2


def test_adjacent_frames_share_a_group(tmp_path):
    (tmp_path / "data").mkdir()
    for case_index in range(60):
        scene, step = divmod(case_index, 10)
        illumination = np.random.default_rng(scene).integers(0, 170, (2, 2, 3), np.uint8)
        panorama = np.array(
            Image.fromarray(illumination).resize((200, 48), Image.Resampling.BILINEAR)
        )
        panorama += create_blob(scene, (48, 200))[0] // 3
        frame = panorama[:, 8 * step : 8 * step + 64]
        Image.fromarray(frame).save(tmp_path / "data" / f"{case_index}.png")
        Image.fromarray(frame[..., 0] < 0).save(tmp_path / "data" / f"{case_index}_mask.png")
    study = import_datasets(tmp_path, tmp_path / "data")
    groups = [item.group for item in get_assignments(study).values()]
    assert not split_study(study).copies
    assert [len(set(groups[start : start + 10])) for start in range(0, 60, 10)] == [1] * 6
    assert len(set(groups)) >= 5
    assert sum(split_study(study, duplicates=False).table[1][1]) == 60
