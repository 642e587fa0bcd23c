import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.dicom import write_dicom
from support.images import create_blob, write_blobs

import freqseg
from freqseg.inference import Map
from freqseg.inspection import ACTIVATIONS_MAP
from freqseg.models import Crop
from freqseg.reports import create_map_panel, load_figure_cases
from freqseg.spectra import PER_IMAGE
from freqseg.study import RedactionRegion


def test_grid_has_the_printed_width_and_labels_and_no_file_name(tmp_path, tiny_model, run_command):
    data = write_blobs(tmp_path / "data", 3)
    (data / "masks" / "case1.png").unlink()
    (data / "sizes.csv").write_text("file,spacing\ncase2.png,0.1\n")
    panels = [
        part
        for name in ("truth", "prediction", "errors", "variance_attention:2", "grad_cam:head")
        for part in ("--panel", name)
    ]
    arguments = [data, "--model", tiny_model, "--case", "case2", "--case", "case1", *panels]
    assert (
        run_command("figure", *arguments, "--width", "single", "--out", tmp_path / "fig.1")[0] == 0
    )
    with Image.open(tmp_path / "fig.1.png") as image:
        assert image.width == pytest.approx(89 / 25.4 * 300, abs=1)
    assert (tmp_path / "fig.1.pdf").read_bytes().startswith(b"%PDF")
    text = " ".join(
        " ".join(ElementTree.parse(tmp_path / "fig.1.svg").getroot().itertext()).split()
    )
    for expected in (
        "Ground truth",
        "Dice 0.",
        "no ground truth",
        "2 mm",
        "20 px",
        "stage 2",
        "of head",
        "relevance",
        "False positive",
    ):
        assert expected in text
    assert "case2" not in text


def test_map_is_drawn_only_on_the_crop_that_the_network_received():
    crop, values = Crop(2, 4, 8, 16, (10, 20)), np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    panel = create_map_panel(Map(ACTIVATIONS_MAP, {1: values}, (10, 20), crop), 1, None, PER_IMAGE)
    assert panel.extent == (3.5, 1.5, 12, 6)
    np.testing.assert_array_equal(panel.values, values[0])


def test_redacted_pixels_are_in_no_embedded_image(tmp_path):
    pixels = np.full((100, 100, 3), (90, 160, 160), np.uint8)
    pixels[40:60, 40:60] = (255, 0, 0)
    Image.fromarray(pixels).save(image_path := tmp_path / "scan.png")
    _, svg_path, png_path = freqseg.export_figure(
        image_path, tmp_path / "figure", panels=["image"], width=30, blank=["38,38,62,62"]
    )
    [encoded_image] = re.findall(r"base64,([^\"]+)", svg_path.read_text(encoding="utf-8"))
    for file in (io.BytesIO(base64.b64decode(encoded_image)), png_path):
        with Image.open(file) as image:
            red, green, _ = np.asarray(image.convert("RGB")).T
        assert (red <= green).all()


def test_border_text_and_redaction_regions_are_hidden(tmp_path):
    pixels = np.zeros((200, 240, 3), np.uint8)
    pixels[40:, 30:210] = create_blob(0, (160, 180))[0] | 64
    pixels[6:12, 10:80:4] = 255  # Text in the border.
    Image.fromarray(pixels).save(tmp_path / "scan.png")
    [case] = load_figure_cases(tmp_path, [], [RedactionRegion(0, 90, 100, 100)])
    assert not case.visible[:30].any()
    assert not case.visible[180:].any()
    assert case.visible[50:170, 40:200].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blank": []}, "declares burnt-in text"),
        ({"blank": ["0,0,100,100"]}, "cover the whole image"),
        ({"panels": ["attention"]}, "no such panel; choose from image"),
        ({"panels": ["image:2"]}, "only a map takes a stage"),
        ({"panels": ["prediction"]}, "need the model"),
        ({"width": "wide"}, "single, double or millimetres"),
        ({"width": 10}, "do not fit"),
        ({"cases": ["other"]}, "matches 0 images"),
    ],
)
def test_invalid_request_writes_nothing(tmp_path, options, message):
    write_dicom(tmp_path / "scan.dcm", 0, BurnedInAnnotation="YES")
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.export_figure(tmp_path, tmp_path / "figure", **{"blank": ["0,0,100,10"]} | options)
    assert not list(tmp_path.glob("figure*"))
