import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given, settings, strategies as st
from PIL import Image, ImageOps
from support.dicom import read_manifest_rows
from support.directories import read_directory_contents
from support.images import create_blob, write_blobs
from support.studies import (
    SHAPE,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_case_status,
    load_case_pixels,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.export.pipeline import export_study
from freqseg.progress import Cancelled
from freqseg.study import (
    import_images,
    list_all_cases,
    open_study,
    select_export_cases,
    set_groups,
    split_study,
)


def read_exported_pixels(output_directory, row, column):
    return np.asarray(Image.open(output_directory / row[column]))


def create_reference_study(root, data_directory):
    study = open_study(root / "study", create=True)
    assert import_images(study, data_directory, as_reference=True).errors == []
    return study


@pytest.fixture
def reference_study(tmp_path):
    return create_reference_study(tmp_path, write_blobs(tmp_path / "data", 4, SHAPE))


def test_only_signed_off_cases_are_exported_with_exact_pixels(tmp_path):
    study, *case_ids = create_small_study(
        tmp_path, ["x/A.png", "y/a.bmp", "c.png", "d.png", "e.png"]
    )
    with pytest.raises(FreqsegError, match="no mask is approved"):
        export_study(study, tmp_path / "out")
    for case_id, verdict in zip(
        case_ids, ["approved", "no lesion", "needs correction", "approved"], strict=False
    ):
        save_stripe_edit(study, case_id, 7)
        decide_case(study, case_id, verdict, "=Ann")
    save_stripe_edit(study, case_ids[3], 8)
    export_study(study, tmp_path / "out")
    rows = {row["status"]: row for row in read_manifest_rows(tmp_path / "out")}
    assert (
        len({row["name"].lower() for row in read_manifest_rows(tmp_path / "out")}) == len(rows) == 2
    )
    assert np.array_equal(
        read_exported_pixels(tmp_path / "out", rows["approved"], "mask"),
        create_stripe_mask(7) * 255,
    )
    assert np.array_equal(
        read_exported_pixels(tmp_path / "out", rows["approved"], "image"), create_blob(0, SHAPE)[0]
    )
    assert not read_exported_pixels(tmp_path / "out", rows["no lesion"], "mask").any()
    assert rows["approved"]["reviewer"] == "'=Ann"


def test_changed_and_missing_images_are_excluded_and_reported(reference_study, tmp_path):
    changed, missing, *_ = list_all_cases(reference_study)
    write_random_image(changed.location.path, 99)
    missing.location.path.unlink()
    result = export_study(reference_study, tmp_path / "out")
    assert ["case0.png" in result.problems[0], "case1.png" in result.problems[1]] == [True] * 2
    assert [row["name"] for row in read_manifest_rows(tmp_path / "out")] == ["case2", "case3"]
    assert get_case_status(reference_study, changed.id) == "waiting"


def test_more_than_255_objects_survive_two_round_trips(tmp_path):
    labels = np.kron(np.arange(1, 401).reshape(20, 20), np.pad(np.ones((3, 3)), 1)).astype(
        np.uint16
    )
    source = tmp_path / "data"
    write_random_image(source / "a.png", 0, labels.shape)
    Image.fromarray(labels).save(source / "a_cp_masks.png")
    for round_index in "12":
        output_directory = tmp_path / round_index / "out"
        study = create_reference_study(tmp_path / round_index, source)
        export_study(study, output_directory)
        assert study.classes == ("object",)
        assert np.array_equal(
            read_exported_pixels(output_directory, *read_manifest_rows(output_directory), "mask"),
            labels,
        )
        source = output_directory


def test_exif_orientation_is_applied(tmp_path):
    (tmp_path / "data").mkdir()
    displayed_images = {}
    for orientation in range(1, 9):
        path, exif = tmp_path / "data" / f"{orientation}.jpg", Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(create_blob(orientation, SHAPE)[0]).save(path, exif=exif)
        image = displayed_images[path.stem] = np.asarray(ImageOps.exif_transpose(Image.open(path)))
        Image.fromarray(image[..., 0] > 130).save(path.with_name(f"{orientation}_mask.png"))
    export_study(create_reference_study(tmp_path, tmp_path / "data"), tmp_path / "out")
    assert len(read_manifest_rows(tmp_path / "out")) == 8
    for row in read_manifest_rows(tmp_path / "out"):
        image = displayed_images[row["name"]]
        assert not Image.open(tmp_path / "out" / row["image"]).getexif()
        assert np.array_equal(read_exported_pixels(tmp_path / "out", row, "image"), image)
        assert np.array_equal(
            read_exported_pixels(tmp_path / "out", row, "mask") > 0, image[..., 0] > 130
        )


@pytest.mark.parametrize(
    "name", ["manifest.csv", "classes.json", "train/notes.txt", "train/masks/case0.png", "val"]
)
@pytest.mark.parametrize("exported_before", [False, True])
def test_user_file_is_never_replaced(reference_study, tmp_path, name, exported_before):
    output_directory = tmp_path / "out"
    if exported_before:
        export_study(reference_study, output_directory)
    path = (
        output_directory / name / "user data"
        if (output_directory / name).is_dir()
        else output_directory / name
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user data")
    original = read_directory_contents(output_directory)
    with pytest.raises(FreqsegError, match="not written by an export"):
        export_study(reference_study, output_directory)
    assert read_directory_contents(output_directory) == original


def test_reexport_removes_withdrawn_cases_and_keeps_unrelated_files(reference_study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(reference_study, output_directory)
    (output_directory / "notes.txt").write_text("user data")
    save_stripe_edit(reference_study, list_all_cases(reference_study)[0].id, 3)
    export_study(reference_study, output_directory)
    assert not list(output_directory.rglob("case0.png"))
    assert (output_directory / "notes.txt").read_text() == "user data"


def test_study_images_are_never_replaced(reference_study, tmp_path):
    export_study(reference_study, tmp_path / "out")
    with pytest.raises(FreqsegError, match="this study's image"):
        export_study(create_reference_study(tmp_path / "again", tmp_path / "out"), tmp_path / "out")


@pytest.mark.parametrize("name", ["out", "new/deeper/out"])
def test_cancelled_export_changes_no_file(reference_study, tmp_path, name):
    export_study(reference_study, tmp_path / "out")
    original = read_directory_contents(tmp_path)
    with pytest.raises(Cancelled):
        export_study(reference_study, tmp_path / name, cancelled=lambda: True)
    assert read_directory_contents(tmp_path) == original


def test_stack_and_images_of_one_patient_share_a_group(tmp_path):
    for index, patient in enumerate(["patient1", "patient1", "patient2"]):
        write_random_image(tmp_path / "data" / f"{patient}_{index}.png", index)
    frames = np.stack([create_blob(seed, SHAPE)[0][..., 0] for seed in (7, 8)])
    tifffile.imwrite(tmp_path / "data" / "patient1_loop.tif", frames, photometric="minisblack")
    study = open_study(tmp_path / "study", create=True)
    import_images(study, tmp_path / "data")
    table_case = list_all_cases(study)[0]
    set_groups(study, {table_case.id: "Mrs X"})
    for case in list_all_cases(study):
        decide_case(study, load_case_pixels(study, case.id).id, "no lesion")
    export_cases = select_export_cases(study)[0]
    assert [export_case.group == export_cases[0].group for export_case in export_cases] == [
        True
    ] * 4 + [False]
    assert "Mrs" not in export_cases[0].group


CASE = st.tuples(st.integers(0, 7), st.none() | st.integers(0, 4), st.integers(0, 2))


@settings(max_examples=12)
@given(st.lists(CASE, min_size=4, max_size=8))
def test_no_group_or_duplicate_spans_splits(cases):
    """A case is an image seed, a group, and the round in which it is approved and grouped."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        for index, (seed, _, _) in enumerate(cases):
            write_random_image(
                root / "data" / f"{index}.{'jpg' if index % 2 else 'png'}", seed, (72, 96)
            )
        study = open_study(root / "study", create=True)
        import_images(study, root / "data")
        properties = dict(zip((case.id for case in list_all_cases(study)), cases, strict=True))
        previous_training_ids = set()
        for round_index in sorted({case[2] for case in cases}):
            new_groups = {
                item: group
                for item, (_, group, approval_round) in properties.items()
                if approval_round == round_index
            }
            set_groups(study, {item: f"g{group}" for item, group in new_groups.items() if group})
            for case_id in new_groups:
                decide_case(study, case_id, "no lesion")
            split_study(study, resolve="train")
            export_cases, splits = select_export_cases(study)[0], defaultdict(set)
            for export_case in export_cases:
                seed, group, _ = properties[export_case.case.id]
                splits["image", seed].add(export_case.split)
                splits["group", group or export_case.case.id].add(export_case.split)
            assert all(len(actual) == 1 for actual in splits.values())
            training_ids = {
                export_case.case.id for export_case in export_cases if export_case.split == "train"
            }
            assert training_ids >= previous_training_ids
            previous_training_ids = training_ids


def test_dicom_patient_has_one_split_and_a_pseudonym(tmp_path):
    (tmp_path / "data").mkdir()
    for index in range(3):
        dataset = pydicom.Dataset()
        dataset.PatientID, dataset.SOPClassUID = "Smith", pydicom.uid.SecondaryCaptureImageStorage
        dataset.set_pixel_data(create_blob(index, SHAPE)[0], "RGB", 8)
        dataset.save_as(tmp_path / "data" / f"Smith{index}.dcm", enforce_file_format=True)
    (tmp_path / "data" / "list.csv").write_text("file,series\nSmith0,a\nSmith1,b\nSmith2,c\n")
    study = open_study(tmp_path / "study", create=True)
    assert import_images(study, tmp_path / "data").errors == []
    for case in list_all_cases(study):
        decide_case(study, case.id, "no lesion")
    assert export_study(study, tmp_path / "out").split_counts == {"train": 3, "val": 0, "test": 0}
    assert "Smith" not in repr(read_manifest_rows(tmp_path / "out"))


def test_test_set_leak_stops_the_export(reference_study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(reference_study, output_directory)
    original = read_directory_contents(output_directory)
    set_groups(
        reference_study, {case.id: "one patient" for case in list_all_cases(reference_study)}
    )
    with pytest.raises(FreqsegError, match="test set is locked"):
        export_study(reference_study, output_directory)
    assert read_directory_contents(output_directory) == original
