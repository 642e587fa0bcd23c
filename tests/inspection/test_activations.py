import numpy as np
import pytest
import segmentation_models_pytorch as smp
import torch
import zarr
from PIL import Image
from support.dicom import write_dicom
from support.images import create_blob
from torch import nn

import freqseg
from freqseg.inference import Model
from freqseg.inspection import find_layer
from freqseg.models import Card, Preprocessing
from freqseg.networks import NETWORKS, Network, build_network, create_network_config

SIZE = 64


def wrap_network(network, name="fbnet"):
    card = Card(
        name="tiny",
        network=name,
        config=create_network_config(name, "tiny").model_dump(mode="json"),
        preprocessing=Preprocessing(size=SIZE),
        classes=["object"],
    )
    return Model(card, network)


class ConvertLayout(nn.Module):
    def __init__(self, convert):
        super().__init__()
        self.convert = convert

    def forward(self, values):
        return self.convert(values)


class LinearNetwork(Network):
    """logits = 4 * red - 2 * green - 1, through as many channels as rows, in three layouts."""

    def __init__(self):
        super().__init__()
        self.nchw = nn.Conv2d(3, SIZE, 1, bias=False)
        nn.init.dirac_(self.nchw.weight)
        self.nhwc = ConvertLayout(lambda values: values.permute(0, 2, 3, 1))
        self.nlc = ConvertLayout(
            lambda values: nn.functional.pad(values.flatten(1, 2), (0, 0, 1, 0))
        )

    def forward(self, images, maps=None):
        tokens = self.nlc(self.nhwc(self.nchw(images)).relu_())[:, 1:]
        return (4 * tokens[..., 0] - 2 * tokens[..., 1] - 1).view(1, 1, *images.shape[2:])


@pytest.mark.parametrize("layer_name", ["nchw", "nhwc", "nlc"])
def test_maps_of_a_linear_network_equal_their_analytic_values(layer_name):
    model, pixels = wrap_network(LinearNetwork()), create_blob(0, (SIZE, SIZE))[0].clip(1)
    red, green, _ = colours = pixels.transpose(2, 0, 1) / 255
    activations = freqseg.compute_activations(model, pixels, layer_name)
    np.testing.assert_allclose(activations.stages[1][:3], colours, atol=1e-6)
    expected = np.maximum(4 * red - 2 * green, 0)
    grad_cam = freqseg.compute_grad_cam(model, pixels, layer_name)
    np.testing.assert_allclose(np.asarray(grad_cam), expected / expected.max(), atol=1e-5)
    assert not np.asarray(freqseg.compute_grad_cam(model, 0 * pixels, layer_name)).any()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_has_layers_with_both_maps(name):
    torch.manual_seed(0)
    model = wrap_network(build_network(create_network_config(name, "tiny"), 1, SIZE), name)
    layers, pixels = freqseg.list_layers(model), create_blob(0)[0]
    for layer in (layers[len(layers) // 4], layers[-1]):
        assert freqseg.compute_activations(model, pixels, layer).stages[1].shape == layer.shape
        relevance = freqseg.compute_grad_cam(model, pixels, layer).stages[1]
        assert relevance.shape == (1, *layer.shape[1:])
        assert 0 <= relevance.min() <= relevance.max() <= 1
    network = model.get_torch_network()
    assert model.fast
    assert not any(module._forward_hooks for module in network.modules())
    assert all(parameter.grad is None for parameter in network.parameters())


def compute_reference_maps(module, layer_name, images):
    """Return the activations and the Seg-Grad-CAM of a single-class `module`, by a plain hook."""
    outputs = []
    with module.get_submodule(layer_name).register_forward_hook(
        lambda *call: outputs.append(call[2])
    ):
        logits = module(images)
    (gradients,) = torch.autograd.grad(logits[logits > 0].sum(), outputs[0])
    relevance = (gradients.mean(dim=(2, 3), keepdim=True) * outputs[0]).sum(dim=1).relu()
    return outputs[0][0].detach().numpy(), (relevance / relevance.max()).detach().numpy()


@pytest.mark.parametrize("kind", ["smp directory", "nn.Module", "baseline"])
def test_maps_of_other_networks_equal_those_of_a_plain_hook(kind, tmp_path):
    torch.manual_seed(0)
    pixels = create_blob(0, (SIZE, SIZE))[0]
    images = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    settings = {"size": SIZE, "normalization": "unit", "activation": "sigmoid", "classes": ["blob"]}
    if kind == "baseline":
        module = build_network(create_network_config("unet", "tiny"), 1, SIZE)
    else:
        module = smp.Unet("mobilenet_v2", 3, encoder_weights=None, decoder_channels=(8, 8, 8))
    head = module.head if kind == "baseline" else module.segmentation_head
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.cat([images, images.flip(2)])], module)
        head[0].bias -= module.eval()(images).mean()
    module.half().float()  # A model directory stores half precision.
    if kind == "smp directory":
        module.save_pretrained(tmp_path / "smp")
        freqseg.import_model(tmp_path / "smp", tmp_path / "model", **settings)
        model = freqseg.load_model(tmp_path / "model", "cpu")
    else:
        model = (
            wrap_network(module, "unet")
            if kind == "baseline"
            else freqseg.import_model(module, **settings)
        )

    layer = find_layer(model, None)
    assert (layer.name.split(".")[0], layer.shape[1]) == ("decoder", 32)
    activations, relevance = compute_reference_maps(module, layer.name, images)
    np.testing.assert_allclose(
        freqseg.compute_activations(model, pixels).stages[1], activations, atol=1e-3
    )
    np.testing.assert_allclose(
        freqseg.compute_grad_cam(model, pixels).stages[1], relevance, atol=0.01
    )


