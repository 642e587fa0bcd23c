from collections import defaultdict
from functools import cache

import pytest

import freqseg
from freqseg.datasets import load_public_datasets
from freqseg.images import compute_perceptual_hash
from freqseg.training import read_labelled_dataset

# The test data holds no copy of PolypGen or BUSI, and subsets of ISIC 2017 and CAMUS.
AVAILABLE_NAMES = sorted(load_public_datasets().keys() - {"polypgen", "busi"})
read_cached_dataset = cache(read_labelled_dataset)


@pytest.mark.parametrize("name", load_public_datasets())
def test_no_group_of_a_split_list_spans_two_splits(name):
    splits_by_group = defaultdict(set)
    for row in load_public_datasets()[name].read_rows().values():
        splits_by_group[row["group"]].add(row["split"])
    assert set(map(tuple, splits_by_group.values())) == {("train",), ("val",), ("test",)}


@pytest.mark.parametrize("name", AVAILABLE_NAMES)
def test_public_dataset_is_read_with_its_split_list(public_data, name):
    public = load_public_datasets()[name]
    dataset = read_cached_dataset(public_data / name)
    rows = public.read_rows()
    stems = [path.stem for path in (public_data / name / "images").iterdir()]
    expected_splits = {stem: rows[stem]["split"] for stem in stems}
    assert {example.name: example.split for example in dataset.examples} == expected_splits
    assert dataset.examples[0].load()[1].max() == len(public.classes)
    assert dataset.data_source.terms


@pytest.mark.parametrize("name", AVAILABLE_NAMES)
def test_bundled_cards_list_validation_images_but_no_test_image(public_data, name):
    dataset = read_cached_dataset(public_data / name)
    cards = [
        card
        for card in freqseg.list_models()
        if dataset.data_source.name in [source.name for source in card.data]
    ]
    assert cards
    for split, is_listed in (("test", False), ("val", True)):
        examples = [example for example in dataset.examples if example.split == split]
        hashes = {compute_perceptual_hash(example.load()[0]) for example in examples}
        for card in cards:
            assert bool(hashes & set(card.training_hashes)) == is_listed


def test_images_and_sequences_of_one_patient_form_one_group(public_data):
    directory = public_data / "as-published/camus/database_nifti/patient0001"
    examples = read_labelled_dataset(directory).examples
    assert any("frame" in example.name for example in examples)
    assert len({example.group for example in examples}) == 1


def test_files_missing_from_a_split_list_are_counted(public_data):
    dataset = read_labelled_dataset(public_data / "as-published" / "camus")
    assert (len(dataset.examples), dataset.unlisted_file_count) == (4, 1)
