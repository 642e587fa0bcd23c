"""Short training runs that exercise the recipe fields which change the data or the targets."""

import shutil

import numpy as np
import pytest
import torch
from support.images import create_blob, write_blobs

import freqseg
from freqseg.images import IGNORE_LABEL
from freqseg.models import DataSource, Preprocessing, load_network, read_card
from freqseg.networks import convert_to_network_input
from freqseg.training import LabelledDataset, LabelledExample, TrainingData, read_labelled_dataset
from freqseg.training.distillation import Teachers
from freqseg.training.recipe import Distillation
from freqseg.training.validation import sum_validation_metrics


def create_dataset(classes, transform=lambda index, pixels, mask: (pixels, mask)):
    def create_example(index, split):
        pixels, mask = create_blob(index)
        pair = transform(index, pixels, mask.astype(np.uint8))
        return LabelledExample(str(index), str(index), split, lambda: pair)

    splits = ["train"] * 4 + ["val"] * 2 + ["test"] * 2
    examples = [create_example(index, split) for index, split in enumerate(splits)]
    return LabelledDataset(DataSource(name="blobs"), classes, examples)


def test_multitask_run_learns_the_union_of_classes(tiny_recipe, tmp_path):
    datasets = [create_dataset(("a",)), create_dataset(("b", "a"))]
    data = TrainingData(datasets, Preprocessing(size=32), tmp_path, multitask=True)
    assert data.planes[..., 3].max(axis=(1, 2)).tolist() == [1] * 8 + [2] * 8
    recipe = freqseg.load_recipe(
        tiny_recipe, epochs=1, multitask=True, outputs={"boundary": True}, weight_bits=8
    )
    card = freqseg.train(datasets, recipe, tmp_path / "model")
    assert (card.classes, card.outputs.exclusive) == (("a", "b"), True)
    assert [source.name for source in card.data] == ["blobs 1", "blobs 2"]
    model = freqseg.load_model(tmp_path / "model")
    assert len(model.segment(create_blob(0)[0]).quantized_probabilities) == 2
    assert model.network.head.out_channels == 3


def test_boundary_target_runs_between_touching_instances(tmp_path):
    object_ids = np.zeros((64, 64), np.uint16)
    object_ids[10:50, 10:30], object_ids[10:50, 30:50] = 300, 301
    pair = create_blob(0, (64, 64))[0], np.minimum(object_ids, 1)
    examples = [
        LabelledExample(split, split, split, lambda: pair, lambda: object_ids)
        for split in ("train", "val")
    ]
    dataset = LabelledDataset(DataSource(name="glands"), (), examples)
    data = TrainingData([dataset], Preprocessing(size=64), tmp_path, with_boundaries=True)
    assert np.flatnonzero(data.planes[0, 30, :, 4]).tolist() == [9, 10, 29, 30, 49, 50]


@pytest.mark.parametrize("object_in_bar", [False, True])
def test_data_is_cropped_unless_that_cuts_off_objects(tmp_path, object_in_bar):
    def add_bars(index, pixels, mask):
        padded_mask = np.pad(mask, [(0, 0), (96, 96)], constant_values=object_in_bar)
        return np.pad(pixels, [(0, 0), (96, 96), (0, 0)]), padded_mask

    preprocessing = Preprocessing(size=32, crop_to_field=True)
    data = TrainingData([create_dataset((), add_bars)], preprocessing, tmp_path)
    assert data.preprocessing.crop_to_field != object_in_bar
    assert data.planes[:, :, 0, :3].any() != object_in_bar


def test_validation_counts_dice_and_false_alarms_separately():
    targets, logits = torch.zeros(3, 1, 10, 10), torch.full((3, 1, 10, 10), -5.0)
    targets[0, 0, :6] = 1
    logits[:2, 0, :2] = 5
    assert sum_validation_metrics(logits, targets, exclusive=True).tolist() == [0.5, 1, 1, 2]


