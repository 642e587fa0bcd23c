"""Write-back and roll-back modify only masks that the study has reviewed and written."""

import shutil

import pytest
from support.dicom import approve_mask, create_study_from_images
from support.directories import read_directory_contents
from support.images import write_blobs
from support.studies import SHAPE, create_stripe_mask, decide_case, load_case_pixels

import freqseg
from freqseg.errors import FreqsegError
from freqseg.study import list_all_cases
from freqseg.writeback import roll_back


@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
def test_roll_back_follows_a_relocated_project(tmp_path, run_command, relocate):
    project, mask_name = tmp_path / "project", "data/masks/case0.png"
    write_blobs(project / "data", 2, SHAPE)
    original_bytes = (project / mask_name).read_bytes()
    study = create_study_from_images(project)
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(5))
    freqseg.write_back(study, project / "data")
    corrected_bytes = (project / mask_name).read_bytes()
    relocate(project, tmp_path / "relocated")
    assert run_command("write-back", tmp_path / "relocated" / "study", "--roll-back")[0] == 0
    assert (tmp_path / "relocated" / mask_name).read_bytes() == original_bytes
    if relocate is shutil.copytree:
        assert (project / mask_name).read_bytes() == corrected_bytes


def test_mask_that_was_never_imported_requires_overrule(tmp_path):
    dataset = write_blobs(tmp_path / "data", 2, SHAPE)
    (dataset / "masks").rename(tmp_path / "unseen")
    study = create_study_from_images(tmp_path)
    (tmp_path / "unseen").rename(dataset / "masks")
    expected = (dataset / "masks" / "case0.png").read_bytes()
    decide_case(study, load_case_pixels(study, list_all_cases(study)[0].id).id, "no lesion")
    plan = freqseg.write_back(study, dataset)
    assert (dataset / "masks" / "case0.png").read_bytes() == expected
    assert "never imported" in plan.problems[0]
    assert len(freqseg.write_back(study, dataset, overrule=True).changes) == 1


def write_back_correction(project, images, masks):
    study = freqseg.open_study(project / "study", create=True)
    freqseg.import_images(study, images, masks)
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(5))
    assert len(freqseg.write_back(study, images, masks).changes) == 1
    return study


def test_roll_back_in_a_copy_follows_masks_that_are_apart_from_their_images(tmp_path):
    dataset, project = write_blobs(tmp_path / "data", 2, SHAPE), tmp_path / "project"
    masks = shutil.move(dataset / "masks", project / "masks")
    original_contents = read_directory_contents(masks)
    write_back_correction(project, dataset / "images", masks)
    corrected_contents = read_directory_contents(masks)
    copy = shutil.copytree(project, tmp_path / "copy")
    roll_back(freqseg.open_study(copy / "study"))
    assert read_directory_contents(copy / "masks") == original_contents
    assert read_directory_contents(masks) == corrected_contents


def test_roll_back_of_a_moved_study_ignores_an_unmodified_neighbour(tmp_path):
    dataset = write_blobs(tmp_path / "project" / "data", 2, SHAPE)
    expected = read_directory_contents(dataset)
    shutil.copytree(dataset, tmp_path / "elsewhere" / "data")
    study = write_back_correction(tmp_path / "project", dataset, None)
    roll_back(freqseg.open_study(shutil.move(study.directory, tmp_path / "elsewhere" / "study")))
    assert read_directory_contents(dataset) == expected


def test_roll_back_of_a_moved_dataset_takes_its_new_directory(tmp_path):
    dataset = write_blobs(tmp_path / "data", 2, SHAPE)
    expected = read_directory_contents(dataset)
    study = write_back_correction(tmp_path, dataset, None)
    dataset = dataset.rename(tmp_path / "renamed")
    with pytest.raises(FreqsegError, match="new directory"):
        roll_back(study)
    roll_back(study, dataset)
    assert read_directory_contents(dataset) == expected
