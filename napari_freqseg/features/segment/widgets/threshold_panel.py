"""The slider for the probability threshold."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider
from superqt.utils import signals_blocked

from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_row, disable_wheel
from napari_freqseg.widgets.panels import Panel


class ThresholdPanel(Panel):
    def __init__(self, state: AppState, predictor: PredictionController) -> None:
        super().__init__(state)
        self._predictor = predictor
        self.slider = disable_wheel(
            QSlider(Qt.Orientation.Horizontal, minimum=1, maximum=99, pageStep=5)
        )
        self.slider.setToolTip("Pixels with a higher probability are in the mask.")
        self.slider.valueChanged.connect(self._on_slider_changed)
        self.slider.sliderReleased.connect(self._on_slider_changed)
        self._value_label = QLabel()
        self.add_widgets(create_row("Threshold", self.slider, self._value_label))
        self.connect_signals(self._update_slider, state.active_case_changed, state.mask_changed)
        self._update_slider()

    def _update_slider(self) -> None:
        if self.slider.isSliderDown():
            return
        with signals_blocked(self.slider):
            self.slider.setValue(round(self.state.threshold * 100))
        self._value_label.setText(f"{self.state.threshold:.2f}")

    def _on_slider_changed(self) -> None:
        threshold = self.slider.value() / 100
        self._value_label.setText(f"{threshold:.2f}")
        self._predictor.set_threshold(threshold, is_final=not self.slider.isSliderDown())
