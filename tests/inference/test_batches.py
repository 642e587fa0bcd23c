import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import zarr
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from support.images import create_blob, write_blobs
from support.videos import create_tissue_image, write_slide, write_video

from freqseg.errors import FreqsegError
from freqseg.images import read_image, read_mask
from freqseg.inference import Model, load_model
from freqseg.inference.batches import segment_files
from freqseg.inference.stacks import StackPredictions, segment_stack
from freqseg.progress import Cancelled


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model, "cpu")


@pytest.fixture
def dataset_directory(tmp_path):
    return write_blobs(tmp_path / "data", 4)


def save_blob(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_blob(seed)[0]).save(path)
    return path


def test_command_writes_api_masks_and_continues_after_unreadable_file(
    run_command, model, tiny_model, dataset_directory, tmp_path
):
    (dataset_directory / "images" / "case1.png").write_bytes(b"broken")
    exit_code, stdout, stderr = run_command(
        "segment", dataset_directory, "--model", tiny_model, "--out", tmp_path / "out"
    )
    assert exit_code == 1
    assert "3 segmented, 1 failed" in stdout
    assert len(stderr.splitlines()) == 1
    assert "case1.png" in stderr
    for name in ("case0.png", "case2.png", "case3.png"):
        written = np.asarray(Image.open(tmp_path / "out" / name))
        assert written.any()
        assert np.array_equal(
            written, model.segment(dataset_directory / "images" / name).mask * 255
        )
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_command_segments_images_videos_and_slides_in_one_run(run_command, tiny_model, tmp_path):
    save_blob(tmp_path / "in" / "a.jpg", 0)
    write_video(tmp_path / "in" / "b.mp4", [create_blob(seed)[0] for seed in range(3)])
    write_slide(tmp_path / "in" / "c.ome.tif", create_tissue_image((128, 128))[0])
    arguments = ("segment", tmp_path / "in", "--model", tiny_model, "--out", tmp_path / "in" / "o")
    assert "3 segmented" in run_command(*arguments)[1]
    assert run_command(*arguments)[1].startswith("3 already done.")
    names = sorted(path.name for path in (tmp_path / "in" / "o").iterdir())
    assert names == ["a.png", "b.zarr", "c.ome.zarr"]


def test_resume_reuses_only_current_outputs(model, dataset_directory, tmp_path, monkeypatch):
    output_path = tmp_path / "out"
    monkeypatch.setattr(model.backend, "batch_size", 1)
    cancellation_flags = iter([False] * 4 + [True])  # Polled for each job and for its batch.
    with pytest.raises(Cancelled):
        segment_files(
            model, [dataset_directory], output_path, cancelled=lambda: next(cancellation_flags)
        )
    result = segment_files(model, [dataset_directory], output_path)
    assert (len(result.reused), len(result.written)) == (2, 2)
    changed_path = save_blob(dataset_directory / "images" / "case0.png", 9)
    assert list(segment_files(model, [dataset_directory], output_path).written) == [changed_path]
    assert np.array_equal(
        read_mask(output_path / "case0.png").labels, model.segment(changed_path).mask
    )
    moved_directory = shutil.move(dataset_directory, tmp_path / "moved")
    assert len(segment_files(model, [moved_directory], output_path).reused) == 4
    assert len(segment_files(model, [moved_directory], output_path, threshold=0.7).written) == 4
    retrained_model = Model(
        model.card.model_copy(update={"weights_sha256": "0" * 64}), model.get_torch_network()
    )
    assert (
        len(segment_files(retrained_model, [moved_directory], output_path, threshold=0.7).written)
        == 4
    )
    assert len(list(output_path.iterdir())) == 4


def test_equal_stems_do_not_collide_within_or_across_runs(model, tmp_path):
    names = ["a/x.png", "b/X.png", "b/x.bmp", "c/x.png", "d/x.png"]
    paths = [save_blob(tmp_path / name, seed) for seed, name in enumerate(names)]
    outputs = {}
    for inputs in (paths[:3], paths[3:4], paths[4:]):
        outputs |= segment_files(model, inputs, tmp_path / "out").written
    assert len({output.name.lower() for output in outputs.values()}) == 5
    for path in paths:
        assert np.array_equal(read_mask(outputs[path]).labels, model.segment(path).mask)
    assert segment_files(model, paths, tmp_path / "out").reused == outputs


def test_inputs_foreign_files_and_edited_masks_are_not_overwritten(
    model, dataset_directory, tmp_path
):
    segment_files(model, [dataset_directory / "images" / "case0.png"], tmp_path / "out")
    edited_path = tmp_path / "out" / "case0.png"
    with Image.open(edited_path) as image:
        metadata, edited_pixels = PngInfo(), 255 - np.asarray(image)
        for key, value in image.info.items():
            metadata.add_text(key, value)
    Image.fromarray(edited_pixels).save(edited_path, pnginfo=metadata)
    original_contents = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    for output_path in (
        dataset_directory / "images",
        dataset_directory / "masks",
        tmp_path / "out",
    ):
        result = segment_files(
            model, [dataset_directory / "images" / "case0.png"], output_path, threshold=0.6
        )
        assert len(result.failed) == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.png")} == original_contents


def test_stored_maps_equal_network_maps_and_have_attributes(model, dataset_directory, tmp_path):
    image = dataset_directory / "images" / "case0.png"
    segment_files(model, [image], tmp_path / "out")
    assert segment_files(model, [image], tmp_path / "out", maps=True).written
    root = zarr.open_group(tmp_path / "out" / "case0.maps.zarr", mode="r")
    maps = model.segment(image, maps=True).maps
    assert set(root.keys()) == set(maps) != set()
    for name, network_map in maps.items():
        assert root[name].attrs["space"] == network_map.spec.space
        assert root[name].attrs["meaning"] == network_map.spec.meaning
        for stage, values in network_map.stages.items():
            assert np.array_equal(root[name][f"stage{stage}"][:], values)
    segment_files(model, [image], tmp_path / "out", threshold=0.6)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["case0.png"]


