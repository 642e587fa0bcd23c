"""Frames of a stack whose mask is an unreviewed prediction of another model."""

from pathlib import Path

from freqseg.inference import Assessment, StackPredictions, compute_ood_score
from freqseg.study import (
    Case,
    RevisionOrigin,
    Study,
    get_revision,
    list_cases_in_file,
    load_case_image,
    save_prediction,
)
from napari_freqseg.state.selected_model import SelectedModel


def find_stale_frames(study: Study, path: Path, model: SelectedModel) -> list[Case]:
    return [
        case
        for case in list_cases_in_file(study, path)
        if case.stack_frame is not None
        and case.is_mask_replaceable
        and (head := get_revision(study, case.heads[1]))
        and head.origin != RevisionOrigin.PROPAGATION
        and not model.is_source_of(head.model)
    ]


def replace_stale_frames(
    study: Study, path: Path, store_path: Path, model: SelectedModel, excluded_id: str = ""
) -> list[Case]:
    """Replace the stale masks that `model` has a frame for in `store_path`. Return their cases."""
    if not store_path.exists():
        return []
    store = StackPredictions(store_path)
    updated_cases = []
    for case in find_stale_frames(study, path, model):
        if case.id != excluded_id and (result := store.result(case.stack_frame or 0)):
            case, pixels = load_case_image(study, case)
            assessment = Assessment(result, compute_ood_score(model.card, pixels))
            updated_cases.append(
                save_prediction(study, case, model.card, assessment, apply_as_mask=True)
            )
    return updated_cases
