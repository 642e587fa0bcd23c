"""Whether an image was in a model's training or validation set."""

from collections.abc import Iterable, Sequence

from freqseg.images import find_matching_hashes
from freqseg.models import Card


def find_seen_images(image_hashes: Sequence[str], cards: Iterable[Card]) -> set[int]:
    """Return the indices of the perceptual `image_hashes` that match a training hash of `cards`.

    The distance limit is that of near-duplicates in splits, so an image that could not be in
    another split than a training image is not scored as unseen either.
    """
    training_hashes = list({value for card in cards for value in card.training_hashes})
    return {index for index, _ in find_matching_hashes(image_hashes, training_hashes)}
