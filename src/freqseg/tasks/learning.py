"""Worker tasks that learn from a study's masks or from scribbles."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from freqseg.fewshot import LearningUpdate, ScribbleSegmenter, StudyLearner
from freqseg.networks import DINOV2_WEIGHTS
from freqseg.study import Study


def preload_modules() -> None:
    """Do nothing. Resolving this task imports the libraries of the few-shot network."""


@lru_cache(maxsize=1)
def _get_study_learner(directory: Path, base_model: str | None, device: str) -> StudyLearner:
    return StudyLearner(Study(directory), base_model, device=device)


def update_study_model(directory: Path, base_model: str | None, device: str) -> LearningUpdate:
    return _get_study_learner(directory, base_model, device).update_model()


def download_dinov2() -> None:
    DINOV2_WEIGHTS.fetch_file()
    _get_study_learner.cache_clear()


@lru_cache(maxsize=1)
def _get_scribble_segmenter(dinov2: bool, device: str) -> ScribbleSegmenter:
    return ScribbleSegmenter(dinov2, device)


def segment_from_scribbles(pixels: np.ndarray, scribbles: np.ndarray, device: str) -> np.ndarray:
    dinov2 = DINOV2_WEIGHTS.find_local_path() is not None  # Another worker may download it.
    return _get_scribble_segmenter(dinov2, device).segment_image(pixels, scribbles)
