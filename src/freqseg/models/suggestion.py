"""Suggest a model for an image, by the likelihood of the image under each training distribution."""

from collections.abc import Sequence

import numpy as np

from freqseg.models.card import Card
from freqseg.models.input_distribution import extract_features
from freqseg.models.preprocessing import select_crop

# Sufficient for `extract_features`, which resizes to 64 x 64.
_MAX_SAMPLE_SIZE = 512
# How much better another model must fit than the selected one.
_MIN_LOG_LIKELIHOOD_MARGIN = 8
_MAX_TYPICAL_DISTANCE = 0.65
# Medians are at most 0.42 for a model's own dataset and 0.49 for polyps of other hospitals, but
# 0.63 for wounds under the skin model. One image alone must be closer, since single images vary.
_MAX_FITTING_DISTANCE, _MAX_STRICT_DISTANCE = 0.55, 0.42


def find_fitting_model(
    cards: Sequence[Card], images: Sequence[np.ndarray], is_strict: bool = False
) -> Card | None:
    """Return the card that most of the 8-bit `images` are typical for, if there is one."""
    suggestions = [suggest_model(cards, pixels) for pixels in images]
    card = max(suggestions, key=lambda card: sum(other is card for other in suggestions))
    if card is None or card.appearance is None:
        return None
    distances = [
        card.appearance.compute_ood_score(sample[select_crop(sample, card.preprocessing).window])
        for sample in map(_subsample_image, images)
    ]
    max_distance = _MAX_STRICT_DISTANCE if is_strict else _MAX_FITTING_DISTANCE
    return card if np.median(distances) <= max_distance else None


def _subsample_image(pixels: np.ndarray) -> np.ndarray:
    stride = max(1, min(pixels.shape[:2]) // _MAX_SAMPLE_SIZE)
    return np.ascontiguousarray(pixels[::stride, ::stride])


def suggest_model(
    cards: Sequence[Card],
    pixels: np.ndarray,
    selected_card: Card | None = None,
) -> Card | None:
    """Return the card that best fits the 8-bit `pixels`.

    With a `selected_card`, return None unless the best fit has other classes, has the image well
    within its distribution, and fits clearly better. Among the models of one task, prefer those
    that need no download, then the most training images, then the best validation Dice.
    """
    sample = _subsample_image(pixels)
    features_by_cropping: dict[bool, np.ndarray] = {}

    def compute_fit(card: Card) -> tuple[float, float]:
        """Return the negative log likelihood and the scaled distance of the image."""
        assert card.appearance
        crops = card.preprocessing.crop_to_field
        if crops not in features_by_cropping:
            window = select_crop(sample, card.preprocessing).window
            features_by_cropping[crops] = extract_features(sample[window])
        return (
            card.appearance.compute_negative_log_likelihood(features_by_cropping[crops]),
            card.appearance.compute_scaled_distance(features_by_cropping[crops]),
        )

    best_card = min((card for card in cards if card.appearance), key=compute_fit, default=None)
    if best_card is None:
        return None
    negative_log_likelihood, distance = compute_fit(best_card)
    if selected_card and not (
        selected_card.appearance
        and selected_card.classes != best_card.classes
        and distance <= _MAX_TYPICAL_DISTANCE
        and negative_log_likelihood + _MIN_LOG_LIKELIHOOD_MARGIN < compute_fit(selected_card)[0]
    ):
        return None
    return max(
        (card for card in cards if _get_task(card) == _get_task(best_card)),
        # Validation scores are comparable only between models with the same data.
        key=lambda card: (
            not card.create_network_config().downloads(),
            sum(source.images for source in card.data),
            card.validation_dice or 0,
        ),
    )


def _get_task(card: Card) -> tuple[object, ...]:
    """Return the classes and, unless all of it is public, the data, which is then site-specific."""
    is_public = bool(card.data) and all(source.credit for source in card.data)
    return card.classes, None if is_public else card.data
