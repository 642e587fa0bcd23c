"""The controls for window, level and channels."""

from qtpy.QtWidgets import QAbstractSpinBox, QCheckBox, QGridLayout, QWidget
from superqt.utils import signals_blocked

from freqseg import images
from napari_freqseg.controllers.image_view import ImageViewController
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    DecimalSpinBox,
    create_button,
    create_checkbox,
    create_collapsible,
    create_row,
)
from napari_freqseg.widgets.panels import Panel

_MAX_VALUE = 1e9
_CHECKBOXES_PER_ROW = 4


class ViewPanel(Panel):
    def __init__(
        self, state: AppState, executor: SerialExecutor, controller: ImageViewController
    ) -> None:
        super().__init__(state)
        self._executor = executor
        self._controller = controller
        self._default_windows: list[tuple[float, float]] = []
        self.level_box = self._create_box("The value shown as mid-grey.", -_MAX_VALUE)
        self.width_box = self._create_box("The range of values from black to white.", 0.001)
        self.channel_checkboxes: list[QCheckBox] = []
        channel_row = QWidget()
        self._channel_grid = QGridLayout(channel_row)
        self._channel_grid.setContentsMargins(0, 0, 0, 0)
        self.reset_button = create_button("Reset", "Use the file's default.", controller.reset_view)
        self.model_input_checkbox = create_checkbox(
            "Use as model input",
            "New predictions use this view. Existing masks stay until they are segmented again.",
            lambda is_checked: controller.update_view(is_model_input=is_checked),
        )
        button_row = create_row(self.model_input_checkbox, self.reset_button)
        button_row.layout().setStretch(0, 1)
        self._section = create_collapsible(
            "Window and channels",
            create_row("Level", self.level_box),
            create_row("Width", self.width_box),
            channel_row,
            button_row,
        )
        self._section.toggled.connect(lambda: self._request_defaults())
        self.add_widgets(self._section)
        self.connect_signals(self._request_defaults, state.active_case_changed)
        self.connect_signals(self._update_widgets, controller.changed)

    def _create_box(self, tooltip: str, min_value: float) -> DecimalSpinBox:
        box = DecimalSpinBox(decimals=3, minimum=min_value, maximum=_MAX_VALUE, toolTip=tooltip)
        box.setKeyboardTracking(False)
        box.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
        box.valueChanged.connect(self._on_window_edited)
        return box

    def _request_defaults(self) -> None:
        active_case = self.state.active_case
        self._section.content().setEnabled(active_case is not None)
        if active_case and self._section.isExpanded():  # Reading them decodes the image.
            location = active_case.case.location
            self._executor.submit(
                lambda: images.read_default_windows(location.path, location.frame),
                self._set_defaults,
                supersede_key=self,
            )

    def _set_defaults(self, windows: list[tuple[float, float]]) -> None:
        self._default_windows = windows
        for index in range(len(self.channel_checkboxes), len(windows)):
            checkbox = create_checkbox(
                f"Ch. {index + 1}", "One channel is shown in grey.", self._on_channel_clicked
            )
            self._channel_grid.addWidget(checkbox, *divmod(index, _CHECKBOXES_PER_ROW))
            self.channel_checkboxes.append(checkbox)
        self._update_widgets()

    def _update_widgets(self) -> None:
        if not self._default_windows:
            return
        view, channel_count = self.state.view, len(self._default_windows)
        self.model_input_checkbox.setChecked(view.is_model_input)
        channels = view.channels or range(channel_count)
        black, white = view.window or self._default_windows[min(channels[0], channel_count - 1)]
        with signals_blocked(self.level_box), signals_blocked(self.width_box):
            self.level_box.setValue((black + white) / 2)
            self.width_box.setValue(abs(white - black))
        for index, checkbox in enumerate(self.channel_checkboxes):
            checkbox.setVisible(channel_count > 1 and index < channel_count)
            checkbox.setChecked(index in channels)

    def _on_window_edited(self) -> None:
        level, half_width = self.level_box.value(), self.width_box.value() / 2
        if self._default_windows and self._default_windows[0][0] > self._default_windows[0][1]:
            half_width = -half_width  # An inverted image stays inverted.
        self._controller.update_view(window=(level - half_width, level + half_width))

    def _on_channel_clicked(self, is_checked: bool) -> None:
        checkboxes = self.channel_checkboxes[: len(self._default_windows)]
        channels = tuple(index for index, box in enumerate(checkboxes) if box.isChecked())
        is_default = len(channels) in (0, len(checkboxes))
        self._controller.update_view(channels=None if is_default else channels)
