"""Conversion of a study's mask to the labels that a dataset uses for its classes or objects."""

from collections.abc import Sequence

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask, MaskEncoding, MaskFile
from freqseg.study import Study


def match_classes(
    study: Study, dataset_class_names: Sequence[str], sample: MaskFile
) -> dict[int, int]:
    """Return the dataset's label for each study class, by name or by the colour it was read from.

    `sample` is any mask of the dataset. The result is empty if it has neither names nor colours.
    """
    names = sample.class_names or dataset_class_names
    by_name = {
        n: names.index(name) + 1 for n, name in enumerate(study.classes, start=1) if name in names
    }
    legend = study.settings.mask_legend
    by_colour = {
        legend[colour]: label for colour, label in sample.legend.items() if colour in legend
    }
    is_renumbered = any(number != label for number, label in by_colour.items())
    return by_name or (by_colour if is_renumbered else {})


def map_to_dataset_labels(
    mask: LabelledMask,
    study_class_count: int,
    label_by_class: dict[int, int],
    encoding: MaskEncoding,
    old_file: MaskFile | None,
    imported_mask: LabelledMask | None,
) -> np.ndarray:
    """Return uint16 (H, W) labels for the dataset, with 0 at ignored pixels.

    `old_file` is the mask to be replaced, and `imported_mask` is the study's import of it.
    """
    is_ignored = mask.ignored
    if old_file and old_file.ignored is not None:
        is_ignored = is_ignored & ~old_file.ignored
    if is_ignored.any():
        raise FreqsegError("the mask ignores pixels that the dataset's file does not; export it")
    mask = LabelledMask(mask.labels * ~mask.ignored, mask.object_classes)
    old_max_label = int(old_file.labels.max()) if old_file else 0
    is_unedited = imported_mask and np.array_equal(
        imported_mask.labels * ~imported_mask.ignored, mask.labels
    )
    if is_unedited and old_file and np.array_equal(old_file.labels, mask.labels):
        return mask.labels
    if encoding.is_instance_mask:
        if mask.class_labels.max() > 1:
            raise FreqsegError("the dataset's masks have object ids, and this one has classes")
        return mask.labels if old_max_label == 1 else mask.to_instances().labels
    mask = mask.to_semantic()
    if label_by_class and not _has_file_numbering(imported_mask, old_file, label_by_class):
        unmapped_labels = mask.list_objects().keys() - label_by_class.keys()
        # A class that was renamed after the import keeps its number.
        if unmapped_labels and (
            not imported_mask or unmapped_labels & set(label_by_class.values())
        ):
            raise FreqsegError(
                f"the dataset has no class that matches label {min(unmapped_labels)}"
            )
        return mask.map_classes(label_by_class).labels
    class_count = max(encoding.max_label, old_max_label)
    if class_count > study_class_count and not imported_mask:
        raise FreqsegError(
            f"the dataset has {class_count} classes, and the study only {study_class_count}"
        )
    return mask.labels


def _has_file_numbering(
    imported_mask: LabelledMask | None, old_file: MaskFile | None, label_by_class: dict[int, int]
) -> bool:
    """Whether the import kept the file's labels although the class names say otherwise."""
    if not (imported_mask and old_file):
        return False
    labels = imported_mask.class_labels * ~imported_mask.ignored
    is_renumbered = any(label_by_class.get(n, n) != n for n in np.unique(labels).tolist())
    return is_renumbered and np.array_equal(labels, old_file.labels)
