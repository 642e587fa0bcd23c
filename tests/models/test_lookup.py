import json
import subprocess
import sys

import numpy as np
import pytest

import freqseg
from freqseg.filesystem import RESOURCES
from freqseg.metrics import compute_dice
from freqseg.models.lookup import find_model
from freqseg.training import read_labelled_dataset


def test_models_are_listed_with_their_cards(run_command):
    exit_code, listing, _ = run_command("models", "--json")
    cards = {card["name"]: card for card in json.loads(listing)}
    assert exit_code == 0
    assert cards["fbnet-polyp"]["network"] == cards["fbnet-gland"]["network"] == "fbnet"
    assert cards.keys() == {path.name for path in (RESOURCES / "models").iterdir()}
    assert all(card["scores"] and card["limits"] for card in cards.values())
    assert cards.pop("funet-occlusion")["scores"][0]["data"] == "unseen trajectories"
    assert all(
        source["credit"] and source["terms"] for card in cards.values() for source in card["data"]
    )


def test_the_bundled_weights_fit_in_95_megabytes():
    assert sum(path.stat().st_size for path in RESOURCES.rglob("*.safetensors")) <= 95_000_000


def test_help_and_plugin_discovery_import_no_torch():
    script = (
        "import contextlib, sys, npe2; from napari_freqseg.app.command import main;"
        "manifest = npe2.PluginManifest.from_distribution('napari-freqseg');"
        "manifest.validate_imports(); sys.argv = ['freqseg', '--help']\n"
        "with contextlib.suppress(SystemExit): main()\n"
        "print('torch' in sys.modules)"
    )
    stdout = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"open" in stdout
    assert stdout.split()[-1] == b"False"


def test_only_a_hub_id_reaches_the_hub(monkeypatch, tmp_path):
    requested_ids = []
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download",
        lambda name, **_: requested_ids.append(name) or tmp_path,
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for mistyped_name in ("fbnet-polip", "runs/gone"):
        with pytest.raises(freqseg.FreqsegError, match="fbnet-polyp"):
            find_model(mistyped_name)
    assert find_model("owner/model") == tmp_path
    assert requested_ids == ["owner/model"]


def test_polyp_model_reproduces_its_card_score(public_data):
    model = freqseg.load_model("fbnet-polyp", "cpu")
    examples = read_labelled_dataset(public_data / "kvasir-seg").examples
    pairs = (example.load() for example in examples if example.split == "test")
    measured_dice = np.mean(
        [compute_dice(model.segment(pixels).mask > 0, truth > 0) for pixels, truth in pairs]
    )
    assert measured_dice >= 0.87
    assert measured_dice == pytest.approx(model.card.scores[0].dice, abs=0.002)


def test_ultrasound_is_out_of_distribution_for_the_polyp_model(public_data):
    appearance = next(
        card for card in freqseg.list_models() if card.name == "fbnet-polyp"
    ).appearance
    for name, is_out_of_distribution in (("hc18", True), ("ddti", True), ("kvasir-seg", False)):
        for path in sorted((public_data / name / "images").iterdir())[::100]:
            assert (
                appearance.compute_ood_score(freqseg.read_image(path).pixels) > 1
            ) == is_out_of_distribution
