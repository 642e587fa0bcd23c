"""Play a range of frames, and approve those that were rendered."""

from dataclasses import replace
from functools import partial

from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.study import Case, ImageLocation, RevisionKind, Status, get_case, record_decision
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

_MAX_RENDER_WAIT_TICKS = 25


class PlaybackController:
    changed = Signal()

    def __init__(
        self,
        state: AppState,
        autosave: AutosaveController,
        navigator: NavigationController,
        review_controller: ReviewController,
    ) -> None:
        self._state = state
        self._autosave = autosave
        self._navigator = navigator
        self._review_controller = review_controller
        self._played_frames = range(0)
        self._paused_frame: int | None = None
        self._wait_tick_count = 0
        self._last_case: ActiveCase | None = None
        self._rendered_cases: dict[ImageLocation, Case] = {}
        """Each frame with the revision that was rendered as its head."""
        state.active_case_changed.connect(self._record_rendered_frame)
        state.mask_changed.connect(self._on_mask_changed)
        state.study_changed.connect(self._clear_rendered_frames)

    @property
    def is_playing(self) -> bool:
        return bool(self._played_frames)

    def start_playback(self, frames: range) -> None:
        """Play `frames` from the start, or continue on the frame where playback was paused."""
        active_case = self._state.active_case
        self._played_frames, self._wait_tick_count = frames, 0
        frame = active_case.case.stack_frame if active_case else None
        if frame is None or frame != self._paused_frame or frame not in frames[:-1]:
            self.show_frame(frames.start)
        self.changed.emit()

    def stop_playback(self) -> None:
        self._played_frames, self._paused_frame = range(0), None
        self.changed.emit()

    def pause_playback(self) -> None:
        self.stop_playback()
        if case := self._navigator.requested_case:
            self._paused_frame = case.stack_frame

    def show_frame(self, frame: int) -> bool:
        """Activate `frame` of the active stack. Return False if it has no case."""
        active_case = self._state.active_case
        return active_case is not None and self._navigator.show_location(
            ImageLocation(active_case.case.stack_path, frame)
        )

    def advance_frame(self) -> None:
        """Show the next frame once the current one has been rendered, so that none is skipped."""
        active_case = self._state.active_case
        if not self.is_playing or self._navigator.is_loading:
            return
        frame = active_case.case.stack_frame if active_case else None
        if active_case is None or frame is None or frame not in self._played_frames:
            self.stop_playback()
        elif active_case.is_rendered:
            self._wait_tick_count = 0
            if not (frame + 1 in self._played_frames and self.show_frame(frame + 1)):
                self.stop_playback()
        elif self._wait_tick_count < _MAX_RENDER_WAIT_TICKS:
            self._wait_tick_count += 1
        else:
            self.pause_playback()
            self._state.show_error("Playback is paused, because the mask is not visible.")

    def approve_frames(self, frames: range) -> None:
        """Approve the pending `frames` whose current mask has been rendered."""
        active_case = self._state.active_case
        if active_case is None or not self._review_controller.check_can_decide():
            return
        if active_case.reading != 1:
            raise FreqsegError("A blind second reading is approved frame by frame.")
        self.stop_playback()
        self._autosave.flush_edits()
        self._record_rendered_frame()
        study, path = active_case.study, active_case.case.stack_path
        approved_count = unseen_count = 0
        for frame in frames:
            rendered_case = self._rendered_cases.get(ImageLocation(path, frame))
            case = rendered_case and get_case(study, rendered_case.id)
            if case and case.status != Status.WAITING:
                continue
            # The active frame's latest revision may still be in the write queue.
            is_current = (
                case
                and rendered_case
                and (case.id == active_case.case.id or case.heads[1] == rendered_case.heads[1])
            )
            if rendered_case and is_current:
                decide = partial(
                    record_decision, study, rendered_case, Status.APPROVED, self._state.reviewer
                )
                self._autosave.enqueue_write(study, decide)
                approved_count += 1
            else:
                unseen_count += 1
        message = f"Approved {approved_count} of {approved_count + unseen_count} pending frames."
        if unseen_count:
            message += " The others have not been displayed with their current mask: press Play."
        self._state.show_message(message)
        self._navigator.reload_case()

    def _on_mask_changed(self) -> None:
        active_case = self._state.active_case
        if self.is_playing and active_case and active_case.kind == RevisionKind.EDIT:
            self.pause_playback()

    def _record_rendered_frame(self) -> None:
        for active_case in filter(None, (self._last_case, self._state.active_case)):
            case, is_final = active_case.case, not active_case.has_pending_edit
            if active_case.is_rendered and is_final and active_case.head_id:
                if active_case.reading == 1 and case.stack_location:
                    heads = case.heads | {1: active_case.head_id}
                    self._rendered_cases[case.stack_location] = replace(case, heads=heads)
            elif active_case is self._state.active_case and case.stack_location:
                self._rendered_cases.pop(case.stack_location, None)
        self._last_case = self._state.active_case

    def _clear_rendered_frames(self) -> None:
        self._rendered_cases.clear()
        self._last_case = None
