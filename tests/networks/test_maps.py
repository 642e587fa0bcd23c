"""Maps equal the networks' own tensors, and register with the image."""

import numpy as np
import pytest
import torch
from support.images import create_blob

from freqseg.inference import Model
from freqseg.models import Card, Preprocessing
from freqseg.networks.registry import build_network, create_network_config

SIZE = 128
STAGES = (1, 2, 3, 4)


def create_tiny_model(name, **settings):
    torch.manual_seed(0)
    config = create_network_config(name, "tiny", **settings)
    card = Card(
        name="tiny",
        network=name,
        config=config.model_dump(mode="json"),
        preprocessing=Preprocessing(size=SIZE),
        classes=["object"],
    )
    return Model(card, build_network(config, 1, SIZE), fast=False)


def register_recording_hooks(network):
    """Return each module's inputs and output by name; the next forward pass fills them."""
    module_inputs, module_outputs = {}, {}

    def record_tensors(name, inputs, output):
        module_inputs[name] = [
            array[0].numpy().copy() for array in inputs if torch.is_tensor(array)
        ]
        if torch.is_tensor(output):
            module_outputs[name] = output[0].numpy().copy()

    for name, module in network.named_modules():
        module.register_forward_hook(
            lambda _, inputs, output, name=name: record_tensors(name, inputs, output)
        )
    return module_inputs, module_outputs


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def centre_spectrum(spectrum):
    return np.fft.fftshift(spectrum, axes=(1, 2))


def compute_fbnet_maps(module_inputs, module_outputs):
    for stage in STAGES:
        prefix = f"enhancements.{stage - 1}"
        features = module_inputs[prefix][0]
        (amplitude,) = module_inputs[f"{prefix}.amplitude_mix"]
        expected_amplitude = np.abs(np.fft.fft2(features, norm="ortho"))
        np.testing.assert_allclose(amplitude, expected_amplitude, rtol=1e-3, atol=2e-4)
        context = features * sigmoid(module_outputs[f"{prefix}.channel_attention"]).reshape(
            -1, 1, 1
        )
        enhanced = module_outputs[f"{prefix}.amplitude_mix"] * context + amplitude
        enhanced = np.fft.fft2(np.fft.ifft2(enhanced).real).real
        yield "amplitude", stage, centre_spectrum(amplitude)
        yield "enhanced_amplitude", stage, centre_spectrum(np.abs(enhanced))
        yield "amplitude_ratio", stage, centre_spectrum(enhanced / amplitude)
    for stage in STAGES[:3]:
        prefix = f"fusions.{stage - 1}.awareness"
        variance = module_inputs[prefix][0].var(axis=0, keepdims=True)
        yield "variance", stage, variance
        yield "variance_attention", stage, sigmoid(variance)
        gates = module_outputs[f"{prefix}.row_gate"] + module_outputs[f"{prefix}.column_gate"]
        yield "directional_attention", stage, gates / 2


def compute_freqmamba_maps(module_inputs, module_outputs):
    for stage in STAGES:
        prefix = f"stages.{stage - 1}"
        yield "radial_mask", stage, module_outputs[f"{prefix}.frequency.mask"]
        yield "radial_mask_change", stage, 0 * module_outputs[f"{prefix}.frequency.mask"]
        yield "frequency_response", stage, np.abs(module_outputs[f"{prefix}.frequency"])
        yield "gate", stage, module_outputs[f"{prefix}.gate.gate"]
    yield "boundary", 1, sigmoid(module_outputs["head.boundary"])


