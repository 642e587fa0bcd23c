import csv

import numpy as np
import pytest
from distributed import LocalCluster
from support.images import create_blob, write_blobs

import freqseg
from freqseg.comparison.ablation_grids import list_bundled_grids, load_ablation_grid
from freqseg.images import compute_perceptual_hash
from freqseg.models import read_card

GRID = """
title: Window & loss
recipe: base.yaml
metrics: [dice, hd95]
variants:
  Full: {}
  w/o 50%: {settings: {window: 8}}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_blobs(tmp_path / "data", 20, (32, 32))
    (tmp_path / "grids").mkdir()
    (tmp_path / "grids" / "grid.yaml").write_text(GRID)
    (tmp_path / "grids" / "base.yaml").write_text(
        "{network: funet, preset: tiny, settings: {widths: [8, 16]}, preprocessing: {size: 32},"
        " epochs: 4, batch_size: 4, learning_rate: 0.02, precision: 32-true}"
    )
    return tmp_path


def read_weight_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("model.safetensors")}


@pytest.mark.parametrize("name", list_bundled_grids())
def test_bundled_grid_has_distinct_variants_and_starts_with_the_paper_model(name):
    grid = load_ablation_grid(name)
    configs = [recipe.create_network_config() for recipe in grid.create_recipes(None, 1).values()]
    assert configs[0] == freqseg.load_recipe(grid.recipe).create_network_config()
    assert len({config.model_dump_json() for config in configs}) == len(grid.variants)


def test_ablation_resumes_adds_seeds_and_reports_held_out_means(project, run_command):
    output_directory = project / "output"
    with pytest.raises(freqseg.Cancelled):
        freqseg.ablate(
            "data",
            "grids/grid.yaml",
            output_directory,
            seeds=1,
            cancelled=lambda: len(read_weight_times(output_directory)) == 2,
        )
    first_path = output_directory / "runs" / "full" / "seed-0" / "model.safetensors"
    first_time = first_path.stat().st_mtime_ns
    arguments = ["ablate", "data", "--grid", "grids/grid.yaml", "--out", output_directory]
    exit_code, stdout, _ = run_command(*arguments, "--seeds", 2)
    assert exit_code == 0
    assert read_weight_times(output_directory)[first_path] == first_time

    with (output_directory / "ablation-cases.csv").open(encoding="utf-8-sig") as file:
        blobs = [
            create_blob(int(name[4:]), (32, 32))
            for name in {row["name"] for row in csv.DictReader(file)}
        ]
    models = [freqseg.load_model(output_directory / f"runs/w-o-50/seed-{seed}") for seed in (0, 1)]
    assert models[0].card.weights_sha256 != models[1].card.weights_sha256
    assert (models[0].card.config["window"], models[0].card.config["widths"]) == (8, [8, 16])
    hashes = set(read_card(first_path.parent).training_hashes)
    assert len(hashes) + len(blobs) == 20
    assert hashes == set(models[1].card.training_hashes)
    assert hashes.isdisjoint(compute_perceptual_hash(pixels) for pixels, _ in blobs)
    seed_means = []
    for model in models:
        pairs = [(model.segment(pixels).mask > 0, truth) for pixels, truth in blobs]
        dice = [2 * (mask & truth).sum() / (mask.sum() + truth.sum()) for mask, truth in pairs]
        seed_means.append(np.mean(dice))
    cell = f"{np.mean(seed_means):.4f} ± {np.std(seed_means, ddof=1):.4f}"
    assert cell in stdout
    assert cell in (output_directory / "ablation-table.md").read_text(encoding="utf-8")
    assert r"w/o 50\% & " in (output_directory / "ablation-table.tex").read_text(encoding="utf-8")
    assert "another recipe" in run_command(*arguments, "--epochs", 5)[2]


def test_cluster_trains_the_same_weights(project):
    options = {"seeds": 1, "epochs": 1, "device": "cpu"}
    local = freqseg.ablate("data", "grids/grid.yaml", "local", **options)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        address = cluster.scheduler_address
        remote = freqseg.ablate("data", "grids/grid.yaml", "remote", scheduler=address, **options)
    assert remote.runs == local.runs


@pytest.mark.parametrize(
    ("options", "edit", "expected_message"),
    [
        (["--grid", "table-1"], ("", ""), "fbnet-modules"),
        (["--recipe", "fbnet-compact"], ("", ""), "the grid is for funet"),
        (["--seeds", "0"], ("", ""), "at least 1"),
        ([], ("window: 8", "windows: 8"), "windows"),
        ([], ("w/o 50%", "FULL"), "must differ"),
        ([], ("hd95", "auc"), "no metric"),
    ],
)
def test_invalid_input_prints_one_error_and_writes_nothing(
    project, run_command, options, edit, expected_message
):
    (project / "grids" / "grid.yaml").write_text(GRID.replace(*edit))
    exit_code, _, stderr = run_command(
        "ablate", "data", "--grid", "grids/grid.yaml", "--out", "output", *options
    )
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert expected_message in stderr
    assert not (project / "output").exists()
