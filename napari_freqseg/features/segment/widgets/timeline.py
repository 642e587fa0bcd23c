"""A stack's keyframes, propagation confidence and review status, with the range actions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QLabel, QWidget

from freqseg.correction import MIN_PROPAGATION_CONFIDENCE
from freqseg.images import GREEN, ORANGE, SKY_BLUE, VERMILION, probe
from freqseg.reports import get_status_title
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    Case,
    Proposal,
    Status,
    Study,
    is_keyframe,
    list_cases_in_file,
    load_proposals,
)
from napari_freqseg.controllers.playback import PlaybackController
from napari_freqseg.controllers.propagation import PropagationController
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel

_FRAME_INTERVAL_MS = 80
_TIMELINE_HEIGHT, _STRIP_HEIGHT, _MIN_BAR_HEIGHT = 44, 6, 5
_MIN_MARK_WIDTH = 2
_BACKGROUND = (128, 128, 128, 60)
_OUT_OF_RANGE_SHADE = (0, 0, 0, 120)
_LEGEND = {"keyframe": ORANGE, "confidence": SKY_BLUE, "unsure": VERMILION, "approved": GREEN}

type _Colour = tuple[int, ...]


class Timeline(QWidget):
    def __init__(
        self, on_frame_selected: Callable[[int], object], get_frames: Callable[[], range]
    ) -> None:
        super().__init__()
        self._on_frame_selected = on_frame_selected
        self._get_frames = get_frames
        self.frame_count = 1
        self.cases: dict[int, Case] = {}
        """By frame."""
        self.proposals: dict[str, Proposal] = {}
        self.active_frame = 0
        self._marks: dict[int, list[tuple[float, float, _Colour]]] = {}
        """The (top, height, colour) of each frame's rectangles."""
        self.setFixedHeight(_TIMELINE_HEIGHT)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def get_confidence(self, frame: int) -> float | None:
        """Return None unless the current mask of `frame` is a propagated one."""
        case = self.cases.get(frame)
        proposal = self.proposals.get(case.heads[1] or "") if case else None
        return proposal.confidence if proposal else None

    def update_frames(self, cases: list[Case]) -> None:
        for case in cases:
            frame = case.stack_frame or 0
            self.cases[frame] = case
            self._marks[frame] = self._create_marks(case, self.get_confidence(frame))
        self.update()

    def clear_frames(self) -> None:
        self.cases, self._marks = {}, {}

    def describe_frame(self, frame: int) -> str:
        parts = []
        if case := self.cases.get(frame):
            parts += ["keyframe"] * is_keyframe(case) + [get_status_title(case.status)]
        if (confidence := self.get_confidence(frame)) is not None:
            parts.append(f"propagated with confidence {confidence:.2f}")
        return f"Frame {frame}: {', '.join(parts)}"

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            self.setToolTip(self.describe_frame(self._get_frame_at(event)))
        return bool(super().event(event))

    def mousePressEvent(self, event: Any) -> None:
        self._on_frame_selected(self._get_frame_at(event))

    def mouseMoveEvent(self, event: Any) -> None:
        if (frame := self._get_frame_at(event)) != self.active_frame:
            self._on_frame_selected(frame)

    def paintEvent(self, event: Any) -> None:
        painter, step = QPainter(self), self.width() / self.frame_count
        frames = self._get_frames()
        painter.fillRect(self.rect(), QColor(*_BACKGROUND))
        gap = int(step > 4)
        # Frames that share a pixel column are drawn once, with the blue bars at the back.
        rectangles = {
            (mark[2] != SKY_BLUE, round(frame * step), round((frame + 1) * step), *mark)
            for frame, marks in self._marks.items()
            for mark in marks
        }
        for _, left, right, top, height, colour in sorted(rectangles):
            width = max(right - left - gap, _MIN_MARK_WIDTH)
            painter.fillRect(QRectF(left, top, width, height), QColor(*colour))
        for start, stop in ((0, frames.start), (frames.stop, self.frame_count)):
            rectangle = QRectF(start * step, 0, (stop - start) * step, _TIMELINE_HEIGHT)
            painter.fillRect(rectangle, QColor(*_OUT_OF_RANGE_SHADE))
        cursor = QRectF((self.active_frame + 0.5) * step - 1, 0, 2, _TIMELINE_HEIGHT)
        painter.fillRect(cursor, self.palette().windowText())
        painter.end()

    def _get_frame_at(self, event: Any) -> int:
        frame = int(event.pos().x() * self.frame_count / self.width())
        return min(max(frame, 0), self.frame_count - 1)

    @staticmethod
    def _create_marks(case: Case, confidence: float | None) -> list[tuple[float, float, _Colour]]:
        marks: list[tuple[float, float, _Colour]] = []
        bottom, is_approved = _TIMELINE_HEIGHT - _STRIP_HEIGHT, case.status in SIGNED_OFF_STATUSES
        if confidence is not None:
            height = max(_MIN_BAR_HEIGHT, round(confidence * (bottom - _STRIP_HEIGHT - 2)))
            is_unsure = confidence < MIN_PROPAGATION_CONFIDENCE and not is_approved
            marks.append((bottom - 1 - height, height, VERMILION if is_unsure else SKY_BLUE))
        if is_keyframe(case):
            marks.append((0, _STRIP_HEIGHT if confidence is not None else bottom - 1, ORANGE))
        if case.status != Status.WAITING:
            marks.append((bottom, _STRIP_HEIGHT, GREEN if is_approved else VERMILION))
        return marks


