"""The feature distribution of a model's training images, for out-of-distribution detection."""

from collections.abc import Iterable
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict

from freqseg.images import resize_to_square_rgb

# The Mahalanobis distance within which 99 in 100 training images of each bundled model lie.
_MAHALANOBIS_THRESHOLD = 7.0


def extract_features(pixels: np.ndarray) -> np.ndarray:
    """Return 23 colour, texture and border features of 8-bit `pixels`, of about unit variance."""
    lab = cv2.cvtColor(resize_to_square_rgb(pixels, 64).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness = np.ascontiguousarray(lab[..., 0])
    colour_means, colour_deviations = cv2.meanStdDev(lab)
    blurs = [lightness] + [cv2.GaussianBlur(lightness, (0, 0), sigma) for sigma in (1, 3, 9)]
    bands = np.abs(np.diff(blurs, axis=0))
    chroma = np.hypot(lab[..., 1], lab[..., 2]).mean()
    row_gradient, column_gradient = (
        np.abs(np.diff(lightness, axis=axis)).mean() + 0.05 for axis in (0, 1)
    )
    # The layout of black regions distinguishes ultrasound probes.
    black_fractions = cv2.resize(
        (lightness < 3).astype(np.float32), (3, 3), interpolation=cv2.INTER_AREA
    )
    return np.concatenate(
        [
            colour_means[:, 0] / 10,
            np.log1p(colour_deviations[:, 0]) * 2,
            np.log(bands.mean(axis=(1, 2)) + 0.1) * 2,
            np.log1p(np.median(bands[:2], axis=(1, 2))) * 4,
            [
                np.log1p(chroma) * 2,
                np.mean(lightness < 8) * 5,
                np.log(row_gradient / column_gradient) * 5,
            ],
            black_fractions.ravel() * 2,
        ]
    )


class InputDistribution(BaseModel):
    """A Gaussian fitted to the features of the training images."""

    model_config = ConfigDict(frozen=True)

    mean: list[float]
    whitening: list[list[float]]

    @classmethod
    def from_images(cls, images: Iterable[np.ndarray]) -> Self:
        features = np.array([extract_features(pixels) for pixels in images])
        mean = features.mean(axis=0)
        # Regularization keeps a constant feature, such as ultrasound's colour, from dominating.
        covariance = np.cov(features.T, bias=True) + 0.1 * np.eye(len(mean))
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))
        return cls(mean=mean.round(4).tolist(), whitening=whitening.round(4).tolist())

    def compute_ood_score(self, pixels: np.ndarray) -> float:
        """Return a score that exceeds 1 if 8-bit `pixels` are out of distribution."""
        return self.compute_scaled_distance(extract_features(pixels))

    def compute_scaled_distance(self, features: np.ndarray) -> float:
        return (
            float(np.linalg.norm((features - self.mean) @ np.array(self.whitening)))
            / _MAHALANOBIS_THRESHOLD
        )

    def compute_negative_log_likelihood(self, features: np.ndarray) -> float:
        """Unlike the distance, this does not favour a distribution with a large variance."""
        log_determinant = -np.log(np.diagonal(self.whitening)).sum()
        return float(
            np.square(_MAHALANOBIS_THRESHOLD * self.compute_scaled_distance(features)) / 2
            + log_determinant
        )
