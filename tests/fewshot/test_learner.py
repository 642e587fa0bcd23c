import numpy as np
import pytest
from PIL import Image
from support.blob_studies import add_corrected_cases, create_dilated_mask
from support.images import create_blob
from support.onnx_models import write_red_channel_model

import freqseg
from freqseg.fewshot import ScribbleSegmenter
from freqseg.fewshot.views import UNLABELLED, resize_labels
from freqseg.images import IGNORE_LABEL
from freqseg.metrics import compute_dice
from freqseg.models import read_card

IMAGES, MASKS = zip(*(create_blob(seed) for seed in range(4)), strict=True)


def fit_model(images, masks, base_model=None, **options):
    return freqseg.fit_few_shot(images, masks, base_model, dinov2=False, device="cpu", **options)


@pytest.fixture
def saved_model(tmp_path):
    model = fit_model(IMAGES[:2], [mask * 255 for mask in MASKS[:2]], classes=["spot"])
    model.save(tmp_path / "spots")
    return tmp_path / "spots"


def test_saved_model_segments_a_batch(saved_model, run_command, tmp_path):
    model = freqseg.load_model(saved_model, "cpu")
    assert (model.card.classes, model.card.data[-1].images) == (("spot",), 2)
    Image.fromarray(IMAGES[3]).save(tmp_path / "a.png")
    arguments = "segment", tmp_path / "a.png", "--model", saved_model, "--out", tmp_path / "out"
    assert run_command(*arguments)[0] == 0
    assert compute_dice(np.array(Image.open(tmp_path / "out" / "a.png")) > 0, MASKS[3]) > 0.9


@pytest.mark.parametrize("is_adapted", [False, True])
def test_saved_model_starts_a_fine_tune(is_adapted, request, tiny_model, tmp_path, monkeypatch):
    if is_adapted:
        saved_model, parent = tmp_path / "adapted", tiny_model
        fit_model(IMAGES[:2], [create_dilated_mask(0), create_dilated_mask(1)], parent).save(
            saved_model
        )
    else:
        saved_model = parent = request.getfixturevalue("saved_model")
    monkeypatch.setattr("freqseg.finetuning.lightning_module.BATCHES_PER_EPOCH", 1)
    (tmp_path / "short.yaml").write_text("extends: fine-tune\nepochs: 1\nbatch_size: 2\n")
    study = freqseg.open_study(tmp_path / "study", create=True)
    add_corrected_cases(study, train=2, val=1, test=1)
    recipe = str(tmp_path / "short.yaml")
    result = freqseg.fine_tune(study, saved_model, tmp_path / "tuned", "cpu", recipe=recipe)
    assert read_card(tmp_path / "tuned").parent == read_card(parent).identity
    assert result.scores[0].new_dice > 0.5


def test_scribbles_of_two_classes_label_the_whole_image(monkeypatch):
    monkeypatch.setattr("freqseg.fewshot.training.STEP_COUNT", 120)
    pixels, truth = IMAGES[0].copy(), MASKS[0].astype(np.uint16)
    pixels[:14], truth[:14] = (20, 30, 240), 2
    scribbles = np.full_like(truth, IGNORE_LABEL)
    column = int(np.median(np.nonzero(MASKS[0])[1]))
    scribbles[:, column], scribbles[::30] = truth[:, column], truth[::30]
    assert np.mean(fit_model([pixels], [scribbles]).segment(pixels).mask == truth) > 0.93


def test_a_few_strokes_segment_scattered_spots():
    rows, columns = np.indices((256, 256))
    truth = np.hypot(rows % 24 - 12, columns % 24 - 12) < 5
    noise = np.random.default_rng(0).normal(0, 15, truth.shape)
    pixels = np.clip(180 - 90 * truth + noise, 0, 255).astype(np.uint8)
    scribbles = np.full(truth.shape, IGNORE_LABEL, np.uint16)
    scribbles[36, :100] = truth[36, :100]
    mask = ScribbleSegmenter(dinov2=False, device="cpu").segment_image(pixels, scribbles)
    assert compute_dice(mask > 0, truth) > 0.85


def test_thin_scribbles_on_a_large_image_are_not_lost():
    truth = create_blob(0, (1100, 1500))[1]
    scribbles = np.full(truth.shape, IGNORE_LABEL, np.uint16)
    row = int(np.median(np.nonzero(truth)[0]))
    scribbles[row] = truth[row]
    assert set(np.unique(resize_labels(scribbles, 128))) == {UNLABELLED, 0, 1}


@pytest.mark.parametrize("base_kind", ["bundled format", "onnx"])
def test_adaptation_corrects_the_base_model_and_is_saved_with_it(base_kind, tiny_model, tmp_path):
    base_model = freqseg.load_model(tiny_model, "cpu")
    if base_kind == "onnx":
        path = write_red_channel_model(tmp_path / "red.onnx")
        options = {"normalization": "imagenet", "activation": "sigmoid", "classes": ["spot"]}
        base_model = freqseg.import_model(path, **options)
    masks = [create_dilated_mask(seed) for seed in range(5)]
    model = fit_model(IMAGES, masks[:4], base_model)
    assert model.card.parent == base_model.card.identity
    assert set(model.card.training_hashes) > set(base_model.card.training_hashes)
    model.save(tmp_path / "adapted")
    base_dice, dice = (
        compute_dice(item.segment(create_blob(4)[0]).mask > 0, masks[4] > 0)
        for item in (base_model, freqseg.load_model(tmp_path / "adapted", "cpu"))
    )
    assert dice > base_dice + 0.05


def test_base_model_is_kept_if_the_adaptation_is_no_better(tiny_model):
    base_model = freqseg.load_model(tiny_model, "cpu")
    masks = [result.mask for result in base_model.segment(list(IMAGES[:2]))]
    assert fit_model(IMAGES[:2], masks, base_model) is base_model


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([], "one mask for each"),
        ([MASKS[0][1:]], "differs from image shape"),
        ([MASKS[0] * 0], "both background and an object"),
        ([MASKS[0] * 0.5], "must be integers"),
    ],
)
def test_invalid_masks_are_rejected(masks, message):
    with pytest.raises(freqseg.FreqsegError, match=message):
        fit_model(IMAGES[:1], masks)
