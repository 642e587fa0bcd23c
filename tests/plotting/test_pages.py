import base64
import io

import numpy as np
from PIL import Image

from freqseg.images import get_label_colour
from freqseg.plotting import (
    FALSE_NEGATIVE_COLOUR,
    FALSE_POSITIVE_COLOUR,
    TRUE_POSITIVE_COLOUR,
    create_figure,
    encode_figure_url,
    encode_image_url,
    escape_mathtext,
    render_error_overlay,
    render_outline_overlay,
    write_html_page,
)


def decode_image_url(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(";base64,")[2])))


def test_text_is_escaped(tmp_path):
    write_html_page(tmp_path / "page.html", "freqseg.plotting", "base.html", title="<b>é</b>")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h1>&lt;b&gt;é&lt;/b&gt;</h1>" in page
    assert "<b>" not in page


def test_figure_accepts_any_text():
    figure = create_figure(2, 1)
    figure.suptitle(escape_mathtext(r"$\nonsense{$ 第一"))
    assert decode_image_url(encode_figure_url(figure)).size == (300, 150)


def test_outlines_have_label_colours_and_leave_the_interior_unchanged():
    labels = np.zeros((200, 400), np.uint16)
    labels[40:160, 40:200], labels[40:160, 200:360] = 1, 300
    image = render_outline_overlay(np.full((200, 400), 90, np.uint8), labels, max_size=200)
    assert decode_image_url(encode_image_url(image)).size == (200, 100)
    assert tuple(image[50, 99]) == get_label_colour(1)
    assert tuple(image[50, 100]) == get_label_colour(300)
    assert tuple(image[50, 60]) == tuple(image[5, 5]) == (90, 90, 90)


def test_error_overlay_tints_a_copy():
    pixels = np.zeros((1, 5, 3), np.uint8)
    predicted, truth = np.array([[1, 1, 0, 2, 0]]), np.array([[1, 0, 1, 1, 0]])
    image = render_error_overlay(pixels, predicted, truth)[0].astype(float)
    tints = [
        TRUE_POSITIVE_COLOUR,
        FALSE_POSITIVE_COLOUR,
        FALSE_NEGATIVE_COLOUR,
        FALSE_POSITIVE_COLOUR,
    ]
    for actual, tint in zip(image, tints, strict=False):
        assert np.allclose(actual / actual.max(), np.array(tint) / max(tint), atol=0.02)
    assert not image[4].any()
    assert not pixels.any()
