"""No group spans splits, after random action sequences and on the public datasets."""

import csv
import shutil
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image
from support.images import create_blob
from support.split_studies import get_assignments, get_splits, import_datasets
from support.studies import decide_case

import freqseg
from freqseg.errors import FreqsegError
from freqseg.study import (
    Edit,
    import_images,
    list_all_cases,
    open_study,
    save_edit,
    set_groups,
    split_study,
)

INDEX = st.integers(0, 99)
STEP = st.one_of(
    # (action, image seed, encoding, patient id in the name, predefined split)
    st.tuples(
        st.just("import"),
        st.integers(0, 7),
        st.sampled_from(["plain", "jpeg", "resized"]),
        st.none() | st.integers(0, 3),
        st.sampled_from(["", "", "train", "test"]),
    ),
    st.tuples(st.sampled_from(["approve", "edit"]), INDEX),
    st.tuples(st.just("group"), INDEX, INDEX),
    st.tuples(st.just("export"), st.sampled_from(["train", "test"])),
)
INITIAL_STEPS = [("import", seed, "plain", None, "") for seed in range(4)]


@settings(max_examples=10)
@given(st.lists(STEP, min_size=8, max_size=14))
def test_no_group_spans_splits_after_any_action_sequence(steps):
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        study = open_study(root / "study", create=True)
        keys_by_stem, history = {}, {}
        for case_index, (action, *arguments) in enumerate(
            [*INITIAL_STEPS, ("export", "test"), *steps, ("export", "train")]
        ):
            cases = list_all_cases(study)
            if action == "import":
                seed, encoding, patient, predefined_split = arguments
                stem = (
                    f"patient{patient}_" * (patient is not None)
                    + "abcdefghijklmnopqrst"[case_index]
                )
                image = Image.fromarray(create_blob(seed)[0])
                image = image.resize((80, 60)) if encoding == "resized" else image
                directory = root / f"batch-{case_index}" / predefined_split
                directory.mkdir(parents=True)
                image.save(directory / f"{stem}.{'jpg' if encoding == 'jpeg' else 'png'}")
                Image.new("L", image.size).save(directory / f"{stem}_mask.png")
                import_images(
                    study, root / f"batch-{case_index}", as_reference=case_index < 4 or seed % 2
                )
                keys_by_stem[stem] = {"picture": seed, "patient": patient}
            elif action == "approve":
                decide_case(study, cases[arguments[0] % len(cases)].id, "no lesion")
            elif action == "edit":
                case = cases[arguments[0] % len(cases)]
                if case.location.path.stem != "a":
                    save_full_mask(study, case)
            elif action == "group":
                for case in (cases[item % len(cases)] for item in arguments):
                    set_groups(study, {case.id: f"table {case_index}"})
                    keys_by_stem[case.location.path.stem]["patient"] = f"table {case_index}"
            else:
                is_resolved = bool(split_study(study, dry_run=True).conflicts)
                if is_resolved:
                    with pytest.raises(FreqsegError, match="belong together"):
                        freqseg.export_study(study, root / "out")
                    split_study(study, resolve=arguments[0])
                freqseg.export_study(study, root / "out")
                current_splits = {path.stem: path.parts[-3] for path in root.glob("out/*/images/*")}
                check_export(
                    current_splits,
                    get_assignments(study),
                    keys_by_stem,
                    {} if is_resolved else history,
                )
                history = current_splits if is_resolved else history | current_splits


def save_full_mask(study, case):
    save_edit(study, Edit(case.id, np.ones(case.shape, np.uint16), case.heads[1]))


def check_export(splits, assignments, keys_by_stem, history):
    splits_by_key = defaultdict(set)
    for stem, split in splits.items():
        for key_name, value in keys_by_stem[stem].items():
            if value is not None:
                splits_by_key[key_name, value].add((split, assignments[stem].fold))
        # Without a resolution, the only move is from val to train.
        assert history.get(stem, split) in (split, "val" if split == "train" else split)
    assert all(len(actual) == 1 for actual in splits_by_key.values())


def import_renamed_copy(source, directory):
    """Import under other names and without a table, so that only pixels determine the groups."""
    directory.mkdir()
    for path in (source / "images").iterdir():
        shutil.copyfile(path, directory / f"x{path.name}")
    study = open_study(directory.parent / "study", create=True)
    import_images(study, directory)
    assert not any(case.group for case in list_all_cases(study))
    with study.write_transaction() as connection:
        connection.execute("UPDATE cases SET status = 'reference'")
    return study


def test_ddti_duplicates_are_found(public_data, tmp_path):
    study = import_renamed_copy(public_data / "ddti", tmp_path / "data")
    actual, assignments_by_content = get_assignments(study), defaultdict(set)
    for path in (tmp_path / "data").iterdir():
        assignments_by_content[path.read_bytes()].add(actual[path.stem])
    assert len(assignments_by_content) < len(actual)
    assert all(len(splits_by_key) == 1 for splits_by_key in assignments_by_content.values())
    assert actual["x183"] == actual["x184"]
    assert actual["x251"] == actual["x252"]
    assert len({item.group for item in actual.values()}) > 540


def test_most_adjacent_cvc_frames_share_a_group_without_a_table(public_data, tmp_path):
    actual = get_assignments(import_renamed_copy(public_data / "cvc-clinicdb", tmp_path / "data"))
    with (public_data / "cvc-clinicdb" / "sequences.csv").open() as file:
        rows = list(csv.DictReader(file))
    shares_group = [
        actual[f"x{first_row['name']}"].group == actual[f"x{second_row['name']}"].group
        for first_row, second_row in pairwise(rows)
        if first_row["sequence"] == second_row["sequence"]
    ]
    assert np.mean(shares_group) > 0.9
    assert 60 < [item.split for item in actual.values()].count("test") < 100


def test_glas_patients_override_its_predefined_split(public_data, tmp_path):
    study = import_datasets(tmp_path, public_data / "glas")
    actual, patients = get_splits(study), defaultdict(set)
    with (public_data / "glas" / "Grade.csv").open() as file:
        for row in csv.DictReader(file):
            patients[row["patient ID"]].add(actual[row["name"]])
    assert all(len(splits) == 1 for splits in patients.values())
    moved_names = {f"{name}.jpg" for name, split in actual.items() if not name.startswith(split)}
    assert {move.name for move in split_study(study).moves} == moved_names != set()
