"""What every registered network must do, at its "tiny" preset."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.images import create_blob

from freqseg.inference import Model, load_model
from freqseg.models import Card, Preprocessing, save_model
from freqseg.networks.network import MapRecorder, convert_to_network_input
from freqseg.networks.registry import NETWORKS, build_network, create_network_config

SIZE = 64
LATE_EPOCH = 1000


def build_tiny_network(name, class_count=1):
    torch.manual_seed(0)
    network = build_network(create_network_config(name, "tiny"), class_count, SIZE)
    return network.move_to_device(torch.device("cpu"))


def create_card(name, class_count=1):
    return Card(
        name="tiny",
        network=name,
        config=create_network_config(name, "tiny").model_dump(mode="json"),
        preprocessing=Preprocessing(size=SIZE),
        classes=[f"class {number}" for number in range(class_count)],
    )


def create_batch(shape=(SIZE, SIZE)):
    images, masks = zip(*(create_blob(seed, shape) for seed in (1, 2)), strict=True)
    targets = torch.from_numpy(np.stack(masks)).unsqueeze(1).float()
    return convert_to_network_input(torch.from_numpy(np.stack(images))), targets


def compute_min_dice(logits, targets):
    predicted = logits > 0
    return float(
        (2 * (predicted * targets).sum(dim=(2, 3)) / (predicted + targets).sum(dim=(2, 3))).min()
    )


@pytest.fixture(scope="module", params=NETWORKS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted_network(name):
    """The network, trained on one batch until its Dice exceeds 0.9, for at most 200 steps."""
    network = build_tiny_network(name)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.5
    images, targets = create_batch()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, foreach=True)
    for _ in range(40):
        network.train()
        for _ in range(5):
            optimizer.zero_grad()
            network.loss(images, targets, epoch=0).backward()
            optimizer.step()
        with torch.no_grad():
            if compute_min_dice(network.eval()(images), targets) > 0.9:
                break
    return network


def test_fits_a_tiny_batch(fitted_network):
    images, targets = create_batch()
    assert compute_min_dice(fitted_network(images), targets) > 0.9


@pytest.mark.parametrize("shape", [(33, 47), (95, 32)])
def test_any_size_gives_logits_of_that_size(fitted_network, shape):
    images, _ = create_batch(shape)
    logits = fitted_network(images)
    assert logits.shape == (2, 1, *shape)
    assert logits.isfinite().all()
    torch.testing.assert_close(fitted_network(images[1:]), logits[1:], atol=1e-3, rtol=1e-3)


def test_greyscale_image_is_segmented_like_its_rgb_copy(name, fitted_network):
    model = Model(create_card(name), fitted_network)
    pixels, _ = create_blob(1, (51, 77))
    grey = pixels[..., 0]
    assert model.segment(pixels).mask.shape == (51, 77)
    np.testing.assert_array_equal(
        model.segment(grey).probability, model.segment(np.dstack([grey] * 3)).probability
    )


def test_gradients_reach_every_trainable_tensor_with_several_classes(name):
    network = build_tiny_network(name, class_count=3)
    images, targets = create_batch()
    targets = torch.cat([targets, targets.flip(2), torch.zeros_like(targets)], dim=1)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    # Layers behind a factor that starts at zero get their first gradient at the second step.
    for _ in range(2):
        optimizer.zero_grad()
        network.loss(images, targets, LATE_EPOCH).backward()
        optimizer.step()
    trainable = {key: tensor for key, tensor in network.named_parameters() if tensor.requires_grad}
    without_gradient = [
        key
        for key, tensor in trainable.items()
        if tensor.grad is None or not tensor.grad.isfinite().all() or not tensor.grad.any()
    ]
    assert without_gradient == []
    assert trainable.keys() <= network.stored_state().keys()
    assert (
        Model(create_card(name, 3), network)
        .segment(create_blob(0)[0])
        .quantized_probabilities.shape[0]
        == 3
    )


def test_trains_in_mixed_precision(fitted_network):
    network = copy.deepcopy(fitted_network).train()
    network.zero_grad()
    images, targets = create_batch()
    with torch.autocast("cpu", torch.bfloat16):
        loss = network.loss(images, targets, LATE_EPOCH)
    loss.backward()
    assert loss.dtype == torch.float32
    assert all(
        tensor.grad.isfinite().all() for tensor in network.parameters() if tensor.requires_grad
    )


@pytest.mark.parametrize("level", [0, 1])
def test_blank_images_and_masks_give_finite_gradients(name, level):
    network = build_tiny_network(name)
    images, targets = (torch.full_like(tensor, level) for tensor in create_batch())
    network.loss(images, targets, LATE_EPOCH).backward()
    assert all(
        tensor.grad.isfinite().all() for tensor in network.parameters() if tensor.requires_grad
    )


def test_save_and_load(name, fitted_network, tmp_path):
    save_model(tmp_path, create_card(name), fitted_network)
    torch.manual_seed(1)
    pixels, _ = create_blob(1, (SIZE, SIZE))
    loaded = load_model(tmp_path, "cpu").segment(pixels)
    original = Model(create_card(name), fitted_network).segment(pixels)
    assert original.mask.any()
    # Weights are stored in half precision.
    np.testing.assert_allclose(loaded.probability, original.probability, atol=0.03)


def test_records_the_maps_it_declares(name, fitted_network):
    declared = create_card(name).maps
    images, _ = create_batch((48, 80))
    recorder = MapRecorder(declared)
    assert torch.equal(fitted_network(images, recorder), fitted_network(images))
    assert recorder.recorded.keys() == declared.keys()
    for key, stages in recorder.recorded.items():
        low, high = declared[key].range
        for values in stages.values():
            assert values.ndim == 4
            assert len(values) == 2
            assert values.isfinite().all()
            assert low is None or values.min() >= low, key
            assert high is None or values.max() <= high, key


def test_records_nothing_undeclared(name, fitted_network):
    recorded_names = set()
    recorder = MapRecorder()
    recorder.record = lambda key, *args, **kwargs: recorded_names.add(key)
    fitted_network(create_batch()[0], recorder)
    assert recorded_names == create_card(name).maps.keys()


def test_presets_round_trip_through_json(name):
    config_class = NETWORKS[name]
    assert {"paper", "compact", "tiny"} <= config_class.presets.keys()
    for preset in config_class.presets:
        config = create_network_config(name, preset)
        assert create_network_config(name, None, **config.model_dump(mode="json")) == config
    assert create_network_config(name, "tiny").downloads() == {}


def test_configs_load_no_torch():
    program = (
        "import sys; from freqseg.networks.registry import NETWORKS\n"
        "for kind in NETWORKS.values(): kind().maps(), kind().downloads()\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
