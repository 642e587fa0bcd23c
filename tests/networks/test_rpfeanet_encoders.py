"""The real frozen encoders. Hiera (156 MB) is downloaded; CLIP's tests run where it is cached."""

import socketserver
import threading

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file
from support.images import create_blob

from freqseg.errors import FreqsegError
from freqseg.inference import Model, load_model
from freqseg.models import Card, Preprocessing, read_weights, save_model
from freqseg.networks.network import convert_to_network_input
from freqseg.networks.registry import build_network, create_network_config
from freqseg.networks.rpfeanet.encoders import AdaptedHiera, PromptedCLIP
from freqseg.networks.rpfeanet.pretrained_weights import (
    CLIP_WEIGHTS,
    ENCODER_DIRECTORY_VARIABLE,
    HIERA_WEIGHTS,
)

HIERA, CLIP = HIERA_WEIGHTS["tiny"], CLIP_WEIGHTS["vit-b-16"]
PAPER = create_network_config("rpfeanet", "paper")


def create_image(shape):
    return convert_to_network_input(torch.from_numpy(create_blob(0, shape)[0]).unsqueeze(0))


@pytest.fixture(scope="module")
def hiera_file():
    try:
        return HIERA.fetch_file()
    except FreqsegError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def clip_file():
    return CLIP.find_local_path() or pytest.skip("CLIP has not been downloaded")


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.delenv(ENCODER_DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def local_weights_path(offline, monkeypatch, tmp_path):
    """Where Hiera belongs in the user's folder of encoders."""
    monkeypatch.setenv(ENCODER_DIRECTORY_VARIABLE, str(tmp_path / "encodeurs gelés"))
    path = tmp_path / "encodeurs gelés" / HIERA.repository / HIERA.file
    path.parent.mkdir(parents=True)
    return path


@torch.no_grad()
def test_hiera_gives_the_publishers_features(hiera_file):
    transformers = pytest.importorskip("transformers")
    reference = transformers.Sam2Model.from_pretrained(HIERA.repository).vision_encoder.backbone
    images = create_image((256, 192))
    processor = transformers.Sam2ImageProcessor()
    pixels = processor(images, do_resize=False, do_rescale=False, return_tensors="pt").pixel_values
    expected = reference.eval()(pixels).intermediate_hidden_states
    for actual, stage in zip(AdaptedHiera(PAPER)(images), expected, strict=True):
        assert (actual.permute(0, 2, 3, 1) - stage).abs().max() < 1e-4 * stage.abs().max()
    assert round(hiera_file.stat().st_size / 1e6) == HIERA.megabytes


@torch.no_grad()
def test_clip_without_prompts_gives_timms_features(clip_file):
    overlay = {"file": str(clip_file)}
    reference = timm.create_model(
        f"{CLIP.architecture}.openai", True, pretrained_cfg_overlay=overlay
    )
    statistics = timm.data.resolve_model_data_config(reference)
    mean, deviation = (torch.tensor(statistics[key]).view(3, 1, 1) for key in ("mean", "std"))
    images = create_image((224, 224))
    expected = reference.eval().forward_features((images - mean) / deviation)[:, 1:]
    actual = PromptedCLIP(PAPER)
    actual.prompts.data = actual.prompts[:, :, :0]
    torch.testing.assert_close(actual(images).flatten(2).mT, expected, atol=1e-3, rtol=1e-3)
    assert round(clip_file.stat().st_size / 1e6) == CLIP.megabytes


def test_the_paper_preset_trains_as_many_parameters_as_the_papers(hiera_file, clip_file):
    network = build_network(PAPER, 1, 256)
    trained = {name: item for name, item in network.named_parameters() if item.requires_grad}
    assert sum(item.numel() for item in trained.values()) == pytest.approx(29.31e6, rel=0.1)
    statistics = dict(network.named_buffers())
    assert network.stored_state().keys() - statistics.keys() == trained.keys()


def test_saved_model_holds_neither_the_encoder_nor_its_path(
    hiera_file, local_weights_path, tmp_path
):
    local_weights_path.write_bytes(hiera_file.read_bytes())
    config = create_network_config("rpfeanet", "tiny", hiera="tiny", pptb=False)
    network = build_network(config, 1, 64)
    card = Card(
        name="own",
        network="rpfeanet",
        config=config.model_dump(mode="json"),
        preprocessing=Preprocessing(size=64),
        classes=["nodule"],
    )
    card = save_model(tmp_path / "model", card, network)
    assert not any(".trunk." in name for name in read_weights(tmp_path / "model", card))
    assert "encodeurs" not in card.model_dump_json()
    pixels = create_blob(0)[0]
    loaded = load_model(tmp_path / "model", "cpu").segment(pixels).probability
    assert loaded == pytest.approx(Model(card, network).segment(pixels).probability, abs=0.01)
    local_weights_path.unlink()


def test_local_encoder_is_not_listed_as_missing(local_weights_path):
    assert PAPER.find_missing_downloads() == PAPER.downloads()
    local_weights_path.touch()
    assert PAPER.find_missing_downloads() == {CLIP.repository: CLIP.megabytes}


def get_error_message():
    with pytest.raises(FreqsegError) as caught:
        AdaptedHiera(PAPER)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_offline_error_names_the_file_and_the_remedy(offline):
    message = get_error_message()
    assert message.startswith(f"{HIERA.repository}: model.safetensors (156 MB) could not be")
    assert ENCODER_DIRECTORY_VARIABLE in message


def test_dropped_connection_is_not_retried(offline, monkeypatch):
    calls = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *call: calls.append(call)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = f"http://127.0.0.1:{server.server_address[1]}/{{repo_id}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        message = get_error_message()
        server.shutdown()
    assert "could not be downloaded" in message
    assert len(calls) == 1, message


def test_a_missing_damaged_or_foreign_file_is_named(local_weights_path):
    assert get_error_message().startswith(f"{local_weights_path}: no such file")
    local_weights_path.write_bytes(b"half a download")
    assert get_error_message().startswith(f"{local_weights_path}: not the weights of")
    save_file({"other": torch.zeros(1)}, local_weights_path)
    assert get_error_message().startswith(f"{local_weights_path}: not the weights of")
