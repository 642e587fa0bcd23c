"""A label array together with the meaning of its labels: classes, or objects of any class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from freqseg.errors import FreqsegError

IGNORE_LABEL = 65535
"""The label of pixels that no loss, metric or measurement counts."""


@dataclass(frozen=True, eq=False)
class LabelledMask:
    labels: np.ndarray
    """uint16 (H, W). 0 is the background, and `IGNORE_LABEL` marks ignored pixels."""
    object_classes: Mapping[int, int] | None = None
    """None for a semantic mask, in which label n is class n. For an instance mask, the 1-based
    class of each object label; an omitted label is of class 1."""

    @property
    def has_instances(self) -> bool:
        return self.object_classes is not None

    @property
    def ignored(self) -> np.ndarray:
        """bool (H, W)."""
        return np.equal(self.labels, IGNORE_LABEL)

    @cached_property
    def max_label(self) -> int:
        """The maximum label other than `IGNORE_LABEL`."""
        max_label = int(self.labels.max(initial=0))
        if max_label == IGNORE_LABEL:
            return int(self.labels.max(initial=0, where=~self.ignored))
        return max_label

    @cached_property
    def class_labels(self) -> np.ndarray:
        """uint16 (H, W): the class of each pixel, 0 or `IGNORE_LABEL`."""
        return self._create_class_lookup()[self.labels] if self.has_instances else self.labels

    def list_objects(self) -> dict[int, int]:
        """Return the class of each label that occurs, other than 0 and `IGNORE_LABEL`."""
        return dict(self._class_by_present_label)

    @cached_property
    def _class_by_present_label(self) -> dict[int, int]:
        # Only the first pixel of each run is looked up, which is several times faster.
        values = self.labels.ravel()
        run_values = np.append(values[:1], values[1:][np.flatnonzero(values[1:] != values[:-1])])
        labels = (np.flatnonzero(np.bincount(run_values)[1:IGNORE_LABEL]) + 1).tolist()
        if self.object_classes is None:
            return {label: label for label in labels}
        return {label: int(self.object_classes.get(label, 1)) for label in labels}

    def to_semantic(self) -> LabelledMask:
        return LabelledMask(self.class_labels) if self.has_instances else self

    def to_instances(self) -> LabelledMask:
        """Return an instance mask. Each 8-connected component of a class becomes one object."""
        if self.has_instances:
            return self
        from skimage.measure import label  # Slow to import.

        is_ignored = self.ignored
        components, object_count = label(np.where(is_ignored, 0, self.labels), return_num=True)
        if object_count >= IGNORE_LABEL:
            raise FreqsegError(f"A mask has at most {IGNORE_LABEL - 1} objects, got {object_count}")
        class_by_label = np.zeros(object_count + 1, np.uint16)
        class_by_label[components] = self.labels
        labels = components.astype(np.uint16)
        labels[is_ignored] = IGNORE_LABEL
        return LabelledMask(labels, dict(enumerate(class_by_label[1:].tolist(), start=1)))

    def convert_mode(self, has_instances: bool) -> LabelledMask:
        return self.to_instances() if has_instances else self.to_semantic()

    def map_classes(self, new_class_by_class: Mapping[int, int]) -> LabelledMask:
        """Return the mask with renumbered classes. An omitted class keeps its number."""
        if all(old_class == new_class for old_class, new_class in new_class_by_class.items()):
            return self
        if self.has_instances:
            object_classes = {
                label: new_class_by_class.get(class_number, class_number)
                for label, class_number in self.list_objects().items()
            }
            return LabelledMask(self.labels, object_classes)
        lookup = np.arange(IGNORE_LABEL + 1, dtype=np.uint16)
        lookup[list(new_class_by_class)] = list(new_class_by_class.values())
        return LabelledMask(lookup[self.labels])

    def _create_class_lookup(self) -> np.ndarray:
        lookup = np.ones(IGNORE_LABEL + 1, np.uint16)
        if self.object_classes:
            lookup[list(self.object_classes)] = list(self.object_classes.values())
        lookup[[0, IGNORE_LABEL]] = 0, IGNORE_LABEL
        return lookup
