"""An object's appearance: ridge regression of its mask on dense features, updated online."""

from collections.abc import Sequence

import cv2
import numpy as np
import scipy.linalg

from freqseg.correction.propagation.features import FeatureMaps
from freqseg.correction.propagation.regions import add_margin, compute_extent
from freqseg.images import resize_image

SCORE_THRESHOLD = 0.42
"""Regularisation shrinks the scores, so the outline lies below 0.5."""
_SAMPLE_COUNTS = (128, 128, 192)
"""Pixels per frame from the object, the background near it, and the other background."""
_NEAR_MARGIN = 0.25
_AREA_EXPONENT = 0.4
"""0 weighs the three strata equally and over-segments; 1 weighs by area and loses small objects."""
_REGULARISATION = 0.003
_KEYFRAME_WEIGHT = 0.65
_UPDATE_RATE = 0.25
_VIEW_TRANSFORMS = ((25, 0.7), (-25, 1.2))
"""Degrees and zoom. A mirrored view would make the two sides of a body look alike."""


class AppearanceModel:
    """Its memory is the second moments of the samples, so time and size do not grow with frames."""

    def __init__(self, features: Sequence[FeatureMaps], region: np.ndarray, size: int) -> None:
        """`features` are those of `create_views(keyframe)`, in which the object is `region`."""
        self._generator = np.random.default_rng(0)
        coverages = create_views(resize_image(region.astype(np.float32), (size, size)))
        moments = [
            self._compute_moments(maps, coverage > 0.5)
            for maps, coverage in zip(features, coverages, strict=True)
        ]
        self._keyframe_moments = self._recent_moments = np.mean(moments, axis=0)
        self._fit_coefficients()

    def add_frame(self, features: FeatureMaps, region: np.ndarray) -> None:
        change = self._compute_moments(features, region) - self._recent_moments
        self._recent_moments = self._recent_moments + _UPDATE_RATE * change
        self._fit_coefficients()

    def predict_scores(self, features: FeatureMaps, shape: tuple[int, ...]) -> np.ndarray:
        """Return float32 `shape`: about 1 on the object and 0 elsewhere."""
        offsets = np.cumsum([feature_map.shape[2] for feature_map in features])
        *kernels, bias = np.split(self._coefficients, offsets)
        scores = bias + sum(
            resize_image(feature_map @ kernel, features[0].shape[:2])
            for feature_map, kernel in zip(features, kernels, strict=True)
        )
        return cv2.resize(scores, shape[::-1])

    def _fit_coefficients(self) -> None:
        moments = (
            _KEYFRAME_WEIGHT * self._keyframe_moments
            + (1 - _KEYFRAME_WEIGHT) * self._recent_moments
        )
        gram_matrix = moments[:-1, :-1]
        gram_matrix[np.diag_indices_from(gram_matrix)] += _REGULARISATION
        factor = scipy.linalg.cho_factor(gram_matrix)
        self._coefficients = scipy.linalg.cho_solve(factor, moments[:-1, -1])

    def _compute_moments(self, features: FeatureMaps, region: np.ndarray) -> np.ndarray:
        """Return the weighted second moments of (features, 1, label) at sampled pixels."""
        is_near = add_margin(region, max(2, int(_NEAR_MARGIN * compute_extent(region))))
        strata = map(np.flatnonzero, (region, is_near & ~region, ~is_near))
        indices, weights = [], []
        for stratum, count in zip(strata, _SAMPLE_COUNTS, strict=True):
            if stratum.size:
                indices += self._generator.choice(stratum, count).tolist()
                weights += [stratum.size**_AREA_EXPONENT / count] * count
        positions = (np.column_stack(np.divmod(indices, region.shape[1])) + 0.5) / region.shape
        columns = [_sample_bilinear(feature_map, positions) for feature_map in features]
        samples = np.column_stack([*columns, np.ones(len(indices)), region.ravel()[indices]])
        samples = (samples * np.sqrt(np.divide(weights, sum(weights)))[:, None]).astype(np.float32)
        return samples.T @ samples


def create_views(image: np.ndarray) -> list[np.ndarray]:
    """Return the square `image`, and rotated and zoomed copies of it."""
    size = len(image)
    matrices = (cv2.getRotationMatrix2D((size / 2,) * 2, *view) for view in _VIEW_TRANSFORMS)
    return [image] + [
        cv2.warpAffine(image, matrix, (size, size), borderMode=cv2.BORDER_REFLECT_101)
        for matrix in matrices
    ]


def _sample_bilinear(feature_map: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (N, C) at `positions`, (N, 2) fractions of the map's height and width."""
    shape = np.array(feature_map.shape[:2])
    coordinates = np.clip(positions * shape - 0.5, 0, shape - 1.001)
    starts, fractions = np.divmod(coordinates.T, 1)
    (top, left), (down, right) = starts.astype(int), fractions[..., None].astype(np.float32)
    upper, lower = (
        (1 - right) * feature_map[row, left] + right * feature_map[row, left + 1]
        for row in (top, top + 1)
    )
    return (1 - down) * upper + down * lower
