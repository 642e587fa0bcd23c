"""The cards of few-shot models and of adapted models."""

from collections.abc import Sequence

import numpy as np

from freqseg.images import compute_perceptual_hash
from freqseg.models import Card, DataSource, InputDistribution, Outputs, Preprocessing
from freqseg.networks import AdaptedConfig, FewShotConfig

_MIN_DISTRIBUTION_IMAGE_COUNT = 20
_LIMITS = "It was trained on few images, and has not been scored on a test set."


def create_preprocessing(size: int, base_card: Card | None) -> Preprocessing:
    """Return the preprocessing of a model whose few-shot network runs at `size` px."""
    if base_card is None:
        return Preprocessing(size=size)
    preprocessing = base_card.preprocessing
    if preprocessing.microns_per_pixel or not preprocessing.resize:
        return preprocessing  # Its `size` is that of a slide's tiles.
    return preprocessing.model_copy(update={"size": max(size, preprocessing.size)})


def create_card(
    name: str,
    classes: Sequence[str],
    config: FewShotConfig,
    size: int,
    mask_count: int,
    thumbnails: Sequence[np.ndarray],
    encoder_card: Card,
    base_card: Card | None,
) -> Card:
    """`thumbnails` show the images that were trained or selected on.

    The data of the encoder's model and of the base model count as this model's data too.
    """
    ancestors = [encoder_card, *([base_card] if base_card else [])]
    masks_text = f"{mask_count} mask{'s' * (mask_count != 1)}"
    sources = dict.fromkeys(source for card in ancestors for source in card.data)
    hashes = dict.fromkeys(value for card in ancestors for value in card.training_hashes)
    has_distribution = len(thumbnails) >= _MIN_DISTRIBUTION_IMAGE_COUNT and base_card is None
    card = Card(
        name=name,
        title=f"{', '.join(classes)}, from {masks_text}",
        intended_use="Proposes masks for images like those it learned from.",
        limits=_LIMITS,
        network="fewshot",
        config=config.model_dump(mode="json"),
        preprocessing=create_preprocessing(size, base_card),
        outputs=Outputs(exclusive=True),
        classes=tuple(classes),
        data=(*sources, DataSource(name="the user's study", images=mask_count)),
        appearance=InputDistribution.from_images(thumbnails) if has_distribution else None,
        training_hashes=(*hashes, *map(compute_perceptual_hash, thumbnails)),
    )
    if base_card is None:
        return card
    adapted_config = AdaptedConfig(
        corrector=config,
        corrector_size=size,
        base_network=base_card.network,
        base_config=base_card.config,
    )
    fields = {
        "title": f"{base_card.title or base_card.name}, adapted with {masks_text}",
        "intended_use": base_card.intended_use,
        "limits": f"{base_card.limits} The adaptation has not been scored on a test set.".strip(),
        "network": "adapted",
        "config": adapted_config.model_dump(mode="json"),
        "outputs": base_card.outputs.model_copy(update={"exclusive": True, "extra_views": ()}),
        "parent": base_card.identity,
        "appearance": base_card.appearance,
    }
    return card.model_copy(update=fields)
