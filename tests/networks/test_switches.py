"""A knock-out equals the same change made by hand in the network."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from freqseg.errors import FreqsegError
from freqseg.inference import Model
from freqseg.inference.backends.onnx_graphs import INPUT_NAME, OUTPUT_NAME, build_runnable_graph
from freqseg.models import Card, Preprocessing
from freqseg.networks import (
    NETWORKS,
    MapRecorder,
    build_network,
    convert_to_network_input,
    create_network_config,
    evaluate_tensor,
)

SIZE = 64


class FirstArgument(nn.Module):
    def forward(self, features, *_):
        return features


def zero_parameters(module):
    for parameter in module.parameters():
        nn.init.zeros_(parameter)


def replace_output(module, compute_output):
    module.register_forward_hook(lambda _, inputs, output: compute_output(inputs[0], output))


def flatten_variance_attention(network, index):
    awareness = network.fusions[index].awareness

    def compute_output(features, _):
        directional = awareness.column_gate(features) + awareness.row_gate(features)
        attention = features.var(dim=1, correction=0).sigmoid().mean()
        return features * (directional + attention) / 3

    replace_output(awareness, compute_output)


def skip_boundary_refinement(network, index):
    head = network.head
    replace_output(head, lambda features, output: output._replace(mask=head.initial(features)))


def create_submodule_replacer(path, attribute, replacement):
    return lambda network, index: setattr(
        network.get_submodule(path.format(index)), attribute, replacement
    )


def create_submodule_editor(path, edit_module):
    return lambda network, index: edit_module(network.get_submodule(path.format(index)))


MANUAL_EDITS = {
    ("fbnet", "fbe"): create_submodule_editor("enhancements.{}.amplitude_mix", zero_parameters),
    ("fbnet", "fbe_residual"): create_submodule_replacer(
        "enhancements.{}", "residual", nn.Identity()
    ),
    ("fbnet", "guidance"): create_submodule_replacer("fusions.{}", "guidance", None),
    ("fbnet", "sea"): create_submodule_replacer("fusions.{}", "awareness", None),
    ("fbnet", "variance_attention"): flatten_variance_attention,
    ("freqmamba", "spatial_stream"): create_submodule_replacer(
        "stages.{}", "spatial", nn.Identity()
    ),
    ("freqmamba", "frequency_stream"): create_submodule_editor(
        "stages.{}.frequency.layers", zero_parameters
    ),
    ("freqmamba", "radial_mask"): create_submodule_editor(
        "stages.{}.frequency.mask", lambda mask: nn.init.constant_(mask.logits, 100)
    ),
    ("freqmamba", "gate"): create_submodule_editor(
        "stages.{}.gate.gate.0", lambda layer: nn.init.constant_(layer.bias, 1e4)
    ),
    ("freqmamba", "barh"): skip_boundary_refinement,
    **{
        ("rpfeanet", name): create_submodule_editor(f"fusions.{{}}.align.{name}", zero_parameters)
        for name in ("features", "teacher_prompt", "dense_prompt")
    },
    ("rpfeanet", "hpgfim"): create_submodule_replacer("fusions.{}", "branches", nn.ModuleList()),
    ("rpfeanet", "dsfd"): lambda network, index: network.decoder.stages.__setitem__(
        index, FirstArgument()
    ),
}
SWITCH_CASES = [
    pytest.param(name, switch, id=f"{name}-{switch.name}")
    for name in NETWORKS
    for switch in create_network_config(name, "tiny").get_switches()
]


def build_tiny_network(name, **settings):
    """Return the network in training mode, where batch statistics keep every layer's scale."""
    torch.manual_seed(0)
    config = create_network_config(name, "tiny", **settings)
    return config, build_network(config, 1, SIZE).requires_grad_(False)


@pytest.mark.parametrize(("name", "switch"), SWITCH_CASES)
def test_knockout_equals_manual_edit(name, switch):
    config, network = build_tiny_network(name)
    images = torch.rand(1, 3, SIZE, SIZE)
    intact_logits = network(images)
    for selector, stages in (
        (f"{switch.name}:{switch.stages[0]}", switch.stages[:1]),
        (switch.name, switch.stages),
    ):
        edited_network = copy.deepcopy(network)
        for stage in stages:
            MANUAL_EDITS[name, switch.name](edited_network, stage - 1)
        expected = edited_network(images)
        actual = network(images, MapRecorder(knockouts=config.resolve_knockouts(selector)))
        effect = (expected - intact_logits).abs().max()
        assert (actual - expected).abs().max() < 0.02 * effect


