import pytest

from freqseg.inference import MAX_IN_DISTRIBUTION_SCORE
from freqseg.training import write_phantom
from napari_freqseg.contributions.docks import open_docks
from napari_freqseg.samples import PHANTOM, SAMPLES


@pytest.fixture
def default_app(new_window):
    """A window in which the user has selected no model."""
    return new_window(select_tiny_model=False)


def test_each_sample_is_segmented_by_its_own_model(default_app):
    open_docks(default_app.viewer, [])
    default_app.wait_until_idle()
    assert default_app.active_case.prediction.ood_score <= MAX_IN_DISTRIBUTION_SCORE
    for sample in SAMPLES:
        assert default_app.active_case.case.location.path == sample.path
        assert default_app.active_case.model_identity.startswith(f"{sample.model_name}@")
        assert default_app.active_case.labels.any()
        default_app.press_key("K")


def test_a_sample_from_the_menu_keeps_its_calibration(default_app):
    dock = default_app.open_dock("Segment")
    default_app.viewer.open_sample("napari-freqseg", "head-phantom")
    default_app.wait_until_idle()
    default_app.click_widget(dock.segment_button)
    default_app.wait_until_idle()
    assert default_app.active_case.model_identity.startswith(f"{PHANTOM.model_name}@")
    assert default_app.get_case().spacing == (0.2, 0.2)


def test_a_model_that_fits_better_is_suggested_and_its_terms_are_shown(app, tmp_path):
    model_selector = app.open_dock("Segment").model_selector
    model_selector.select_model("fbnet-gland")
    assert "no commercial use" in model_selector.terms_label.text()
    write_phantom(tmp_path / "scan.dcm")
    app.open_paths(tmp_path / "scan.dcm")
    assert app.active_case.model_identity.startswith("fbnet-gland@")
    app.wait_until(lambda: "Fetal head" in model_selector.suggestion_label.text())
    app.click_widget(model_selector.accept_button)
    app.wait_until_idle()
    assert app.active_case.model_identity.startswith("fbnet-fetal-head@")
    assert not model_selector.suggestion_row.isVisible()
