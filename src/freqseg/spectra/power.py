"""The power of frequency bands, by zone of a mask or by position in the image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from freqseg.images import IGNORE_LABEL, detect_field_of_view, resize_image
from freqseg.spectra.amplitude import compute_luminance
from freqseg.spectra.filters import Band, FourierTransform
from freqseg.spectra.scales import FrequencyScale

BOUNDARY_WIDTH_FRACTION = 0.015
"""The boundary zone's width on each side of an outline, as a fraction of the longer image side."""
_FIELD_MARGIN_FRACTION = 0.02
"""The width of the dark rim that is cut off the field of view, relative to its longer side."""
_MIN_CYCLES = 3
_MAX_ENERGY_MAP_SIZE = 512


@dataclass(frozen=True)
class RadialPower:
    frequencies: np.ndarray
    """The geometric centres of half-octave rings, in the scale's unit."""
    power: dict[str, np.ndarray]
    """By zone name, in grey levels squared. White noise gives its variance at every frequency."""


def compute_radial_power(
    pixels: np.ndarray,
    labels: np.ndarray,
    scale: FrequencyScale,
    window: tuple[slice, slice] | None = None,
) -> RadialPower:
    """Return the power of uint8 `pixels` per ring, in each zone of the mask `labels`, (H, W).

    Only the field of view counts, within `window` if given; `scale` is then that of the window.
    The image is filtered and then averaged over each zone. Masking first would add the spectrum
    of the zone's own outline.
    """
    field = _find_inner_field(pixels)[window or ...]
    luminance, labels = compute_luminance(pixels[window or ...]), labels[window or ...]
    field, is_ignored, is_labelled = (
        _resize_mask(mask, luminance.shape) for mask in (field, labels == IGNORE_LABEL, labels > 0)
    )
    transform = FourierTransform(_reflect_into_border(luminance, field), scale)
    zone_masks = {
        name: counted_mask
        for name, zone_mask in compute_zone_masks(is_labelled & ~is_ignored).items()
        if (counted_mask := zone_mask & field & ~is_ignored).any()
    }
    nyquist = scale.get_nyquist_frequency(luminance.shape)
    octave_count = math.log2(nyquist * min(scale.height, scale.width) / _MIN_CYCLES)
    ring_count = max(0, int(2 * octave_count))
    lower_edges = nyquist / np.sqrt(2) ** np.arange(ring_count, 0, -1)
    power = {name: np.zeros(ring_count) for name in zone_masks}
    for index, lower_edge in enumerate(lower_edges.tolist()):
        gain = transform.compute_band_weights(Band(lower_edge, lower_edge * math.sqrt(2)))
        energy = np.square(transform.apply_gain(gain)) / transform.compute_noise_gain(gain)
        for name, zone_mask in zone_masks.items():
            power[name][index] = cv2.mean(energy, zone_mask.view(np.uint8))[0]
    return RadialPower(lower_edges * 2**0.25, power)


def compute_zone_masks(foreground: np.ndarray) -> dict[str, np.ndarray]:
    """Partition the bool `foreground` into "Lesion", "Boundary" and "Background", if non-empty."""
    if foreground.all() or not foreground.any():
        return {"Lesion" if foreground.any() else "Background": np.ones(foreground.shape, bool)}
    outline_distance = sum(
        cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for region in (foreground, ~foreground)
    )
    boundary = outline_distance <= max(2, BOUNDARY_WIDTH_FRACTION * max(foreground.shape))
    zone_masks = {
        "Lesion": foreground & ~boundary,
        "Boundary": boundary,
        "Background": ~foreground & ~boundary,
    }
    return {name: zone_mask for name, zone_mask in zone_masks.items() if zone_mask.any()}


def compute_band_energy(pixels: np.ndarray, band: Band, scale: FrequencyScale) -> np.ndarray:
    """Return the local RMS of `band` in grey levels: float32 (h, w), covering the whole image."""
    transform = FourierTransform(compute_luminance(pixels), scale)
    energy = np.square(transform.apply_gain(transform.compute_band_weights(band)))
    height, width = (min(size, _MAX_ENERGY_MAP_SIZE) for size in energy.shape)
    # A sigma of half the longest wavelength removes the oscillation of the squared signal.
    row_sigma, column_sigma = (
        max(1, size / max(band.low * extent, 8) / 2)
        for size, extent in ((height, scale.height), (width, scale.width))
    )
    energy = resize_image(energy, (height, width))
    return np.sqrt(cv2.GaussianBlur(energy, (0, 0), column_sigma, sigmaY=row_sigma))


def _find_inner_field(pixels: np.ndarray) -> np.ndarray:
    """Return bool (H, W): the field of view of `pixels` without its rim."""
    if (field := detect_field_of_view(pixels)) is None:
        return np.ones(pixels.shape[:2], bool)
    border_distances = cv2.distanceTransform(field, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    is_inner = border_distances > _FIELD_MARGIN_FRACTION * max(field.shape)
    return _resize_mask(is_inner, pixels.shape[:2])


def _resize_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    resized_mask = cv2.resize(
        mask.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    return resized_mask.view(bool)


def _reflect_into_border(values: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Return `values` with the outside of the bool `field` replaced by a mirror image of it.

    Otherwise the step to the black border would add power at every frequency near it.
    """
    if field.all() or not field.any():
        return values
    nearest = scipy.ndimage.distance_transform_edt(
        ~field, return_distances=False, return_indices=True
    )
    max_indices = np.reshape(field.shape, (2, 1, 1)) - 1
    mirrored_indices = tuple(np.clip(2 * nearest - np.indices(field.shape), 0, max_indices))
    return np.where(field[mirrored_indices], values[mirrored_indices], values[tuple(nearest)])
