"""Propagate keyframes' masks forwards and backwards through a sequence of frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from freqseg import inference
from freqseg.correction.patches import check_same_shape, copy_as_mask
from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask, convert_to_8bit
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)

if TYPE_CHECKING:
    from freqseg.correction.propagation.mask_tracker import MaskTracker
    from freqseg.inference import Model

MIN_PROPAGATION_CONFIDENCE = 0.4
_MAX_UNSURE_FRAME_COUNT = 5
_MAX_ABSENT_FRAME_COUNT = 30
# Between two keyframes the more confident side advances, and the nearer one if they are equal.
_PRIORITY_LOSS_PER_FRAME = 0.02
_MIN_TURN_COUNT = 16
"""The sides take turns of 1/16 of the gap, since each change of side costs a seek in a video."""


@dataclass(frozen=True)
class PropagatedFrame:
    index: int
    labels: np.ndarray
    """uint16 (H, W), with the labels of the keyframe."""
    confidence: float
    keyframe_index: int
    is_last: bool
    """Whether low confidence stopped propagation here, so that adjacent frames are not reached."""


@dataclass(frozen=True)
class PropagationResult:
    masks: np.ndarray
    """uint16 (T, H, W). Frames that propagation did not reach are empty."""
    confidence: np.ndarray
    """float (T,) in [0, 1]: 1 at keyframes, and 0 at frames that were not reached."""
    stopped_frames: tuple[int, ...]
    """The frames after which propagation stopped, because its confidence stayed low."""


def propagate(
    frames: Sequence[ArrayLike] | np.ndarray,
    keyframes: Mapping[int, ArrayLike],
    model: Model | str | Path | None = None,
    *,
    min_confidence: float = MIN_PROPAGATION_CONFIDENCE,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> PropagationResult:
    """Propagate `keyframes`, (H, W) masks by frame index, to the other `frames`.

    Each frame is (H, W) or (H, W, 3). `model` contributes where it agrees with an object.
    Propagation stops after 5 frames in which every object is below `min_confidence`, or after 30
    frames without an object.
    """
    if isinstance(frames, str | Path):
        raise FreqsegError(f"{frames}: frames must be arrays; read a file with `lazy_stack`")
    frame_count = len(frames)
    if not keyframes or not all(index in range(frame_count) for index in keyframes):
        raise FreqsegError(
            f"keyframes must have indices in [0, {frame_count - 1}], got {list(keyframes)}"
        )
    if not 0 <= min_confidence <= 1:
        raise FreqsegError(f"min_confidence must be in [0, 1], got {min_confidence}")
    labels_by_index = {int(index): copy_as_mask(mask) for index, mask in keyframes.items()}
    masks = np.zeros((frame_count, *np.shape(frames[0])[:2]), np.uint16)
    confidence, stopped_frames = np.zeros(frame_count), []

    def read_frame(index: int) -> np.ndarray:
        pixels = convert_to_8bit(frames[index])
        check_same_shape(f"frames[{index}]", pixels.shape[:2], masks[0])
        return pixels

    for index, labels in labels_by_index.items():
        check_same_shape("frames", masks.shape[1:], labels)
        masks[index], confidence[index] = labels, 1
    results = iterate_propagated_frames(
        read_frame,
        range(frame_count),
        list(labels_by_index),
        masks.__getitem__,
        None if model is None else inference.load_model(model),
        min_confidence,
    )
    for done, result in enumerate(results, start=1):
        raise_if_cancelled(cancelled)
        masks[result.index], confidence[result.index] = result.labels, result.confidence
        stopped_frames += [result.index] * result.is_last
        on_progress(Progress(done, frame_count - len(keyframes)))
    return PropagationResult(masks, confidence, tuple(sorted(stopped_frames)))


def iterate_propagated_frames(
    read_frame: Callable[[int], np.ndarray],
    frames: range,
    keyframe_indices: Sequence[int],
    read_keyframe_labels: Callable[[int], np.ndarray],
    model: Model | None = None,
    min_confidence: float = MIN_PROPAGATION_CONFIDENCE,
) -> Iterator[PropagatedFrame]:
    """Yield the `frames` between and around the keyframes in it, in constant memory.

    A keyframe with an empty mask only bounds the others.
    """
    from freqseg.correction.propagation.mask_tracker import MaskTracker  # Loads ONNX Runtime.

    bounds = [frames.start - 1, *sorted(set(keyframe_indices) & set(frames)), frames.stop]
    for lower_index, upper_index in pairwise(bounds):
        remaining_count = upper_index - lower_index - 1
        fronts = [
            _Front(MaskTracker(read_frame(index), labels, model), index, index, step)
            for index, step in ((lower_index, 1), (upper_index, -1))
            if remaining_count
            and index in frames
            and LabelledMask(labels := read_keyframe_labels(index)).max_label
        ]
        if not fronts:
            continue
        front, turn_length = fronts[0], max(1, remaining_count // _MIN_TURN_COUNT)
        while fronts and remaining_count:
            is_continued = remaining_count % turn_length and front.confidence >= min_confidence
            if not (is_continued and front in fronts):
                front = max(fronts, key=lambda front: front.priority)
            remaining_count -= 1
            labels = front.advance_frame(read_frame, min_confidence)
            if front.is_lost:
                fronts.remove(front)
            is_last = not fronts and remaining_count > 0
            yield PropagatedFrame(front.index, labels, front.confidence, front.keyframe, is_last)


@dataclass(eq=False)
class _Front:
    """The progress of one keyframe in the direction `step`."""

    tracker: MaskTracker
    keyframe: int
    index: int
    step: int
    confidence: float = 1
    unsure_count: int = 0
    absent_count: int = 0

    @property
    def priority(self) -> float:
        return self.confidence - _PRIORITY_LOSS_PER_FRAME * abs(self.index - self.keyframe)

    @property
    def is_lost(self) -> bool:
        return (
            self.unsure_count >= _MAX_UNSURE_FRAME_COUNT
            or self.absent_count >= _MAX_ABSENT_FRAME_COUNT
        )

    def advance_frame(
        self, read_frame: Callable[[int], np.ndarray], min_confidence: float
    ) -> np.ndarray:
        """Return the next frame's labels. Its confidence is that of its least certain object."""
        self.index += self.step
        frame = self.tracker.track_frame(read_frame(self.index))
        self.confidence = min(frame.confidences, default=0)
        if max(frame.confidences, default=0) >= min_confidence:
            self.unsure_count = self.absent_count = 0
        elif frame.labels.any():
            self.unsure_count += 1
        else:
            self.absent_count += 1
        return frame.labels
