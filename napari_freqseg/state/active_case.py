"""The case that the viewer displays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from freqseg.images import LabelledMask
from freqseg.study import Case, Edit, Prediction, Reading, Status, Study, can_prediction_replace


@dataclass(frozen=True, eq=False)
class ActiveCase:
    """Frozen for other code: fields change only through the methods below."""

    study: Study
    case: Case
    reading: Reading
    pixels: np.ndarray
    """uint8 (H, W) or (H, W, 3)."""
    labels: np.ndarray
    """uint16 (H, W): the array that the mask layer edits in place."""
    saved_labels: np.ndarray
    """The labels of the revision `head_id`. Replaced on each save, never modified."""
    object_classes: Mapping[int, int] | None = None
    """As in `LabelledMask`. Entries are never removed, since an undo can restore their objects."""
    head_id: str | None = None
    """The latest revision, which may still be in the write queue."""
    kind: str | None = None
    """The `RevisionKind` of that revision; `tool`, `model_identity` and `threshold` are its too."""
    tool: str = ""
    model_identity: str = ""
    threshold: float | None = None
    comment: str = ""
    prediction: Prediction | None = None
    """The selected model's prediction, whether or not it is the mask."""
    layer: Any = None
    """The user's image layer, if the case came from one."""
    pixel_aspect_ratio: float = 1
    """The height of a pixel divided by its width."""
    custom_pixels: np.ndarray | None = None
    """The image with the user's window and channels, if they differ from the default."""
    initial_boundary: np.ndarray | None = None
    """The boundary of the loaded mask, precomputed outside the GUI thread."""
    is_rendered: bool = False
    """Whether the mask has been rendered since its last change by anything but the brush."""
    has_pending_edit: bool = False
    """Whether a correction was requested and is not in `labels` yet."""

    @property
    def status(self) -> Status:
        return self.case.statuses[self.reading]

    @property
    def displayed_pixels(self) -> np.ndarray:
        return self.pixels if self.custom_pixels is None else self.custom_pixels

    @property
    def saved_mask(self) -> LabelledMask:
        return LabelledMask(self.saved_labels, self.object_classes)

    @property
    def layer_frame(self) -> int | None:
        """The case's frame in `layer`; None unless that layer is the stack of a file or series."""
        return self.case.stack_frame if self.layer is not None and self.layer.ndim == 3 else None

    @property
    def is_listed(self) -> bool:
        """Whether the case belongs to a series to navigate, and is not a single user layer."""
        return self.layer is None or self.layer_frame is not None

    @property
    def is_protected(self) -> bool:
        """Whether a prediction needs the user's confirmation to replace the mask."""
        has_unsaved_edit = not np.array_equal(self.labels, self.saved_labels)
        return has_unsaved_edit or not can_prediction_replace(self.kind, self.status)

    def set_head(self, edit: Edit) -> None:
        """Make `edit`, which has just been queued, the latest revision."""
        self._set_fields(
            saved_labels=edit.labels,
            head_id=edit.id,
            kind=edit.kind,
            tool=edit.tool,
            model_identity=edit.model or self.model_identity,
            threshold=edit.threshold,
        )

    def update_object_classes(self, class_by_label: Mapping[int, int]) -> None:
        if self.object_classes is not None:
            self._set_fields(object_classes={**self.object_classes, **class_by_label})

    def convert_mask(self, mask: LabelledMask) -> LabelledMask:
        """Return `mask` as a semantic or an instance mask, whichever this case's is."""
        return mask.convert_mode(has_instances=self.object_classes is not None)

    def set_case(self, case: Case) -> None:
        self._set_fields(case=case)

    def set_custom_pixels(self, pixels: np.ndarray | None) -> None:
        self._set_fields(custom_pixels=pixels)

    def set_comment(self, comment: str) -> None:
        self._set_fields(comment=comment)

    def set_prediction(self, prediction: Prediction | None) -> None:
        self._set_fields(prediction=prediction)

    def set_rendered(self, is_rendered: bool) -> None:
        self._set_fields(is_rendered=is_rendered)

    def set_pending_edit(self, has_pending_edit: bool) -> None:
        self._set_fields(has_pending_edit=has_pending_edit)

    def pop_initial_boundary(self) -> np.ndarray | None:
        boundary = self.initial_boundary
        self._set_fields(initial_boundary=None)
        return boundary

    def _set_fields(self, **values: Any) -> None:
        vars(self).update(values)
