import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

from freqseg.training.labelled_datasets import read_labelled_dataset
from freqseg.training.synthetic.generation import plan_synthetic_cases, write_synthetic_datasets
from freqseg.training.synthetic.settings import MotionType, SplitUnit, SyntheticSettings

FREE = MotionType.COLLISION_FREE


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}


def get_splits_by_trajectory(cases):
    splits_by_name = {}
    for case in cases:
        splits_by_name.setdefault(case.name.split("-")[0], set()).add(case.split)
    return list(splits_by_name.values())


def test_both_split_units_divide_the_same_frames_700_150_150():
    by_frame, by_trajectory = (
        plan_synthetic_cases(SyntheticSettings(split=split), FREE)
        for split in (SplitUnit.FRAME, SplitUnit.TRAJECTORY)
    )
    for cases in (by_frame, by_trajectory):
        assert Counter(case.split for case in cases) == {"train": 700, "val": 150, "test": 150}
    assert all(len(splits) > 1 for splits in get_splits_by_trajectory(by_frame))
    for first, second in zip(by_frame, by_trajectory, strict=True):
        assert (first.name, first.frame.seed) == (second.name, second.frame.seed)
        assert (first.frame.poses.centres == second.frame.poses.centres).all()


@given(st.integers(3, 20), st.integers(0, 40), st.integers(0, 1000))
def test_no_trajectory_is_in_two_splits_and_no_split_is_empty(trajectories, more, seed):
    cases = plan_synthetic_cases(
        SyntheticSettings(trajectories + more, trajectories, seed=seed), FREE
    )
    assert len({case.name for case in cases}) == trajectories + more
    assert [len(splits) for splits in get_splits_by_trajectory(cases)] == [1] * trajectories
    assert {case.split for case in cases} == {"train", "val", "test"}


def test_the_command_writes_paired_sets_that_training_reads(run_command, tmp_path):
    output_directory = tmp_path / "données 1"
    exit_code, stdout, _ = run_command("synth", "--out", output_directory, "--frames", 6)
    clean_directory, hard_directory = (
        output_directory / "collision-free" / f"stage-{stage}" for stage in (1, 8)
    )
    assert (exit_code, stdout.splitlines()) == (0, [str(clean_directory), str(hard_directory)])
    assert (clean_directory / "manifest.csv").read_bytes() == (
        hard_directory / "manifest.csv"
    ).read_bytes()
    rows = list(csv.DictReader((hard_directory / "manifest.csv").read_text().splitlines()))
    cases = plan_synthetic_cases(SyntheticSettings(6), FREE)
    for row, case in zip(rows, cases, strict=True):
        assert row["image"] == f"{row['split']}/images/{row['name']}.png"
        assert (
            np.array(Image.open(hard_directory / row["image"])) == case.frame.render_image(8)
        ).all()
        assert (
            np.array(Image.open(hard_directory / row["mask"])) == 255 * case.frame.render_mask()
        ).all()
        assert (clean_directory / row["mask"]).read_bytes() == (
            hard_directory / row["mask"]
        ).read_bytes()
    read = {
        item.name: (item.split, item.group)
        for item in read_labelled_dataset(hard_directory).examples
    }
    assert read == {case.name: (case.split, case.group) for case in cases}


def test_all_gives_sixteen_different_sets_and_a_seed_repeats_them(run_command, tmp_path):
    assert run_command("synth", "--out", tmp_path / "all", "--frames", 3, "--all")[0] == 0
    assert len({path.read_bytes() for path in tmp_path.glob("all/*/*/train/images/*")}) == 16
    options = ["--frames", 3, "--stage", 5, "--motion", "collision"]
    run_command("synth", "--out", tmp_path / "same", *options)
    run_command("synth", "--out", tmp_path / "other", *options, "--seed", 1)
    first, same, other = (
        read_files(tmp_path / name / "collision" / "stage-5") for name in ("all", "same", "other")
    )
    assert first == same != other


def test_existing_dataset_is_not_overwritten(run_command, tmp_path):
    run_command("synth", "--out", tmp_path, "--frames", 3, "--stage", 8)
    original_files = read_files(tmp_path)
    exit_code, _, error = run_command("synth", "--out", tmp_path, "--frames", 4)
    assert exit_code == 1 and "stage-8: already exists" in error
    assert read_files(tmp_path) == original_files


def test_interrupted_run_leaves_no_partial_dataset(tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_synthetic_datasets(tmp_path, SyntheticSettings(20), [FREE], [1], interrupt)
    assert list(tmp_path.glob("*/*")) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stage", 1, "--stage", 9], "no stage 9"),
        (["--frames", 2], "3 to 100000 frames"),
        (["--frames", 10**9], "3 to 100000 frames"),
        (["--trajectories", 1], "takes 3 to 1000 trajectories"),
        (["--seed", -1], "zero or more"),
    ],
)
def test_bad_options_give_one_line_and_write_nothing(run_command, tmp_path, options, message):
    exit_code, _, error = run_command("synth", "--out", tmp_path, *options)
    assert exit_code == 1 and message in error and error.count("\n") == 1
    assert list(tmp_path.iterdir()) == []
