import os

import numpy as np
import pytest
from PIL import Image
from support.images import create_blob, write_blobs
from support.studies import (
    SHAPE,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_stripe_width,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    import_images,
    list_all_cases,
    list_revisions,
    load_current_mask,
    open_study,
    propose_classes,
)


@pytest.fixture
def study(tmp_path):
    return open_study(tmp_path / "study", create=True)


def write_mask(path, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(labels.astype(np.uint8)).save(path)


def test_repeated_import_adds_new_masks_and_preserves_user_edits(study, tmp_path):
    dataset = write_blobs(tmp_path / "data", 4, SHAPE)
    assert import_images(study, dataset).mask_count == 4
    cases = list_all_cases(study)
    assert {case.status for case in cases} == {"waiting"}
    assert np.array_equal(load_current_mask(study, cases[0]), create_blob(0, SHAPE)[1])
    save_stripe_edit(study, cases[0].id, 3)
    decide_case(study, cases[1].id)
    for index in range(3):
        write_mask(dataset / "masks" / f"case{index}.png", create_stripe_mask(20) * 255)
    assert import_images(study, dataset, as_reference=True).mask_count == 1
    statuses = [case.status for case in list_all_cases(study)]
    assert statuses == ["waiting", "approved", "reference", "reference"]
    assert (get_stripe_width(study, cases[0].id), get_stripe_width(study, cases[2].id)) == (3, 20)
    assert len(list_revisions(study, cases[3].id)) == 1


def test_import_continues_after_invalid_files(study, tmp_path):
    dataset = write_blobs(tmp_path / "data", 3, SHAPE)
    (dataset / "images" / "case0.png").write_bytes(
        (dataset / "images" / "case0.png").read_bytes()[:200]
    )
    write_mask(dataset / "masks" / "case1.png", np.zeros((5, 5)))
    write_random_image(dataset / "images" / os.fsdecode(b"latin\xe9.png"), 9)
    result = import_images(study, dataset, as_reference=True)
    assert len(result.errors) == 3
    statuses = [(case.name, case.status) for case in list_all_cases(study)]
    assert statuses == [("case1.png", "waiting"), ("case2.png", "reference")]


def test_interrupted_import_keeps_groups(study, tmp_path, monkeypatch):
    monkeypatch.setattr("freqseg.study.importing.importer._MAX_BATCH_CASES", 16)
    dataset = write_blobs(tmp_path / "data", 18, SHAPE)
    table_path = tmp_path / "who.csv"
    table_path.write_text(
        "file,patient\n" + "".join(f"case{index}.png,P{index % 2}\n" for index in range(18))
    )

    def raise_interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_images(study, dataset, groups=table_path, on_progress=raise_interrupt)
    assert [case.group for case in list_all_cases(study)] == ["P0", "P1"] * 8


def test_masks_with_equal_names_are_matched_by_directory(tmp_path):
    study, first_id, second_id = create_small_study(tmp_path, ["p1/scan.png", "p2/scan.png"])
    write_mask(tmp_path / "drawn" / "p2" / "scan.png", create_stripe_mask(20) * 255)
    assert import_images(study, tmp_path / "images", tmp_path / "drawn").mask_count == 1
    assert (get_stripe_width(study, first_id), get_stripe_width(study, second_id)) == (None, 20)
    with pytest.raises(FreqsegError, match="contains no mask"):
        import_images(study, tmp_path / "images" / "p1", as_reference=True)


def test_classes_are_extended_by_masks_and_not_renamed_by_a_model(study, tmp_path):
    for index, labels in enumerate(
        [create_stripe_mask(20), create_stripe_mask(20) + create_stripe_mask(9)]
    ):
        write_random_image(tmp_path / "data" / "images" / f"{index}.png", index)
        write_mask(tmp_path / "data" / "masks" / f"{index}.png", labels)
    import_images(study, tmp_path / "data")
    propose_classes(study, ["cavity", "wall", "atrium"])
    assert study.classes == ("class 1", "class 2")
