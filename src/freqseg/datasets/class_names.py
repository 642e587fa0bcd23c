"""The class names that a dataset's directory declares."""

import json
from pathlib import Path

from freqseg.datasets.nnunet import find_nnunet_directory
from freqseg.errors import wrap_errors
from freqseg.images import list_class_names, read_nnunet_convention

CLASSES_FILE = "classes.json"


def read_class_names(path: Path) -> tuple[str, ...]:
    """Return the names of class 1, class 2 and so on, of an export or an nnU-Net dataset.

    For other layouts this is empty, and each `MaskFile` has the declared `class_names`.
    """
    if (path / CLASSES_FILE).is_file():
        with wrap_errors(path / CLASSES_FILE, "not a list of classes"):
            document = json.loads((path / CLASSES_FILE).read_bytes())
            if isinstance(document, dict) and "classes" in document:
                return tuple(map(str, document["classes"]))
    if directory := find_nnunet_directory(path):
        return list_class_names(read_nnunet_convention(directory / "dataset.json").class_names)
    return ()
