"""Widgets to select, name and colour classes."""

from typing import Any

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QLineEdit

from freqseg.images import COLOURS_BY_NAME, IGNORE_LABEL
from freqseg.study import add_class, remove_last_class, update_class
from napari_freqseg.compat import focus_canvas
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.objects import ObjectController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_collapsible,
    create_combo_box,
    create_row,
)
from napari_freqseg.widgets.panels import Panel


class ClassPanel(Panel):
    """The collapsible class editor. The dock places `class_box` and `instances_checkbox`."""

    def __init__(
        self, viewer: Any, state: AppState, classes: ClassController, objects: ObjectController
    ) -> None:
        super().__init__(state)
        self._classes = classes
        self._objects = objects
        self._edited_label = 0
        self._listed_key: object = None
        self.class_box = create_combo_box(
            "The class that the tools and the brush work on. No score or loss counts Ignore.",
            classes.select_class,
        )
        self.instances_checkbox = create_checkbox(
            "Separate objects",
            "In this study, each object has its own id and class, also where objects touch.",
            self._on_instances_toggled,
        )
        self.name_field = QLineEdit(maxLength=60, toolTip="The name in this study and its exports.")
        self.name_field.editingFinished.connect(self._save_name)
        self.name_field.returnPressed.connect(lambda: focus_canvas(viewer))
        self.colour_box = create_combo_box("The display colour of the class.", self._save_colour)
        for colour_name, colour in COLOURS_BY_NAME.items():
            self.colour_box.addItem(_create_swatch(colour), colour_name, colour_name)
        self.add_button = create_button(
            "Add class",
            "Add a class to this study.",
            self._add_class,
        )
        self.remove_button = create_button(
            "Remove last",
            "Remove the last class, if no mask uses it.",
            lambda: classes.update_classes(remove_last_class),
        )
        self.section = create_collapsible(
            "Name and colour classes",
            create_row(self.name_field, self.colour_box),
            create_row(self.add_button, self.remove_button),
        )
        self.add_widgets(self.section)
        self.connect_signals(self._update_widgets, classes.changed)
        self._update_widgets()

    def _update_widgets(self) -> None:
        mask_classes = self._classes.mask_classes
        label = self._classes.selected_class
        self.instances_checkbox.setChecked(self._classes.has_instances)
        self._fill_class_box()
        self.remove_button.setEnabled(len(mask_classes) > 1)
        is_class = label <= len(mask_classes)
        for widget in (self.name_field, self.colour_box):
            widget.setEnabled(is_class)
        is_being_renamed = self.name_field.isModified() and label == self._edited_label
        if is_class and not is_being_renamed:
            self._edited_label, mask_class = label, mask_classes[label - 1]
            self.name_field.setText(mask_class.name)
            colours = list(COLOURS_BY_NAME.values())
            colour_index = colours.index(mask_class.colour) if mask_class.colour in colours else -1
            self.colour_box.setCurrentIndex(colour_index)

    def _fill_class_box(self) -> None:
        mask_classes, selected_class = self._classes.mask_classes, self._classes.selected_class
        if (mask_classes, selected_class) == self._listed_key:
            return
        self._listed_key = (mask_classes, selected_class)
        self.class_box.clear()
        for label, mask_class in enumerate(mask_classes, start=1):
            self.class_box.addItem(_create_swatch(mask_class.colour), mask_class.name, label)
        self.class_box.addItem("Ignore", IGNORE_LABEL)
        if self.class_box.findData(selected_class) < 0:
            self.class_box.addItem(f"No class: label {selected_class}", selected_class)
        self.class_box.setCurrentIndex(self.class_box.findData(selected_class))

    def _on_instances_toggled(self, has_instances: bool) -> None:
        if has_instances or self.prompt_confirmation(
            "Touching objects of one class will be one region in exports and in masks that you "
            "edit from now on. Stored revisions keep their objects. Turn off separate objects?"
        ):
            self._objects.set_instance_mode(has_instances)
        else:
            self._update_widgets()

    def _save_name(self) -> None:
        if self.name_field.isModified():
            label, name = self._edited_label, self.name_field.text()
            self.name_field.setModified(False)
            self._classes.update_classes(lambda study: update_class(study, label, name))

    def _save_colour(self, colour_name: str) -> None:
        label, colour = self._edited_label, COLOURS_BY_NAME[colour_name]
        self._classes.update_classes(lambda study: update_class(study, label, colour=colour))

    def _add_class(self) -> None:
        self._save_name()
        self._classes.update_classes(
            lambda study: add_class(study, f"class {len(study.classes) + 1}")
        )


def _create_swatch(colour: tuple[int, int, int]) -> QIcon:
    pixmap = QPixmap(12, 12)
    pixmap.fill(QColor(*colour))
    return QIcon(pixmap)
