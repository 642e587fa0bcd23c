"""The toolbar's name and status of the active case, and the progress of the review."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QSizePolicy
from superqt import QElidingLabel

from freqseg.reports import get_status_title
from freqseg.study import Status
from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.controllers.status_counts import StatusCounter
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_row
from napari_freqseg.widgets.panels import Panel


class CaseStatusPanel(Panel):
    def __init__(
        self, state: AppState, counter: StatusCounter, predictor: PredictionController
    ) -> None:
        super().__init__(state)
        self._counter = counter
        self._predictor = predictor
        self.name_label = _create_line_label("font-weight: bold;")
        self.status_label = _create_line_label("")
        labels = Panel(state)
        labels.column_layout.setSpacing(0)
        labels.add_widgets(self.name_label, self.status_label)
        self.progress_bar = QProgressBar(format="%v / %m", toolTip="Cases that are not pending.")
        self.progress_bar.setFixedWidth(100)
        row = create_row(labels, self.progress_bar)
        row.layout().setStretch(0, 1)
        self.add_widgets(row)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.connect_signals(
            self._update_name,
            state.active_case_changed,
            state.case_updated,
            predictor.activity_changed,
        )
        self.connect_signals(self._update_progress, counter.changed)
        self._update_name()
        self._update_progress()

    def _update_name(self) -> None:
        active_case = self.state.active_case
        name = status = ""
        if active_case:
            name, status = active_case.case.name, get_status_title(active_case.status)
            if self._predictor.is_running and active_case.head_id is None:
                status = "segmenting…"
            if (frame := active_case.case.stack_frame) is not None:
                name, status = name.removesuffix(f", frame {frame}"), f"frame {frame} · {status}"
        self.name_label.setText(name)
        self.status_label.setText(status)

    def _update_progress(self) -> None:
        counts = self._counter.counts
        total_count = sum(counts.values())
        self.progress_bar.setVisible(total_count > 0)
        if total_count:
            self.progress_bar.setMaximum(total_count)
            self.progress_bar.setValue(total_count - counts[Status.WAITING])


def _create_line_label(style: str) -> QElidingLabel:
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setElideMode(Qt.TextElideMode.ElideMiddle)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    label.setStyleSheet(f"font-size: 9pt; padding: 0; {style}")
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label
