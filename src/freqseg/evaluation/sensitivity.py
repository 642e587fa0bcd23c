"""How a model's mask changes with each step of an experiment, such as a removed band or module."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from freqseg.evaluation.ground_truth import GroundTruth
from freqseg.inference import Result
from freqseg.metrics import compute_grouped_interval, compute_mean_dice


@dataclass(frozen=True)
class CaseSensitivity[Step]:
    """One model's results on one case. The baseline is its mask with nothing removed."""

    model: str
    case: str
    group: str
    """The patient, video or slide; the case itself if none is known."""
    dice: dict[Step, float]
    """Against the baseline."""
    foreground_fraction: dict[Step, float]
    baseline_foreground_fraction: float
    all_foreground_dice: float
    """The Dice of an all-foreground mask, which a model may predict for a uniform image."""
    baseline_truth_dice: float | None = None
    """None if the case has no ground truth."""
    truth_dice: dict[Step, float] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """The baseline is empty, so Dice against it does not measure sensitivity."""
        return self.baseline_foreground_fraction == 0

    def get_truth_columns(self, step: Step) -> dict[str, float | None]:
        return {
            "truth_dice": self.truth_dice.get(step),
            "truth_dice_baseline": self.baseline_truth_dice,
        }


@dataclass(frozen=True)
class TruthScore:
    """The mean Dice against ground truth at one step, over the cases that have it."""

    dice: float
    baseline_dice: float
    change_interval: tuple[float, float] | None
    """Of `dice - baseline_dice`: 95%, by a bootstrap over groups; None for a single group."""
    case_count: int

    def format_change(self) -> str:
        text = f"{self.dice - self.baseline_dice:+.4f}"
        if self.change_interval:
            text += " ({:+.4f} to {:+.4f})".format(*self.change_interval)
        return text


@dataclass(frozen=True)
class SensitivityPoint[Step]:
    """The means at one step, over the cases with a non-empty baseline."""

    step: Step
    dice: float
    interval: tuple[float, float] | None
    """95%, by a bootstrap over groups; None for a single group."""
    case_count: int
    foreground_fraction: float
    all_foreground_dice: float
    truth: TruthScore | None = None

    def get_score_columns(self) -> dict[str, float | None]:
        """Return the values by CSV column and JSON key."""
        truth = self.truth
        dice_low, dice_high = self.interval or (None, None)
        change_low, change_high = (truth.change_interval if truth else None) or (None, None)
        return {
            "dice": self.dice,
            "cases": self.case_count,
            "dice_low": dice_low,
            "dice_high": dice_high,
            "share_marked": self.foreground_fraction,
            "dice_if_all_marked": self.all_foreground_dice,
            "truth_cases": truth.case_count if truth else 0,
            "truth_dice": truth.dice if truth else None,
            "truth_dice_baseline": truth.baseline_dice if truth else None,
            "truth_change_low": change_low,
            "truth_change_high": change_high,
        }


def score_sweep[Step](
    model: str,
    case: str,
    group: str,
    results: tuple[Result, Mapping[Step, Result]],
    ground_truth: GroundTruth | None = None,
    model_classes: Sequence[str] = (),
) -> CaseSensitivity[Step]:
    """Score `results`, the baseline and one result per step, of a model with `model_classes`."""
    baseline, result_by_step = results
    reference, class_count = baseline.mask, len(baseline.quantized_probabilities)
    dice, foreground_fraction, truth_dice = {}, {}, {}
    for step, result in result_by_step.items():
        # `mask` is cached, so reading it from a copy keeps one full-size mask in memory.
        mask = replace(result).mask
        dice[step] = compute_mean_dice(mask, reference, class_count)
        foreground_fraction[step] = _compute_foreground_fraction(mask)
        if ground_truth:
            truth_dice[step] = ground_truth.compute_dice(mask, model_classes)
    return CaseSensitivity(
        model,
        case,
        group,
        dice,
        foreground_fraction,
        _compute_foreground_fraction(reference),
        compute_mean_dice(np.ones_like(reference), reference, class_count),
        ground_truth.compute_dice(reference, model_classes) if ground_truth else None,
        truth_dice,
    )


def compute_sensitivity_curves[Step](
    sensitivities: Iterable[CaseSensitivity[Step]],
) -> dict[str, list[SensitivityPoint[Step]]]:
    """Return one point per step for each model that has a non-empty baseline in some case."""
    return {
        model: [_aggregate_step(step, cases) for step in cases[0].dice]
        for model, cases in _group_by_model(sensitivities).items()
        if not all(case.is_empty for case in cases)
    }


def describe_excluded_cases(sensitivities: Iterable[CaseSensitivity]) -> list[str]:
    """Return one message per model that has empty baselines."""
    return [
        f"{model} finds nothing in {empty_count} of {len(cases)} unchanged images; "
        "those are not in its Dice with its own mask."
        for model, cases in _group_by_model(sensitivities).items()
        if (empty_count := sum(case.is_empty for case in cases))
    ]


def deduplicate_model_names(names: Iterable[str]) -> list[str]:
    """Append the 1-based position to a repeated name, so that two models' curves stay separate."""
    unique_names: list[str] = []
    for position, name in enumerate(names, start=1):
        unique_names.append(f"{name} ({position})" if name in unique_names else name)
    return unique_names


def _group_by_model(cases: Iterable[CaseSensitivity]) -> dict[str, list[CaseSensitivity]]:
    cases_by_model = defaultdict(list)
    for case in cases:
        cases_by_model[case.model].append(case)
    return cases_by_model


def _aggregate_step[Step](
    step: Step, all_cases: list[CaseSensitivity[Step]]
) -> SensitivityPoint[Step]:
    cases = [case for case in all_cases if not case.is_empty]
    dice = [case.dice[step] for case in cases]
    return SensitivityPoint(
        step=step,
        dice=float(np.mean(dice)),
        interval=compute_grouped_interval(dice, [case.group for case in cases]),
        case_count=len(cases),
        foreground_fraction=float(np.mean([case.foreground_fraction[step] for case in cases])),
        all_foreground_dice=float(np.mean([case.all_foreground_dice for case in cases])),
        truth=_aggregate_truth(step, [case for case in all_cases if case.truth_dice]),
    )


def _aggregate_truth[Step](step: Step, cases: list[CaseSensitivity[Step]]) -> TruthScore | None:
    if not cases:
        return None
    dice = np.array([case.truth_dice[step] for case in cases])
    baseline_dice = np.array([case.baseline_truth_dice for case in cases])
    changes, groups = (dice - baseline_dice).tolist(), [case.group for case in cases]
    interval = compute_grouped_interval(changes, groups)
    return TruthScore(float(dice.mean()), float(baseline_dice.mean()), interval, len(cases))


def _compute_foreground_fraction(mask: np.ndarray) -> float:
    return float(np.count_nonzero(mask) / mask.size)
