import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage, stats
from skimage.measure import points_in_poly

from freqseg.errors import FreqsegError
from freqseg.training.synthetic.objects import PENCIL, SCENE_OBJECTS
from freqseg.training.synthetic.scenes import scene, simulate_trajectory

SEEDS = st.integers(0, 2**32)


def get_outlines(frame):
    placed = zip(SCENE_OBJECTS, frame.poses.centres, frame.poses.axes, strict=True)
    corners = [centre + axis * scene_object.parts[0][1] for scene_object, centre, axis in placed]
    return [np.column_stack([item.real, item.imag]) for item in corners]


def compute_occluded_fraction(frame):
    colours = np.array([colour for colour, _ in PENCIL.parts])
    shown = frame.render_image(1)[frame.render_mask()]
    return 1 - (shown[:, None] == colours).all(axis=2).any(axis=1).mean()


def test_there_are_ten_objects_each_in_view_with_its_own_colour():
    colours = {scene_object.parts[0][0] for scene_object in SCENE_OBJECTS}
    assert len(colours) == 10
    assert colours <= set(map(tuple, scene(1, collide=True)[0][::4, ::4].reshape(-1, 3).tolist()))


@given(SEEDS, st.booleans())
def test_the_pencil_is_whole_thin_and_small_and_nothing_leaves_the_frame(seed, collide):
    frame = simulate_trajectory(0, 30, seed, collide)[-1]
    mask = frame.render_mask()
    assert mask.shape == (512, 512)
    assert 0.01 <= mask.mean() <= 0.02
    assert ndimage.label(mask)[1] == 1
    short, long = sorted(cv2.minAreaRect(np.argwhere(mask).astype(np.int32))[1])
    assert 7.3 < long / short < 8.5
    corners = np.concatenate(get_outlines(frame))
    assert corners.min() > -1 and corners.max() < 512


@given(SEEDS)
def test_colliding_objects_do_not_overlap(seed):
    shapes = get_outlines(simulate_trajectory(0, 12, seed, collide=True)[-1])
    for index, shape in enumerate(shapes):
        inner = shape.mean(axis=0) + 0.95 * (shape - shape.mean(axis=0))
        assert not any(points_in_poly(inner, other).any() for other in shapes[index + 1 :])


def test_pencil_is_occluded_only_without_collisions():
    def compute_fractions(collide):
        return [
            compute_occluded_fraction(simulate_trajectory(number, 1, 0, collide)[0])
            for number in range(30)
        ]

    assert max(compute_fractions(collide=True)) < 0.01
    assert max(compute_fractions(collide=False)) > 0.3


def test_every_object_moves_turns_and_scales_smoothly():
    frames = simulate_trajectory(0, 300, seed=1)
    centres = np.array([frame.poses.centres for frame in frames])
    axes = np.array([frame.poses.axes for frame in frames])
    steps = np.abs(np.diff(centres, axis=0))
    assert steps.mean(axis=0).min() > 0.9 and steps.max() < 6
    assert np.ptp(np.unwrap(np.angle(axes), axis=0), axis=0).min() > np.radians(80)
    assert (np.abs(axes).max(axis=0) / np.abs(axes).min(axis=0)).min() > 1.3


def test_the_eight_stages_combine_colour_blur_and_noise():
    (frame,) = simulate_trajectory(0, 1, seed=3)
    images = {stage: frame.render_image(stage).astype(float) for stage in range(1, 9)}
    background = ~images[1].any(axis=2)
    assert background.mean() > 0.6
    assert (images[2][~background] == images[1][~background]).all()
    assert np.ptp(images[2][background], axis=0).max() == 0 and np.ptp(images[2][background]) > 30
    for sharp, blurred in ((1, 4), (2, 6)):
        expected = ndimage.gaussian_filter(images[sharp], 1.7, radius=4, axes=(0, 1), mode="mirror")
        assert np.abs(images[blurred] - expected).max() < 3
    for clean, noisy in ((1, 3), (2, 5), (4, 7), (6, 8)):
        # The upper quartile is untouched by clipping at black, and far from white here.
        added = (images[noisy] - images[clean])[images[clean] < 180] / 255
        deviation = np.quantile(added, 0.75) / stats.norm.ppf(0.75)
        assert deviation**2 == pytest.approx(0.05, rel=0.04)


def test_a_scene_depends_on_its_seed_alone_and_its_mask_not_on_the_stage():
    image, mask = scene(8, seed=5)
    assert (image.shape, image.dtype, mask.dtype) == ((512, 512, 3), np.uint8, bool)
    assert (image == scene(8, seed=5)[0]).all()
    assert (mask == scene(1, seed=5)[1]).all()
    assert (mask != scene(1, seed=6)[1]).any()
    with pytest.raises(FreqsegError, match="no stage 9"):
        scene(9)


def test_rendering_imports_no_torch():
    code = "import sys, freqseg.training.synthetic.generation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
