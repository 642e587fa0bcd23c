"""The area of each class in a stack's frames over time."""

import html
from typing import Any

import numpy as np

from freqseg.images import frame_times
from freqseg.study import Case, ImageLocation, MaskClass, compute_frame_areas, list_classes
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.executors import Executors
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_collapsible
from napari_freqseg.widgets.panels import Panel


class AreaPlotPanel(Panel):
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        navigator: NavigationController,
        stacks: StackController,
    ) -> None:
        super().__init__(state)
        self._executors = executors
        self._navigator = navigator
        self._stacks = stacks
        self._times: np.ndarray = np.zeros(0)
        self.plot: Any = None
        self.section = create_collapsible("Area over time")
        self.section.toggled.connect(lambda: self.update_plot())
        self.add_widgets(self.section)
        self.connect_signals(
            self.update_plot, stacks.job_finished, state.mask_changed, state.model_changed
        )

    def update_plot(self) -> None:
        frame = self._stacks.active_frame
        if frame is None or frame.reading != 1 or not self.section.isExpanded():
            return
        path = frame.case.stack_path

        def measure_frames() -> tuple[Any, ...]:
            self._executors.study.wait_until_idle()
            store_path = self._stacks.get_store(frame)
            areas, is_edited = compute_frame_areas(frame.study, path, store_path)
            return list_classes(frame.study), frame_times(path), areas, is_edited

        self._executors.slow.submit(
            measure_frames,
            lambda series: self._draw_curves(frame.case, *series),
            supersede_key=self,
        )

    def _create_plot(self) -> None:
        import pyqtgraph  # Slow to import.

        self.plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        self.plot.setToolTip("Dots are edited or reviewed frames. Click to go to a frame.")
        self.plot.addLegend(offset=(-1, 1), verSpacing=-8)
        self.plot.setFixedHeight(150)
        self.plot.scene().sigMouseClicked.connect(self._on_plot_clicked)
        self.section.addWidget(self.plot)
        self.section.expand(animate=False)

    def _draw_curves(
        self,
        case: Case,
        classes: list[MaskClass],
        times: Any,
        areas: np.ndarray,
        is_edited: np.ndarray,
    ) -> None:
        if self.plot is None:
            self._create_plot()
        areas = areas * np.prod(case.spacing) if case.spacing else areas
        self._times = np.arange(len(areas)) if times is None else times
        self.plot.clear()
        for mask_class, class_areas in zip(classes, areas.T, strict=False):
            # The legend renders names as HTML.
            name, colour = (
                html.escape(mask_class.name) if len(classes) > 1 else None,
                mask_class.colour,
            )
            self.plot.plot(self._times, class_areas, pen=colour, connect="finite", name=name)
            edited_points = self._times[is_edited], class_areas[is_edited]
            self.plot.plot(*edited_points, pen=None, symbolBrush=colour, symbolSize=6)
        self.plot.setLabel("bottom", "frame" if times is None else "seconds")
        self.plot.setLabel("left", "mm²" if case.spacing else "pixels")

    def _on_plot_clicked(self, event: Any) -> None:
        if (frame := self._stacks.active_frame) and len(self._times):
            time = self.plot.getViewBox().mapSceneToView(event.scenePos()).x()
            index = int(np.abs(self._times - time).argmin())
            self._navigator.show_location(ImageLocation(frame.case.stack_path, index))
