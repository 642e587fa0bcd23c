import numpy as np
import pytest
from support.images import create_blob

from freqseg.inference import Model, load_model
from freqseg.inspection import BandRemoval, ModelInput
from freqseg.metrics import compute_dice
from freqseg.spectra import PER_IMAGE, Band, Filter, FrequencyScale
from freqseg.tasks.inspection import run_probe


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model, "cpu")


@pytest.fixture
def model_key(tiny_model, model):
    return str(tiny_model), model.card.identity, "cpu"


@pytest.mark.parametrize("shape", [(40, 50), (50, 300), (333, 210)])
@pytest.mark.parametrize("knock_out", [(), ("sea:1",)])
def test_all_pass_probe_equals_a_prediction(model, model_key, shape, knock_out):
    pixels = create_blob(1, shape)[0]
    _, result = run_probe(*model_key, pixels, Filter(Band(), PER_IMAGE, "keep"), knock_out)
    assert result.mask.any()
    np.testing.assert_array_equal(result.mask, model.segment(pixels, knock_out=knock_out).mask)


def test_each_probe_filters_its_input_image(model_key):
    for seed, cutoff in ((1, 4), (1, 9), (2, 9)):
        pixels, band_filter = create_blob(seed, (40, 50))[0], Filter(Band(cutoff), PER_IMAGE)
        model_input, _ = run_probe(*model_key, pixels, band_filter)
        np.testing.assert_array_equal(model_input.pixels, band_filter.apply(pixels))


def test_cropping_model_is_probed_within_its_crop(model):
    preprocessing = model.card.preprocessing.model_copy(update={"crop_to_field": True})
    card = model.card.model_copy(update={"preprocessing": preprocessing})
    cropping_model = Model(card, model.get_torch_network())
    pixels = np.pad(create_blob(1, (120, 160))[0] + 30, ((0, 0), (160, 0), (0, 0)))
    baseline, _ = BandRemoval("above").run_steps(cropping_model, pixels)
    assert baseline.mask.any()
    assert compute_dice(baseline.mask > 0, cropping_model.segment(pixels).mask > 0) > 0.995

    model_input = ModelInput.from_image(pixels, preprocessing)
    scale = model_input.convert_scale(FrequencyScale.from_shape(pixels.shape, "pixel"))
    assert (scale.height, scale.width) == (120, 160)
    is_visible = model_input.render_whole_image().any(axis=(0, 2))
    assert is_visible.tolist() == [False] * 64 + [True] * 64
