from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from freqseg.datasets import assign_folds, collect_group_keys, join_by_keys

ROBOFLOW_A, ROBOFLOW_B = (f".rf.{digit * 32}.jpg" for digit in "ab")


def find_groups(names, table_groups=None, file_groups=None):
    no_groups = [None] * len(names)
    keys = collect_group_keys(
        [Path("/data", name) for name in names], table_groups or no_groups, file_groups or no_groups
    )
    subsets = join_by_keys(keys).subsets()
    return sorted(sorted(names[index] for index in subset) for subset in subsets)


@pytest.mark.parametrize(
    "groups",
    [
        ["video3_patient01.png video4_patient01.png", "video3_patient02.png"],
        ["patient1/video7_a.png video7_b.png", "video8_a.png"],
        ["ann/1.png ann/2.png", "bob/visit1/1.png bob/visit2/1.png", "cy/1.png"],
        ["ann/images/1.png ann/images/2.png", "bob/images/1.png", "cy/images/1.png"],
        ["benign/ann/1.png malignant/ann/2.png", "benign/bob/1.png", "normal/cy/1.png"],
        ["benign/a.png", "benign/b.png", "malignant/c.png", "normal/d.png"],
        ["train/x/a.png", "test/x/b.png", "train/y/c.png", "test/y/d.png", "train/z/e.png"],
        ["batch1/a.png", "batch1/b.png", "batch2/c.png", "batch_3/d.png"],
        [f"train/a_png{ROBOFLOW_A} valid/a_png{ROBOFLOW_B}", f"train/b_png{ROBOFLOW_A}"],
        ["a.png a_aug1.png a_rot30_flip.png", "b.png", "carrot.png"],
    ],
)
def test_groups_are_inferred_from_paths(groups):
    expected = sorted(sorted(group.split()) for group in groups)
    assert find_groups([name for group in expected for name in group]) == expected


def test_dataset_directories_are_not_groups():
    names = [
        f"{dataset}/images/{index}.png" for dataset in ("xa", "xb", "xc") for index in range(60)
    ]
    assert len(find_groups(names)) == len(names)


def test_table_of_videos_does_not_divide_a_patient():
    names = ["patient1_a.png", "patient1_b.png", "c.dcm", "d.dcm"]
    groups = find_groups(names, ["v1", "v2", "v3", "v4"], [None, None, "P7", "P7"])
    assert groups == [["c.dcm", "d.dcm"], ["patient1_a.png", "patient1_b.png"]]


def test_table_of_series_does_not_divide_the_only_patient():
    assert find_groups(["a.dcm", "b.dcm"], ["s1", "s2"], ["P7", "P7"]) == [["a.dcm", "b.dcm"]]


def test_table_overrides_an_anonymous_id_that_every_case_has():
    assert find_groups(["a.dcm", "b.dcm"], ["p1", "p2"], ["ANON", "ANON"]) == [["a.dcm"], ["b.dcm"]]


@given(st.lists(st.sampled_from("abcdefghij"), min_size=1, max_size=40), st.integers(2, 5))
def test_folds_keep_groups_intact_and_differ_by_at_most_the_largest_group(group_ids, fold_count):
    folds = assign_folds(group_ids, fold_count)
    folds_by_group = defaultdict(set)
    for group_id, fold in zip(group_ids, folds, strict=True):
        folds_by_group[group_id].add(fold)
    assert all(len(group_folds) == 1 for group_folds in folds_by_group.values())
    sizes = [folds.count(fold) for fold in range(fold_count)]
    assert max(sizes) - min(sizes) <= max(map(group_ids.count, group_ids))
