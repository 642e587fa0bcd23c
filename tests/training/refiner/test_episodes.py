"""The simulated person points at real errors."""

import numpy as np
from hypothesis import assume, given, strategies as st
from scipy import ndimage
from support.images import create_blob

from freqseg.correction.prompts import get_prompt_points
from freqseg.training.refiner.click_simulation import (
    find_optimal_click,
    sample_noisy_click,
    sample_stroke,
)
from freqseg.training.refiner.episode_pool import EpisodePool
from freqseg.training.refiner.episodes import create_episode
from freqseg.training.refiner.mask_corruption import corrupt_mask
from freqseg.training.refiner.synthetic_shapes import paste_random_shapes


@given(st.integers(0, 10**6))
def test_prompts_lie_on_errors_of_their_kind(seed):
    generator = np.random.default_rng(seed)
    image, truth = create_blob(seed)
    mask = corrupt_mask(image, truth, generator)
    assume((mask != truth).any())
    exact = find_optimal_click(mask, truth)
    for prompt in (
        exact,
        *(
            sample_prompt(mask, truth, generator)
            for sample_prompt in (sample_noisy_click, sample_stroke)
        ),
    ):
        positions = tuple(get_prompt_points(prompt).astype(int).T)
        assert (truth[positions] == prompt.adds).all() and (mask[positions] != prompt.adds).all()
    depths = [
        ndimage.distance_transform_edt(np.pad(part, 1)) for part in (mask & ~truth, truth & ~mask)
    ]
    assert depths[exact.adds][exact.row + 1, exact.column + 1] >= 0.96 * np.max(depths)


@given(st.integers(0, 10**6))
def test_episode_finishes_when_predictions_equal_the_targets(seed):
    generator = np.random.default_rng(seed)
    episode = create_episode(np.dstack(create_blob(seed, (128, 128))), generator)
    while not episode.is_finished:
        view = episode.sample_input(generator)
        episode.apply_prediction(view, episode.create_targets(view)[..., 0] / 16 - 8)
    assert np.sum(episode.mask & episode.truth) >= 0.9 * np.sum(episode.mask | episode.truth)


@given(st.integers(0, 1000))
def test_synthetic_shapes_change_the_image_under_their_mask(seed):
    background, texture = np.full((2, 64, 64, 3), 120, np.uint8)
    planes = paste_random_shapes(background, texture, np.random.default_rng(seed))
    assert (planes.shape, planes.dtype) == ((64, 64, 4), np.uint8)
    assert planes[..., 3].max() <= 1
    assert (planes[..., :3] != background).any(axis=2)[planes[..., 3] > 0].all()


def test_pool_accepts_logits_for_two_batches_in_flight():
    pixels, mask = create_blob(0, (64, 64))
    pool = EpisodePool(np.dstack([pixels, mask.view(np.uint8)])[None], np.ones(1), seed=0)
    batches = [pool.advance_episodes(None) for _ in range(2)]
    for _, targets, _ in batches:
        inputs, _, removes = pool.advance_episodes(targets[..., 0] - np.float32(127.5))
        assert (inputs.shape, removes.shape) == ((16, 128, 128, 10), (16,))
        assert inputs[..., 4:].any()
