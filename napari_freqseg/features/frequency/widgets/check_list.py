"""A list whose items have a key and a checkbox."""

from collections.abc import Collection, Iterable

from qtpy.QtCore import QItemSelectionModel, Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

KEY_ROLE = Qt.ItemDataRole.UserRole
# napari styles no item checkboxes, and Qt's own are invisible in one theme or the other.
_STYLE_SHEET = """
QListWidget::indicator { width: 12px; height: 12px; border: 1px solid gray; border-radius: 2px; }
QListWidget::indicator:checked { background: #4363d8; image: url("theme_dark:/check.svg"); }
"""


class CheckList(QListWidget):
    def __init__(self, tooltip: str, height: int) -> None:
        super().__init__(toolTip=tooltip, uniformItemSizes=True, styleSheet=_STYLE_SHEET)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(height)

    def set_items(self, items: Iterable[tuple[str, str]], checked_keys: Collection[str]) -> None:
        """Replace the items by (key, title) `items`, and scroll to the first checked one."""
        self.clear()
        for key, title in items:
            item, is_checked = QListWidgetItem(title), key in checked_keys
            item.setData(KEY_ROLE, key)
            item.setCheckState(Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked)
            self.addItem(item)
            if is_checked and self.currentItem() is None:
                self.setCurrentItem(item, QItemSelectionModel.SelectionFlag.NoUpdate)

    def get_checked_keys(self) -> list[str]:
        items = map(self.item, range(self.count()))
        return [item.data(KEY_ROLE) for item in items if item.checkState() == Qt.CheckState.Checked]
