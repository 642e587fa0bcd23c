"""A text field for the path of a file or directory, with buttons that browse for either."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QLabel, QLineEdit

from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel


class PathField(Panel):
    def __init__(
        self, state: AppState, title: str, placeholder: str, on_changed: Callable[[], object]
    ) -> None:
        super().__init__(state)
        self._on_changed = on_changed
        self.path: Path | None = None
        self.line_edit = QLineEdit(placeholderText=placeholder, accessibleName=title)
        self.line_edit.editingFinished.connect(self._apply_text)
        self.directory_button = create_button(
            "Folder…", "Choose a folder.", lambda: self._apply_choice(self.prompt_directory(title))
        )
        self.file_button = create_button(
            "File…", "Choose a file.", lambda: self._apply_choice(self.prompt_open_path(title))
        )
        label = QLabel(title, minimumWidth=60)
        self.add_widgets(create_row(label, self.line_edit, self.directory_button, self.file_button))

    def set_path(self, path: Path | None) -> None:
        self.line_edit.setText(str(path or ""))
        if path != self.path:
            self.path = path
            self._on_changed()

    def _apply_choice(self, path: Path | None) -> None:
        if path:
            self.set_path(path)

    def _apply_text(self) -> None:
        # Windows' "Copy as path" adds quotes.
        text = self.line_edit.text().strip().strip('"')
        self.set_path(Path(text).expanduser() if text else None)