def test_fallback_result_is_reported_and_recomputed(
    model, dataset_directory, tmp_path, monkeypatch
):
    messages, segment = [], model.segment
    with monkeypatch.context() as patch:
        patch.setattr(
            model,
            "segment",
            lambda *args: [replace(item, notice="Ran smaller") for item in segment(*args)],
        )
        segment_files(model, [dataset_directory], tmp_path / "out", notify=messages.append)
    assert messages[0].endswith("case0.png: Ran smaller")
    assert len(segment_files(model, [dataset_directory], tmp_path / "out").written) == 4


def test_output_metadata_omits_input_path(model, tmp_path):
    segment_files(model, [save_blob(tmp_path / "Jane Doe" / "a.png", 0)], tmp_path / "out")
    with Image.open(tmp_path / "out" / "a.png") as image:
        assert "Jane" not in json.dumps(image.info)


def test_stack_segments_frame_range_then_remaining_frames(model, tmp_path):
    video = write_video(tmp_path / "v.mp4", [create_blob(seed)[0] for seed in range(20)])
    output_path, progress_reports = tmp_path / "v.zarr", []
    store = segment_stack(model, video, output_path, range(14, 18))
    assert np.flatnonzero(store.get_completed_frames()).tolist() == [14, 15, 16, 17]
    assert store.result(0) is None
    assert np.isnan(store.areas()[0, 0])
    segment_stack(model, video, output_path, progress=lambda *step: progress_reports.append(step))
    assert (progress_reports[0], progress_reports[-1]) == ((4, 20), (20, 20))
    store = StackPredictions(output_path)
    expected = np.stack(
        [model.segment(read_image(video, frame).pixels).mask for frame in range(20)]
    )
    assert np.array_equal(store.masks[:], expected)
    assert np.array_equal(store.result(15).mask, expected[15])
    assert np.array_equal(read_mask(output_path, frame=7).labels, expected[7])
    assert store.areas()[:, 0].tolist() == expected.sum(axis=(1, 2)).tolist()
    with pytest.raises(FreqsegError, match="another image, model or setting"):
        segment_stack(model, video, output_path, threshold=0.9)


def test_stack_stores_maps_per_frame(model, tmp_path):
    video = write_video(tmp_path / "v.mp4", [create_blob(seed)[0] for seed in range(2)])
    segment_files(model, [video], tmp_path / "out", maps=True)
    name, network_map = next(
        iter(model.segment(read_image(video, 1).pixels, maps=True).maps.items())
    )
    stage = min(network_map.stages)
    stored_map = zarr.open_group(tmp_path / "out" / "v.maps.zarr", mode="r")[
        f"1/{name}/stage{stage}"
    ]
    assert np.array_equal(stored_map[:], network_map.stages[stage])


@pytest.mark.parametrize("batch_size", [1, 3])
def test_files_and_frames_reach_backend_in_batches(model, tmp_path, monkeypatch, batch_size):
    batch_sizes, predict = [], model.backend.predict

    def record_batch(images, *arguments):
        batch_sizes.append(len(images))
        return predict(images, *arguments)

    monkeypatch.setattr(model.backend, "batch_size", batch_size)
    monkeypatch.setattr(model.backend, "predict", record_batch)
    directory = write_blobs(tmp_path / "data", 6) / "images"
    write_video(directory / "v.mp4", [create_blob(seed)[0] for seed in range(6)])
    assert len(segment_files(model, [directory], tmp_path / "out").written) == 7
    assert batch_sizes == [batch_size] * (12 // batch_size)


def test_every_skipped_file_is_named(model, dataset_directory, tmp_path):
    paths, messages = [dataset_directory / "notes.txt", dataset_directory / "scan.czi"], []
    for path in paths:
        path.write_bytes(b"unknown")
    result = segment_files(model, [dataset_directory], tmp_path / "out", notify=messages.append)
    assert (list(result.skipped), list(result.failed)) == (paths[:1], paths[1:])
    assert all(any(line.startswith(str(path)) for line in messages) for path in paths)


def test_channels_and_window_apply_to_images_stacks_and_slides(
    run_command, model, tiny_model, tmp_path
):
    directory, output_path = tmp_path / "in", tmp_path / "out"
    image_path = save_blob(directory / "a.png", 0)
    video_path = write_video(directory / "b.mp4", [create_blob(seed)[0] for seed in range(2)])
    slide_path = write_slide(directory / "c.ome.tif", create_tissue_image((64, 64))[0])
    arguments = ("segment", directory, "--model", tiny_model, "--out", output_path)
    assert "3 segmented" in run_command(*arguments)[1]
    for summary in ("3 segmented", "3 already done"):
        assert summary in run_command(*arguments, "--channels=1,3,2", "--window=20,200")[1]
    for path, frame, name in (
        (image_path, None, "a.png"),
        (video_path, 1, "b.zarr"),
        (slide_path, None, "c.ome.zarr"),
    ):
        expected = model.segment(
            read_image(path, frame, channels=[0, 2, 1], window=(20, 200)).pixels
        ).mask
        assert not np.array_equal(expected, model.segment(read_image(path, frame).pixels).mask)
        assert np.mean(read_mask(output_path / name, frame=frame).labels != expected) < 0.001
    for option in ("--channels=0", "--channels=red", "--window=5", "--window=1,1"):
        exit_code, _, stderr = run_command(*arguments, option)
        assert (exit_code, len(stderr.splitlines())) == (1, 1)
