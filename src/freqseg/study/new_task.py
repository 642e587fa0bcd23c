"""Preparing a study for learning a task that no existing model covers."""

from collections.abc import Sequence

from freqseg.errors import FreqsegError
from freqseg.study.classes import create_classes, fetch_classes_in_use, store_classes
from freqseg.study.records import DEFAULT_CLASS_NAME
from freqseg.study.review.status import clear_head, update_derived_columns
from freqseg.study.storage.case_table import clear_assessment, fetch_all_cases
from freqseg.study.storage.database import Study
from freqseg.study.storage.settings_table import store_settings


def start_new_task(study: Study, class_names: Sequence[str]) -> None:
    """Set the classes, clear the masks that are unreviewed predictions, and turn learning on.

    Raise if `class_names` would rename a class that edited or reviewed masks use.
    """
    names = [" ".join(name.split()) for name in class_names]
    if not names:
        raise FreqsegError("A task requires at least one class name")
    with study.write_transaction() as connection:
        names_in_use = fetch_classes_in_use(connection)
        if names_in_use not in ([DEFAULT_CLASS_NAME], names[: len(names_in_use)]):
            raise FreqsegError(
                f"This study's masks use the classes {', '.join(names_in_use)}; list those first, "
                "or rename them in the Correct dock"
            )
        store_classes(connection, create_classes(names))
        store_settings(connection, is_learning=True, is_new_task=True)
        for case in fetch_all_cases(connection):
            clear_assessment(connection, case.id)
            if case.heads[1] and case.is_mask_replaceable:
                clear_head(connection, case, 1)
                update_derived_columns(connection, case.id)
