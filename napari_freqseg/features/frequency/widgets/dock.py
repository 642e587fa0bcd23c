"""The Frequency dock, whose contents are built on first paint because plots are slow to import."""

from typing import TYPE_CHECKING, Any

from qtpy.compat import isalive
from qtpy.QtGui import QHideEvent, QPaintEvent
from qtpy.QtWidgets import QDockWidget

from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import Executors
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.panels import Dock

if TYPE_CHECKING:
    from napari_freqseg.features.frequency.widgets.tabs import FrequencyTabs


class FrequencyDock(Dock):
    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        model_controller: ModelController,
        open_controller: OpenController,
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._executors = executors
        self._canvas = canvas
        self._model_controller = model_controller
        self._open_controller = open_controller
        self.tabs: FrequencyTabs | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        # Qt reports a dock behind another tab as visible, but does not paint it.
        super().paintEvent(event)
        if not (self.tabs and self.tabs.is_exposed):
            self._schedule_exposure_check()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._schedule_exposure_check()

    def _schedule_exposure_check(self) -> None:
        self._executors.post_to_gui(self._check_exposure)

    def _check_exposure(self) -> None:
        if not isalive(self):
            return
        is_exposed = self.isVisible() and not self.visibleRegion().isEmpty()
        if is_exposed and self.tabs is None:
            self._create_tabs()
        if self.tabs:
            self.tabs.set_exposed(is_exposed)

    def _create_tabs(self) -> None:
        from napari_freqseg.features.frequency.context import FrequencyContext
        from napari_freqseg.features.frequency.widgets.tabs import FrequencyTabs

        context = FrequencyContext(
            viewer=self._viewer,
            state=self.state,
            executors=self._executors,
            canvas=self._canvas,
            model_controller=self._model_controller,
        )
        self.tabs = FrequencyTabs(context, self._open_controller)
        self.add_widgets(self.tabs)
        if isinstance(dock_widget := self.parentWidget(), QDockWidget):
            dock_widget.visibilityChanged.connect(self._schedule_exposure_check)
