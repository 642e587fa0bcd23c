"""The Segment dock: select an image and a model, run it, and toggle overlays."""

from typing import Any

from napari_freqseg.controllers.image_view import ImageViewController
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.playback import PlaybackController
from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.controllers.propagation import PropagationController
from napari_freqseg.controllers.segmentation_job import SegmentationJob
from napari_freqseg.controllers.slides import SlideController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.executors import Executors
from napari_freqseg.features.segment.widgets.job_progress import JobProgressPanel
from napari_freqseg.features.segment.widgets.overlay_panel import OverlayPanel
from napari_freqseg.features.segment.widgets.settings_form import create_settings_form
from napari_freqseg.features.segment.widgets.slide_panel import SlidePanel
from napari_freqseg.features.segment.widgets.stack_panel import StackPanel
from napari_freqseg.features.segment.widgets.threshold_panel import ThresholdPanel
from napari_freqseg.features.segment.widgets.view_panel import ViewPanel
from napari_freqseg.layers.user_images import is_user_image
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.model_selector import ModelSelector
from napari_freqseg.widgets.ood_warning import OutOfDistributionWarning
from napari_freqseg.widgets.open_buttons import OpenButtons
from napari_freqseg.widgets.panels import Dock

DISCLAIMER = "A research tool, not a medical device."


class SegmentDock(Dock):
    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        executors: Executors,
        navigator: NavigationController,
        open_controller: OpenController,
        model_controller: ModelController,
        predictor: PredictionController,
        job: SegmentationJob,
        stacks: StackController,
        propagation: PropagationController,
        playback: PlaybackController,
        slides: SlideController,
        image_view: ImageViewController,
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._open_controller = open_controller
        self._model_controller = model_controller
        self._predictor = predictor
        self._slides = slides
        self._listed_layers: list[Any] = []
        self.open_buttons = OpenButtons(state, open_controller)
        self.image_box = create_combo_box(
            "The image to segment: the open case or any image layer.", self._select_image
        )
        self.model_selector = ModelSelector(state, model_controller)
        self.segment_button = create_button(
            "Segment",
            "Run the model on this image.",
            lambda: self.run_with_error_handling(self._segment_image, source=job),
            is_primary=True,
        )
        self.stop_button = create_button("Stop", "Stop this run.", predictor.cancel_prediction)
        # Text, since an animated bar would repaint the window and take CPU time from the model.
        self._busy_row = create_row("Segmenting…", self.stop_button)
        self._confirmation_label = create_label(is_warning=True)
        self.keep_button = create_button(
            "Keep mine",
            "Leave the mask as it is.",
            lambda: predictor.resolve_replace_confirmation(False),
        )
        self.replace_button = create_button(
            "Use the model's",
            "Your mask stays in the history, and one undo away.",
            lambda: predictor.resolve_replace_confirmation(True),
        )
        self._confirmation_row = create_row(self.keep_button, self.replace_button)
        self.threshold_panel = ThresholdPanel(state, predictor)
        self.stack_panel = StackPanel(state, executors, navigator, stacks, propagation, playback)
        self.slide_panel = SlidePanel(state, navigator, slides)
        self.overlay_panel = OverlayPanel(state)
        self.view_panel = ViewPanel(state, executors.view, image_view)
        self._device_label = create_label()
        self._gpu_advice_label = create_label(is_warning=True)
        self._settings_form = create_settings_form(state.settings)
        self.add_widgets(
            self.open_buttons,
            create_row("Image", self.image_box),
            self.model_selector,
            self.slide_panel,
            self.segment_button,
            self.stack_panel,
            JobProgressPanel(state, job),
            self._confirmation_label,
            self._confirmation_row,
            OutOfDistributionWarning(state),
            self.threshold_panel,
            self.overlay_panel,
            self.view_panel,
            create_collapsible("Advanced", self._settings_form.native),
            self._gpu_advice_label,
        )
        self.column_layout.addStretch()
        self.add_widgets(self._busy_row, self._device_label, create_label(DISCLAIMER))
        self.connect_signals(
            self._update_image_box,
            state.active_case_changed,
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
            slides.changed,
        )
        self.connect_signals(
            self._update_activity, predictor.activity_changed, model_controller.device_changed
        )
        self._update_image_box()
        self._update_activity()

    def _segment_image(self) -> None:
        layer_index = self.image_box.currentData()
        if layer_index is not None:
            # Read the layer again, since a script or another plugin may have changed its pixels.
            layer = self._listed_layers[layer_index]
            self._open_controller.track_layer(layer, self._predictor.segment_active_case)
        elif self._slides.path:
            self._slides.segment_extent()
        else:
            self._predictor.segment_active_case()

    def _select_image(self, layer_index: int | None) -> None:
        if layer_index is not None:
            layer = self._listed_layers[layer_index]
            self.run_with_error_handling(lambda: self._open_controller.track_layer(layer))

    def _update_image_box(self) -> None:
        active_case = self.state.active_case
        self._listed_layers = [layer for layer in self._viewer.layers if is_user_image(layer)]
        self.image_box.clear()
        if active_case and active_case.layer is None:
            self.image_box.addItem(active_case.case.name)
        elif slide_path := self._slides.path:
            self.image_box.addItem(slide_path.name)
        for index, layer in enumerate(self._listed_layers):
            self.image_box.addItem(layer.name, index)
            if layer is self._open_controller.tracked_layer:
                self.image_box.setCurrentIndex(self.image_box.count() - 1)
        self.segment_button.setEnabled(self.image_box.count() > 0)
        if not self.image_box.count():
            self.image_box.addItem("Open a folder, or drop an image on the window")

    def _update_activity(self) -> None:
        self._busy_row.setVisible(self._predictor.is_running)
        needs_confirmation = self._predictor.needs_replace_confirmation
        question = "This mask has been edited or reviewed. Replace it?"
        set_label_text(self._confirmation_label, question if needs_confirmation else "")
        self._confirmation_row.setVisible(needs_confirmation)
        title = self._model_controller.device_title
        loading_text = "Loading the model…" if self.state.model else ""
        self._device_label.setText(f"Runs on: {title}" if title else loading_text)
        set_label_text(self._gpu_advice_label, self._model_controller.gpu_advice)
