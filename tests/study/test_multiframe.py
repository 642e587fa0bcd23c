import itertools
from types import SimpleNamespace

import numpy as np
import tifffile
from hypothesis import given, strategies as st
from support.studies import SHAPE, get_stripe_width, load_case_pixels, save_stripe_edit

from freqseg.images import create_label_store
from freqseg.inference import Assessment, Result
from freqseg.inference.execution.provenance import PROVENANCE_KEY
from freqseg.models import find_model, read_card
from freqseg.study import (
    ImageLocation,
    RevisionKind,
    RevisionOrigin,
    Study,
    add_cases,
    find_prediction_store,
    get_prediction_store_path,
    load_corrected_stack,
    save_prediction,
)
from freqseg.study.multiframe import _clip_region

REGIONS = st.tuples(*[st.integers(0, 12)] * 2, *[st.integers(1, 12)] * 2)


def list_pixels(region):
    top, left, height, width = region
    return set(itertools.product(range(top, top + height), range(left, left + width)))


@given(REGIONS, REGIONS)
def test_clipped_region_avoids_its_neighbour_and_keeps_its_centre(region, excluded):
    centre = (region[0] + region[2] // 2, region[1] + region[3] // 2)
    if centre not in list_pixels(excluded):
        clipped_pixels = list_pixels(_clip_region(region, excluded, *centre))
        assert centre in clipped_pixels
        assert clipped_pixels <= list_pixels(region) - list_pixels(excluded)
        assert clipped_pixels == list_pixels(region) or list_pixels(region) & list_pixels(excluded)


def test_new_model_version_shows_old_predictions_until_it_is_run(tmp_path):
    study, slide = Study.create(tmp_path / "study"), tmp_path / "slide.tif"
    slide.touch()
    old_card = read_card(find_model("fbnet-gland"))
    new_card = old_card.model_copy(update={"weights_sha256": "0" * 64})
    tuned_card = new_card.model_copy(update={"name": "tuned"})
    stores = {
        card.identity: get_prediction_store_path(study, slide, card.identity)
        for card in (old_card, new_card)
    }
    for card in (old_card, new_card):
        create_label_store(
            stores[card.identity],
            (8, 8),
            extra_attributes={PROVENANCE_KEY: {"model": card.identity}},
        )
        assert find_prediction_store(study, slide, new_card) == (
            stores[card.identity],
            card.identity,
        )
        assert find_prediction_store(study, slide, tuned_card)[1] == tuned_card.identity


def test_stack_uses_the_store_over_stale_predictions_but_not_over_other_masks(
    tmp_path, monkeypatch
):
    study, path = Study.create(tmp_path / "study"), tmp_path / "stack.tif"
    tifffile.imwrite(path, np.zeros((5, *SHAPE), np.uint8), photometric="minisblack")
    prediction = {"kind": RevisionKind.PREDICTION}
    fields_by_frame = [
        prediction | {"model": "other@1"},
        prediction | {"model": "net@1"},
        prediction | {"model": "propagation", "tool": RevisionOrigin.PROPAGATION},
        {"kind": RevisionKind.EDIT},
    ]
    case_ids = add_cases(study, [ImageLocation(path, frame) for frame in range(4)])
    for case_id, fields in zip(case_ids, fields_by_frame, strict=True):
        load_case_pixels(study, case_id)
        save_stripe_edit(study, case_id, 3, **fields)
    store = SimpleNamespace(
        provenance={"model": "net@1"},
        masks=np.ones((5, *SHAPE), np.uint16),
        get_completed_frames=lambda: np.ones(5, bool),
    )
    monkeypatch.setattr("freqseg.study.multiframe.StackPredictions", lambda path: store)
    widths = np.asarray(load_corrected_stack(study, path, tmp_path))[:, 2].sum(axis=1)
    assert widths.tolist() == [SHAPE[1], 3, 3, 3, SHAPE[1]]

    card = SimpleNamespace(identity="net@2", classes=["spot"])
    assessment = Assessment(Result(np.zeros((1, *SHAPE), np.uint8), SHAPE), 0)
    for case_id in case_ids:
        save_prediction(study, load_case_pixels(study, case_id), card, assessment, True)
    assert [get_stripe_width(study, case_id) for case_id in case_ids] == [0, 0, 3, 3]
