"""`fit_few_shot`: a model from lists of images and masks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from freqseg.errors import FreqsegError
from freqseg.fewshot.learner import FewShotLearner
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.inference import Ensemble, Model, convert_to_array, load_model, load_pixels
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.study import DEFAULT_CLASS_NAME, convert_to_labels

MAX_EXAMPLE_COUNT = 200


def fit_few_shot(
    images: Sequence[ArrayLike],
    masks: Sequence[ArrayLike],
    base_model: Model | str | Path | None = None,
    *,
    classes: Sequence[str] | None = None,
    name: str = "few-shot",
    dinov2: bool | None = None,
    device: str = "auto",
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> Model:
    """Return a model trained on a few (H, W) or (H, W, 3) `images` and their (H, W) `masks`.

    A mask is boolean, 0/255, or has class numbers; 65535 or -1 marks unlabelled pixels, as around
    scribbles. `base_model` is a model to adapt; it is itself returned if the adaptation is no
    better in cross-validation. DINOv2 features are used if they are downloaded; `dinov2=True`
    downloads them (88 MB), and False never uses them.
    """
    if len(images) != len(masks) or not 1 <= len(images) <= MAX_EXAMPLE_COUNT:
        raise FreqsegError(
            f"fit_few_shot requires 1 to {MAX_EXAMPLE_COUNT} images and one mask for each, "
            f"got {len(images)} images and {len(masks)} masks"
        )
    base_model = None if base_model is None else load_model(base_model, device)
    if isinstance(base_model, Ensemble):
        raise FreqsegError("base_model must be one model, not an ensemble; adapt each member")
    all_labels = list(map(_convert_to_class_labels, masks))
    if classes is None and base_model:
        classes = base_model.card.classes
    elif classes is None:
        class_count = max(LabelledMask(labels).max_label for labels in all_labels)
        classes = [f"class {label}" for label in range(1, class_count + 1)]
        classes = classes if class_count > 1 else [DEFAULT_CLASS_NAME]
    image_size = max(max(labels.shape) for labels in all_labels)
    learner = FewShotLearner(classes, image_size, base_model, dinov2, device)
    for index, (image, labels) in enumerate(zip(images, all_labels, strict=True)):
        raise_if_cancelled(cancelled)
        on_progress(Progress(index, len(images) + 1, "Learning"))
        learner.add_example(index, load_pixels(image), labels)
    model = learner.fit_model(range(len(images)), name, cancelled=cancelled) or base_model
    assert model is not None
    return model


def _convert_to_class_labels(mask: ArrayLike) -> np.ndarray:
    values = convert_to_array(mask)
    if values.ndim != 2:
        raise FreqsegError(f"A mask must have the shape (H, W), got {values.shape}")
    labels = convert_to_labels(np.where(values == -1, np.int32(IGNORE_LABEL), values))
    present_labels = set(LabelledMask(labels).list_objects())
    if present_labels == {255}:
        return np.where(labels == 255, np.uint16(1), labels)
    if max(present_labels, default=0) >= 255:
        raise FreqsegError(
            f"A mask must be 0/255 or have class numbers, got {sorted(present_labels)[-5:]}"
        )
    return labels
