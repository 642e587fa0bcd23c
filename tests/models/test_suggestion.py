import pytest
from support.images import create_blob

import freqseg
from freqseg.models import suggest_model

MODEL_BY_DATASET = {
    "kvasir-seg": "fbnet-polyp",
    "cvc-clinicdb": "fbnet-polyp",
    "glas": "fbnet-gland",
    "isic2017": "fbnet-skin",
    "hc18": "fbnet-fetal-head",
    "ddti": "fbnet-thyroid",
    "camus": "fbnet-cardiac",
}


@pytest.fixture(scope="module")
def cards():
    return {card.name: card for card in freqseg.list_models()}


@pytest.mark.parametrize(("dataset_name", "model_name"), MODEL_BY_DATASET.items())
def test_each_modality_is_suggested_its_model(public_data, cards, dataset_name, model_name):
    candidates, expected = list(cards.values()), cards[model_name]
    paths = sorted((public_data / dataset_name / "images").iterdir())
    images = [freqseg.read_image(path).pixels for path in paths[:: len(paths) // 10]]
    for selected_card in (None, cards["funet-occlusion"]):
        suggestions = [suggest_model(candidates, pixels, selected_card) for pixels in images]
        assert suggestions.count(expected) >= 0.8 * len(images)
    assert not any(suggest_model(candidates, pixels, expected) for pixels in images)


def test_offline_model_is_preferred_to_a_better_one_that_needs_a_download(cards):
    online = cards["rpfeanet-thyroid"].model_copy(update={"validation_dice": 1})
    assert (
        suggest_model([online, cards["fbnet-thyroid"]], create_blob(0)[0]).name == "fbnet-thyroid"
    )
