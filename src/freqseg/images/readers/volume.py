"""The base of the NIfTI and ITK readers, whose values are in a scanner's units."""

import numpy as np

from freqseg.images import intensity
from freqseg.images.intensity import FULL_8BIT_WINDOW, Window
from freqseg.images.readers.base import ImageReader


class VolumeReader(ImageReader):
    sample_frame_count = 9

    def estimate_window(self, sample: np.ndarray) -> Window:
        """Return the range of `sample`, since scanner units fill no fixed bit depth."""
        inliers = intensity.remove_outliers(sample)
        if not inliers.any():
            return FULL_8BIT_WINDOW
        min_value, max_value = float(inliers.min()), float(inliers.max())
        if min_value >= 0 and max_value <= 255:
            return intensity.estimate_window(inliers)
        return min_value, max(
            float(np.percentile(inliers, 99.9)), min_value + (max_value - min_value) / 16
        )
