"""Random sequences of edits, undos, navigation, approvals and reopening, against a model."""

import itertools

import numpy as np
from driver import CONTROL
from hypothesis import Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.images import write_blobs

from freqseg.study import list_all_cases, load_current_mask

CASES = 3


def test_study_matches_any_sequence_of_user_actions(new_window, tmp_path):
    run_indices = itertools.count()
    windows = [new_window()]

    class ReviewMachine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.directory = write_blobs(tmp_path / str(next(run_indices)), CASES) / "images"
            self.masks, self.predicted, self.approved = {}, {}, set()
            self.app.open_paths(self.directory)
            self.enter_case(0)

        @property
        def app(self):
            return windows[-1]

        def enter_case(self, index):
            assert self.app.active_case.case.name == f"case{index}.png"
            self.case_index, self.undo_stack = index, []
            if index not in self.masks:
                self.masks[index] = self.predicted[index] = self.app.active_case.labels.copy()

        def expect_mask(self, mask, undoable=True):
            if not np.array_equal(mask, self.masks[self.case_index]):
                self.undo_stack += [self.masks[self.case_index]] if undoable else []
                self.masks[self.case_index] = mask
                self.approved.discard(self.case_index)

        @rule(column=st.integers(0, 95))
        def edit_pixel(self, column):
            mask = self.masks[self.case_index].copy()
            mask[0, column] ^= 1
            self.app.mask_layer.data_setitem((np.array([0]), np.array([column])), mask[0, column])
            self.expect_mask(mask)

        @rule()
        def undo_edit(self):
            self.app.press_key("Z", CONTROL, wait=False)
            if self.undo_stack:
                self.expect_mask(self.undo_stack.pop(), undoable=False)

        @rule(step=st.sampled_from([-1, 1]))
        def switch_case(self, step):
            self.app.press_key("K" if step > 0 else "J")
            if 0 <= self.case_index + step < CASES:
                self.enter_case(self.case_index + step)

        @rule(replace=st.booleans())
        def rerun_model(self, replace):
            self.app.workspace.predictor.segment_active_case()
            self.app.wait_until_idle()
            self.app.workspace.predictor.resolve_replace_confirmation(replace)
            if replace:
                self.expect_mask(self.predicted[self.case_index])

        @rule()
        def approve_case(self):
            self.app.press_key("G")
            self.approved.add(self.case_index)
            other_indices = [(self.case_index + step) % CASES for step in range(1, CASES)]
            if pending := [index for index in other_indices if index not in self.approved]:
                self.enter_case(pending[0])

        @rule()
        def reopen_window(self):
            new_window.close(windows.pop())
            windows.append(new_window())
            self.app.open_paths(self.directory)
            self.enter_case(self.case_index)

        @invariant()
        def check_canvas_and_study(self):
            self.app.wait_until_idle()
            np.testing.assert_array_equal(self.app.mask_layer.data, self.masks[self.case_index])
            for index, case in enumerate(list_all_cases(self.app.state.study)):
                assert (case.status == "approved") == (index in self.approved)
                if index in self.masks:
                    saved_mask = load_current_mask(self.app.state.study, case)
                    np.testing.assert_array_equal(saved_mask, self.masks[index])

    machine_settings = settings(max_examples=3, stateful_step_count=18, phases=[Phase.generate])
    run_state_machine_as_test(ReviewMachine, settings=machine_settings)
