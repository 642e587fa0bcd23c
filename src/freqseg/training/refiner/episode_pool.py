"""A pool of running episodes that supplies batches, in the training process or in a worker."""

from collections import deque

import numpy as np
import torch

from freqseg.correction import RefinerInput
from freqseg.training.refiner.episodes import Episode, create_episode
from freqseg.training.refiner.synthetic_shapes import paste_random_shapes

BATCH_SIZE = 16
_POOL_SIZE = 128
_CONTINUE_PROBABILITY = 0.8
_SYNTHETIC_PROBABILITY = 0.25

type Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
"""uint8 inputs (B, S, S, 10), uint8 targets (B, S, S, 3), and bool (B,): the prompt removes."""


class EpisodePool:
    def __init__(self, planes: np.ndarray, probabilities: np.ndarray, seed: int) -> None:
        """`probabilities` has the probability of drawing each of `planes`, uint8 (N, S, S, 4)."""
        self._planes = planes
        self._probabilities = probabilities
        self._generator = np.random.default_rng(seed)
        self._idle_episodes = [self._create_episode() for _ in range(_POOL_SIZE)]
        self._pending_batches: deque[list[tuple[Episode, RefinerInput]]] = deque()

    def advance_episodes(self, logits: np.ndarray | None) -> Batch:
        """Apply `logits` (B, S, S), if any, to the oldest pending batch, and return a new batch."""
        if logits is not None:
            for (episode, view), plane in zip(self._pending_batches.popleft(), logits, strict=True):
                episode.apply_prediction(view, plane)
                ends = episode.is_finished or self._generator.random() > _CONTINUE_PROBABILITY
                self._idle_episodes.append(self._create_episode() if ends else episode)
        batch = []
        for _ in range(BATCH_SIZE):
            episode = self._idle_episodes.pop(self._generator.integers(len(self._idle_episodes)))
            batch.append((episode, episode.sample_input(self._generator)))
        self._pending_batches.append(batch)
        return (
            np.stack([view.build_planes() for _, view in batch]),
            np.stack([episode.create_targets(view) for episode, view in batch]),
            np.array([view.has_point_prompt and not view.prompts[-1].adds for _, view in batch]),
        )

    def _create_episode(self) -> Episode:
        while True:
            image_index, texture_index = self._generator.choice(
                len(self._planes), 2, p=self._probabilities
            )
            planes = self._planes[image_index]
            if self._generator.random() < _SYNTHETIC_PROBABILITY:
                texture = self._planes[texture_index, ..., :3]
                planes = paste_random_shapes(planes[..., :3], texture, self._generator)
            episode = create_episode(planes, self._generator)
            if not episode.is_finished:
                return episode


_worker_pool: EpisodePool


def initialize_worker(planes: np.ndarray, probabilities: np.ndarray, seed: int) -> None:
    global _worker_pool
    torch.set_num_threads(1)
    torch.default_generator.manual_seed(seed)
    _worker_pool = EpisodePool(planes, probabilities, seed)


def advance_worker_episodes(logits: np.ndarray | None) -> Batch:
    return _worker_pool.advance_episodes(logits)
