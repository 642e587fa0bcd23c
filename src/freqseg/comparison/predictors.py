"""The sources of the masks that are compared: a model, or a directory of another method's masks."""

import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from freqseg.datasets import find_masks
from freqseg.errors import FreqsegError
from freqseg.evaluation import read_probability_map, threshold_probability
from freqseg.images import get_image_stem, normalize_name, read_mask, strip_mask_affix
from freqseg.inference import Model


class Prediction(NamedTuple):
    mask: np.ndarray
    """uint16 (H, W) class labels."""
    probabilities: np.ndarray | None = None
    """float32 (1, H, W) for a single class."""
    notice: str = ""


class Predictor(Protocol):
    def predict_mask(self, name: str, pixels: np.ndarray) -> Prediction:
        """Return the prediction for the example `name`, whose uint8 image is `pixels`."""


class ModelPredictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._durations: list[float] = []

    def predict_mask(self, name: str, pixels: np.ndarray) -> Prediction:
        start = time.perf_counter()
        result = self.model.segment(pixels)
        mask = result.mask
        self._durations.append(time.perf_counter() - start)
        is_binary = len(self.model.card.classes) == 1
        return Prediction(mask, result.probability[None] if is_binary else None, result.notice)

    @property
    def frames_per_second(self) -> float | None:
        """Excludes the first prediction, which includes the network's initialisation."""
        return 1 / statistics.median(self._durations[1:]) if self._durations[1:] else None


class PredictionDirectory:
    """Mask files that are named after their images, with an optional affix such as "_pred"."""

    def __init__(self, directory: Path, holds_probabilities: bool = False) -> None:
        self.directory = directory
        self.holds_probabilities = holds_probabilities
        self._paths_by_name = defaultdict(list)
        for path in find_masks(directory):
            stem = get_image_stem(path)
            for name in {normalize_name(stem), strip_mask_affix(stem)}:
                self._paths_by_name[name].append(path)

    def find_mask_path(self, name: str) -> Path:
        paths = self._paths_by_name.get(normalize_name(name), [])
        if len(paths) != 1:
            raise FreqsegError(f"{self.directory}: has {len(paths)} masks for {name}, not 1")
        return paths[0]

    def predict_mask(self, name: str, pixels: np.ndarray) -> Prediction:
        path, shape = self.find_mask_path(name), (pixels.shape[0], pixels.shape[1])
        if not self.holds_probabilities:
            return Prediction(read_mask(path, shape).to_labelled_mask().class_labels)
        mask, probabilities = threshold_probability(read_probability_map(path), str(path))
        if mask.labels.shape != shape:
            raise FreqsegError(f"{path}: has shape {mask.labels.shape}, but its image has {shape}")
        return Prediction(mask.labels, probabilities)
