"""Decisions, comments and restoring earlier masks."""

from dataclasses import replace

from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.preferences import Preferences
from freqseg.reports import get_status_title
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    VERDICTS,
    Case,
    Revision,
    RevisionOrigin,
    Status,
    add_comment,
    format_local_time,
    load_labelled_mask,
    record_decision,
    withdraw_decision,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class ReviewController:
    name_required = Signal()
    name_changed = Signal()

    def __init__(
        self, state: AppState, autosave: AutosaveController, navigator: NavigationController
    ) -> None:
        self._state = state
        self._autosave = autosave
        self._navigator = navigator
        self._decided_cases: list[Case] = []
        self._unsaved_comment: tuple[ActiveCase, str] | None = None
        autosave.before_flush.connect(self.save_comment)
        state.study_changed.connect(self._clear_decided_cases)

    def set_reviewer_name(self, name: str) -> None:
        if name.strip() != self._state.reviewer:
            self._state.reviewer = name.strip()
            Preferences.save_settings(reviewer=self._state.reviewer)
            self._state.clear_error(self)
            self.name_changed.emit()

    def set_blind_reading(self, is_blind: bool) -> None:
        """Switch to or from the second reading, which hides the first reader's work."""
        active_case = self._state.active_case
        self._navigator.close_case()
        self._clear_decided_cases()
        self._state.set_query(replace(self._state.query, reading=2 if is_blind else 1))
        if active_case:
            pixels = None if active_case.layer is None else active_case.pixels
            self._navigator.show_case(active_case.case, active_case.layer, pixels)

    def record_decision(self, verdict: Status) -> None:
        """Record `verdict` for the active case, and activate the next pending case."""
        active_case, study = self._state.active_case, self._state.study
        if self._navigator.is_loading or study is None or not self.check_can_decide():
            return
        self._autosave.flush_edits()
        displayed_case = self._get_displayed_case(verdict)
        reviewer, reading = self._state.reviewer, self._state.query.reading
        is_single_layer = active_case and not active_case.is_listed
        next_case = None if is_single_layer else self._navigator.find_next_pending_case()

        def on_recorded(case: Case) -> None:
            self._decided_cases.append(case)
            suffix = "" if next_case else " No other case in this list is pending."
            title = get_status_title(case.statuses[reading])
            self._state.show_message(f"{case.name}: {title}.{suffix}")

        self._autosave.enqueue_write(
            study,
            lambda: record_decision(study, displayed_case, verdict, reviewer, reading),
            on_recorded,
        )
        if next_case:
            self._navigator.show_case(next_case)
        elif active_case:
            self._navigator.reload_case()

    def withdraw_decision(self) -> None:
        """Withdraw the active case's decision or, if it has none, the last one recorded."""
        active_case, study = self._state.active_case, self._state.study
        if study is None or self._navigator.is_loading or not self.check_can_decide():
            return
        if active_case and active_case.status in (*VERDICTS, Status.DISPUTED):
            case = active_case.case
        elif self._decided_cases:
            case = self._decided_cases[-1]
        else:
            self._state.show_message("There is no decision to undo.")
            return
        self._decided_cases = [
            decided_case for decided_case in self._decided_cases if decided_case.id != case.id
        ]
        reviewer, reading = self._state.reviewer, self._state.query.reading
        self._autosave.flush_edits()
        self._autosave.enqueue_write(
            study,
            lambda: withdraw_decision(study, case.id, reviewer, reading),
            lambda _: self._state.show_message(f"{case.name}: decision undone."),
        )
        if active_case and case.id == active_case.case.id:
            self._navigator.reload_case()
        else:
            self._navigator.show_case(case)

    def set_unsaved_comment(self, text: str) -> None:
        """Associate `text` with the active case, so that the next flush saves it there."""
        active_case = self._state.active_case
        self._unsaved_comment = (active_case, text.strip()) if active_case else None

    def save_comment(self) -> None:
        if self._unsaved_comment is None:
            return
        (active_case, comment), self._unsaved_comment = self._unsaved_comment, None
        if comment != active_case.comment:
            active_case.set_comment(comment)
            study, case_id, author = active_case.study, active_case.case.id, self._state.reviewer
            self._autosave.enqueue_write(
                study, lambda: add_comment(study, case_id, comment, author, active_case.reading)
            )

    def restore_revision(self, revision: Revision) -> None:
        """Make the mask of `revision`, of either reading, the current mask as a new revision."""
        active_case = self._state.active_case
        if active_case is None or revision.case_id != active_case.case.id:
            return
        if (shape := (revision.height, revision.width)) != active_case.labels.shape:
            raise FreqsegError(
                f"That mask has shape {shape}, but the image now has {active_case.labels.shape}."
            )
        subject = "second reading" if revision.reading != active_case.reading else "mask"
        tool = f"{RevisionOrigin.RESTORE} {subject} of {format_local_time(revision.created)}"
        mask = load_labelled_mask(active_case.study, revision.id)
        self._autosave.replace_mask(mask, tool, model=revision.model)

    def check_can_decide(self) -> bool:
        """Return whether decisions can be recorded now. If not, display the reason."""
        if self._state.save_error:
            self._state.show_error("Decisions are disabled until saving works again.")
        elif not self._state.reviewer:
            self._state.show_error("Type your name first; each decision records it.", self)
            self.name_required.emit()
        return bool(self._state.reviewer) and not self._state.save_error

    def _get_displayed_case(self, verdict: Status) -> Case:
        """Return the case with the displayed revision as head. Raise if `verdict` is invalid."""
        active_case = self._state.active_case
        if active_case is None:
            if verdict == Status.UNREADABLE and self._navigator.requested_case:
                return self._navigator.requested_case  # Its file failed to load.
            raise FreqsegError("Open a case first.")
        if verdict in SIGNED_OFF_STATUSES and active_case.has_pending_edit:
            raise FreqsegError("Not signed: the last correction is still being computed.")
        if verdict in SIGNED_OFF_STATUSES and not active_case.is_rendered:
            raise FreqsegError("Not signed: the image and its mask have to be on the screen.")
        if verdict == Status.APPROVED and active_case.head_id is None:
            raise FreqsegError(
                'There is no mask yet. Segment or paint one, or choose "No finding".'
            )
        heads = active_case.case.heads | {active_case.reading: active_case.head_id}
        return replace(active_case.case, heads=heads)

    def _clear_decided_cases(self) -> None:
        self._decided_cases.clear()
