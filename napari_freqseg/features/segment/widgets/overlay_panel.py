"""The checkboxes that toggle overlays."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QGridLayout

from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.settings import OverlaySettings
from napari_freqseg.widgets.controls import create_checkbox, create_label, set_label_text
from napari_freqseg.widgets.panels import Panel


class OverlayPanel(Panel):
    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        grid = QGridLayout()
        self.checkboxes: dict[str, QCheckBox] = {}
        for index, (name, field) in enumerate(OverlaySettings.model_fields.items()):
            self.checkboxes[name] = create_checkbox(
                field.title or name, field.description or "", partial(setattr, state.overlays, name)
            )
            grid.addWidget(self.checkboxes[name], *divmod(index, 2))
        self.reason_label = create_label()
        self.column_layout.addLayout(grid)
        self.add_widgets(self.reason_label)
        self.connect_signals(self._update_checkboxes, state.overlays.events, state.model_changed)
        self._update_checkboxes()

    def _update_checkboxes(self) -> None:
        for name, is_enabled in self.state.overlays:
            self.checkboxes[name].setChecked(is_enabled)
        model, checkbox = self.state.model, self.checkboxes["variance_attention"]
        map_spec = model.card.maps.get("variance_attention") if model else None
        model_title = f"{model.card.name} ({model.card.network_title})" if model else "This model"
        reason = "" if map_spec else f"{model_title} has no variance attention to show."
        checkbox.setEnabled(map_spec is not None)
        checkbox.setToolTip(f"{map_spec.meaning} Brighter is higher." if map_spec else reason)
        set_label_text(self.reason_label, reason if model else "")
