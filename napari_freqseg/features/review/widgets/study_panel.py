"""Operations on the whole study: merging, relinking and purging."""

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from freqseg.study import (
    Study,
    get_remote_directory,
    merge_incoming_snapshots,
    merge_studies,
    open_study,
    push_snapshot,
    relink_images,
)
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_label, create_row
from napari_freqseg.widgets.panels import Panel


class StudyPanel(Panel):
    def __init__(self, state: AppState, open_controller: OpenController) -> None:
        super().__init__(state)
        self._open_controller = open_controller
        self._location_label = create_label()
        reveal_button = create_button("Show folder", "Open the study's folder.", self._reveal_study)
        relink_button = create_button(
            "Find images…", "Locate images that have moved.", self.find_images
        )
        merge_button = create_button(
            "Merge a copy…", "Add the work done on a copy of this study.", self._merge_copy
        )
        sync_button = create_button(
            "Sync",
            "Exchange work with other computers that use this study.",
            lambda: open_controller.run_study_operation(_sync_study, "Syncing…"),
        )
        self.purge_button = create_button(
            "Purge case…", "Erase this case and its history permanently.", self._purge_case
        )
        self._button_rows = [
            create_row(reveal_button, relink_button),
            create_row(merge_button, sync_button),
            create_row(self.purge_button),
        ]
        self.add_widgets(self._location_label, *self._button_rows)
        self.connect_signals(self._update_widgets, state.study_changed, state.query_changed)
        self._update_widgets()

    def find_images(self) -> None:
        if directory := self.prompt_directory("Where are the images now?"):
            self._open_controller.run_study_operation(
                lambda study: str(relink_images(study, directory)), "Searching…"
            )

    def _update_widgets(self) -> None:
        study = self.state.study
        self._location_label.setText(f"Your work is saved in {study.directory}" if study else "")
        for row in self._button_rows:
            # These operations could reveal the first reader's work to the second.
            row.setEnabled(study is not None and self.state.query.reading == 1)

    def _reveal_study(self) -> None:
        if self.state.study:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.state.study.directory)))

    def _merge_copy(self) -> None:
        if directory := self.prompt_directory("Choose the other study's folder"):
            self._open_controller.run_study_operation(
                lambda study: str(merge_studies(study, Study(directory))), "Merging…"
            )

    def _purge_case(self) -> None:
        active_case = self.state.active_case
        if active_case and self.prompt_confirmation(
            f"Erase every mask, decision and comment of {active_case.case.name}? "
            "This cannot be undone. Your image file stays."
        ):
            self._open_controller.purge_active_case()


def _sync_study(study: Study) -> str:
    if remote_directory := get_remote_directory(study):
        push_snapshot(study)
        open_study(remote_directory)
        return f"Your work is sent to {remote_directory}, and its changes are merged here."
    return str(merge_incoming_snapshots(study))
