import shutil

import pytest
from support.studies import (
    create_small_study,
    decide_case,
    get_case_status,
    get_stripe_width,
    load_case_pixels,
    save_stripe_edit,
    write_random_image,
)

from freqseg.study import (
    ImageLocation,
    add_cases,
    get_case,
    list_all_cases,
    open_study,
    relink_images,
)
from freqseg.study.relinking import rebase_path


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_moved_study_relinks_images_that_moved_with_it(tmp_path, transfer):
    study, case_id = create_small_study(tmp_path / "old", ["a.png"])
    decide_case(study, case_id, "no lesion")
    transfer(tmp_path / "old", tmp_path / "né w#?%20")
    case = load_case_pixels(open_study(tmp_path / "né w#?%20" / "study"), case_id)
    assert (case.location.path.parents[1].name, case.status) == ("né w#?%20", "no lesion")


def test_study_moved_alone_ignores_other_images_with_equal_names(tmp_path):
    study, case_id = create_small_study(tmp_path / "old", ["a.png"])
    initial_case = decide_case(study, case_id, "no lesion")
    write_random_image(tmp_path / "new" / "images" / "a.png", 99)
    moved_study = open_study(study.directory.rename(tmp_path / "new" / "study"))
    assert load_case_pixels(moved_study, case_id) == initial_case


def test_windows_paths_are_rebased(tmp_path):
    path = write_random_image(tmp_path / "images" / "a.png", 0)
    assert rebase_path("D:/work/images/a.png", "D:/work/study", f"{tmp_path}/study") == str(path)


def test_relinking_verifies_pixels(tmp_path):
    study, *case_ids = create_small_study(tmp_path, ["p1/scan.png", "p2/scan.png", "replaced.png"])
    [unread_id] = add_cases(
        study, [ImageLocation(write_random_image(tmp_path / "images" / "unseen.png", 8))]
    )
    decide_case(study, case_ids[0], "no lesion")
    new_directory = (tmp_path / "images").rename(tmp_path / "elsewhere")
    (new_directory / "p1").rename(new_directory / "z")
    (new_directory / "p2").rename(new_directory / "p1")
    write_random_image(new_directory / "replaced.png", 99)
    assert relink_images(study, new_directory) == (3, 1)
    paths = [get_case(study, case_id).location.path for case_id in (*case_ids[:2], unread_id)]
    assert paths == [
        new_directory / "z" / "scan.png",
        new_directory / "p1" / "scan.png",
        new_directory / "unseen.png",
    ]
    assert load_case_pixels(study, case_ids[0]).status == "no lesion"


def test_relinking_replaces_an_unedited_duplicate_case_only(tmp_path):
    study, first_id, second_id = create_small_study(tmp_path, ["a.png", "b.png"])
    decide_case(study, first_id, "no lesion")
    new_directory = (tmp_path / "images").rename(tmp_path / "elsewhere")
    _, duplicate_id = add_cases(
        study, [ImageLocation(new_directory / "a.png"), ImageLocation(new_directory / "b.png")]
    )
    save_stripe_edit(study, load_case_pixels(study, duplicate_id).id, 4)
    assert relink_images(study, new_directory) == (1, 1)
    assert {case.id for case in list_all_cases(study)} == {first_id, second_id, duplicate_id}
    assert (get_case_status(study, first_id), get_stripe_width(study, duplicate_id)) == (
        "no lesion",
        4,
    )
