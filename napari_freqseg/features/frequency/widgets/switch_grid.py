"""A grid of checkboxes with one row per switch of a network and one column per stage."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QWidget

from freqseg.networks import SwitchSpec
from napari_freqseg.widgets.controls import create_checkbox


class SwitchGrid(QWidget):
    """A checked box is on. A switch's title toggles all of its stages."""

    changed = Signal()

    def __init__(self, switches: Sequence[SwitchSpec]) -> None:
        super().__init__()
        self.title_boxes: dict[str, QCheckBox] = {}
        self.stage_boxes: dict[str, dict[int, QCheckBox]] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(0, 1)
        grid.addWidget(QLabel("Stage"), 0, 0, Qt.AlignmentFlag.AlignRight)
        for stage in sorted({stage for switch in switches for stage in switch.stages}):
            grid.addWidget(QLabel(f" {stage}"), 0, stage)
        for row, switch in enumerate(switches, start=1):
            tooltip = f"{switch.name}. Off: {switch.meaning}"
            on_clicked = partial(self._set_all_stages, switch.name)
            title_box = create_checkbox(switch.title, tooltip, on_clicked, is_checked=True)
            self.title_boxes[switch.name], self.stage_boxes[switch.name] = title_box, {}
            grid.addWidget(title_box, row, 0)
            for stage in switch.stages:
                box = create_checkbox("", tooltip, self._on_stage_clicked, is_checked=True)
                self.stage_boxes[switch.name][stage] = box
                grid.addWidget(box, row, stage)

    def get_selectors(self) -> tuple[str, ...]:
        """Return what is off: "NAME" for a whole switch, else "NAME:STAGE" per stage."""
        selectors = []
        for name, box_by_stage in self.stage_boxes.items():
            stages = [stage for stage, box in box_by_stage.items() if not box.isChecked()]
            is_whole_switch = len(stages) == len(box_by_stage)
            selectors += [name] if is_whole_switch else [f"{name}:{stage}" for stage in stages]
        return tuple(selectors)

    def _set_all_stages(self, switch_name: str, is_on: bool) -> None:
        for box in self.stage_boxes[switch_name].values():
            box.setChecked(is_on)
        self.changed.emit()

    def _on_stage_clicked(self, is_on: bool) -> None:
        for name, title_box in self.title_boxes.items():
            title_box.setChecked(any(box.isChecked() for box in self.stage_boxes[name].values()))
        self.changed.emit()
