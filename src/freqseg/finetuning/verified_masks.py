"""A study's verified masks, and whether they can test a model. Imports no torch."""

from freqseg.finetuning.plan import MaskProvenance, VerifiedMask
from freqseg.inference import find_seen_images
from freqseg.models import Card
from freqseg.study import Study, list_all_cases, list_prediction_digests, select_export_cases


def get_verified_masks(study: Study) -> list[VerifiedMask]:
    """Return the approved, no-finding and reference masks, with their splits in the study."""
    export_cases = select_export_cases(study)[0]
    # Compared by digest, because an edit that was undone still equals the prediction.
    prediction_digests = list_prediction_digests(study)
    masks = []
    for export_case in export_cases:
        case, revision = export_case.case, export_case.revision
        if (case.id, revision.digest) in prediction_digests:
            provenance = MaskProvenance.UNCHANGED
        else:
            provenance = MaskProvenance.CORRECTED if revision.model else MaskProvenance.INDEPENDENT
        masks.append(
            VerifiedMask(
                case_id=case.id,
                revision_id=revision.id,
                source_digest=export_case.decision.source_digest,
                group=export_case.group,
                split=export_case.split,
                provenance=provenance,
            )
        )
    return masks


def find_test_set_warning(study: Study, card: Card | None) -> str | None:
    """Return why no case could test a model fine-tuned from `card`, or None if one can.

    Reads no image, so it is fast enough to run before the user confirms a run.
    """
    masks = get_verified_masks(study)
    test_masks = [mask for mask in masks if mask.split == "test"]
    unbiased_masks = [mask for mask in test_masks if mask.provenance != MaskProvenance.UNCHANGED]
    hash_by_case_id = {case.id: case.perceptual_hash for case in list_all_cases(study)}
    hashed_masks = [mask for mask in masks if hash_by_case_id.get(mask.case_id)]
    hashes = [hash_by_case_id[mask.case_id] or "" for mask in hashed_masks]
    seen_indices = find_seen_images(hashes, [card]) if card else set()
    seen_groups = {hashed_masks[index].group for index in seen_indices}
    if any(mask.group not in seen_groups for mask in unbiased_masks):
        return None
    if not test_masks:
        reason = "the test split has no approved case. Approve cases of more patients"
    elif not unbiased_masks:
        reason = "every test mask is an unedited prediction. Correct or draw some test masks"
    else:
        reason = "the model was trained on every test group. Approve cases of new patients"
    return f"No case can test the new model: {reason}."
