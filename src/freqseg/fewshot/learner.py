"""Fitting a few-shot model, with the features of its examples cached between fits."""

import copy
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from freqseg.errors import FreqsegError
from freqseg.fewshot.adapted_model import AdaptedModel
from freqseg.fewshot.cards import create_card, create_preprocessing
from freqseg.fewshot.encoders import load_encoders, read_module_state, select_input_size
from freqseg.fewshot.scribbles import grow_scribbles
from freqseg.fewshot.training import favour_rare_classes, score_head, train_head
from freqseg.fewshot.views import (
    MAX_ZOOM_SIDE,
    UNLABELLED,
    View,
    create_detail_view,
    create_view,
    measure_zoom_side,
    resize_labels,
)
from freqseg.images import HASH_INPUT_SIZE, LabelledMask, resize_image, resize_to_square_rgb
from freqseg.inference import Model, convert_to_base_logits, predict_with_base, select_device
from freqseg.models import create_network_input, read_card, select_crop
from freqseg.networks import FewShotHead
from freqseg.progress import CancellationToken

_DETAIL_VIEW_COUNTS = (4, 2, 1)
"""For the first `_EXAMPLES_PER_TIER` examples, the next as many, and all later ones."""
_EXAMPLES_PER_TIER = 12
_FOLD_STEP_FRACTION = 0.5
_MIN_ADAPTATION_GAIN = 0.002


@dataclass(frozen=True)
class _Example:
    views: list[View]
    """The first is the whole image."""
    thumbnail: np.ndarray
    zoom_side: float | None


