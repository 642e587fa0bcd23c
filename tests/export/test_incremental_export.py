"""A repeated export writes only the changed cases, and equals a full export."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.dicom import approve_mask, create_approved_study, read_manifest_rows
from support.studies import (
    create_stripe_mask,
    get_case_status,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.export import FORMATS, export_study
from freqseg.export.index import EXPORT_INDEX_FILE
from freqseg.study import ExportCase, list_all_cases


@pytest.fixture
def study(tmp_path):
    return create_approved_study(tmp_path, [create_stripe_mask(width) for width in range(5)])


def read_export_files(directory):
    files = (
        path for path in directory.rglob("*") if path.is_file() and path.name != EXPORT_INDEX_FILE
    )
    return {path.relative_to(directory): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "format_name", [name for name in FORMATS if not FORMATS[name].writes_volumes]
)
def test_only_changed_cases_are_read_and_the_result_equals_a_full_export(
    study, tmp_path, monkeypatch, format_name
):
    first_directory = export_study(study, tmp_path / "out", format_name).directory
    edited, withdrawn, deleted, changed, _ = list_all_cases(study)
    approve_mask(study, edited, create_stripe_mask(20))
    save_stripe_edit(study, withdrawn.id, 21)
    image = first_directory / read_manifest_rows(first_directory)[2]["image"]
    (image / "zarr.json" if image.is_dir() else image).unlink()
    write_random_image(changed.location.path, 99)
    loaded_ids, load = [], ExportCase.load_image
    monkeypatch.setattr(
        ExportCase,
        "load_image",
        lambda export_case: loaded_ids.append(export_case.case.id) or load(export_case),
    )
    second_result = export_study(study, tmp_path / "out", format_name)
    assert (set(loaded_ids), second_result.unchanged_count) == (
        {edited.id, deleted.id, changed.id},
        1,
    )
    assert get_case_status(study, changed.id) == "waiting"
    assert read_export_files(second_result.directory) == read_export_files(
        export_study(study, tmp_path / "new", format_name).directory
    )


def test_changed_classes_rewrite_every_mask(study, tmp_path):
    export_study(study, tmp_path / "out")
    study.save_settings(classes=["a", "b"])
    assert export_study(study, tmp_path / "out").unchanged_count == 0


def test_copied_export_is_recognized_by_checksums(study, tmp_path):
    export_study(study, tmp_path / "out")
    copy_directory = shutil.copytree(
        tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile
    )
    assert export_study(study, copy_directory).unchanged_count == 5
    assert read_export_files(copy_directory) == read_export_files(tmp_path / "out")


def test_modified_mask_with_equal_size_and_mtime_is_not_deleted(study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(study, output_directory)
    mask = output_directory / read_manifest_rows(output_directory)[0]["mask"]
    original = mask.stat()
    mask.write_bytes(user_bytes := b"x" * original.st_size)
    os.utime(mask, ns=(original.st_atime_ns, original.st_mtime_ns))
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(20))
    with pytest.raises(FreqsegError, match="changed since"):
        export_study(study, output_directory)
    assert mask.read_bytes() == user_bytes


def test_file_created_during_the_export_is_kept(study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(study, output_directory)
    with pytest.raises(FreqsegError, match=r"user\.txt"):
        export_study(
            study,
            output_directory,
            on_progress=lambda *_: (output_directory / "val" / "user.txt").touch(),
        )
    assert (output_directory / "val" / "user.txt").exists()


def test_other_format_or_study_is_not_replaced_but_yolo_cache_is(study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(study, output_directory, "yolo")
    original = read_export_files(output_directory)
    with pytest.raises(FreqsegError, match="in the yolo format"):
        export_study(study, output_directory, "coco")
    with pytest.raises(FreqsegError, match="of another study"):
        export_study(
            create_approved_study(tmp_path / "other", [create_stripe_mask(3)]),
            output_directory,
            "yolo",
        )
    (output_directory / "labels" / "train.cache").touch()
    export_study(study, output_directory, "yolo")
    assert read_export_files(output_directory) == original


def test_failed_rename_at_any_step_restores_the_previous_export(study, tmp_path, monkeypatch):
    output_directory, replace = tmp_path / "out", Path.replace
    export_study(study, output_directory)
    original = (
        read_export_files(output_directory),
        (output_directory / EXPORT_INDEX_FILE).read_bytes(),
    )
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(20))

    def replace_unless_locked(source, target):
        if any(".freqseg-draft" not in str(path) for path in (source, target)) and next(
            lock_states
        ):
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    for failing_index in itertools.count():
        lock_states = map(failing_index.__eq__, itertools.count())
        with contextlib.suppress(PermissionError):
            export_study(study, output_directory)
            break
        assert (
            read_export_files(output_directory),
            (output_directory / EXPORT_INDEX_FILE).read_bytes(),
        ) == original
    assert failing_index >= 7


def test_next_export_repairs_one_killed_while_publishing(study, tmp_path):
    output_directory = tmp_path / "out"
    export_study(study, output_directory)
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(20))
    script = (
        "import os, pathlib, sys, freqseg\n"
        "move, count = pathlib.Path.replace, iter(range(99))\n"
        "pathlib.Path.replace = lambda *paths: move(*paths) if next(count) < 6 else os._exit(9)\n"
        "freqseg.export_study(freqseg.open_study(sys.argv[1]), sys.argv[2])\n"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, study.directory, output_directory]).returncode
        == 9
    )
    assert not (output_directory / "manifest.csv").exists()
    export_study(study, output_directory)
    assert read_export_files(output_directory) == read_export_files(
        export_study(study, tmp_path / "new").directory
    )
