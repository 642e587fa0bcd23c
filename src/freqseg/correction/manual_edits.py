"""Tracking of manually painted or erased pixels, which the refiner must not change."""

from dataclasses import dataclass

import numpy as np

from freqseg.correction.patches import Window, find_bounding_window
from freqseg.correction.prompts import Prompt


@dataclass(frozen=True, eq=False)
class _EditStep:
    previous: _EditStep | None
    window: Window
    changed_bits: np.ndarray
    """`np.packbits` of the changed pixels in `window`."""
    is_manual: bool
    prompt: tuple[int, Prompt] | None


class ManualEditTracker:
    """Tracks, through a mask's revisions, the pixels whose latest change was manual.

    Restoring an earlier mask also restores its manual pixels and prompts.
    """

    def __init__(self, mask: np.ndarray, digest: str) -> None:
        self.mask = mask
        self.manual_pixels: np.ndarray | None = None
        """bool (H, W); None before the first manual edit."""
        self._latest_step: _EditStep | None = None
        self._step_by_digest: dict[str, _EditStep | None] = {digest: None}

    def record_revision(
        self,
        mask: np.ndarray,
        digest: str,
        is_manual: bool = False,
        is_restore: bool = False,
        prompt: tuple[int, Prompt] | None = None,
    ) -> None:
        """Record the next `mask`, which is kept by reference and must not be modified afterwards.

        `digest` identifies its pixels. `prompt` is the label and the prompt that produced it.
        """
        previous_mask, self.mask = self.mask, mask
        if is_restore and digest in self._step_by_digest:
            self._latest_step, self.manual_pixels = self._step_by_digest[digest], None
            for step in self._list_steps():
                self._apply_step(step)
            return
        is_changed = previous_mask != mask
        if window := find_bounding_window(is_changed):
            changed_bits = np.packbits(is_changed[window])
            self._latest_step = _EditStep(
                self._latest_step, window, changed_bits, is_manual, prompt
            )
            self._apply_step(self._latest_step)
        self._step_by_digest[digest] = self._latest_step

    def get_prompts(self, label: int) -> list[Prompt]:
        """Return the prompts for `label` that led to the current mask, oldest first."""
        labelled_prompts = (step.prompt for step in self._list_steps() if step.prompt)
        return [prompt for prompt_label, prompt in labelled_prompts if prompt_label == label]

    def _list_steps(self) -> list[_EditStep]:
        steps, step = [], self._latest_step
        while step:
            steps.append(step)
            step = step.previous
        return steps[::-1]

    def _apply_step(self, step: _EditStep) -> None:
        if self.manual_pixels is None and step.is_manual:
            self.manual_pixels = np.zeros(self.mask.shape, bool)
        if self.manual_pixels is not None:
            flags = self.manual_pixels[step.window]
            is_changed = np.unpackbits(step.changed_bits, count=flags.size).reshape(flags.shape)
            flags[is_changed.view(bool)] = step.is_manual