@pytest.mark.parametrize("name", sorted({case.values[0] for case in SWITCH_CASES}))
def test_knockout_in_the_onnx_graph_equals_manual_edit(name):
    config, network = build_tiny_network(name)
    images = np.random.default_rng(0).integers(0, 256, (2, SIZE, SIZE, 3), np.uint8)
    torch.optim.swa_utils.update_bn([convert_to_network_input(torch.from_numpy(images))], network)
    card = Card(
        name="tiny",
        network=name,
        config=config.model_dump(mode="json"),
        preprocessing=Preprocessing(size=SIZE),
        classes=["object"],
        outputs={"extra_views": [{"flip": "horizontal"}]},
    )
    backend = Model(card, network, backend="onnx").backend
    intact = backend.predict(images).probabilities
    for switch in config.get_switches():
        edited_network = copy.deepcopy(network)
        MANUAL_EDITS[name, switch.name](edited_network, switch.stages[0] - 1)
        edited_backend = Model(card, edited_network, fast=False).backend
        expected = np.concatenate(
            [edited_backend.predict(image).probabilities for image in images[:, None]]
        )
        knockouts = frozenset({(switch.name, switch.stages[0])})
        actual = backend.predict(images, (), knockouts).probabilities
        assert np.abs(actual - expected).max() < 0.02 * np.abs(expected - intact).max(), switch.name
    plain_graph = build_runnable_graph(backend._graph, backend._weights, [OUTPUT_NAME]).graph
    assert [value.name for value in plain_graph.input] == [INPUT_NAME]


@pytest.mark.parametrize("name", NETWORKS)
def test_network_reads_exactly_its_declared_switches(name):
    config, network = build_tiny_network(name)
    recorder, read_switches = MapRecorder(), set()

    def select_branch(switch_name, stage, if_on, if_off):
        read_switches.add((switch_name, stage))
        assert evaluate_tensor(if_on).shape == evaluate_tensor(if_off).shape
        return evaluate_tensor(if_on)

    recorder.select_branch = select_branch
    network.eval()(torch.rand(1, 3, SIZE, SIZE), recorder)
    assert read_switches == config.resolve_knockouts(item.name for item in config.get_switches())


@pytest.mark.parametrize(
    ("selector", "expected_message"),
    [("FBE", "no switch 'FBE'; it has fbe, "), ("sea:4", "no stage '4'; it has 1, 2, 3")],
)
def test_invalid_selector_lists_the_choices(selector, expected_message):
    with pytest.raises(FreqsegError, match=expected_message):
        create_network_config("fbnet").resolve_knockouts([selector])


@pytest.mark.parametrize("fbe_gain", ["paper", "normalized"])
@pytest.mark.parametrize("shape", [(8, 8), (7, 10)])
def test_gain_map_is_the_ratio_of_output_to_input_spectrum(fbe_gain, shape):
    _, network = build_tiny_network("fbnet", fbe_gain=fbe_gain)
    enhancement, features = network.enhancements[0], 3 * torch.randn(1, 8, *shape)
    enhancement.residual, recorder = nn.Identity(), MapRecorder(["amplitude_ratio"])
    ratio = torch.fft.fft2(enhancement(features, recorder)) / torch.fft.fft2(features)
    gain = recorder.recorded["amplitude_ratio"][1]
    expected = torch.fft.fftshift(ratio, dim=(2, 3))
    torch.testing.assert_close(gain.to(expected.dtype), expected, atol=1e-3, rtol=1e-3)
    assert bool((gain < 0).any()) == (fbe_gain == "paper")


def test_radial_mask_change_is_relative_to_the_initial_disc():
    _, network = build_tiny_network("freqmamba")
    network.stages[0].frequency.mask.logits[0, 0, 8, 8] = 0
    recorder = MapRecorder(["radial_mask_change"])
    network(torch.rand(1, 3, SIZE, SIZE), recorder)
    expected = torch.zeros(16, 16)
    expected[8, 8] = 0.5 - torch.tensor(-3.0).sigmoid()
    torch.testing.assert_close(recorder.recorded["radial_mask_change"][1][0, 0], expected)


def test_frequency_response_peaks_at_the_origin_without_any_input():
    stream = build_tiny_network("freqmamba")[1].stages[0].frequency.eval()
    nn.init.constant_(stream.layers[-1][1].bias, 0.5)
    response = stream(torch.zeros(1, 8, 16, 16), MapRecorder())
    expected = torch.zeros_like(response)
    expected[..., 0, 0] = 0.5 * 16
    torch.testing.assert_close(response, expected)
