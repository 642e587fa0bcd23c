import pytest
import torch
from hypothesis import given, strategies as st
from torch.nn import functional

from freqseg.errors import FreqsegError
from freqseg.networks.fbnet.enhancement import FrequencyEnhancement
from freqseg.networks.fbnet.fusion import GuidedFusion, StructureEdgeAwareness
from freqseg.networks.network import NO_MAPS, MapRecorder
from freqseg.networks.registry import build_network, create_network_config

sides = st.integers(2, 9)


def build_tiny_network(**settings):
    torch.manual_seed(0)
    return build_network(create_network_config("fbnet", "tiny", **settings), 1, 64).eval()


def count_parameters(network):
    return sum(tensor.numel() for tensor in network.parameters())


@given(sides, sides)
def test_fbe_is_equations_1_to_5(height, width):
    torch.manual_seed(0)
    module = FrequencyEnhancement(6, stage=1).eval()
    features = torch.randn(2, 6, height, width)
    spectrum = torch.fft.fft2(features, norm="ortho")
    amplitude, phase = spectrum.abs(), spectrum.angle()
    pooled = functional.adaptive_avg_pool2d(features, 1).view(2, 1, 6)
    context = features * module.channel_attention(pooled).sigmoid().view(2, 6, 1, 1)
    enhanced = module.amplitude_mix(amplitude) * context + amplitude
    restored = torch.fft.ifft2(enhanced * torch.exp(1j * phase), norm="ortho").real
    torch.testing.assert_close(
        module(features, NO_MAPS), module.residual(restored), atol=1e-3, rtol=1e-3
    )


def test_the_amplitude_map_peaks_at_a_gratings_frequency():
    rows, columns = torch.meshgrid(torch.arange(15), torch.arange(24), indexing="ij")
    grating = torch.cos(2 * torch.pi * (2 * rows / 15 + 5 * columns / 24))
    recorder = MapRecorder(["amplitude"])
    FrequencyEnhancement(1, stage=1).eval()(grating[None, None], recorder)
    peaks = (recorder.recorded["amplitude"][1][0, 0] > 1).nonzero().tolist()
    assert peaks == [[7 - 2, 12 - 5], [7 + 2, 12 + 5]]


def test_guidance_is_equations_6_and_7():
    torch.manual_seed(0)
    module = GuidedFusion(create_network_config("fbnet", sea=False), 4, 6, stage=1).eval()
    shallow, deep = torch.randn(2, 4, 10, 14), torch.randn(2, 6, 5, 7)
    raised = module.reduce(functional.interpolate(deep, scale_factor=2, mode="bilinear"))
    first = functional.avg_pool2d(raised, 3, 1, 1).sigmoid() * shallow
    second = module.guidance.detail(shallow).sigmoid() * raised
    expected = module.residual(module.merge(torch.cat([first, second], dim=1)))
    torch.testing.assert_close(module(shallow, deep, NO_MAPS), expected)


@given(sides, sides)
def test_sea_is_equations_8_to_14(height, width):
    torch.manual_seed(0)
    module = StructureEdgeAwareness(create_network_config("fbnet"), stage=1)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    features = torch.randn(2, 5, height, width)
    total = features * features.var(dim=1, keepdim=True, correction=0).sigmoid()
    for gate, order in [(module.column_gate, (0, 2, 1, 3)), (module.row_gate, (0, 3, 2, 1))]:
        permuted = features.permute(order)
        pooled = torch.stack([permuted.mean(dim=1), permuted.amax(dim=1)], dim=1)
        mixed = functional.conv2d(pooled, gate.weight.view(1, 2, 1, 1), gate.bias.view(1))
        total = total + (mixed.sigmoid() * permuted).permute(order)
    torch.testing.assert_close(module(features, NO_MAPS), total / 3)


@pytest.mark.parametrize("loss", ["dice+bce", "dice", "bce", "focal"])
def test_losses_are_equations_15_to_17(loss):
    network = build_tiny_network(loss=loss)
    images, targets = torch.rand(1, 3, 64, 64), (torch.rand(1, 1, 64, 64) > 0.7).float()
    actual = network(images).sigmoid()
    right = torch.where(targets > 0, actual, 1 - actual)
    terms = {
        "dice": 1 - 2 * (actual * targets).sum() / (actual.square().sum() + targets.sum()),
        "bce": -right.log().mean(),
        "focal": -((1 - right) ** 2 * right.log()).mean(),
    }
    expected = sum(terms[term] for term in loss.split("+"))
    torch.testing.assert_close(network.loss(images, targets, 0), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [{"fbe": False}, {"guidance": False}, {"sea": False}, {"merge": "add"}, {"sea_pool": "mean"}],
    ids=str,
)
def test_ablation_settings_remove_modules_and_their_maps(settings):
    network = build_tiny_network(**settings)
    recorder = MapRecorder(spec.name for spec in create_network_config("fbnet").maps())
    assert network(torch.rand(1, 3, 40, 56), recorder).shape == (1, 1, 40, 56)
    assert recorder.recorded.keys() == {spec.name for spec in network.config.maps()}
    assert count_parameters(network) < count_parameters(build_tiny_network())


def test_global_guidance_differs_from_local():
    images = torch.rand(1, 3, 64, 64)
    assert not torch.equal(
        build_tiny_network(guidance_pool="global")(images), build_tiny_network()(images)
    )


@pytest.mark.parametrize(
    "encoder",
    ["test_efficientnet", "test_convnext", "test_mambaout", "test_vit", "swinv2_cr_tiny_224"],
)
def test_supported_encoder_types(encoder):
    """Among them one that gives channels last, and two transformers built for one input size."""
    network = build_tiny_network(encoder=encoder)
    for shape in [(64, 64), (45, 83)]:
        logits = network(torch.rand(1, 3, *shape))
        assert logits.shape == (1, 1, *shape)
        assert logits.isfinite().all()


def test_an_unknown_encoder_is_named():
    with pytest.raises(FreqsegError, match="no encoder called 'resnet19'"):
        build_tiny_network(encoder="resnet19")


def test_the_paper_preset_has_the_papers_size():
    with torch.device("meta"):
        network = build_network(create_network_config("fbnet", "paper"), 1, 384)
    assert count_parameters(network) == pytest.approx(37.79e6, rel=0.1)
