import pytest

import freqseg
from freqseg.training.recipe import list_bundled_recipes


@pytest.mark.parametrize("name", list_bundled_recipes())
def test_bundled_recipes_are_valid(name):
    assert freqseg.load_recipe(name).create_network_config()


def test_extending_recipe_overrides_only_its_own_fields(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: UNet-Compact\nepochs: 3\naugmentation: {rotation: 5}\n")
    recipe, base = freqseg.load_recipe(path), freqseg.load_recipe("fbnet-compact")
    augmentation = base.augmentation.model_copy(update={"rotation": 5})
    changes = {"network": "unet", "epochs": 3, "augmentation": augmentation}
    assert recipe == base.model_copy(update=changes)


def test_extending_an_unknown_recipe_names_the_known_ones(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: mine.yaml\n")
    with pytest.raises(freqseg.FreqsegError, match=r"extends mine\.yaml.*fbnet-compact"):
        freqseg.load_recipe(path)


@pytest.mark.parametrize("section", ["preprocessing", "outputs", "card", "sampling"])
def test_unknown_key_in_a_section_is_rejected(tmp_path, section):
    path = tmp_path / "recipe.yaml"
    path.write_text(f"extends: fbnet-compact\n{section}: {{misspelt: 1}}\n")
    with pytest.raises(freqseg.FreqsegError, match=rf"{section}\.misspelt"):
        freqseg.load_recipe(path)
