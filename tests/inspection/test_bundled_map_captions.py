"""What the captions and docs/frequency.md say about the maps holds for the bundled weights."""

from functools import cache

import numpy as np
import pytest
import torch

import freqseg
from freqseg.inspection import find_inspection_cases
from freqseg.metrics import compute_dice
from freqseg.models import find_bundled_models, read_card
from freqseg.networks import MapRecorder, create_network_config
from freqseg.networks.rpfeanet.decoder import SelectiveFrequency
from freqseg.spectra.power import compute_zone_masks
from freqseg.training.synthetic.scenes import scene

IMAGE_COUNT = 6


@cache
def load_test_images(directory):
    cases, _ = find_inspection_cases([directory], "test")
    return [case.load_image() for case in cases[:: len(cases) // IMAGE_COUNT][:IMAGE_COUNT]]


def compute_maps(model_name, images):
    """Also assert that each map is within its declared range."""
    model = freqseg.load_model(model_name, "cpu")
    all_maps = [model.segment(image.pixels, maps=True).maps for image in images]
    for name, network_map in all_maps[0].items():
        lower_bound, upper_bound = network_map.spec.range
        for values in network_map.stages.values():
            assert lower_bound is None or values.min() >= lower_bound, name
            assert upper_bound is None or values.max() <= upper_bound, name
    return all_maps


def compute_zone_means(all_maps, name, images):
    """Return the mean of the map `name` in each zone of the ground truth, averaged over images."""
    rows = []
    for maps, image in zip(all_maps, images, strict=True):
        zone_masks = compute_zone_masks(image.ground_truth.class_labels > 0)
        rows.append(
            {zone: np.asarray(maps[name])[mask].mean() for zone, mask in zone_masks.items()}
        )
    return {zone: np.mean([row[zone] for row in rows]) for zone in rows[0]}


def test_variance_attention_is_not_an_edge_map(public_data):
    images = load_test_images(public_data / "kvasir-seg")
    means = compute_zone_means(compute_maps("fbnet-polyp", images), "variance_attention", images)
    assert max(means, key=means.get) != "Boundary"


def test_freqmamba_captions(public_data):
    images = load_test_images(public_data / "kvasir-seg")
    all_maps = compute_maps("freqmamba-polyp", images)
    for stage, weights in all_maps[0]["radial_mask"].stages.items():
        initial_weights = weights - all_maps[0]["radial_mask_change"].stages[stage]
        np.testing.assert_array_equal(weights > 0.5, initial_weights > 0.5)
    for maps in all_maps:
        assert maps["frequency_response"].stages[1].mean(axis=0).argmax() == 0
    means = compute_zone_means(all_maps, "boundary", images)
    assert means["Boundary"] > 2 * max(means["Lesion"], means["Background"])


def test_rpfeanet_captions(public_data):
    if (
        read_card(find_bundled_models()["rpfeanet-thyroid"])
        .create_network_config()
        .find_missing_downloads()
    ):
        pytest.skip("the frozen encoders have not been downloaded")
    images = load_test_images(public_data / "ddti")[:3]
    all_maps = compute_maps("rpfeanet-thyroid", images)
    means = compute_zone_means(all_maps, "patch_prompt", images)
    assert means["Lesion"] > 2 * means["Background"]
    maps = all_maps[0]
    for weights in maps["branch_weights"].stages.values():
        np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-3)
    # At the patch prompt's resolution, the dense prompt's channels follow it, with either sign.
    patch_prompt = maps["patch_prompt"].stages[1][0]
    dense_prompt = next(
        values
        for values in maps["dense_prompt"].stages.values()
        if values.shape[1:] == patch_prompt.shape
    )
    correlations = np.corrcoef(patch_prompt.ravel(), dense_prompt.reshape(len(dense_prompt), -1))[
        0, 1:
    ]
    assert np.median(np.abs(correlations)) > 0.8
    assert correlations.min() < 0 < correlations.max()


def test_dsfd_columns_are_frequencies_of_the_pixels_in_row_order():
    height, width = 6, 16
    stage = SelectiveFrequency(create_network_config("rpfeanet", "tiny"), 1)
    stage.norm = torch.nn.Identity()
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    for phase, expected_column in ((2 * rows / height, 2), (3 * columns / width, 3 * height)):
        recorder = MapRecorder(["branch_weights"])
        stage((2 * torch.pi * phase).cos().expand(1, 8, -1, -1), recorder)
        weights = recorder.recorded["branch_weights"][1][0, 0, 0]
        assert (weights - weights.median()).abs().argmax() == expected_column


def test_funet_captions():
    model = freqseg.load_model("funet-occlusion", "cpu")
    pixels = model.prepare_input(scene(stage=8, seed=1001)[0])[0].clip(20, 235)
    result = model.segment(pixels, maps=True)
    amplitude, phase, rebuilt_mask = (
        result.maps[name].get_plane()
        for name in ("predicted_spectrum", "predicted_phase", "rebuilt_mask")
    )
    assert result.mask.any()
    assert compute_dice(rebuilt_mask > 0.48, result.mask > 0) > 0.95

    # The mask's spectrum is the mean of the predicted wave at k and the conjugate of that at -k.
    waves = (amplitude * np.exp(1j * phase))[1:, 1:]
    centre, radius = len(rebuilt_mask) // 2, len(waves) // 2
    window = slice(centre - radius, centre + radius + 1)
    mask_spectrum = 255 * np.fft.fftshift(np.fft.fft2(rebuilt_mask, norm="forward"))[window, window]
    np.testing.assert_allclose(mask_spectrum, (waves + waves[::-1, ::-1].conj()) / 2, atol=1e-3)

    # The phases of the strongest frequencies locate the mask without their amplitudes.
    unit_waves = np.exp(1j * phase) * (amplitude > np.quantile(amplitude, 0.9))
    phase_only = np.fft.ifft2(np.fft.ifftshift(np.pad(unit_waves, centre - radius - 1))).real
    assert result.mask.flat[phase_only.argmax()]

    # A wave beyond the input window changes nothing.
    stripes = 20 * (-1) ** np.arange(len(pixels))[:, None, None]
    striped_result = model.segment((pixels + stripes).astype(np.uint8))
    np.testing.assert_allclose(striped_result.probability, result.probability, atol=0.01)
