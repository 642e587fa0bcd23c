"""The bundled weights on inputs that clinical devices produce."""

import cv2
import numpy as np
import pytest

import freqseg
from freqseg.metrics import compute_dice

SHAPE = (330, 500)
SKULL = ((255, 160), (245, 195), -20)
HEAD_MASK = cv2.ellipse(np.zeros(SHAPE, np.uint8), SKULL, 1, cv2.FILLED)


def render_head():
    speckle = np.random.default_rng(1).rayleigh(32, SHAPE)
    echo = cv2.GaussianBlur(cv2.ellipse(np.zeros(SHAPE), SKULL, 160, 7), (0, 0), 2)
    grey = (cv2.GaussianBlur(speckle, (0, 0), 1.3) + echo).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def add_side_bars(image, mask):
    return [
        cv2.copyMakeBorder(array, 0, 0, 740, 740, cv2.BORDER_CONSTANT) for array in (image, mask)
    ]


def add_doppler(image, mask):
    flow = cv2.GaussianBlur(np.random.default_rng(2).normal(size=SHAPE), (0, 0), 6)
    flow *= cv2.dilate(mask, np.ones((29, 29))) / flow.std()
    image[flow > 1.3], image[flow < -1.3] = (235, 50, 15), (15, 70, 235)
    return image, mask


def add_calipers_and_text(image, mask):
    for point in ((140, 200), (370, 120)):
        cv2.drawMarker(image, point, (255, 255, 0), markerSize=18)
    cv2.putText(image, "HC 17.52cm GA 20w0d", (30, 170), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3)
    return image, mask


@pytest.mark.parametrize("perturb", [add_side_bars, add_doppler, add_calipers_and_text])
def test_fetal_head_mask_withstands_bars_and_overlays(perturb):
    image, expected = perturb(render_head(), HEAD_MASK)
    mask = freqseg.load_model("fbnet-fetal-head", "cpu").segment(image).mask
    assert compute_dice(mask > 0, expected > 0) > 0.9


def test_uniform_frame_has_no_polyp():
    model = freqseg.load_model("fbnet-polyp", "cpu")
    assert not model.segment(np.full((200, 200, 3), 128, np.uint8)).mask.any()


def test_unevenly_lit_glass_has_no_gland():
    shading = np.linspace(215, 245, 400)[:, None, None] + np.array([2, 0, 4])
    glass = shading + np.random.default_rng(0).normal(0, 1.5, (400, 500, 3))
    assert not freqseg.load_model("fbnet-gland", "cpu").segment(glass.astype(np.uint8)).mask.any()


def test_glands_extend_only_a_few_pixels_into_adjacent_glass(public_data):
    model, marked_fractions = freqseg.load_model("fbnet-gland", "cpu"), []
    for path in sorted((public_data / "glas" / "images").iterdir())[::20]:
        pixels = freqseg.read_image(path).pixels.copy()
        glass = np.s_[:, pixels.shape[1] // 2 :]
        pixels[glass] = np.random.default_rng(0).normal(236, 2, pixels[glass].shape)
        marked_fractions.append(model.segment(pixels).mask[glass].mean())
    assert np.mean(marked_fractions) < 0.015
