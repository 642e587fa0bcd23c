"""Set a study's active model and update its predictions, without the GUI."""

from dataclasses import dataclass
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.finetuning.model_directories import add_recent_model
from freqseg.inference import create_assessment, load_model
from freqseg.models import find_model
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.study import (
    StorageError,
    Study,
    list_all_cases,
    load_case_image,
    save_prediction,
)


@dataclass(frozen=True)
class ActivationResult:
    predicted_count: int
    errors: list[str]
    """One message per case whose image could not be read."""


def activate_model(
    study: Study,
    model: str | Path,
    device: str = "auto",
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> ActivationResult:
    """Make `model` the study's model, and predict every case whose mask is replaceable."""
    directory = find_model(model)
    active_model = load_model(directory, device)
    add_recent_model(str(directory))
    study.save_settings(model=str(directory), is_new_task=False)
    # Slide regions are segmented in tiles, together with their slide.
    cases = [
        case
        for case in list_all_cases(study)
        if case.is_mask_replaceable and not case.location.region
    ]
    errors = []
    for index, case in enumerate(cases):
        raise_if_cancelled(cancelled)
        on_progress(Progress(index, len(cases), "Predicting"))
        try:
            case, pixels = load_case_image(study, case)
        except StorageError:
            raise
        except FreqsegError as error:
            errors.append(str(error))
            continue
        assessment = create_assessment(active_model, pixels)
        save_prediction(study, case, active_model.card, assessment, apply_as_mask=True)
    return ActivationResult(len(cases) - len(errors), errors)
