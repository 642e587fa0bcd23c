"""The review actions and their key bindings. None is a default shortcut of napari."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from freqseg.study import Status
from napari_freqseg.compat import get_canvas_events
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.state.app_state import AppState

HIDE_KEY = "H"
_MIN_KEY_INTERVAL_MS = 10
"""A press that follows the key's release sooner than this is an auto-repeat."""
_VERDICT_KEYS = {
    "approve": (Status.APPROVED, "G", "Sign off this mask as it is."),
    "no finding": (Status.NO_LESION, "N", "Empty the mask and sign that off."),
    "needs correction": (Status.NEEDS_CORRECTION, "W", "Leave this case for correction."),
    "unreadable": (Status.UNREADABLE, "U", "Reject the image; it is never exported."),
}


@dataclass(frozen=True)
class KeyAction:
    key: str
    title: str
    tooltip: str
    callback: Callable[[], None]


def create_review_actions(
    state: AppState, navigator: NavigationController, review_controller: ReviewController
) -> dict[str, KeyAction]:
    """Return the actions by name. A name is the action's title in lower case."""
    show_adjacent = navigator.show_adjacent_case
    definitions: dict[str, tuple[str, str, Callable[[], None]]] = {
        name: (key, tooltip, partial(review_controller.record_decision, verdict))
        for name, (verdict, key, tooltip) in _VERDICT_KEYS.items()
    }
    definitions |= {
        "previous": ("J", "Show the previous case.", partial(show_adjacent, backwards=True)),
        "next": ("K", "Show the next case.", show_adjacent),
        "undo decision": (
            "Q",
            "Withdraw this case's decision, or your last one.",
            review_controller.withdraw_decision,
        ),
    }
    return {
        name: KeyAction(
            key, name.capitalize(), tooltip, partial(state.run_with_error_handling, callback, "key")
        )
        for name, (key, tooltip, callback) in definitions.items()
    }


class KeyRepeatDetector:
    """Distinguishes auto-repeats from key presses.

    X11 repeats a key as a release and a press with one timestamp. Qt marks the pair as a repeat
    only if it reads both events together, which often fails under CPU load.
    """

    def __init__(self, events: Any) -> None:
        self.is_repeat = False
        self._last_release: tuple[int, int] | None = None
        events.key_press.connect(self._on_key_press, position="first")
        events.key_release.connect(self._on_key_release, position="first")

    def _on_key_release(self, event: Any) -> None:
        self._last_release = (event.native.key(), event.native.timestamp())

    def _on_key_press(self, event: Any) -> None:
        key, release_time = self._last_release or (None, 0)
        # Synthesized events have no timestamp.
        interval_ms = event.native.timestamp() - release_time if release_time else math.inf
        is_unmarked_repeat = key == event.native.key() and interval_ms < _MIN_KEY_INTERVAL_MS
        self.is_repeat = is_unmarked_repeat or event.native.isAutoRepeat()


def bind_keys(
    viewer: Any, actions: Mapping[str, KeyAction], set_overlays_hidden: Callable[[bool], None]
) -> None:
    """Bind `actions`, ignoring auto-repeats, and HIDE_KEY, which acts while it is held."""
    detector = KeyRepeatDetector(get_canvas_events(viewer))

    def ignore_repeats(callback: Callable[[], None]) -> Callable[[Any], None]:
        return lambda _: None if detector.is_repeat else callback()

    def hide_while_held(_: Any) -> Iterator[None]:
        set_overlays_hidden(True)
        yield
        set_overlays_hidden(False)

    for action in actions.values():
        viewer.bind_key(action.key, ignore_repeats(action.callback), overwrite=True)
    viewer.bind_key(HIDE_KEY, hide_while_held, overwrite=True)
