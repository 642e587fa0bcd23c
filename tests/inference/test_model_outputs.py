"""Cropping, averaged views, stored precision and the other card-driven parts of `segment`."""

import numpy as np
import pytest
import torch
from support.images import create_blob

import freqseg
from freqseg.models import ExtraView, Outputs, Preprocessing, load_network, read_card, save_model


def load_variant(directory, **card_fields):
    card = read_card(directory).model_copy(update=card_fields)
    return freqseg.Model(card, load_network(directory, card))


def test_mask_and_maps_register_with_an_image_that_has_side_bars(tiny_model):
    model = load_variant(tiny_model, preprocessing=Preprocessing(size=64, crop_to_field=True))
    pixels = create_blob(3)[0]
    expected = model.segment(pixels, maps=True)
    result = model.segment(np.pad(pixels, [(0, 0), (96, 0), (0, 0)]), maps=True)
    assert not result.mask[:, :96].any()
    assert np.mean(result.mask[:, 96:] != expected.mask) < 0.01
    assert result.ood_score == pytest.approx(expected.ood_score)
    planes = np.asarray(result.maps["variance"])[:, 96:], np.asarray(expected.maps["variance"])
    assert np.corrcoef(*map(np.ravel, planes))[0, 1] > 0.98
    assert result.maps["amplitude"].image_shape == pixels.shape[:2]


def test_flipped_view_makes_the_prediction_equivariant(tiny_model):
    model = load_variant(tiny_model, outputs=Outputs(extra_views=(ExtraView(flip="horizontal"),)))
    pixels = create_blob(3, (64, 64))[0]
    flipped_probability = model.segment(pixels[:, ::-1]).probability[:, ::-1]
    np.testing.assert_allclose(model.segment(pixels).probability, flipped_probability, atol=0.005)


@pytest.mark.parametrize("value", [0, 128, 255])
def test_featureless_frame_gives_an_empty_mask_whatever_the_network_predicts(tiny_model, value):
    model = freqseg.load_model(tiny_model)
    torch.nn.init.constant_(model.network.head.bias, 100)
    assert not model.segment(np.full((200, 200, 3), value, np.uint8)).mask.any()


def test_changes_to_the_network_apply_after_a_prediction(tiny_model):
    model, pixels = freqseg.load_model(tiny_model), create_blob(3)[0]
    assert not model.segment(pixels).mask.all()
    head = model.network.head
    for bias in (100, -100):
        head.bias.data.fill_(bias)
        assert (model.segment(pixels).mask == (bias > 0)).all()


def test_result_flags_out_of_distribution_images(tiny_model):
    model = freqseg.load_model(tiny_model)
    assert not model.segment(create_blob(3)[0]).is_out_of_distribution
    stripes = np.tile(np.uint8([0] * 8 + [255] * 8), (64, 4))
    assert model.segment(stripes).is_out_of_distribution


def test_8_bit_weights_are_smaller_and_give_the_same_mask(tiny_model, tmp_path):
    card, pixels = read_card(tiny_model), create_blob(3)[0]
    save_model(tmp_path, card, load_network(tiny_model, card), weight_bits=8)
    sizes = [(path / "model.safetensors").stat().st_size for path in (tmp_path, tiny_model)]
    assert sizes[0] < 0.7 * sizes[1]
    masks = [freqseg.load_model(path).segment(pixels).mask for path in (tmp_path, tiny_model)]
    assert np.mean(masks[0] != masks[1]) < 0.002
