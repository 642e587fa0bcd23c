import pytest

import freqseg
from freqseg.evaluation import measure
from freqseg.training.synthetic.phantom import (
    PHANTOM_CIRCUMFERENCE_MM,
    render_phantom,
    write_phantom,
)


def test_phantom_has_its_stated_circumference(tmp_path):
    write_phantom(tmp_path / "phantom.dcm")
    image = freqseg.read_image(tmp_path / "phantom.dcm")
    [measurement_of_mask] = measure(render_phantom()[1].astype("uint16"), image.spacing)
    assert measurement_of_mask.circumference == pytest.approx(PHANTOM_CIRCUMFERENCE_MM, abs=0.2)
    mask = freqseg.load_model("fbnet-fetal-head", "cpu").segment(image.pixels).mask
    [measurement] = measure(mask, image.spacing)
    assert measurement.circumference == pytest.approx(PHANTOM_CIRCUMFERENCE_MM, abs=4)
