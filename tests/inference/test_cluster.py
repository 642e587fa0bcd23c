import os
import socket
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster
from support.images import create_blob, write_blobs
from support.videos import create_tissue_image, write_slide, write_video

from freqseg.images import open_label_levels, read_mask
from freqseg.inference import cluster, load_model
from freqseg.inference.batches import segment_files
from freqseg.inference.cluster import on_cluster
from freqseg.models import read_card


def read_output_masks(directory):
    return {
        path.name: open_label_levels(path)[0][:] if path.is_dir() else read_mask(path).labels
        for path in directory.iterdir()
    }


def test_cluster_masks_equal_local_masks_after_worker_is_killed(tiny_model, tmp_path):
    input_directory = write_blobs(tmp_path / "data", 40) / "images"
    write_video(input_directory / "video.mp4", [create_blob(seed)[0] for seed in range(40)])
    write_slide(input_directory / "slide.tif", create_tissue_image((128, 160))[0])
    (input_directory / "broken.png").write_bytes((input_directory / "case0.png").read_bytes()[:200])
    segment_files(load_model(tiny_model, "cpu"), [input_directory], tmp_path / "local")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local_cluster, Client(local_cluster) as client:
        processes_to_kill = [psutil.Process(min(client.run(os.getpid).values()))]

        def kill_worker_once(done, total):
            if done >= 10 and processes_to_kill:
                processes_to_kill.pop().kill()

        with on_cluster(local_cluster.scheduler_address, tiny_model, "cpu") as runner:
            result = segment_files(
                runner, [input_directory], tmp_path / "cluster", progress=kill_worker_once
            )
        # At most once per worker: the two initial ones and the replacement.
        assert 1 <= len(client.get_events("freqseg")) <= 3
    assert not processes_to_kill
    assert [path.name for path in result.failed] == ["broken.png"]
    local_masks, cluster_masks = (
        read_output_masks(tmp_path / "local"),
        read_output_masks(tmp_path / "cluster"),
    )
    assert len(local_masks) == len(cluster_masks) == 42
    assert all(np.array_equal(cluster_masks[name], mask) for name, mask in local_masks.items())


def test_unresponsive_scheduler_gives_one_line_error(
    run_command, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    input_directory = write_blobs(tmp_path / "data", 1)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        arguments = ("--model", tiny_model, "--out", tmp_path / "out", "--scheduler", address)
        exit_code, _, stderr = run_command("segment", input_directory, *arguments)
    assert exit_code == 1
    assert stderr.startswith(f"freqseg: {address}: no dask scheduler responds")
    assert len(stderr.splitlines()) == 1


def test_offline_worker_receives_frozen_encoders(tiny_model, tmp_path, monkeypatch):
    encoder_path = tmp_path / "encoder.bin"
    encoder_path.write_bytes(b"weights")
    config_class = type(read_card(tiny_model).create_network_config())
    monkeypatch.setattr(config_class, "downloads", lambda self: {"owner/encoder": 1})
    monkeypatch.setattr(config_class, "fetch_downloads", lambda self: {"owner/a.bin": encoder_path})
    received_contents = []

    def load_with_encoder(directory, device):
        received_contents.append(
            (Path(os.environ["FREQSEG_ENCODERS"]) / "owner/a.bin").read_bytes()
        )
        return load_model(directory, device, fast=False)

    monkeypatch.setattr(cluster, "load_model", load_with_encoder)
    monkeypatch.setenv("FREQSEG_ENCODERS", str(tmp_path / "empty"))
    images = write_blobs(tmp_path / "data", 1) / "images"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as local_cluster,
        on_cluster(local_cluster.scheduler_address, tiny_model, "cpu") as runner,
    ):
        assert segment_files(runner, [images], tmp_path / "out").written
    assert received_contents == [b"weights"]
