import io
import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from PIL import Image
from support.images import create_blob

import freqseg
from freqseg.images import get_label_colour
from freqseg.inference.backends.torch_backend import TorchBackend
from freqseg.inference.model import Model
from freqseg.inference.result import Result
from freqseg.metrics import compute_dice


@pytest.fixture(scope="module")
def model(tiny_model):
    return freqseg.load_model(tiny_model, "cpu")


def test_arrays_and_files_give_same_mask_at_image_size(model, tmp_path):
    pixels, truth = create_blob(50, (201, 333))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    result = model.segment(pixels, maps=True)
    assert compute_dice(result.mask > 0, truth) > 0.85
    np.testing.assert_array_equal(result.mask, result.probability > 0.5)
    for equivalent in (tmp_path / "a.png", pixels / 255, pixels.astype(np.uint16) * 257):
        np.testing.assert_array_equal(model.segment(equivalent).mask, result.mask)
    assert result.maps.keys() == model.card.maps.keys()
    assert np.asarray(result.maps["variance_attention"]).shape == truth.shape
    assert model.segment(pixels).maps == {}


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((4, 4, 7)), np.zeros((0, 4)), [["a"]]])
def test_invalid_image_raises(model, image):
    with pytest.raises(freqseg.FreqsegError, match="image"):
        model.segment(image)


@given(st.integers(0, 1000), st.integers(1, 3), st.floats(0.05, 0.9))
def test_higher_threshold_only_removes_pixels(seed, class_count, threshold):
    probabilities = np.random.default_rng(seed).integers(
        0, 256, (class_count, 6, 6), dtype=np.uint8
    )
    unscaled_mask = Result(probabilities, (6, 6)).mask_at(0.5)
    np.testing.assert_array_equal(
        unscaled_mask, (probabilities.argmax(0) + 1) * (probabilities.max(0) > 127)
    )
    result = Result(probabilities, (13, 9))
    lower_mask, higher_mask = result.mask_at(threshold), result.mask_at(threshold + 0.05)
    np.testing.assert_array_equal(lower_mask[higher_mask > 0], higher_mask[higher_mask > 0])


@pytest.mark.parametrize(("failure_count", "notice"), [(1, "at 32 px"), (2, "on the CPU")])
def test_out_of_memory_retries_smaller_then_on_cpu(model, monkeypatch, failure_count, notice):
    attempts, predict = [], TorchBackend.predict

    def predict_or_fail(self, images, *arguments):
        attempts.append((self.device, images.shape[1]))
        if len(attempts) <= failure_count:
            raise MemoryError
        return predict(TorchBackend(model.source, "cpu"), images, *arguments)

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(TorchBackend, "predict", predict_or_fail)
    result = Model(model.card, model.get_torch_network(), "mps").segment(create_blob(1)[0])
    assert attempts == [("mps", 64), ("mps", 32), ("cpu", 64)][: failure_count + 1]
    assert notice in result.notice
    assert result.mask.shape == (72, 96)


def test_out_of_memory_halves_batch_without_changing_results(tiny_model):
    model = freqseg.load_model(tiny_model, "cpu", fast=False)

    def fail_for_batches(module, arguments):
        if len(arguments[0]) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.register_forward_pre_hook(fail_for_batches)
    model.backend.batch_size = 4
    images = [create_blob(seed)[0] for seed in range(4)]
    for image, result in zip(images, model.segment(images), strict=True):
        assert not result.notice
        np.testing.assert_array_equal(result.mask, model.segment(image).mask)
    assert model.batch_size == 1


def test_lists_batches_and_tensors_give_masks_of_single_arrays(model):
    images = np.stack([create_blob(seed)[0] for seed in range(3)])
    expected = [model.segment(image).mask for image in images]
    tensors = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
    for batch in (list(images), images, tensors.requires_grad_(), list(tensors)):
        np.testing.assert_array_equal([result.mask for result in model.segment(batch)], expected)
    np.testing.assert_array_equal(model.segment(images[0].transpose(2, 0, 1)).mask, expected[0])
    assert model.segment([]) == []
    assert [result.shape for result in model.segment([images[0], images[1, :40]])] == [
        (72, 96),
        (40, 96),
    ]


def test_tta_is_mean_of_unquantized_flips(model):
    pixels = create_blob(3, (64, 64))[0]
    flipped_planes = [
        np.flip(
            model.segment(np.flip(pixels, axes), float_probabilities=True).class_probabilities[0],
            axes,
        )
        for axes in ((), 0, 1, (0, 1))
    ]
    result = model.segment(pixels, tta=True, float_probabilities=True)
    np.testing.assert_allclose(
        result.class_probabilities[0], np.mean(flipped_planes, axis=0), atol=1e-6
    )
    assert len(np.unique(result.class_probabilities)) > 256


def test_ensemble_averages_members_and_runs_in_batches(model, tiny_model, tmp_path):
    other_model = freqseg.load_model(tiny_model, "cpu")
    other_model.network.head.bias.data += 2
    ensemble, pixels = freqseg.load_model([tiny_model, other_model], "cpu"), create_blob(3)[0]
    expected = (model.segment(pixels).probability + other_model.segment(pixels).probability) / 2
    np.testing.assert_allclose(ensemble.segment(pixels).probability, expected, atol=1 / 255)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert freqseg.segment_files(ensemble, [tmp_path / "a.png"], tmp_path / "out").written
    with pytest.raises(freqseg.FreqsegError, match="equal classes"):
        freqseg.load_model([model, "fbnet-polyp"])


def test_reprs_are_short_and_result_draws_itself(model):
    result = model.segment(create_blob(3)[0], maps=True)
    for value in (model, model.card, result, result.maps["variance"]):
        assert len(repr(value)) < 300
    assert len(repr(freqseg.list_models())) < 2000
    for drawn_result in (result, pickle.loads(pickle.dumps(result))):
        with Image.open(io.BytesIO(drawn_result._repr_png_())) as image:
            assert image.size == (384, 288)
            assert (np.asarray(image) == get_label_colour(1)).all(axis=2).any()


def flip_bit(path):
    contents = bytearray(path.read_bytes())
    contents[-9] ^= 1
    path.write_bytes(contents)


def change_card(**fields):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.safetensors", flip_bit, "checksum"),
        ("model.safetensors", lambda path: path.unlink(), "No such file"),
        ("card.json", lambda path: path.write_text("{"), "not a readable model card"),
        ("card.json", change_card(network="other"), "choose from fbnet"),
        ("card.json", change_card(classes=["a", "b"]), "does not fit"),
        ("card.json", change_card(format=99), "newer"),
    ],
)
def test_damaged_model_gives_one_line_error(run_command, tiny_model, tmp_path, file, damage, cause):
    directory = shutil.copytree(tiny_model, tmp_path / "damaged")
    damage(directory / file)
    Image.fromarray(create_blob(1)[0]).save(tmp_path / "a.png")
    exit_code, _, stderr = run_command(
        "segment", tmp_path / "a.png", "--model", directory, "--out", tmp_path / "o"
    )
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert cause in stderr
    assert "damaged" in stderr


def test_saved_model_loads_again_and_other_directories_are_not_overwritten(model, tmp_path):
    pixels = create_blob(3)[0]
    assert model.save(tmp_path / "copy").weights_sha256 == model.card.weights_sha256
    reloaded_model = freqseg.load_model(tmp_path / "copy", "cpu")
    np.testing.assert_array_equal(reloaded_model.segment(pixels).mask, model.segment(pixels).mask)
    with pytest.raises(freqseg.FreqsegError, match="not overwritten"):
        model.save(tmp_path)