def test_function_without_layers_raises():
    settings = {"size": SIZE, "normalization": "unit", "activation": "sigmoid", "classes": ["blob"]}
    model = freqseg.import_model(lambda images: images[:, :1], **settings)
    with pytest.raises(freqseg.FreqsegError, match="no torch layer"):
        freqseg.compute_grad_cam(model, create_blob(0)[0])


def test_layers_on_spectra_are_not_in_image_space():
    network = build_network(create_network_config("freqmamba", "tiny"), 1, SIZE)
    layers = freqseg.list_layers(wrap_network(network, "freqmamba"))
    space_by_name = {layer.name: layer.space for layer in layers}
    assert space_by_name["stages.0.frequency.layers.0"] == "frequency"
    assert space_by_name["stages.0.frequency"] == "image"


def test_command_lists_layers_and_writes_a_map_that_marks_the_object(
    run_command, tiny_model, tmp_path
):
    pixels, mask = create_blob(1)
    Image.fromarray(pixels).save(image_path := tmp_path / "blob.png")
    assert "fusions.0.residual " in run_command("explain", "--model", tiny_model)[1]
    arguments = ["explain", image_path, "--model", tiny_model, "--out", tmp_path / "output"]
    assert run_command(*arguments, "--layer", "fusions.0")[0] == 0
    assert (tmp_path / "output" / "blob-fusions-0.png").is_file()
    relevance = zarr.open_group(tmp_path / "output" / "blob-fusions-0.zarr")["grad_cam/stage1"][0]
    is_inside = np.asarray(Image.fromarray(mask).resize(relevance.shape[::-1]))
    assert relevance[is_inside].mean() > 3 * relevance[~is_inside].mean()
    for options, expected_text in (
        (["--layer", "fusion.0"], "similar names: fusions.0"),
        (["--layer", "head", "--class", "cat"], "no class 'cat'"),
    ):
        exit_code, _, stderr = run_command(*arguments, *options)
        assert (exit_code, expected_text in stderr) == (1, True)
    assert "together" in run_command(*arguments[:4])[2]


def test_explain_rejects_an_image_that_declares_burned_in_text(run_command, tiny_model, tmp_path):
    image_path = write_dicom(tmp_path / "scan.dcm", 0, BurnedInAnnotation="YES")
    options = ["--model", tiny_model, "--layer", "fusions.0.residual", "--out", tmp_path / "output"]
    exit_code, _, stderr = run_command("explain", image_path, *options)
    assert (exit_code, "declares burnt-in text" in stderr) == (1, True)
    assert not (tmp_path / "output").exists()
