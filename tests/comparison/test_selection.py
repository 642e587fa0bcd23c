from collections import Counter

import pytest
from hypothesis import assume, given, strategies as st
from support.images import create_blob

from freqseg.comparison.cross_validation import assign_comparison_folds
from freqseg.comparison.options import Options
from freqseg.comparison.selection import select_examples
from freqseg.errors import FreqsegError
from freqseg.images import compute_perceptual_hash, resize_image
from freqseg.models import DataSource, list_models
from freqseg.training import LabelledDataset, LabelledExample

# (name, group, split, seed). "d" and "e" are duplicates.
CASES = [
    ("a", "p1", "train", 0),
    ("b", "p1", "test", 1),
    ("c", "p2", "test", 2),
    ("d", "p3", "test", 3),
    ("e", "p4", "test", 3),
    ("f", "p5", "val", 4),
]
DATASET = LabelledDataset(
    DataSource(name="blobs"),
    (),
    [LabelledExample(*case, lambda seed=seed: create_blob(seed)) for *case, seed in CASES],
)


def run_selection(seen_seeds=(), **options):
    images = [resize_image(create_blob(seed)[0], (144, 192)) for seed in seen_seeds]
    hashes = tuple(map(compute_perceptual_hash, images))
    card = list_models()[0].model_copy(update={"training_hashes": hashes})
    return select_examples(DATASET, [card], Options(**options))


def join_names(selection):
    return "".join(example.name for example in selection.examples)


def test_models_get_the_test_split_and_recipes_the_rest():
    assert join_names(run_selection()) == "bcde"
    assert join_names(run_selection(recipes=["any"])) == "af"
    assert join_names(run_selection(split="all")) == "abcdef"
    with pytest.raises(FreqsegError, match="train, val, test, all"):
        run_selection(split="holdout")


def test_duplicates_are_merged_into_one_group():
    assert [example.group for example in run_selection().examples] == ["p1", "p2", "p3", "p3"]


def test_group_seen_in_any_split_is_excluded():
    selection = run_selection(seen_seeds=[0, 2])
    assert join_names(selection) == "de"
    assert "2 of 4 images" in selection.messages[-1]
    with pytest.raises(FreqsegError, match="4 of 4 images"):
        run_selection(seen_seeds=[0, 2, 3])


def test_include_seen_adds_a_warning():
    selection = run_selection(seen_seeds=[2], include_seen=True)
    assert join_names(selection) == "bcde"
    assert "optimistic" in selection.warnings[0]


def test_group_table_must_cover_every_image(tmp_path):
    table = tmp_path / "groups.csv"
    table.write_text("file,patient\na.png,1\nb.png,2\nc.png,1\nd.png,3\ne.png,3\n")
    with pytest.raises(FreqsegError, match="no group for f"):
        run_selection(groups=table)
    table.write_text(table.read_text() + "f.png,4\n")
    assert join_names(run_selection(seen_seeds=[0], groups=table)) == "bde"


@given(st.lists(st.sampled_from("abcdefghij"), min_size=12), st.integers(2, 5))
def test_folds_keep_groups_together_and_are_balanced(groups, fold_count):
    assume(len(set(groups)) >= 5)
    folds = assign_comparison_folds(groups, fold_count)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    sizes = Counter(folds)
    assert set(sizes) == set(range(1, fold_count + 1))
    assert max(sizes.values()) - min(sizes.values()) <= max(Counter(groups).values())
    assert assign_comparison_folds(groups[::-1], fold_count) == folds[::-1]


def test_too_few_groups_are_rejected():
    with pytest.raises(FreqsegError, match="got 3"):
        assign_comparison_folds(list("aabbcc"), 5)
