"""How well a method's predicted area grades an ordinal clinical score, such as Mayo's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import optimize, special

from freqseg.datasets import assign_folds
from freqseg.errors import FreqsegError
from freqseg.metrics import Correlation, compute_spearman_correlation
from freqseg.tables import read_number_table

MAX_GRADE_COUNT = 10
_FOLD_COUNT = 5
_SLOPE_PENALTY = 1e-3
"""Keeps the fit finite where the areas separate the grades perfectly."""


@dataclass(frozen=True)
class GradingResult:
    """The grades that an ordinal logistic regression on the area predicts for held-out groups."""

    grades: list[float]
    """The distinct scores, ascending."""
    area_fractions: np.ndarray
    true_indices: np.ndarray
    """Each case's index in `grades`."""
    probabilities: np.ndarray
    """float (cases, grades)"""
    correlation: Correlation | None
    """Of area and score; None if all areas are equal."""

    @property
    def confusion_matrix(self) -> np.ndarray:
        """int (grades, grades): case counts by true and predicted grade."""
        matrix = np.zeros((len(self.grades),) * 2, int)
        np.add.at(matrix, (self.true_indices, self.probabilities.argmax(axis=1)), 1)
        return matrix

    @property
    def accuracy(self) -> float:
        return float(self.confusion_matrix.trace() / len(self.true_indices))

    def compute_roc_curve(self, grade_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the false and the true positive rates of one grade against the rest."""
        is_positive = self.true_indices == grade_index
        _, ranks = np.unique(-self.probabilities[:, grade_index], return_inverse=True)
        false_rates, true_rates = (
            np.append(0, np.bincount(ranks, weights).cumsum() / weights.sum())
            for weights in (~is_positive, is_positive)
        )
        return false_rates, true_rates

    def compute_auc(self, grade_index: int) -> float:
        false_rates, true_rates = self.compute_roc_curve(grade_index)
        return float(np.trapezoid(true_rates, false_rates))


def read_ordinal_scores(
    path: Path, column: str | None, names: Sequence[str], groups: Sequence[str]
) -> dict[int, float]:
    """Return the score by index in `names`, for those that the table at `path` has."""
    table = read_number_table(path, column)
    values = enumerate(map(table.find_value, names))
    scores = {index: score for index, score in values if score is not None}
    if not 2 <= (grade_count := len(set(scores.values()))) <= MAX_GRADE_COUNT:
        raise FreqsegError(
            f"{path}: an ordinal score requires 2 to {MAX_GRADE_COUNT} distinct values among the "
            f"compared images, got {grade_count}"
        )
    if (group_count := len({groups[index] for index in scores})) < _FOLD_COUNT:
        raise FreqsegError(
            f"{path}: scores of {_FOLD_COUNT} groups are required, got {group_count}"
        )
    return scores


def grade_by_area(
    area_fractions: Sequence[float], scores: Sequence[float], groups: Sequence[str]
) -> GradingResult:
    """Predict `scores` by grouped cross-validation, so that no group's cut-offs are its own."""
    areas = np.asarray(area_fractions, float)
    grades, true_indices = np.unique(scores, return_inverse=True)
    folds = np.array(assign_folds(groups, _FOLD_COUNT))
    probabilities = np.zeros((len(areas), len(grades)))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        training_areas = areas[~is_held_out]
        features = (areas - training_areas.mean()) / (training_areas.std() or 1)
        parameters = _fit_proportional_odds(
            features[~is_held_out], true_indices[~is_held_out], len(grades)
        )
        probabilities[is_held_out] = _predict_probabilities(parameters, features[is_held_out])
    correlation = compute_spearman_correlation(area_fractions, scores) if np.ptp(areas) else None
    return GradingResult(grades.tolist(), areas, true_indices, probabilities, correlation)


def _predict_probabilities(parameters: np.ndarray, features: np.ndarray) -> np.ndarray:
    """`parameters` are the slope, the first threshold, and the gaps to the further thresholds."""
    cumulative = special.expit(parameters[1:].cumsum() - parameters[0] * features[:, None])
    return np.diff(cumulative, axis=1, prepend=0, append=1)


def _fit_proportional_odds(
    features: np.ndarray, indices: np.ndarray, grade_count: int
) -> np.ndarray:
    def compute_loss(parameters: np.ndarray) -> float:
        likelihoods = _predict_probabilities(parameters, features)[np.arange(len(indices)), indices]
        return _SLOPE_PENALTY * parameters[0] ** 2 - np.log(likelihoods + 1e-12).sum()

    initial = np.array([0, 1 - grade_count / 2, *[1] * (grade_count - 2)], float)
    bounds = [(None, None)] * 2 + [(0, None)] * (grade_count - 2)
    return optimize.minimize(compute_loss, initial, bounds=bounds).x