def compute_funet_maps(module_inputs, module_outputs):
    yield "input_window", 1, np.hypot(*np.sinh(module_inputs["predictor"][0]))[None]
    real, imaginary = module_outputs["predictor"]
    spectrum = real + 1j * imaginary
    yield "predicted_spectrum", 1, np.abs(spectrum)[None]
    yield "predicted_phase", 1, np.angle(spectrum)[None]
    for stage in STAGES:
        side = len(spectrum) // 2 ** (stage - 1)
        cycles = np.arange(side) - side // 2
        window = spectrum[np.ix_(*[cycles + len(spectrum) // 2] * 2)]
        waves = np.exp(2j * np.pi * np.outer(np.arange(SIZE), cycles) / SIZE)
        yield "rebuilt_mask", stage, (waves @ window @ waves.T).real[None] / 255


def compute_rpfeanet_maps(module_inputs, module_outputs):
    yield "patch_prompt", 1, sigmoid(module_outputs["synthesis.merge"])
    for stage in STAGES:
        dense, teacher, _ = module_inputs[f"fusions.{stage - 1}.branches.0"]
        yield "dense_prompt", stage, dense.transpose(2, 0, 1)
        yield "teacher_prompt", stage, teacher.transpose(2, 0, 1)
        odds = np.exp(module_outputs[f"decoder.stages.{stage - 1}.gate"]).T
        yield "branch_weights", stage, (odds / odds.sum(axis=0))[None]


EXPECTED_MAP_FUNCTIONS = {
    "fbnet": compute_fbnet_maps,
    "freqmamba": compute_freqmamba_maps,
    "funet": compute_funet_maps,
    "rpfeanet": compute_rpfeanet_maps,
}


@pytest.mark.parametrize("name", EXPECTED_MAP_FUNCTIONS)
def test_each_map_equals_the_tensors_of_forward_hooks(name):
    model = create_tiny_model(name)
    recorded = register_recording_hooks(model.network)
    maps = model.segment(create_blob(3, (70, 150))[0], maps=True).maps
    unchecked = {(key, stage) for key in model.card.maps for stage in maps[key].stages}
    for key, stage, expected in EXPECTED_MAP_FUNCTIONS[name](*recorded):
        unchecked.remove((key, stage))
        actual = maps[key].stages[stage]
        assert actual.shape == expected.shape
        tolerance = 1e-5 * np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=tolerance, err_msg=key)
    assert not unchecked


@pytest.mark.parametrize("name", EXPECTED_MAP_FUNCTIONS)
@pytest.mark.parametrize(("shape", "centre"), [((120, 300), (30, 225)), ((280, 130), (215, 30))])
def test_an_objects_maps_change_where_the_object_is(name, shape, centre):
    # The tiny CLIP has only four patches a side, which is too coarse to localize an object.
    settings = {"funet": {"compress": False}, "rpfeanet": {"clip_size": 512}}
    model = create_tiny_model(name, **settings.get(name, {}))
    # Untrained layers that mix frequencies scatter an object, so those pass it through instead.
    if name == "funet":
        model.network.predictor = torch.nn.Identity()
    for stage in model.network.stages if name == "freqmamba" else ():
        stage.frequency.layers = torch.nn.Identity()
    empty = np.full((*shape, 3), 60, np.uint8)
    pixels = empty.copy()
    low, high = (
        np.add(centre, np.multiply(shape, fraction)).astype(int) for fraction in (-0.08, 0.08)
    )
    pixels[low[0] : high[0], low[1] : high[1]] = (250, 220, 190)
    without, with_object = (model.segment(array, maps=True).maps for array in (empty, pixels))
    spatial = [key for key, spec in model.card.maps.items() if spec.space == "image"]
    assert spatial
    for key in spatial:
        change = np.abs(np.asarray(with_object[key]) - np.asarray(without[key]))
        assert change.shape == shape
        centroid = np.argwhere(change > 0.5 * change.max()).mean(axis=0)
        # An untrained layer may respond to just one edge, in the cell on either side of it.
        cell = np.divide(shape, with_object[key].get_plane().shape)
        assert ((low - cell < centroid) & (centroid < high + cell)).all(), (key, centroid)


@pytest.mark.parametrize(("name", "key"), [("fbnet", "amplitude"), ("funet", "input_window")])
def test_a_frequency_map_counts_cycles_per_image_from_its_centre(name, key):
    rows, columns = np.mgrid[:90, :200]
    wave = 128 + 100 * np.cos(2 * np.pi * (3 * rows / 90 + 6 * columns / 200))
    values = (
        create_tiny_model(name).segment(wave.astype(np.uint8), maps=[key]).maps[key].get_plane()
    )
    middle = len(values) // 2
    right = values[:, middle + 1 :]
    row, column = np.unravel_index(right.argmax(), right.shape)
    assert (row - middle, column + 1) == (3, 6)