class FewShotLearner:
    """Examples are encoded once, so a fit after one more example takes seconds."""

    def __init__(
        self,
        classes: Sequence[str],
        image_size: int,
        base_model: Model | None = None,
        dinov2: bool | None = None,
        device: str = "auto",
    ) -> None:
        """`image_size` is the longest image side. `dinov2=None` uses DINOv2 if it is present."""
        if base_model and len(base_model.card.classes) != len(classes):
            card = base_model.card
            raise FreqsegError(
                f"{card.name} has {len(card.classes)} classes, but the masks have {len(classes)}"
            )
        self.classes, self._base_model = tuple(classes), base_model
        self._base_card = base_model.card if base_model else None
        self._device = select_device(device)
        self._examples: dict[Hashable, _Example] = {}
        self.latest_head: FewShotHead | None = None
        self._gain_by_key: dict[Hashable, float] = {}
        """An adaptation's Dice minus the base model's, on each example before it was learned."""
        if self._base_card and self._base_card.preprocessing.microns_per_pixel:
            image_size = self._base_card.preprocessing.size
        self._size = select_input_size(image_size)
        self._network, self._config, self._encoder_card = load_encoders(
            len(classes), self._size, dinov2, self._device
        )

    def has_example(self, key: Hashable) -> bool:
        return key in self._examples

    def add_example(
        self, key: Hashable, pixels: np.ndarray, labels: np.ndarray, is_augmented: bool = True
    ) -> None:
        """Encode 8-bit `pixels` with uint16 class `labels`; `IGNORE_LABEL` is unlabelled."""
        if labels.shape != pixels.shape[:2]:
            raise FreqsegError(
                f"Mask shape {labels.shape} differs from image shape {pixels.shape[:2]}"
            )
        if (max_label := LabelledMask(labels).max_label) > len(self.classes):
            raise FreqsegError(
                f"Mask has label {max_label}, but there are {len(self.classes)} classes"
            )
        preprocessing = create_preprocessing(self._size, self._base_card)
        window = select_crop(pixels, preprocessing).window
        input_pixels = create_network_input(pixels[window], preprocessing)
        view_pixels = resize_to_square_rgb(input_pixels, self._size)
        view = create_view(
            self._network,
            view_pixels,
            grow_scribbles(view_pixels, resize_labels(labels[window], self._size)),
            self._predict_base_logits(input_pixels),
        )
        thumbnail = resize_to_square_rgb(pixels, HASH_INPUT_SIZE)
        generator = np.random.default_rng(int(thumbnail.sum()))
        tier = min(len(self._examples) // _EXAMPLES_PER_TIER, len(_DETAIL_VIEW_COUNTS) - 1)
        detail_views = [
            create_detail_view(self._network, view, index == 1, generator)
            for index in range(_DETAIL_VIEW_COUNTS[tier] * is_augmented)
        ]
        self._examples[key] = _Example([view, *detail_views], thumbnail, measure_zoom_side(view))

    def retain_examples(self, keys: Collection[Hashable]) -> None:
        self._examples = {key: value for key, value in self._examples.items() if key in keys}

    def fit_model(
        self,
        keys: Sequence[Hashable],
        name: str,
        selection_keys: Sequence[Hashable] = (),
        cancelled: CancellationToken | None = None,
    ) -> Model | None:
        """Train on the examples `keys`. The card also records `selection_keys` as seen.

        Return None if the adaptation of a base model is no better than that model, on average over
        the examples, each scored by an adaptation that had not learned from it.
        """
        labels = [self._examples[key].views[0].labels for key in keys]
        has_object = any((plane > 0).any() for plane in labels)
        if not (any((plane == 0).any() for plane in labels) and (has_object or self._base_model)):
            raise FreqsegError("The masks must label both background and an object")
        if self._base_model:
            self._measure_gains(keys, cancelled)
        self.latest_head = self._train_head(keys, 1, cancelled)
        gains = [self._gain_by_key[key] for key in keys if self._base_model]
        if gains and np.mean(gains) < _MIN_ADAPTATION_GAIN:
            return None
        return self._create_model(self.latest_head, keys, selection_keys, name)

    def score_head(self, head: FewShotHead | None, keys: Sequence[Hashable]) -> list[float]:
        """Return the Dice of `head`, or of the base model if it is None, on each of `keys`."""
        return [score_head(head, self._examples[key].views[0]) for key in keys]

    def load_head(self, directory: Path) -> FewShotHead | None:
        """Return the head of a saved model, unless it has other classes, features or base."""
        card, head = read_card(directory), copy.deepcopy(self._network.head).cpu()
        if (card.classes, card.parent, card.preprocessing) != (
            self.classes,
            self._base_card and self._base_card.identity,
            create_preprocessing(self._size, self._base_card),
        ):
            return None
        head_state, encoder_state = (
            read_module_state(directory, name) for name in ("head", "encoder")
        )
        own_state = self._network.encoder.state_dict()
        if (head_state.keys(), encoder_state.keys()) != (
            head.state_dict().keys(),
            own_state.keys(),
        ):
            return None
        # A later release may bundle other weights for the encoder.
        if any(
            (own_state[name].cpu() - encoder_state[name]).abs().max() > 0.01 for name in own_state
        ):
            return None
        head.load_state_dict(head_state)
        return head

    def _predict_base_logits(self, input_pixels: np.ndarray) -> np.ndarray | None:
        if self._base_model is None:
            return None
        backend, card = self._base_model.backend, self._base_model.card
        planes = predict_with_base(backend, card, input_pixels[None]).probabilities[0]
        planes = [
            resize_image(plane, (self._size, self._size)) for plane in planes[: len(self.classes)]
        ]
        return convert_to_base_logits(torch.from_numpy(np.stack(planes))[None])[0].numpy()

    def _train_head(
        self, keys: Sequence[Hashable], step_fraction: float, cancelled: CancellationToken | None
    ) -> FewShotHead:
        views = [view for key in keys for view in self._examples[key].views]
        labelled_views = [view for view in views if (view.labels != UNLABELLED).any()]
        if not labelled_views:
            raise FreqsegError("Each mask must label at least one pixel")
        head = train_head(labelled_views, len(self.classes), step_fraction, cancelled)
        if self._base_model is None:
            favour_rare_classes(head, [self._examples[key].views[0] for key in keys])
        return head

    def _measure_gains(self, keys: Sequence[Hashable], cancelled: CancellationToken | None) -> None:
        """Score new examples with the latest head or, at first, by two-fold cross-validation."""
        if len(keys) < 2:
            raise FreqsegError(f"Adapting a model requires at least 2 masks, got {len(keys)}")
        folds: list[tuple[FewShotHead, Sequence[Hashable]]]
        if self.latest_head:
            folds = [(self.latest_head, [key for key in keys if key not in self._gain_by_key])]
        else:
            # Contiguous halves keep the frames of a video together.
            halves = keys[: len(keys) // 2], keys[len(keys) // 2 :]
            folds = [
                (self._train_head(training_keys, _FOLD_STEP_FRACTION, cancelled), scored_keys)
                for training_keys, scored_keys in (halves, halves[::-1])
            ]
        for head, scored_keys in folds:
            gains = np.subtract(
                self.score_head(head, scored_keys), self.score_head(None, scored_keys)
            )
            self._gain_by_key.update(zip(scored_keys, gains, strict=True))

    def _create_model(
        self,
        head: FewShotHead,
        keys: Sequence[Hashable],
        selection_keys: Sequence[Hashable],
        name: str,
    ) -> Model:
        zoom_sides = [side for key in keys if (side := self._examples[key].zoom_side)]
        has_zoom = bool(zoom_sides and np.median(zoom_sides) <= MAX_ZOOM_SIDE)
        encoders = (self._network.encoder, self._network.transformer)
        network = copy.deepcopy(self._network, {id(module): module for module in encoders})
        network.head.load_state_dict(head.state_dict())
        network.has_zoom = has_zoom
        card = create_card(
            name=name,
            classes=self.classes,
            config=self._config.model_copy(update={"zoom": has_zoom}),
            size=self._size,
            mask_count=len(keys),
            thumbnails=[self._examples[key].thumbnail for key in (*keys, *selection_keys)],
            encoder_card=self._encoder_card,
            base_card=self._base_card,
        )
        if self._base_model:
            return AdaptedModel(card, network, self._base_model, str(self._device))
        return Model(card, network, self._device)
