"""External models, against each source's own output."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from support.images import create_blob, write_blobs
from support.onnx_models import write_red_channel_model

import freqseg
from freqseg.inference import inspect_model
from freqseg.networks import NETWORKS, create_network_config, registry

PIXELS = create_blob(0, (64, 64))[0]
IS_BRIGHT = PIXELS[..., 0] > 127
OPTIONS = {"size": 64, "normalization": "symmetric", "activation": "sigmoid", "classes": ["blob"]}


@pytest.mark.parametrize(
    ("layout", "final_operator", "missing"),
    [
        ("[1, 3, 64, 64]", "logits", ["normalization", "activation", "classes"]),
        ("[N, 3, H, W]", "Sigmoid", ["size", "normalization", "classes"]),
        ("[N, 64, 64, 3]", "Softmax", ["normalization", "classes"]),
        ("[N, 3, 64, 64]", "ArgMax", ["normalization", "classes"]),
    ],
)
def test_onnx_file_requires_only_unstated_settings(tmp_path, layout, final_operator, missing):
    path = write_red_channel_model(tmp_path / "red.onnx", layout, final_operator)
    assert inspect_model(path).missing == missing
    with pytest.raises(freqseg.FreqsegError, match=", ".join(missing)):
        freqseg.load_model(path)
    model = freqseg.load_model(path, **{name: OPTIONS[name] for name in missing})
    np.testing.assert_array_equal(model.segment(PIXELS).mask, IS_BRIGHT)


def test_imported_directory_previews_segments_sweeps_and_compares(run_command, tmp_path):
    path, directory = write_red_channel_model(tmp_path / "red.onnx"), tmp_path / "red"
    data = write_blobs(tmp_path / "data", 3, (64, 64))
    exit_code, _, stderr = run_command("import-model", path, "--out", directory)
    assert exit_code == 1
    assert "--normalization, --activation (likely sigmoid), --classes" in stderr
    options = ["--normalization=0.5:0.5", "--activation=sigmoid", "--classes=blob"]
    preview = ["--preview", data / "images" / "case0.png"]
    assert run_command("import-model", path, "--out", directory, *options, *preview)[0] == 0
    assert (directory / "preview.png").is_file()
    assert "not overwritten" in run_command("import-model", path, "--out", directory, *options)[2]
    for command in ("segment", "sensitivity", "compare"):
        exit_code, _, stderr = run_command(
            command, data, "--model", directory, "--out", tmp_path / command
        )
        assert exit_code == 0, stderr
    with Image.open(tmp_path / "segment" / "case0.png") as mask:
        np.testing.assert_array_equal(np.asarray(mask) > 0, IS_BRIGHT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "none"}, r"requires outputs in \[0, 1\]"),
        ({"activation": "softmax"}, "has 1 output channels"),
        ({"classes": ["a", "b"]}, "has 1 output channels"),
        ({"classes": ["Background"]}, "must not include the background"),
        ({"normalization": "lab"}, "must be one of"),
        ({"normalization": ([0.5, 0.5], [1])}, "3 input channels"),
        ({"size": 5}, "size"),
    ],
)
def test_inconsistent_options_raise_and_leave_no_directory(tmp_path, options, message):
    path = write_red_channel_model(tmp_path / "red.onnx")
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.import_model(path, tmp_path / "out", **OPTIONS | options)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("contents", [b"", b"not protobuf", onnx.ModelProto().SerializeToString()])
def test_invalid_onnx_file_is_named(tmp_path, contents):
    (tmp_path / "bad.onnx").write_bytes(contents)
    with pytest.raises(freqseg.FreqsegError, match=r"bad\.onnx"):
        freqseg.load_model(tmp_path / "bad.onnx")


@pytest.mark.parametrize("is_saved", [False, True])
def test_module_and_function_match_their_own_output(tmp_path, is_saved):
    torch.manual_seed(0)
    module = torch.nn.Conv2d(1, 2, 3, padding=1)
    grey = torch.from_numpy(PIXELS[..., 0]).float()
    logits = module(((grey - grey.mean()) / grey.std(correction=0))[None, None])
    options = OPTIONS | {"normalization": "zscore", "activation": "softmax"}
    model = freqseg.import_model(module, tmp_path / "module" if is_saved else None, **options)
    expected = logits.softmax(dim=1)[0, 1].detach()
    np.testing.assert_allclose(model.segment(PIXELS[..., 0]).probability, expected, atol=0.003)
    model = freqseg.load_model(lambda images: {"out": images[:, 0].numpy()}, **OPTIONS)
    np.testing.assert_array_equal(model.segment(PIXELS).mask, IS_BRIGHT)


def test_softmax_model_gives_the_argmax_of_its_logits(tmp_path):
    """Two classes often beat the background together while neither does alone."""
    torch.manual_seed(0)
    module = torch.nn.Conv2d(3, 4, 1, bias=False)
    module.weight.data = torch.cat([-torch.ones(1, 3) / 2, 2 * torch.eye(3)]).view(4, 3, 1, 1) / 2
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    logits = module(torch.from_numpy(pixels).permute(2, 0, 1) / 127.5 - 1).detach()
    expected = logits.argmax(dim=0).numpy()
    assert np.mean((expected == 0) & (logits.softmax(dim=0)[0].numpy() < 0.5)) > 0.05
    options = OPTIONS | {"activation": "softmax", "classes": ["a", "b", "c"]}
    model = freqseg.import_model(module, **options)
    assert np.mean(model.segment(pixels).mask != expected) < 0.02
    session = onnxruntime.InferenceSession(freqseg.export_model(model, tmp_path / "model.onnx"))
    assert np.mean(session.run(["mask"], {"images": pixels[None]})[0] != expected) < 0.001


def test_symbolic_channel_axis_is_read_from_the_first_kernel(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        red (float[N, channels, H, W] x) => (float[N, labels, H, W] y)
        <float[1, 3, 1, 1] kernel = {20, 0, 0}> { y = Conv(x, kernel) }""")
    onnx.save(model, tmp_path / "red.onnx")
    result = freqseg.load_model(tmp_path / "red.onnx", **OPTIONS).segment(PIXELS)
    np.testing.assert_array_equal(result.mask, IS_BRIGHT)


