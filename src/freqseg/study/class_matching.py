"""Renumbering the masks of another study or a dataset to the classes of this study, by name."""

from collections.abc import Sequence

from freqseg.images import LabelledMask, get_label_colour
from freqseg.study.classes import (
    MaskClass,
    fetch_classes,
    fetch_classes_in_use,
    normalize_class_name,
    store_classes,
)
from freqseg.study.records import DEFAULT_CLASS_NAME
from freqseg.study.storage.connection import Connection


def adopt_classes(connection: Connection, source_classes: Sequence[MaskClass]) -> None:
    """Take names from `source_classes` where that renames no class that a user has relied on."""
    if [name for name, _ in source_classes] in ([], [DEFAULT_CLASS_NAME]):
        return
    classes = fetch_classes(connection)
    if not fetch_classes_in_use(connection):
        # Source classes with equal names become one class.
        source_classes = [
            mask_class
            for number, mask_class in enumerate(source_classes, start=1)
            if find_class(source_classes, mask_class.name) == number
        ]
        colour_by_name = dict(classes)
        renamed_classes = [
            MaskClass(name, colour_by_name.get(name, colour)) for name, colour in source_classes
        ]
        store_classes(connection, renamed_classes)
    elif classes[0].name == DEFAULT_CLASS_NAME and not (
        find_class(source_classes, DEFAULT_CLASS_NAME)
        or find_class(classes, source_classes[0].name)
    ):
        store_classes(connection, [source_classes[0], *classes[1:]])


def find_class(classes: Sequence[MaskClass], name: str) -> int | None:
    """Return the 1-based number of the class called `name`, ignoring case and spacing."""
    names = [normalize_class_name(mask_class.name) for mask_class in classes]
    name = normalize_class_name(name)
    return names.index(name) + 1 if name in names else None


class ClassMatcher:
    """Maps `source_classes` to the study's classes, within one transaction."""

    def __init__(self, connection: Connection, source_classes: Sequence[MaskClass]) -> None:
        self._connection = connection
        self._source_classes = source_classes
        self._classes = fetch_classes(connection)
        self.added_names: list[str] = []
        self._number_by_name = {
            normalize_class_name(name): number for number, (name, _) in enumerate(self._classes, 1)
        }
        self.is_identity = all(
            self._find_match(number) == number for number in range(1, len(source_classes) + 1)
        )
        """Whether every source class already exists with the same number."""

    def match_class(self, source_number: int) -> int:
        """Return the study's number for a source class, appending the class if it is missing."""
        if number := self._find_match(source_number):
            return number
        name, colour = self._source_classes[source_number - 1]
        if colour in (mask_class.colour for mask_class in self._classes):
            colour = get_label_colour(len(self._classes) + 1)
        self._classes.append(MaskClass(name, colour))
        store_classes(self._connection, self._classes)
        self.added_names.append(name)
        self._number_by_name[normalize_class_name(name)] = len(self._classes)
        return len(self._classes)

    def map_mask(self, mask: LabelledMask) -> LabelledMask:
        if self.is_identity:
            return mask
        source_numbers = sorted(set(mask.list_objects().values()))
        return mask.map_classes(
            {
                number: self.match_class(number)
                for number in source_numbers
                if number <= len(self._source_classes)
            }
        )

    def _find_match(self, source_number: int) -> int | None:
        name = self._source_classes[source_number - 1].name
        number = self._number_by_name.get(normalize_class_name(name))
        # The default name is a placeholder for whatever class 1 has since been named.
        is_placeholder = (source_number, name) == (1, DEFAULT_CLASS_NAME)
        if not number and is_placeholder:
            return None if find_class(self._source_classes, self._classes[0].name) else 1
        return number
