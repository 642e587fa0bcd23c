"""Format 1 studies open with all of their masks, history, decisions and splits."""

import csv
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image

import freqseg
from freqseg.study import (
    Case,
    list_all_cases,
    list_classes,
    list_decisions,
    list_revisions,
    load_case_image,
    load_current_mask,
    load_mask,
    load_prediction,
)

MODEL_IDENTITY = "model@4f685273c2dd"


def load_cases(study) -> list[Case]:
    """Read every image, which withdraws the decisions on one whose digest has changed."""
    return [load_case_image(study, case)[0] for case in list_all_cases(study)]


def add_small_objects(mask):
    mask[27:31, 1:6], mask[0:3, 34:39] = 2, 3
    return mask


def add_lumen(mask, index):
    mask[8 + index : 12 + index, 7 + 2 * index : 13 + 2 * index] = 2
    return mask


def read_manifest(directory):
    with (directory / "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_class_study_keeps_classes_groups_spacings_and_masks(project, square_mask):
    study = freqseg.open_study("classes/study")
    assert [(entry.name, entry.colour) for entry in list_classes(study)] == [
        ("gland", (200, 30, 30)),
        ("lumen", (30, 30, 200)),
    ]
    cases = load_cases(study)
    assert [case.name for case in cases] == [f"slide{index}.png" for index in range(6)]
    assert [case.group for case in cases] == ["P1", "P1", "P2", "P3", "P4", "P5"]
    assert [case.split for case in cases] == ["train", "train", "train", "test", "train", "val"]
    assert [case.status for case in cases] == ["reference"] * 5 + ["approved"]
    assert {case.spacing for case in cases} == {(0.5, 0.25)}
    for index, case in enumerate(cases):
        assert_array_equal(load_current_mask(study, case), add_lumen(square_mask(index), index))


def test_instance_study_keeps_statuses_splits_and_object_ids(project, square_mask):
    study = freqseg.open_study("objects/study")
    assert study.classes == ("nodule",)
    freqseg.split_study(study)
    cases = load_cases(study)
    assert [(case.name, case.status, case.split) for case in cases] == [
        ("case0.png", "approved", "train"),
        ("case1.png", "approved", "val"),
        ("case2.png", "approved", "test"),
        ("case3.png", "approved", "test"),
        ("case4.png", "approved", "train"),
        ("case5.png", "disputed", None),
        ("case6.png", "approved", "train"),
        ("case7.png", "waiting", None),
        ("case8.png", "no lesion", "train"),
    ]
    for index in range(1, 6):
        assert_array_equal(
            load_current_mask(study, cases[index]), add_small_objects(square_mask(index))
        )
    assert_array_equal(load_current_mask(study, cases[6]), square_mask(6))
    assert_array_equal(load_current_mask(study, cases[8]), np.zeros((32, 40)))


def test_revisions_and_decisions_keep_their_order_and_authors(project, square_mask):
    study = freqseg.open_study("objects/study")
    cases = load_cases(study)
    revisions = list_revisions(study, cases[0].id)
    assert [(revision.kind, revision.author) for revision in revisions] == [
        ("import", ""),
        ("edit", "reader-1"),
        ("edit", "reader-1"),
    ]
    assert [revision.tool for revision in revisions[1:]] == ["brush", "eraser"]
    assert [revision.parent for revision in revisions] == [None, revisions[0].id, revisions[1].id]
    expected = add_small_objects(square_mask(0))
    assert_array_equal(load_mask(study, revisions[0].id), expected)
    expected[27:31, 30:36] = 4
    assert_array_equal(load_mask(study, revisions[1].id), expected)
    expected[expected == 3] = 0
    assert_array_equal(load_current_mask(study, cases[0]), expected)

    decisions = list_decisions(study, cases[0].id)
    assert [(entry.verdict, entry.reviewer, entry.revision_id) for entry in decisions] == [
        ("approved", "reader-1", revisions[0].id),
        ("approved", "reader-1", revisions[2].id),
        ("comment", "reader-1", revisions[2].id),
    ]
    assert cases[0].comment == "Größe prüfen"
    verdicts = [decision.verdict for decision in list_decisions(study, cases[7].id)]
    assert verdicts == ["needs correction", "withdrawn"]


def test_second_reading_keeps_its_mask_and_reviewer(project, square_mask):
    study = freqseg.open_study("objects/study")
    cases = load_cases(study)
    for index, expected in ((1, add_small_objects(square_mask(1))), (5, square_mask(5))):
        assert_array_equal(load_current_mask(study, cases[index], 2), expected)
        [decision] = list_decisions(study, cases[index].id, 2)
        assert (decision.verdict, decision.reviewer) == ("approved", "reader-2")
    assert load_current_mask(study, cases[2], 2) is None


def test_stored_prediction_reproduces_its_revision(project):
    study = freqseg.open_study("objects/study")
    case = load_cases(study)[7]
    [revision] = list_revisions(study, case.id)
    assert (revision.kind, revision.model) == ("prediction", MODEL_IDENTITY)
    mask = load_current_mask(study, case)
    assert mask.any()
    assert_array_equal(load_prediction(study, case, MODEL_IDENTITY).result.mask, mask)


def test_approvals_survive_reading_images_that_need_conversion(project, square_mask):
    study = freqseg.open_study("depths/study")
    cases = load_cases(study)
    names = ["deep_colour.png", "low_range.tif", "padded.dcm", "rotated.png", "saturated.png"]
    expected = dict.fromkeys([*names, "twelve_bit.png"], "approved")
    assert {case.name: case.status for case in cases} == expected
    for case in cases:
        assert_array_equal(load_current_mask(study, case), square_mask(0))


def test_export_replaces_its_stored_output_under_the_same_pseudonyms(project, square_mask):
    directory = project / "classes" / "export"
    stored_rows = read_manifest(directory)
    freqseg.export_study(freqseg.open_study("classes/study"), directory)
    rows = read_manifest(directory)
    for index, (row, stored_row) in enumerate(zip(rows, stored_rows, strict=True)):
        columns = [column for column in stored_row if not column.endswith("_sha256")]
        assert [row[column] for column in columns] == [stored_row[column] for column in columns]
        with Image.open(directory / row["mask"]) as mask:
            assert_array_equal(mask, add_lumen(square_mask(index), index))
        with Image.open(f"classes/data/images/slide{index}.png") as source:
            expected = np.array(source)
        expected[:4] = 0  # The study's redaction region.
        with Image.open(directory / row["image"]) as image:
            assert_array_equal(image, expected)


def test_stored_export_imports_with_its_masks(project, square_mask):
    study = freqseg.open_study("reimported", create=True)
    freqseg.import_images(study, "classes/export", as_reference=True)
    mask_by_name = {case.name: load_current_mask(study, case) for case in load_cases(study)}
    for index, row in enumerate(read_manifest(project / "classes" / "export")):
        mask = mask_by_name[Path(row["image"]).name]
        assert_array_equal(mask, add_lumen(square_mask(index), index))


def test_stored_write_back_rolls_back(project, square_mask, run_command):
    assert run_command("write-back", "objects/study", "--roll-back")[0] == 0
    directory = project / "objects" / "data" / "masks"
    names = sorted(path.name for path in directory.iterdir())
    assert names == [f"case{index}.png" for index in range(6)]
    with Image.open(directory / "case0.png") as mask:
        assert_array_equal(mask, add_small_objects(square_mask(0)))
