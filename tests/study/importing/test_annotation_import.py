"""Annotation files, class matching, remembered answers and the preview."""

import json

import numpy as np
import pytest
from PIL import Image
from support.studies import SHAPE, create_stripe_mask, write_random_image

import freqseg
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL
from freqseg.study import (
    describe_group_evidence,
    list_all_cases,
    load_labelled_mask,
    open_paths,
    preview_import,
    purge_case,
)
from freqseg.training.labelled_datasets import read_labelled_dataset


@pytest.fixture
def study(tmp_path):
    return freqseg.open_study(tmp_path / "study", create=True)


def write_coco(directory, image_name, class_names, seed=0):
    """Write one image with a 4-pixel-wide rectangle per entry of `class_names`, all touching."""
    write_random_image(directory / image_name, seed)
    categories = list(dict.fromkeys(class_names))
    document = {
        "images": [{"id": 1, "file_name": image_name, "height": SHAPE[0], "width": SHAPE[1]}],
        "categories": [{"id": index, "name": name} for index, name in enumerate(categories, 1)],
        "annotations": [
            {
                "id": index + 1,
                "image_id": 1,
                "category_id": categories.index(name) + 1,
                "segmentation": [[left, 2, left + 4, 2, left + 4, 9, left, 9]],
            }
            for index, name in enumerate(class_names)
            for left in [4 * index]
        ],
    }
    (directory / "annotations.json").write_text(json.dumps(document))
    return directory


def load_masks(study):
    return [load_labelled_mask(study, case.heads[1]) for case in list_all_cases(study)]


def test_objects_keep_their_class_names_across_projects(study, tmp_path):
    first_names, second_names = ["gland", "gland", "vessel"], ["nerve", "vessel", "gland"]
    freqseg.import_images(study, write_coco(tmp_path / "first", "a.png", first_names))
    second_directory = write_coco(tmp_path / "second", "b.png", second_names, seed=1)
    result = freqseg.import_images(study, second_directory / "annotations.json")
    assert (result.errors, result.skipped, study.settings.has_instances) == ([], [], True)
    for mask, expected in zip(load_masks(study), (first_names, second_names), strict=True):
        assert len(mask.list_objects()) == 3
        assert [study.classes[number - 1] for number in mask.class_labels[5, 1:12:4]] == expected
    assert freqseg.import_images(study, second_directory).mask_count == 0


def test_annotations_next_to_mask_images_require_a_choice(study, tmp_path, run_command):
    directory = write_coco(tmp_path / "data", "a.png", ["gland"])
    Image.fromarray(create_stripe_mask(20) > 0).save(directory / "a_mask.png")
    assert preview_import(directory).question[1:] == ("format_name", ("coco", "masks"))
    exit_code, _, error_output = run_command("import", study.directory, directory)
    assert (exit_code, list_all_cases(study)) == (1, [])
    assert "--format coco or masks" in error_output
    assert run_command("import", study.directory, directory, "--format", "masks")[0] == 0
    assert np.array_equal(load_masks(study)[0].labels, create_stripe_mask(20))


def test_preview_shows_format_counts_classes_and_overlays(tmp_path):
    directory = write_coco(tmp_path, "a.png", ["gland", "vessel"])
    write_random_image(directory / "unannotated.png", 1)
    preview = preview_import(directory)
    assert (preview.format_title, preview.case_count, preview.mask_count) == ("COCO", 2, 1)
    assert [name for name, _ in preview.classes] == ["gland", "vessel"]
    [(name, overlay)] = preview.samples
    assert (name, overlay.shape) == ("a.png", (*SHAPE, 3))
    assert all((overlay == colour).all(axis=2).any() for _, colour in preview.classes)


def test_answer_to_an_ambiguous_mask_is_remembered(study, tmp_path):
    values = create_stripe_mask(20) + create_stripe_mask(9)
    values[15:22] = 255
    for seed in range(2):
        path = write_random_image(tmp_path / f"batch{seed}" / f"{seed}.png", seed)
        Image.fromarray(values.astype(np.uint8)).save(path.with_stem(f"{seed}_mask"))
    assert "ignore-255" in preview_import(tmp_path / "batch0").question.choices
    freqseg.import_images(study, tmp_path / "batch0", read_as="ignore-255")
    assert freqseg.import_images(study, tmp_path / "batch1").errors == []
    assert [mask.labels[16, 0] for mask in load_masks(study)] == [IGNORE_LABEL] * 2


def test_renamed_images_keep_their_cases_when_imported_or_opened_again(study, tmp_path):
    path = write_random_image(tmp_path / "data" / "a.png", 0)
    implicit_study = open_paths([path.parent]).study
    for target_study in (study, implicit_study):
        freqseg.import_images(target_study, path.parent)
    path.rename(path.with_name("b.png"))
    freqseg.import_images(study, path.parent)
    open_paths([path.parent])
    for target_study in (study, implicit_study):
        assert [case.name for case in list_all_cases(target_study)] == ["b.png"]


def test_group_table_is_described_and_loses_the_row_of_a_purged_case(study, tmp_path):
    directory = write_coco(tmp_path / "data", "a.png", ["gland"])
    (tmp_path / "table.csv").write_text("file,patient\na.png,Jkqjkq\nlater.png,Vbnvbn\n")
    freqseg.import_images(study, directory, groups=tmp_path / "table.csv", as_reference=True)
    assert describe_group_evidence(study) == ["1 cases are grouped by a table."]
    purge_case(study, list_all_cases(study)[0].id)
    contents = study.database_path.read_bytes()
    assert (b"Jkqjkq" in contents, b"Vbnvbn" in contents) == (False, True)


def test_training_on_a_project_says_to_import_it(tmp_path):
    directory = write_coco(tmp_path, "a.png", ["gland"])
    with pytest.raises(
        FreqsegError, match=r"COCO annotations; run freqseg import .* --as-reference"
    ):
        read_labelled_dataset(directory)
