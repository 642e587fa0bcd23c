"""The button that writes and opens a report."""

import threading
from pathlib import Path

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton

from freqseg import reports
from freqseg.progress import Cancelled, Progress
from freqseg.study import Study
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import PostToGui
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.panels import Panel

_EXTENSION_BY_FILTER = {"PDF (*.pdf)": ".pdf", "Web page (*.html)": ".html"}
_PROGRESS_STEP_PERCENT = 5


class ReportButton(Panel):
    def __init__(
        self, state: AppState, post_to_gui: PostToGui, open_controller: OpenController
    ) -> None:
        super().__init__(state)
        self._post_to_gui = post_to_gui
        self._open_controller = open_controller
        self._stop_event = stop_event = threading.Event()
        self.destroyed.connect(lambda: stop_event.set())
        self._percent = 0
        menu = QMenu(self)
        self.case_action = menu.addAction("This case…", self._write_case_report)
        self.study_action = menu.addAction("All cases…", lambda: self._write_report(None))
        self.stop_action = menu.addAction("Stop writing", lambda: stop_event.set())
        menu.addSeparator()
        self.real_names_action = menu.addAction("Keep file names that may identify patients")
        self.real_names_action.setCheckable(True)
        button = QPushButton("Report", toolTip="A printable report, with a table for spreadsheets.")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setMenu(menu)
        self.add_widgets(button)
        self.connect_signals(self._update_enabled, state.study_changed, state.query_changed)
        self._update_enabled()
        self._set_running(False)

    def _update_enabled(self) -> None:
        # A report would reveal the first reader's work to the second.
        self.setEnabled(self.state.study is not None and self.state.query.reading == 1)

    def _set_running(self, is_running: bool) -> None:
        self._stop_event.clear()
        self.stop_action.setVisible(is_running)
        self.case_action.setEnabled(not is_running)
        self.study_action.setEnabled(not is_running)

    def _write_case_report(self) -> None:
        if active_case := self.state.active_case:
            self._write_report([active_case.case.id])
        else:
            self.state.show_error("Open a case first.")

    def _write_report(self, case_ids: list[str] | None) -> None:
        name, name_filter = QFileDialog.getSaveFileName(
            self, "Save the report", "report.pdf", ";;".join(_EXTENSION_BY_FILTER)
        )
        if not name:
            return
        if Path(name).suffix.lower() not in _EXTENSION_BY_FILTER.values():
            name += _EXTENSION_BY_FILTER[name_filter]
        path, real_names = Path(name), self.real_names_action.isChecked()

        def write_and_open(study: Study) -> str:
            try:
                reports.write_report(
                    study,
                    path,
                    case_ids,
                    self._report_progress,
                    cancelled=self._stop_event.is_set,
                    real_names=real_names,
                )
            except Cancelled:
                return "Stopped. No report was written."
            finally:
                self._post_to_gui(lambda: self._set_running(False))
            self._post_to_gui(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(path))))
            return f"The report is {path}, with its tables beside it."

        self._set_running(True)
        self._open_controller.run_study_operation(write_and_open, "Writing the report…")

    def _report_progress(self, progress: Progress) -> None:
        """Called on the report's thread."""
        percent = int(100 * progress.fraction) // _PROGRESS_STEP_PERCENT * _PROGRESS_STEP_PERCENT
        if percent != self._percent:
            self._percent = percent
            self._post_to_gui(lambda: self.state.show_message(f"Writing the report… {percent}%"))
