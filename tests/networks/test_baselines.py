import pytest
import segmentation_models_pytorch as smp
import timm
import torch
from pydantic import ValidationError

from freqseg.errors import FreqsegError
from freqseg.networks.baselines.config import BASELINES
from freqseg.networks.registry import build_network, create_network_config
from freqseg.training import load_recipe

WIDTHS = {"decoder_channels": (16,) * 5}
LIBRARY = {
    "unet": (smp.Unet, WIDTHS),
    "attention-unet": (smp.Unet, WIDTHS | {"decoder_attention_type": "scse"}),
    "unetplusplus": (smp.UnetPlusPlus, WIDTHS),
    "deeplabv3plus": (smp.DeepLabV3Plus, {"decoder_channels": 16}),
    "segformer": (smp.Segformer, {"decoder_segmentation_channels": 16}),
}


@pytest.mark.parametrize("name", BASELINES)
@torch.no_grad()
def test_baseline_equals_the_library_network_on_padded_input(name):
    model_class, options = LIBRARY[name]
    torch.manual_seed(0)
    reference = model_class("tu-test_resnet", encoder_weights=None, classes=2, **options).eval()
    for module in list(reference.modules()):
        if hasattr(module, "cSE"):
            module.cSE[2] = torch.nn.SiLU()
    torch.manual_seed(0)
    actual = build_network(create_network_config(name, "tiny"), 2, 64).eval()
    images = torch.rand(1, 3, 45, 70)
    padded = torch.zeros(1, 3, 64, 96)
    padded[..., :45, :70] = (images - 0.5) / 0.5  # test_resnet's published statistics
    torch.testing.assert_close(actual(images), reference(padded)[..., :45, :70])
    assert any(key.startswith("encoder.") for key in actual.state_dict())


@pytest.mark.parametrize("pretrained", [False, True])
def test_weights_are_downloaded_only_if_pretrained(monkeypatch, pretrained):
    create_model, requests = timm.create_model, []

    def record_request(name, pretrained=False, **options):
        requests.append(pretrained)
        return create_model(name, **options)

    monkeypatch.setattr(timm, "create_model", record_request)
    build_network(create_network_config("unet", "tiny"), 1, 64, pretrained)
    assert any(requests) == pretrained


@pytest.mark.parametrize("name", BASELINES)
def test_a_compact_recipe_differs_from_fbnets_only_in_its_decoder(name):
    actual, fbnet = load_recipe(f"{name}-compact"), load_recipe("fbnet-compact")
    assert actual == fbnet.model_copy(update={"network": name})
    assert actual.create_network_config().encoder == fbnet.create_network_config().encoder


@pytest.mark.parametrize(
    ("encoder", "message"),
    [("no_such_net", "could not be built"), ("maxvit_pico_rw_256", "one input size")],
)
def test_an_unusable_encoder_is_named(encoder, message):
    with pytest.raises(FreqsegError, match=f"{encoder}: .*{message}"):
        build_network(create_network_config("unet", "tiny", encoder=encoder), 1, 64)


def test_attention_needs_channels_to_squeeze():
    with pytest.raises(ValidationError, match="16"):
        create_network_config("attention-unet", widths=(8, 16, 16, 16, 16))
