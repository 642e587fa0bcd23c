"""The contents of the Frequency dock: the model, the pages, the unit and the export."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabBar

from freqseg.spectra import FrequencyUnit
from freqseg.study import Case, check_no_burned_in_text
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.features.frequency.context import FrequencyContext, load_ground_truth
from napari_freqseg.features.frequency.figure_export import export_figure_directory
from napari_freqseg.features.frequency.widgets.compare_page import ComparePage
from napari_freqseg.features.frequency.widgets.figure_dialog import FigureDialog
from napari_freqseg.features.frequency.widgets.image_page import ImagePage
from napari_freqseg.features.frequency.widgets.knockout_page import KnockOutPage
from napari_freqseg.features.frequency.widgets.network_page import NetworkPage
from napari_freqseg.features.frequency.widgets.page import Page
from napari_freqseg.features.frequency.widgets.probe_page import ProbePage
from napari_freqseg.features.frequency.widgets.sweep_page import SweepPage
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    create_button,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
)
from napari_freqseg.widgets.model_selector import ModelSelector
from napari_freqseg.widgets.open_buttons import OpenButtons
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.plots import Plot

_PLACEHOLDER_TEXT = (
    "Open an image to see its spectrum and the network's internals, and to test which "
    "frequencies the model relies on."
)
_MAX_MODEL_NAME_LENGTH = 32


class FrequencyTabs(Panel):
    def __init__(self, context: FrequencyContext, open_controller: OpenController) -> None:
        super().__init__(state := context.state)
        self._context = context
        self.is_exposed = False
        self._active_page: Page | None = None
        self._displayed_case: ActiveCase | None = None
        self._displayed_model: SelectedModel | None = None
        self.image_page = ImagePage(context)
        self.network_page = NetworkPage(context)
        self.knockout_page = KnockOutPage(context)
        self.probe_page = ProbePage(context)
        self.sweep_page = SweepPage(context)
        self.compare_page = ComparePage(context)
        self.pages: list[Page] = [
            self.image_page,
            self.network_page,
            self.knockout_page,
            self.probe_page,
            self.sweep_page,
            self.compare_page,
        ]
        self.model_selector = ModelSelector(state, context.model_controller, context.selection)
        self._model_section = create_collapsible("Model", self.model_selector)
        self.sweep_button = create_button(
            "Test which frequencies matter",
            "Remove each band in turn, and plot how much the model's mask changes.",
            self._start_sweep,
            is_primary=True,
        )
        self.placeholder = Panel(state)
        self.placeholder.add_widgets(
            create_label(_PLACEHOLDER_TEXT), OpenButtons(state, open_controller)
        )
        self.tab_bar = QTabBar(focusPolicy=Qt.FocusPolicy.TabFocus, drawBase=False)
        self.tab_bar.setUsesScrollButtons(False)
        self.tab_bar.setExpanding(False)
        self.tab_bar.setStyleSheet(
            "QTabBar, QTabBar::tab { font-size: 12px; }"
            "QTabBar::tab { padding: 5px 2px; margin: 0; min-width: 0; }"
        )
        self.unit_box = create_combo_box("Millimetres need a calibrated case.", self._set_unit)
        for unit in ("pixel", "mm", "image"):
            self.unit_box.addItem(f"Cycles per {unit}", unit)
        self.export_button = create_button(
            "Export…",
            "Save what each tab has shown for this case: a figure (PDF, SVG and PNG), "
            "the curves (CSV) and the network's raw maps (zarr).",
            self._on_export_clicked,
        )
        self.figure_button = create_button(
            "Figure…",
            "Compose a figure for a paper from cases, models and maps.",
            self._open_figure_dialog,
        )
        self._footer = create_row(self.unit_box, self.figure_button, self.export_button)
        self.add_widgets(self._model_section, self.sweep_button, self.placeholder, self.tab_bar)
        for page in self.pages:
            self.tab_bar.setTabToolTip(self.tab_bar.addTab(page.title), page.tooltip)
            self.column_layout.addWidget(page, stretch=1)
            page.hide()
        self.column_layout.addStretch()
        self.add_widgets(self._footer)

        self._model_section.toggled.connect(lambda _: self._update_model_title())
        self.tab_bar.currentChanged.connect(lambda _: self._update_pages())
        self.connect_signals(
            self._update_pages,
            state.active_case_changed,
            state.mask_changed,
            context.selection.changed,
            self.sweep_page.controller.changed,
        )
        self.connect_signals(self._on_case_updated, state.case_updated)
        self.connect_signals(self._on_theme_changed, context.viewer.events.theme)
        self.call_on_destroy(context.close)

    def set_exposed(self, is_exposed: bool) -> None:
        if is_exposed != self.is_exposed:
            self.is_exposed = is_exposed
            self._update_pages()

    def export_results(self, parent_directory: Path) -> None:
        def on_exported(directory: Path) -> None:
            file_names = ", ".join(sorted(path.name for path in directory.iterdir()))
            self.state.show_message(f"Saved {file_names} in {directory.name}.")

        if active_case := self.state.active_case:
            case_data = (active_case.case.name, active_case.pixels, active_case.saved_labels)
            panels = [panel for page in self.pages for panel in page.get_figure_panels()]
            writers = [writer for page in self.pages if (writer := page.get_data_writer())]

            def write_directory() -> Path:
                check_no_burned_in_text(active_case.case.location.path)
                return export_figure_directory(
                    parent_directory, *case_data, load_ground_truth(active_case), panels, writers
                )

            self.state.show_message("Exporting…")
            self._context.slow_executor.submit(write_directory, on_exported)

    def _update_pages(self) -> None:
        context, active_case = self._context, self.state.active_case
        has_page = active_case is not None and self.is_exposed
        current_page = self.pages[self.tab_bar.currentIndex()] if has_page else None
        if current_page is not self._active_page:
            if self._active_page:
                self._active_page.is_active = False
                self._active_page.on_deactivated()
            self._active_page = current_page
            context.remove_layers()
        if not self.is_exposed:
            return
        is_same_model = context.model == self._displayed_model
        if not (is_same_model and _is_same_image(active_case, self._displayed_case)):
            context.region.remove_layer()
            context.overlay.hide_heatmap()
            context.side_panels.hide_panels()
            for page in self.pages:
                page.clear_results()
        self._displayed_case, self._displayed_model = active_case, context.model
        self._update_controls(current_page)
        if current_page:
            current_page.is_active = True
            current_page.refresh_page()

    def _update_controls(self, current_page: Page | None) -> None:
        has_page = current_page is not None
        self._update_model_title()
        self.sweep_button.setEnabled(has_page and not self.sweep_page.controller.is_running)
        self.placeholder.setVisible(not has_page)
        for widget in (self.tab_bar, self._footer):
            widget.setVisible(has_page)
        # The current page is shown last, so that the layout never holds two.
        for page in sorted(self.pages, key=lambda page: page is current_page):
            page.setVisible(page is current_page)
        if active_case := self.state.active_case:
            millimetre_item = self.unit_box.model().item(self.unit_box.findData("mm"))
            millimetre_item.setEnabled(bool(active_case.case.spacing))
            is_sweep = current_page is self.sweep_page
            unit = "image" if is_sweep else self._context.get_scale(active_case).unit
            self.unit_box.setCurrentIndex(self.unit_box.findData(unit))
            self.unit_box.setEnabled(
                current_page in (self.image_page, self.network_page, self.probe_page)
            )

    def _update_model_title(self) -> None:
        model = self._context.model
        name = model.card.name[:_MAX_MODEL_NAME_LENGTH].replace("&", "&&") if model else "none"
        arrow = "▾" if self._model_section.isExpanded() else "▸"
        self._model_section.setText(f"{arrow} Model: {name}")

    def _start_sweep(self) -> None:
        self.tab_bar.setCurrentIndex(self.pages.index(self.sweep_page))
        self.sweep_page.start_sweep()

    def _open_figure_dialog(self) -> None:
        if active_case := self.state.active_case:
            selection = self.network_page.get_map_selection()
            FigureDialog(self, self._context, active_case, selection).open()

    def _on_export_clicked(self) -> None:
        if parent_directory := self.prompt_directory("Choose where to create the export directory"):
            self.export_results(parent_directory)

    def _set_unit(self, unit: FrequencyUnit) -> None:
        self._context.unit = unit
        self._update_pages()

    def _on_case_updated(self, case: Case) -> None:
        if self.state.active_case and case.id == self.state.active_case.case.id:
            self._update_pages()

    def _on_theme_changed(self) -> None:
        for plot in self.findChildren(Plot):
            plot.apply_theme()


def _is_same_image(first: ActiveCase | None, second: ActiveCase | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.case.id == second.case.id and first.pixels is second.pixels