def test_negatives_are_reported_apart_from_dice(tiny_recipe, tmp_path):
    dataset = create_dataset((), lambda index, pixels, mask: (pixels, mask * (index % 2)))
    [score] = freqseg.train([dataset], freqseg.load_recipe(tiny_recipe, epochs=1), tmp_path).scores
    assert (score.images, score.empty_images) == (1, 1)
    assert "false_alarm_rate" in (tmp_path / "history.csv").read_text()


def test_soft_targets_mix_the_teacher_with_the_mask(tiny_model):
    card = read_card(tiny_model)
    images = convert_to_network_input(torch.from_numpy(create_blob(0, (64, 64))[0])[None])
    targets = torch.ones(1, 2, 64, 64)
    teachers = Teachers(Distillation(teachers=(str(tiny_model),), weight=0.75), card.classes)
    soft_targets = teachers.soften_targets(images, targets)
    expected = 0.25 + 0.75 * load_network(tiny_model, card)(images).sigmoid()
    torch.testing.assert_close(
        soft_targets, torch.cat([expected, targets[:, 1:]], 1), atol=1e-4, rtol=0
    )
    with pytest.raises(freqseg.FreqsegError, match="teacher has no class 'ulcer'"):
        Teachers(Distillation(teachers=(str(tiny_model),)), ["ulcer"])


def test_distilled_model_records_its_teacher_and_no_local_name(tiny_model, tiny_recipe, tmp_path):
    recipe = freqseg.load_recipe(
        tiny_recipe, epochs=1, distillation={"teachers": [str(tiny_model)]}
    )
    card = freqseg.train(write_blobs(tmp_path / "mrs-smith", 6), recipe, tmp_path / "student")
    teacher = read_card(tiny_model)
    assert card.teachers == (teacher.identity,)
    assert set(teacher.training_hashes) <= set(card.training_hashes)
    for name in ("card.json", "trained-with.yaml"):
        text = (tmp_path / "student" / name).read_text()
        assert "mrs-smith" not in text
        assert str(tiny_model.parent) not in text


def test_settings_apply_to_the_parent_or_are_rejected(tiny_model, tiny_recipe, tmp_path):
    def train_child(name, **settings):
        recipe = freqseg.load_recipe(
            tiny_recipe, epochs=1, start_from=str(tiny_model), settings=settings
        )
        return freqseg.train([create_dataset(())], recipe, tmp_path / name)

    card = train_child("child", sea=False)
    assert card.config == card.config | read_card(tiny_model).config | {"sea": False}
    assert freqseg.load_recipe(tmp_path / "child/trained-with.yaml").settings == card.config
    with pytest.raises(freqseg.FreqsegError, match=r"no weights.*\(widths\)"):
        train_child("wider", widths=[16] * 4)


def test_split_directories_take_precedence_over_a_public_split_list(public_data, tmp_path):
    expected_splits = {}
    for mask_path in (public_data / "glas/masks").iterdir():
        split = expected_splits[mask_path.stem] = mask_path.stem.partition("_")[0].rstrip("A")
        for path in (public_data / "glas").glob(f"*/{mask_path.stem}.*"):
            directory = tmp_path / "glas" / split / path.parent.name
            directory.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, directory)
    dataset = read_labelled_dataset(tmp_path / "glas")
    assert {example.name: example.split for example in dataset.examples} == expected_splits
    assert dataset.data_source.name == "GlaS"


def test_ignored_pixels_are_not_learned_as_background(tiny_recipe, tmp_path):
    def ignore_most_objects(index, pixels, mask):
        return pixels, mask * np.uint16(IGNORE_LABEL if index in (1, 2, 3, 5, 7) else 1)

    recipe = freqseg.load_recipe(tiny_recipe, epochs=50, learning_rate=0.02)
    card = freqseg.train([create_dataset((), ignore_most_objects)], recipe, tmp_path)
    assert card.classes == ("object",)
    assert (card.scores[0].images, card.scores[0].empty_images) == (1, 1)
    pixels, ignored_object = create_blob(2)
    assert freqseg.load_model(tmp_path).segment(pixels).mask[ignored_object].mean() > 0.5
