"""The scores of a comparison, and the summary and test tables computed from them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from freqseg.comparison.costs import ModelCost
from freqseg.comparison.ordinal_scores import GradingResult
from freqseg.comparison.perturbations import PERTURBATIONS, UNPERTURBED
from freqseg.metrics import (
    METRICS,
    MetricScores,
    apply_holm_correction,
    compute_grouped_interval,
    run_anova_with_dunnett,
    run_paired_tests,
)

TableRow = dict[str, Any]
ALL_CLASSES = "all"


@dataclass
class ComparedCase:
    name: str
    group: str
    fold: int
    """1-based; 0 without cross-validation."""
    scores: dict[tuple[str, str, str], MetricScores] = field(default_factory=dict)
    """By (model, condition, class name)."""
    area_fractions: dict[str, float] = field(default_factory=dict)
    """The predicted fraction of the field of view by model, if ordinal scores are graded."""


@dataclass
class ComparisonResult:
    dataset_name: str
    models: list[str]
    """The first is the reference."""
    metric: str
    unit: str
    cases: list[ComparedCase]
    messages: list[str]
    warnings: list[str]
    """Conditions that make the scores unreliable."""
    errors: list[str]
    """One message per image that could not be scored."""
    costs: dict[str, ModelCost] = field(default_factory=dict)
    gradings: dict[str, GradingResult] = field(default_factory=dict)
    """By model; empty without ordinal scores."""

    def __repr__(self) -> str:
        means = {
            model: round(float(self.get_scores(model, self.metric).mean()), 4)
            for model in self.models
        }
        return f"ComparisonResult({len(self.cases)} images, {self.metric}={means})"

    @property
    def group_count(self) -> int:
        return len({case.group for case in self.cases})

    @property
    def fold_count(self) -> int:
        return max(case.fold for case in self.cases)

    @property
    def conditions(self) -> list[str]:
        """UNPERTURBED, followed by the perturbations that were scored."""
        return list(dict.fromkeys(row["condition"] for row in self.summary))

    def get_scores(self, model: str, metric: str) -> np.ndarray:
        """Return one score per case, on the unperturbed image and over all classes."""
        key = (model, UNPERTURBED, ALL_CLASSES)
        return np.array([case.scores[key][metric] for case in self.cases])

    def iter_case_rows(self) -> Iterator[TableRow]:
        for case in self.cases:
            for (model, condition, label), scores in case.scores.items():
                row = {"name": case.name, "group": case.group, "fold": case.fold or None}
                row |= {"model": model, "condition": condition, "class": label, "unit": self.unit}
                yield row | scores

    @cached_property
    def summary(self) -> list[TableRow]:
        """One row per model, condition, class and metric: the mean over images and its interval."""
        conditions = [UNPERTURBED, *PERTURBATIONS]
        keys = sorted(
            {key for case in self.cases for key in case.scores},
            key=lambda key: (conditions.index(key[1]), key[2], self.models.index(key[0])),
        )
        rows = []
        for key in keys:
            cases = [case for case in self.cases if key in case.scores]
            groups = [case.group for case in cases]
            for metric in cases[0].scores[key]:
                values = [case.scores[key][metric] for case in cases]
                lower_bound, upper_bound = compute_grouped_interval(values, groups) or (None, None)
                row: TableRow = dict(zip(("model", "condition", "class"), key, strict=True))
                row |= {"metric": metric, "unit": self.unit if METRICS[metric].is_length else None}
                row |= {"mean": float(np.mean(values)), "low": lower_bound, "high": upper_bound}
                row |= {"median": float(np.median(values)), "images": len(cases)}
                rows.append(row | {"groups": len(set(groups))})
        return rows

    def mean(
        self, model: str, metric: str, condition: str = UNPERTURBED, label: str = ALL_CLASSES
    ) -> TableRow | None:
        """Return the matching row of `summary`, or None if that combination was not scored."""
        query = {"model": model, "metric": metric, "condition": condition, "class": label}
        return next((row for row in self.summary if query.items() <= row.items()), None)

    def compute_fold_means(self, model: str, metric: str) -> np.ndarray:
        folds = [case.fold for case in self.cases]
        return compute_means_by_key(folds, self.get_scores(model, metric))

    @cached_property
    def tests(self) -> list[TableRow]:
        """One row per metric and non-reference model, tested against the reference.

        Differences are model minus reference. Holm's correction is over the models.
        """
        if len(self.models) < 2 or self.group_count < 2:
            return []
        return [row for metric in METRICS for row in self._run_tests(metric)]

    def list_p_values(self) -> list[float]:
        """Return the Holm-corrected Wilcoxon p of `metric` for each non-reference model."""
        return [row["wilcoxon_holm_p"] for row in self.tests if row["metric"] == self.metric]

    def _run_tests(self, metric: str) -> list[TableRow]:
        groups = [case.group for case in self.cases]
        model_scores = [self.get_scores(model, metric) for model in self.models]
        # Frames of one video are not independent, so each group counts once.
        group_means = [compute_means_by_key(groups, scores) for scores in model_scores]
        tests = [run_paired_tests(means, group_means[0]) for means in group_means[1:]]
        wilcoxon_holm_p = apply_holm_correction([test.wilcoxon_p for test in tests])
        t_holm_p = apply_holm_correction([1.0 if test.t_p is None else test.t_p for test in tests])
        samples = group_means
        if self.fold_count:
            samples = [self.compute_fold_means(model, metric) for model in self.models]
        anova = run_anova_with_dunnett(samples[0], samples[1:])
        rows = []
        for index, test in enumerate(tests):
            differences = model_scores[index + 1] - model_scores[0]
            lower_bound, upper_bound = compute_grouped_interval(differences.tolist(), groups) or (
                None,
                None,
            )
            improvements = differences if METRICS[metric].higher_is_better else -differences
            rows.append(
                {
                    "metric": metric,
                    "model": self.models[index + 1],
                    "reference": self.models[0],
                    "groups": self.group_count,
                    "difference": float(differences.mean()),
                    "low": lower_bound,
                    "high": upper_bound,
                    "win_rate": float((improvements > 0).mean()),
                    **asdict(test),
                    "wilcoxon_holm_p": wilcoxon_holm_p[index],
                    "t_holm_p": None if test.t_p is None else t_holm_p[index],
                    "anova_f": anova.f if anova else None,
                    "anova_p": anova.p if anova else None,
                    "dunnett_p": anova.dunnett_p[index] if anova else None,
                }
            )
        return rows


def compute_means_by_key(keys: Sequence[str] | Sequence[int], values: np.ndarray) -> np.ndarray:
    """Return the mean of `values` for each distinct key, in sorted key order."""
    _, key_indices = np.unique(keys, return_inverse=True)
    return np.bincount(key_indices, values) / np.bincount(key_indices)
