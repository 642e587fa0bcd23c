import pytest
import torch

from freqseg.metrics import match_classes
from freqseg.models import Card, Preprocessing, load_network, save_model
from freqseg.networks import build_network, create_network_config
from freqseg.training.weight_transfer import inherit_class_names, transfer_weights

DESIGNS = [
    ("fbnet", {}),
    ("freqmamba", {}),
    ("funet", {"predictor": "unet"}),
    ("funet", {"predictor": "encoder1"}),
    ("funet", {"predictor": "bilstm2"}),
    ("rpfeanet", {}),
    ("unet", {}),
]


def build_card_and_network(network, settings, classes):
    config = create_network_config(network, "tiny", **settings)
    card = Card(
        name="tiny",
        network=network,
        config=config.model_dump(mode="json"),
        preprocessing=Preprocessing(size=64),
        classes=classes,
    )
    # Frozen encoders are not stored, so both networks must draw the same ones.
    torch.manual_seed(0)
    return card, build_network(config, len(classes), 64).eval()


@pytest.mark.parametrize("classes", [("b", "new", "a"), ("b", "a")])
@pytest.mark.parametrize(("network", "settings"), DESIGNS)
def test_classes_of_the_parent_keep_their_logits(tmp_path, network, settings, classes):
    parent_card, parent = build_card_and_network(network, settings, ("a", "b"))
    for tensor in parent.stored_state().values():
        if tensor.is_floating_point():
            tensor.mul_(1 + 0.2 * torch.rand_like(tensor))
    parent_card = save_model(tmp_path, parent_card, parent)
    torch.manual_seed(0)
    parent = load_network(tmp_path, parent_card)
    card, child = build_card_and_network(network, settings, classes)
    transfer_weights(child, card, tmp_path, parent_card)
    images = torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        matched_indices = child(images)[:, [classes.index("a"), classes.index("b")]]
        torch.testing.assert_close(matched_indices, parent(images), atol=1e-4, rtol=1e-4)


def test_classes_match_by_name_and_then_by_label():
    assert match_classes(["polyp"], ["tool", "polyp"]) == {1: 0}
    assert match_classes(["polyp"], ["adenoma", "tool"]) == {0: 0}
    assert match_classes(["a", "b", "c"], ["c"]) == {0: 2}


def test_unnamed_classes_take_the_parents_names():
    assert inherit_class_names(["polyp"], ["object"]) == ("polyp",)
    assert inherit_class_names(["polyp"], ["class 1", "class 2"]) == ("polyp", "class 2")
    assert inherit_class_names(["polyp"], ["gland"]) == ("gland",)
    assert inherit_class_names(["a", "b"], ["object"]) == ("object",)
