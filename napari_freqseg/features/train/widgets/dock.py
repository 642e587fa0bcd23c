"""The Train dock: splits, export, write-back and fine-tuning."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy, QTabWidget

from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.features.train.widgets.export_page import ExportPage
from napari_freqseg.features.train.widgets.finetuning_page import FineTuningPage
from napari_freqseg.features.train.widgets.splits_page import SplitsPage
from napari_freqseg.features.train.widgets.write_back_page import WriteBackPage
from napari_freqseg.widgets.panels import Dock


class TrainDock(Dock):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self.splits_page = SplitsPage(context)
        self.export_page = ExportPage(context)
        self.write_back_page = WriteBackPage(context)
        self.finetuning_page = FineTuningPage(context)
        self.tabs = QTabWidget(focusPolicy=Qt.FocusPolicy.TabFocus, usesScrollButtons=False)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 7px; }")
        for page, title, tooltip in (
            (self.splits_page, "Splits", "Which cases are for training, validation and testing."),
            (self.export_page, "Export", "Write the signed-off masks for other tools."),
            (self.write_back_page, "Write back", "Put corrections into your training folder."),
            (self.finetuning_page, "Fine-tune", "Train a model on the signed-off masks."),
        ):
            page.column_layout.setContentsMargins(0, 6, 0, 0)
            self.tabs.setTabToolTip(self.tabs.addTab(page, title), tooltip)
        self.tabs.currentChanged.connect(self._on_page_changed)
        self.tabs.setCurrentWidget(self.export_page)
        self.add_widgets(self.tabs)

    def _on_page_changed(self, current_index: int) -> None:
        """Let only the current page's size determine whether the dock scrolls."""
        for index in range(self.tabs.count()):
            is_current = index == current_index
            policy = QSizePolicy.Policy.Preferred if is_current else QSizePolicy.Policy.Ignored
            self.tabs.widget(index).setSizePolicy(policy, policy)
