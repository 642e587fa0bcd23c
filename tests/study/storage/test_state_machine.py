"""Random action sequences on a study, checked against a reference model."""

import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support.studies import (
    SHAPE,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_stripe_width,
    load_case_pixels,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.inference import Assessment, Result
from freqseg.study import (
    VERDICTS,
    CaseQuery,
    add_cases,
    add_comment,
    count_cases_by_status,
    get_case,
    list_cases,
    list_revisions,
    load_mask,
    load_prediction,
    open_study,
    purge_case,
    save_prediction,
    withdraw_decision,
)

CASE_INDICES = st.integers(0, 1)


@dataclass
class ExpectedCase:
    id: str
    width: int | None = None
    is_user_edited: bool = False
    status: str = "waiting"
    comment: str = ""
    cleared_state: tuple | None = None
    """The width and authorship that "no lesion" replaced."""
    history: list = field(default_factory=list)

    def set_mask(self, width, is_user_edited):
        self.width, self.is_user_edited, self.status, self.cleared_state = (
            width,
            is_user_edited,
            "waiting",
            None,
        )
        self.history += [] if width is None else [width]


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.study, *case_ids = create_small_study(self.root, ["a.png", "b.png"])
        self.cases = [ExpectedCase(item) for item in case_ids]
        self.seed = 10

    def teardown(self):
        shutil.rmtree(self.root)

    @rule(index=CASE_INDICES, width=st.integers(0, 3))
    def save_user_edit(self, index, width):
        save_stripe_edit(self.study, self.cases[index].id, width)
        self.cases[index].set_mask(width, True)

    @rule(index=CASE_INDICES, width=st.integers(4, 6))
    def run_model(self, index, width):
        case = self.cases[index]
        self.seed += 1
        card = SimpleNamespace(identity=f"net@{self.seed}", classes=["spot"])
        actual = Assessment(
            Result((create_stripe_mask(width)[None] * 255).astype(np.uint8), SHAPE), 0.5, 0.1
        )
        saved_case = save_prediction(
            self.study, get_case(self.study, case.id), card, actual, apply_as_mask=True
        )
        prediction = load_prediction(self.study, saved_case, card.identity)
        assert np.array_equal(prediction.result.mask, create_stripe_mask(width))
        if not case.is_user_edited and case.status == "waiting":
            case.set_mask(width, False)

    @rule(index=CASE_INDICES, verdict=st.sampled_from(VERDICTS))
    def record_verdict(self, index, verdict):
        case = self.cases[index]
        if verdict == "approved" and case.width is None:
            with pytest.raises(FreqsegError):
                decide_case(self.study, case.id, verdict)
            return
        decide_case(self.study, case.id, verdict)
        if verdict == "no lesion" and case.width != 0:
            previous_state = case.width, case.is_user_edited
            case.set_mask(0, True)
            case.cleared_state = previous_state
        case.status = "no lesion" if verdict == "approved" and case.width == 0 else verdict

    @rule(index=CASE_INDICES)
    def withdraw_verdict(self, index):
        case = self.cases[index]
        if case.status == "waiting":
            with pytest.raises(FreqsegError):
                withdraw_decision(self.study, case.id, "Ann")
            return
        withdraw_decision(self.study, case.id, "Ann")
        case.status = "waiting"
        if case.cleared_state:
            case.set_mask(*case.cleared_state)

    @rule(index=CASE_INDICES, text=st.sampled_from(["", "ulcer", "blurred"]))
    def set_comment(self, index, text):
        add_comment(self.study, self.cases[index].id, text, "Ann")
        self.cases[index].comment = text

    @rule(index=CASE_INDICES)
    def replace_image(self, index):
        case = self.cases[index]
        self.seed += 1
        write_random_image(get_case(self.study, case.id).location.path, self.seed)
        load_case_pixels(self.study, case.id)
        case.status = "waiting"
        if not case.is_user_edited:
            case.set_mask(None, False)

    @rule(index=CASE_INDICES)
    def purge_and_add_again(self, index):
        location = get_case(self.study, self.cases[index].id).location
        purge_case(self.study, self.cases[index].id)
        self.cases[index] = ExpectedCase(
            load_case_pixels(self.study, *add_cases(self.study, [location])).id
        )

    @rule()
    def move_and_reopen(self):
        self.root = self.root.rename(self.root.with_name(self.root.name + "x"))
        self.study = open_study(self.root / "study")

    @invariant()
    def check_expected_state(self):
        for case in self.cases:
            actual = get_case(self.study, case.id)
            assert (actual.status, actual.comment) == (case.status, case.comment)
            assert get_stripe_width(self.study, case.id) == case.width
            masks = [load_mask(self.study, item.id) for item in list_revisions(self.study, case.id)]
            assert [mask[2].sum() for mask in masks] == case.history
        assert +Counter(count_cases_by_status(self.study)) == Counter(
            case.status for case in self.cases
        )
        actual = [case.id for case in list_cases(self.study, CaseQuery(search_text="ulc"), 9)]
        assert actual == [case.id for case in self.cases if case.comment == "ulcer"]


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=15, stateful_step_count=25)
