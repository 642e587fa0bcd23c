import csv

import numpy as np
import pytest
from PIL import Image
from support.images import write_blobs
from support.studies import SHAPE, copy_study, create_small_study, decide_case

from freqseg.datasets import pair_images
from freqseg.images import read_mask

# (case count, group count) of each dataset's sample, from its table or its file names.
EXPECTED_COUNTS = {
    "kvasir-seg": (5, 5),
    "hc18": (5, 4),
    "cvc-clinicdb": (5, 5),
    "glas": (5, 3),
    "ddti": (5, 4),
    "isic2017": (3, 3),
    "camus": (22, 1),
}


@pytest.mark.parametrize("name", EXPECTED_COUNTS)
def test_public_dataset_imports_and_exports_as_published(run_command, public_data, tmp_path, name):
    data, output_directory = public_data / "as-published" / name, tmp_path / "output"
    assert run_command("import", tmp_path / "study", data, "--as-reference")[0] == 0
    assert (
        run_command("export", tmp_path / "study", "--format", "folders", "--out", output_directory)[
            0
        ]
        == 0
    )
    with (output_directory / "manifest.csv").open(encoding="utf-8-sig") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert (
        len(rows),
        len({(row["group"], row["split"]) for row in rows.values()}),
    ) == EXPECTED_COUNTS[name]
    assert all(bool(row["spacing_x_mm"]) == (name in ("hc18", "camus")) for row in rows.values())
    for pair in pair_images(data):
        if row := rows.get(pair.image.name.partition(".")[0]):
            with (
                Image.open(output_directory / row["mask"]) as mask,
                Image.open(output_directory / row["image"]) as image,
            ):
                assert mask.size == image.size
                mask.load()
            labels = read_mask(pair.mask).labels
            assert labels.astype(bool).mean() > 0.005
            assert np.array_equal(np.asarray(mask), labels * (255 if mask.mode == "L" else 1))


@pytest.mark.parametrize(
    "arguments",
    [
        ["absent"],
        ["empty"],
        ["broken.png"],
        ["data/images", "--masks", "empty"],
        ["data/images", "--as-reference"],
        ["data", "--groups", "unrelated.csv"],
        ["data", "--spacing", "unrelated.csv"],
        ["data", "--read-as", "nonsense"],
    ],
)
def test_failed_import_prints_one_error_and_leaves_no_study(
    run_command, tmp_path, monkeypatch, arguments
):
    monkeypatch.chdir(tmp_path)
    write_blobs(tmp_path / "data", 1, SHAPE)
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.png").write_text("no image")
    (tmp_path / "unrelated.csv").write_text("file,patient\nother.png,1\n")
    exit_code, _, stderr = run_command("import", "study", *arguments)
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert not (tmp_path / "study").exists()


def test_merge_export_relink_and_report(run_command, tmp_path):
    study, first_id, second_id, _ = create_small_study(tmp_path)
    copy = copy_study(study, tmp_path / "copy")
    for case_id in (first_id, second_id):
        decide_case(copy, case_id, "no lesion")
    assert run_command("merge", study.directory, copy.directory)[:2] == (
        0,
        "Merged work on 2 cases.\n",
    )
    (tmp_path / "moved").mkdir()
    (tmp_path / "images" / "case0.png").rename(tmp_path / "moved" / "case0.png")
    exit_code, stdout, stderr = run_command("export", study.directory, "--out", tmp_path / "output")
    assert (exit_code, "Exported 1 cases" in stdout, "case0.png" in stderr) == (1, True, True)
    assert run_command("relink", study.directory, tmp_path / "moved")[0] == 0
    assert (
        "Exported 2 cases"
        in run_command("export", study.directory, "--out", tmp_path / "output")[1]
    )
    assert (
        run_command("report", study.directory, "--out", tmp_path / "a.html", "--case", "case1")[0]
        == 0
    )
    assert (tmp_path / "a.csv").read_text().count("case") == 1
    assert (
        "no such format" in run_command("export", study.directory, "--out", "x", "--format", "y")[2]
    )
