"""The classes of a study: their names and display colours."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from freqseg.errors import FreqsegError
from freqseg.images import Colour, get_label_colour, normalize_name
from freqseg.study.records import DEFAULT_CLASS_NAME
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.decision_table import has_verdicts
from freqseg.study.storage.revision_table import (
    fetch_max_class,
    has_user_revisions,
)
from freqseg.study.storage.settings_table import fetch_settings, store_settings

MAX_CLASS_COUNT = 255


class MaskClass(NamedTuple):
    name: str
    colour: tuple[int, int, int]
    """8-bit RGB."""


def create_classes(
    names: Iterable[str], colour_by_label: Mapping[int, Colour] = {}
) -> list[MaskClass]:
    """Return classes 1, 2 and so on, with default colours where `colour_by_label` has none."""
    return [
        MaskClass(name, colour_by_label.get(label) or get_label_colour(label))
        for label, name in enumerate(names, start=1)
    ]


def list_classes(study: Study) -> list[MaskClass]:
    """Return classes 1, 2 and so on."""
    with study.read_transaction() as connection:
        return fetch_classes(connection)


def add_class(study: Study, name: str) -> int:
    """Append a class and return its 1-based label."""
    with study.write_transaction() as connection:
        classes = fetch_classes(connection)
        label = len(classes) + 1
        store_classes(connection, [*classes, MaskClass(name, get_label_colour(label))])
    return label


def update_class(
    study: Study, label: int, name: str | None = None, colour: tuple[int, int, int] | None = None
) -> None:
    with study.write_transaction() as connection:
        classes = fetch_classes(connection)
        if not 1 <= label <= len(classes):
            raise FreqsegError(f"Class label must be in [1, {len(classes)}], got {label}")
        previous_class = classes[label - 1]
        classes[label - 1] = MaskClass(
            previous_class.name if name is None else name, colour or previous_class.colour
        )
        store_classes(connection, classes)


def remove_last_class(study: Study) -> None:
    """Remove the last class if no current mask uses it. Other labels keep their meaning."""
    with study.write_transaction() as connection:
        classes = fetch_classes(connection)
        if len(classes) == 1:
            raise FreqsegError("A study must have at least one class")
        if fetch_max_class(connection) >= len(classes):
            raise FreqsegError(f'Class "{classes[-1].name}" is in use in a mask; not removed')
        store_classes(connection, classes[:-1])


def propose_classes(study: Study, names: Sequence[str]) -> None:
    """Adopt the class `names` of a model, unless that would rename a class that is in use."""
    with study.write_transaction() as connection:
        apply_proposed_classes(connection, names)


def apply_proposed_classes(connection: Connection, names: Sequence[str]) -> None:
    names_in_use, settings = fetch_classes_in_use(connection), fetch_settings(connection)
    if settings.is_new_task:
        return  # The user has named the classes of a new task.
    if not settings.classes or list(names[: len(names_in_use)]) == names_in_use:
        store_settings(connection, classes=list(names))


def fetch_classes_in_use(connection: Connection) -> list[str]:
    """Return the class names, or [] while the study contains only predictions."""
    is_in_use = has_user_revisions(connection) or has_verdicts(connection)
    return list(fetch_settings(connection).classes or [DEFAULT_CLASS_NAME]) if is_in_use else []


def fetch_classes(connection: Connection) -> list[MaskClass]:
    settings = fetch_settings(connection)
    classes = []
    for label, name in enumerate(settings.classes or [DEFAULT_CLASS_NAME], start=1):
        red, green, blue = settings.class_colours.get(name, get_label_colour(label))
        classes.append(MaskClass(name, (red, green, blue)))
    return classes


def normalize_class_name(name: str) -> str:
    return normalize_name(" ".join(name.split()))


def store_classes(connection: Connection, classes: Sequence[MaskClass]) -> None:
    if len(classes) > MAX_CLASS_COUNT:
        raise FreqsegError(f"A study has at most {MAX_CLASS_COUNT} classes, got {len(classes)}")
    colour_by_name = {}
    reserved_names = {"", "background"}
    for mask_class in classes:
        name = " ".join(mask_class.name.split())
        if normalize_class_name(name) in reserved_names:
            raise FreqsegError(
                f'Class names must be unique, non-empty and not "background", got "{name}"'
            )
        reserved_names.add(normalize_class_name(name))
        colour_by_name[name] = mask_class.colour
    store_settings(connection, classes=list(colour_by_name), class_colours=colour_by_name)