def test_failed_conversion_prints_nothing(tmp_path, capfd):
    with pytest.raises(freqseg.FreqsegError, match="cannot be converted"):
        freqseg.import_model(lambda images: images[:, :1].lgamma(), tmp_path / "out", **OPTIONS)
    assert capfd.readouterr().out == ""


def test_function_that_leaves_torch_cannot_be_saved(tmp_path):
    with pytest.raises(freqseg.FreqsegError, match=r"cannot be converted|differs from"):
        freqseg.import_model(lambda images: 9 * images[:, :1].numpy(), tmp_path / "out", **OPTIONS)


def test_smp_directory_matches_library_and_trains_further(tmp_path, tiny_recipe):
    torch.manual_seed(0)
    network = smp.Unet("tu-test_resnet", encoder_weights=None, decoder_channels=(8,) * 5, classes=2)
    network.eval().save_pretrained(tmp_path / "smp")
    assert inspect_model(tmp_path / "smp").missing == list(OPTIONS)
    options = OPTIONS | {"normalization": "unit", "activation": "softmax"}
    model = freqseg.import_model(tmp_path / "smp", tmp_path / "imported", **options)
    expected = network(torch.from_numpy(PIXELS).permute(2, 0, 1)[None] / 255).softmax(dim=1)
    np.testing.assert_allclose(
        model.segment(PIXELS).probability, expected[0, 1].detach(), atol=0.004
    )

    recipe = freqseg.load_recipe(tiny_recipe, epochs=2, start_from=str(tmp_path / "imported"))
    recipe = recipe.model_copy(update={"settings": {}})
    freqseg.train(write_blobs(tmp_path / "data", 12), recipe, tmp_path / "trained")
    trained_model = freqseg.load_model(tmp_path / "trained", fast=False)
    assert trained_model.card.network == "smp"
    assert (
        np.abs(trained_model.segment(PIXELS).probability - model.segment(PIXELS).probability).max()
        > 0.01
    )


def test_entry_point_registers_network(tmp_path, monkeypatch):
    (tmp_path / "lab_networks.py").write_text(
        "from freqseg.networks import NETWORKS\nclass LabConfig(NETWORKS['unet']): title = 'Lab'\n"
    )
    metadata_directory = tmp_path / "lab_networks-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: lab-networks\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(
        "[freqseg.networks]\nlab = lab_networks:LabConfig\nbroken = json:JSONDecoder\n"
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(registry, "NETWORKS", dict(NETWORKS))
    assert create_network_config("lab", "tiny").title == "Lab"
    with pytest.raises(freqseg.FreqsegError, match="not a subclass of NetworkConfig"):
        create_network_config("broken")


def test_smp_config_cannot_select_remote_encoder(tmp_path):
    config = {"_model_class": "Unet", "encoder_name": "tu-local-dir:elsewhere"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(freqseg.FreqsegError, match="not built in"):
        inspect_model(tmp_path)
