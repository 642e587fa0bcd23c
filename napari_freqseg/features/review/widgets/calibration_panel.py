"""Setting the pixel spacing from a line of known length, or from a table."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from freqseg.study import Case, apply_spacing_table, get_case, set_pixel_spacings
from napari_freqseg.compat import focus_canvas
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.managed import LayerRole, ManagedLayer
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import DecimalSpinBox, create_button, create_row
from napari_freqseg.widgets.panels import Panel

_MIN_LINE_LENGTH_PX = 2


class CalibrationPanel(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        open_controller: OpenController,
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._canvas = canvas
        self._autosave = autosave
        self._open_controller = open_controller
        self._ruler = ManagedLayer(viewer, LayerRole.RULER, _create_ruler_layer)
        self.draw_button = create_button(
            "Draw line", "Drag along something of known length.", self._start_line
        )
        self.length_box = DecimalSpinBox(minimum=0.001, maximum=10_000, decimals=3, suffix=" mm")
        self.length_box.setValue(10)
        self.apply_button = create_button(
            "Apply", "Calibrate this case, and no other, by the line.", self._apply_line
        )
        self.table_button = create_button(
            "From a table…", "A table of file names and pixel sizes in mm.", self._apply_table
        )
        self.add_widgets(
            create_row(self.draw_button, self.length_box, self.apply_button), self.table_button
        )
        self.connect_signals(self._ruler.remove_layer, state.active_case_changed)

    def _start_line(self) -> None:
        if self.state.active_case:
            self._ruler.set_data([], self._canvas.pixel_to_world).mode = "add_line"
            self._viewer.layers.selection.active = self._ruler.layer
            self.state.show_message("Drag a line on the image, type its length, and press Apply.")

    def _apply_line(self) -> None:
        active_case, layer = self.state.active_case, self._ruler.layer
        points = layer.data[-1] if layer is not None and layer.data else np.zeros((2, 2))
        offset = points[-1] - points[0]
        if active_case is None or np.linalg.norm(offset) < _MIN_LINE_LENGTH_PX:
            self.state.show_error("Draw a line of known length first.")
            return
        length_mm, aspect_ratio = self.length_box.value(), active_case.pixel_aspect_ratio
        column_mm = length_mm / float(np.linalg.norm(offset * (aspect_ratio, 1)))
        spacing = (column_mm * aspect_ratio, column_mm)
        study, case_id = active_case.study, active_case.case.id

        def store_spacing() -> Case:
            set_pixel_spacings(study, {case_id: spacing}, f"a line of {length_mm:g} mm")
            return get_case(study, case_id)

        self._autosave.enqueue_write(study, store_spacing)
        self._ruler.remove_layer()
        if mask_layer := self._canvas.mask.layer:
            self._viewer.layers.selection.active = mask_layer
        focus_canvas(self._viewer)
        self.state.show_message(f"One pixel of this case is {column_mm:.4g} mm wide.")

    def _apply_table(self) -> None:
        if path := self.prompt_open_path("Choose a table of pixel sizes"):
            self._open_controller.run_study_operation(
                lambda study: apply_spacing_table(study, path), "Reading…"
            )


def _create_ruler_layer(lines: Any) -> Shapes:
    return Shapes(lines, ndim=2, name="Calibration line", edge_color="#56b4e9", edge_width=2)
