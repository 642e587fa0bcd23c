"""The controls for a whole slide. Hidden while none is open."""

from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.slides import SlideController, SlideExtent
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_combo_box, create_row
from napari_freqseg.widgets.panels import Panel


class SlidePanel(Panel):
    def __init__(
        self, state: AppState, navigator: NavigationController, slides: SlideController
    ) -> None:
        super().__init__(state)
        self._slides = slides
        self.extent_box = create_combo_box("The part that Segment runs on.", slides.set_extent)
        for extent in SlideExtent:
            self.extent_box.addItem(extent.value, extent.value)
        self.draw_button = create_button(
            "Draw region", "Drag a rectangle on the slide.", slides.start_region_drawing
        )
        self.edit_button = create_button(
            "Edit region",
            "Paint on the drawn region, or the view. Corrections go back into the slide's mask.",
            lambda: self.run_with_error_handling(slides.edit_region),
        )
        self.back_button = create_button("To slide", "Close this region.", navigator.close_case)
        self.save_button = create_button(
            "Save mask…", "The whole slide's mask, as OME-Zarr.", self._save_mask
        )
        self.add_widgets(
            create_row(self.extent_box, self.draw_button),
            create_row(self.edit_button, self.back_button, self.save_button),
        )
        self.connect_signals(self._update_panel, slides.changed, state.active_case_changed)
        if slides.path is None:
            self.hide()
        self._update_controls()

    def _update_panel(self) -> None:
        self.setVisible(self._slides.path is not None)
        self._update_controls()

    def _update_controls(self) -> None:
        is_editing = self.state.active_case is not None
        self.back_button.setVisible(is_editing)
        self.edit_button.setVisible(not is_editing)
        self.extent_box.setEnabled(not is_editing)
        self.extent_box.setCurrentIndex(self.extent_box.findData(self._slides.extent.value))

    def _save_mask(self) -> None:
        if path := self.prompt_save_path("Save the mask", "mask.ome.zarr", "OME-Zarr (*.zarr)"):
            self.run_with_error_handling(lambda: self._slides.save_mask(path))