class TimelinePanel(Panel):
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        propagation: PropagationController,
        playback: PlaybackController,
        get_frames: Callable[[], range],
    ) -> None:
        """`get_frames` returns the range that the actions apply to."""
        super().__init__(state)
        self._executor = executors.study
        self._propagation = propagation
        self._playback = playback
        self._get_frames = get_frames
        self._stack: tuple[Study, Path] | None = None
        self.timeline = Timeline(self._select_frame, get_frames)
        self.propagate_button = create_button(
            "Propagate",
            "Propose masks for this range from its keyframes: the corrected and approved frames.",
            lambda: self.run_with_error_handling(self._toggle_propagation),
        )
        self.play_button = create_button(
            "Play", "Show each frame of this range with its mask.", self._toggle_playback
        )
        self.approve_button = create_button(
            "Approve range",
            "Approve the frames of this range that have been displayed with their current mask.",
            lambda: self.run_with_error_handling(lambda: playback.approve_frames(get_frames())),
        )
        self._timer = QTimer(self, interval=_FRAME_INTERVAL_MS)
        self._timer.timeout.connect(playback.advance_frame)
        self.add_widgets(
            self.timeline,
            _create_legend(),
            create_row(self.propagate_button, self.play_button, self.approve_button),
        )
        self.connect_signals(self._update_buttons, propagation.changed, playback.changed)
        self.connect_signals(self.update_timeline, state.active_case_changed)
        self.connect_signals(self._on_case_updated, state.case_updated)
        self.connect_signals(self._load_proposals, propagation.changed)
        self.connect_signals(self._load_stack, state.study_changed)

    def update_timeline(self) -> None:
        active_case = self.state.active_case
        if active_case is None or active_case.case.stack_frame is None:
            return
        self.setVisible(active_case.reading == 1)  # It would reveal the first reading.
        self.timeline.active_frame = active_case.case.stack_frame
        if (stack := (active_case.study, active_case.case.stack_path)) != self._stack:
            self._stack = stack
            self.timeline.clear_frames()
            self._load_stack()
        self.timeline.update()

    def _load_stack(self) -> None:
        if (stack := self._stack) is None or stack[0] is not self.state.study:
            return

        def on_result(result: tuple[int, list[Case]]) -> None:
            self.timeline.frame_count, cases = result
            self.timeline.clear_frames()
            self.timeline.update_frames(cases)

        self._executor.submit(
            lambda: (probe(stack[1]).frames, list_cases_in_file(*stack)),
            on_result,
            ignore_error,  # Loading the active case reports a missing file.
            is_current=lambda: stack == self._stack,
        )
        self._load_proposals()

    def _load_proposals(self) -> None:
        if (stack := self._stack) is None:
            return

        def on_result(proposals: dict[str, Proposal]) -> None:
            new_revisions = proposals.keys() - self.timeline.proposals.keys()
            self.timeline.proposals = proposals
            cases = self.timeline.cases.values()
            self.timeline.update_frames([case for case in cases if case.heads[1] in new_revisions])

        self._executor.submit(
            lambda: load_proposals(*stack), on_result, ignore_error, supersede_key=self
        )

    def _on_case_updated(self, case: Case) -> None:
        if case.stack_frame is not None and self._stack == (self.state.study, case.stack_path):
            self.timeline.update_frames([case])

    def _select_frame(self, frame: int) -> None:
        self._playback.stop_playback()
        self._playback.show_frame(frame)

    def _toggle_propagation(self) -> None:
        if self._propagation.is_running:
            self._propagation.cancel_job()
        else:
            self._propagation.propagate_frames(self._get_frames())

    def _toggle_playback(self) -> None:
        if self._playback.is_playing:
            self._playback.pause_playback()
        else:
            self._playback.start_playback(self._get_frames())

    def _update_buttons(self) -> None:
        progress_title = f"Cancel ({self._propagation.progress.fraction:.0%})"
        self.propagate_button.setText(
            progress_title if self._propagation.is_running else "Propagate"
        )
        self.play_button.setText("Pause" if self._playback.is_playing else "Play")
        if not self._playback.is_playing:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()


def _create_legend() -> QLabel:
    entries = (
        f'<span style="color: {QColor(*colour).name()}">■</span> {title}'
        for title, colour in _LEGEND.items()
    )
    return QLabel(f"<small>{' &nbsp; '.join(entries)}</small>")
