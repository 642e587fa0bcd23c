"""Ensembles: several models with the same classes, whose probabilities are averaged."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import resize_image
from freqseg.inference.execution.jobs import LocalRunner
from freqseg.inference.model import Model, SegmentOptions
from freqseg.inference.result import Result

if TYPE_CHECKING:
    from freqseg.networks import Network


class Ensemble(Model):
    """Each member applies its own preprocessing. Maps and knock-outs are the first member's."""

    def __init__(self, members: Sequence[Model]) -> None:
        if not members:
            raise FreqsegError("an ensemble requires at least 1 model, got 0")
        self.members, cards = list(members), [member.card for member in members]
        for card in cards[1:]:
            if card.classes != cards[0].classes:
                raise FreqsegError(
                    f"an ensemble requires equal classes, but {cards[0].name} has "
                    f"{cards[0].classes} and {card.name} has {card.classes}"
                )
        fingerprints = " ".join(LocalRunner(member).fingerprint for member in members)
        training_hashes = {value for card in cards for value in card.training_hashes}
        self.card = cards[0].model_copy(
            update={
                "name": "+".join(card.name for card in cards),
                "weights_sha256": hashlib.sha256(fingerprints.encode()).hexdigest(),
                "training_hashes": tuple(sorted(training_hashes)),
                "scores": (),
                "validation_dice": None,
            }
        )
        self.backend, self.fast = members[0].backend, members[0].fast

    def get_torch_network(self) -> Network:
        raise FreqsegError(f"{self.card.name}: an ensemble has no single module; use `members`")

    def segment_pixels(self, images: list[np.ndarray], options: SegmentOptions) -> list[Result]:
        first_options = replace(options, float_probabilities=True)
        other_options = replace(first_options, map_names=(), knockouts=frozenset())
        results_by_member = [
            member.segment_pixels(images, other_options if index else first_options)
            for index, member in enumerate(self.members)
        ]
        return [
            _average_results(results, image, options)
            for image, *results in zip(images, *results_by_member, strict=True)
        ]


def _average_results(results: list[Result], image: np.ndarray, options: SegmentOptions) -> Result:
    stacks = [np.asarray(result.float_probabilities) for result in results]
    height, width = np.max([stack.shape[1:] for stack in stacks], axis=0).tolist()
    resized_stacks = [[resize_image(plane, (height, width)) for plane in stack] for stack in stacks]
    return Result.from_probabilities(
        np.mean(resized_stacks, axis=0),
        image,
        keep_floats=options.float_probabilities,
        threshold=options.threshold,
        maps=results[0].maps,
        notice=" ".join(sorted({result.notice for result in results} - {""})),
        ood_score=max(result.ood_score for result in results),
    )
