"""Imports of changing datasets: renamed and replaced images, later batches and large counts."""

import cProfile
import pstats

import numpy as np
import pytest
from PIL import Image
from support.images import write_blobs
from support.studies import SHAPE, create_stripe_mask, write_random_image

import freqseg
from freqseg.study import CaseQuery, list_all_cases, list_cases, load_current_mask


@pytest.fixture
def study(tmp_path):
    return freqseg.open_study(tmp_path / "study", create=True)


def write_mask(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values.astype(np.uint8)).save(path)


def test_renamed_images_are_relinked_by_digest(study, tmp_path, run_command):
    dataset = write_blobs(tmp_path / "data", 3, SHAPE)
    freqseg.import_images(study, dataset, as_reference=True)
    cases = list_all_cases(study)
    for index, case in enumerate(cases):
        case.location.path.rename(dataset / "images" / f"anonymous{2 - index}.png")
    assert run_command("relink", tmp_path / "study", dataset)[0] == 0
    assert [(case.id, case.name, case.status) for case in list_all_cases(study)] == [
        (case.id, f"anonymous{index}.png", "reference") for index, case in enumerate(cases[::-1])
    ]
    assert len(list_cases(study, CaseQuery(search_text="anonymous"), 9)) == 3


def test_replaced_image_does_not_keep_its_reference_mask(study, tmp_path):
    dataset = write_blobs(tmp_path / "data", 2, SHAPE)
    freqseg.import_images(study, dataset, as_reference=True)
    write_random_image(dataset / "images" / "case0.png", 99)
    for _ in range(2):
        freqseg.import_images(study, dataset, as_reference=True)
        assert [case.status for case in list_all_cases(study)] == ["waiting", "reference"]
    write_mask(dataset / "masks" / "case0.png", create_stripe_mask(20) * 255)
    freqseg.import_images(study, dataset, as_reference=True)
    assert list_all_cases(study)[0].status == "reference"


def test_grey_level_keeps_its_label_across_imports(study, tmp_path):
    grey_region = np.roll(create_stripe_mask(20), 11, axis=0) * 128
    for seed, values in enumerate([grey_region + create_stripe_mask(20) * 255, grey_region]):
        write_random_image(tmp_path / f"batch{seed}" / "images" / f"{seed}.png", seed)
        write_mask(tmp_path / f"batch{seed}" / "masks" / f"{seed}.png", values)
        freqseg.import_images(study, tmp_path / f"batch{seed}", as_reference=True)
    assert [load_current_mask(study, case)[15, 5] for case in list_all_cases(study)] == [2, 2]


def test_import_names_every_skipped_file(study, tmp_path, run_command):
    write_random_image(tmp_path / "data" / "frame.png", 0)
    skipped_names = ["exam.mpg", "exam.wmv", "photo.avif", "slide.ndpi", "scan.xyz"]
    for name in skipped_names:
        (tmp_path / "data" / name).write_bytes(bytes(range(256)))
    _, output, error_output = run_command("import", tmp_path / "study", tmp_path / "data")
    assert [name for name in skipped_names if name not in output + error_output] == []
    assert [case.name for case in list_all_cases(study)] == ["frame.png"]


def count_import_calls(root, case_count):
    for index in range(case_count):
        write_random_image(root / "data" / f"patient{index:04}" / "image.png", index)
        write_mask(root / "data" / f"patient{index:04}" / "mask.png", create_stripe_mask(20))
    study = freqseg.open_study(root / "study", create=True)
    with cProfile.Profile() as profile:
        freqseg.import_images(study, root / "data")
    assert sum(case.heads[1] is not None for case in list_all_cases(study)) == case_count
    return pstats.Stats(profile).total_calls


def test_import_of_case_directories_takes_linear_work(tmp_path):
    count_import_calls(tmp_path / "warm-up", 2)
    small_count, large_count = (count_import_calls(tmp_path / str(n), n) for n in (20, 120))
    assert large_count < 6.6 * small_count
