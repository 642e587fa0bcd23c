"""The scores of an evaluation, per case and overall."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from freqseg.evaluation.mask_pairs import MaskPair
from freqseg.metrics import METRICS, MetricScores, average_scores


@dataclass(frozen=True)
class ScoredCase:
    name: str
    pair: MaskPair | None
    """The files; None for arrays."""
    scores: MetricScores
    classes: dict[int, MetricScores]
    """The scores of each label present in either mask."""
    empty: str | None
    """Which mask is empty: "predicted", "truth", "both" or None."""


@dataclass
class EvaluationResult:
    """The attribute names are the JSON keys of `freqseg evaluate`."""

    unit: str = "px"
    cases: list[ScoredCase] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One error message per file that was not scored."""

    def __repr__(self) -> str:
        means = "".join(f", {name}={value:.4g}" for name, value in list(self.mean.items())[:2])
        return f"EvaluationResult(cases={len(self.cases)}, problems={len(self.problems)}{means})"

    @property
    def mean(self) -> MetricScores:
        return average_scores(case.scores for case in self.cases)

    @property
    def classes(self) -> dict[int, MetricScores]:
        """Each label's mean over the cases in which either mask contains it."""
        labels = sorted({label for case in self.cases for label in case.classes})
        return {
            label: average_scores(
                case.classes[label] for case in self.cases if label in case.classes
            )
            for label in labels
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "mean": self.mean or dict.fromkeys(METRICS),
            "unit": self.unit,
            "classes": self.classes,
            "cases": [
                {**self._get_case_columns(case), **case.scores, "classes": case.classes}
                for case in self.cases
            ],
            "notes": self.notes,
            "problems": self.problems,
        }

    def iter_rows(self) -> Iterator[dict[str, Any]]:
        """Yield one CSV row per case and, with several classes, one more per class of the case."""
        is_multiclass = len(self.classes) > 1
        for case in self.cases:
            class_scores = case.classes.items() if is_multiclass else ()
            for label, scores in [("all", case.scores), *class_scores]:
                yield {**self._get_case_columns(case), "class": label, **scores}

    def _get_case_columns(self, case: ScoredCase) -> dict[str, Any]:
        pair = case.pair
        paths = {"predicted": str(pair.predicted), "truth": str(pair.truth)} if pair else {}
        return {"name": case.name, **paths, "unit": self.unit, "empty": case.empty}
