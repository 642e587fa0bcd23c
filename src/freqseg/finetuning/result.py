"""The comparison of the old and the new model on held-out cases. Imports no torch."""

from contextlib import suppress

from freqseg.errors import FreqsegError
from freqseg.finetuning.plan import MaskProvenance
from freqseg.finetuning.progress import TrainingCurvePoint
from freqseg.finetuning.serialization import JsonDocument, JsonRecord
from freqseg.study import Case, Study, get_case

SIGNIFICANCE_LEVEL = 0.05
# A smaller decrease in Dice amounts to a few boundary pixels.
_MIN_REGRESSION = 0.005


class CaseDiceScores(JsonRecord):
    case_id: str
    group: str
    provenance: MaskProvenance
    old_dice: float | None
    new_dice: float

    @property
    def is_unbiased(self) -> bool:
        """False if the ground truth is an unedited prediction."""
        return self.provenance != MaskProvenance.UNCHANGED

    @property
    def dice_difference(self) -> float:
        return self.new_dice - (self.old_dice or 0)

    def __str__(self) -> str:
        return f"{self.old_dice or 0:.2f} → {self.new_dice:.2f} ({self.provenance})"


class DiceSummary(JsonRecord):
    """The mean per-image Dice over a subset of the test cases."""

    title: str
    case_count: int
    group_count: int
    old_dice: float | None
    new_dice: float
    interval: tuple[float, float] | None = None
    """The 95% bootstrap interval of the difference, resampling whole groups."""
    wilcoxon_p: float | None = None
    """Two-sided, on one mean per group."""
    improved_count: int = 0
    regressed_count: int = 0

    @property
    def dice_difference(self) -> float:
        return 0 if self.old_dice is None else self.new_dice - self.old_dice

    @property
    def is_significant(self) -> bool:
        """Whether the test rejects equality and the interval excludes 0."""
        if self.interval is None or self.wilcoxon_p is None:
            return False
        return self.wilcoxon_p < SIGNIFICANCE_LEVEL and self.interval[0] * self.interval[1] > 0

    def statistics(self) -> str:
        """Return the paired statistics as text; empty if there is no old model."""
        if self.old_dice is None:
            return ""
        text = f"Change {self.dice_difference:+.3f}"
        if self.interval and self.wilcoxon_p is not None:
            lower_bound, upper_bound = self.interval
            text += f" (95%: {lower_bound:+.3f} to {upper_bound:+.3f})"
            text += f", Wilcoxon p = {self.wilcoxon_p:.2g}"
        return (
            f"{text}. Cases better: {self.improved_count}, worse: {self.regressed_count}. "
            f"Groups: {self.group_count}."
        )


class FineTuningResult(JsonDocument):
    file_name = "comparison.json"

    old_model: str | None
    new_model: str
    """Model identities."""
    scores: list[CaseDiceScores]
    fair: DiceSummary | None
    """The unbiased subset: corrected and independent masks. None if it is empty."""
    subsets: list[DiceSummary]
    """One per mask provenance, then one per class of a multi-class model (unbiased cases only)."""
    messages: list[str]
    curve: tuple[TrainingCurvePoint, ...]
    baseline_dice: float | None
    """The old model's validation Dice."""

    def find_regressions(self, study: Study, max_count: int) -> list[tuple[Case, CaseDiceScores]]:
        """Return up to `max_count` cases whose Dice decreased, largest decrease first.

        Unedited predictions come last, because their Dice can only decrease.
        """
        scores = [score for score in self.scores if score.dice_difference < -_MIN_REGRESSION]
        scores.sort(key=lambda score: (not score.is_unbiased, score.dice_difference))
        regressions = []
        for score in scores[:max_count]:
            with suppress(FreqsegError):  # The case was purged after the run.
                regressions.append((get_case(study, score.case_id), score))
        return regressions

    @property
    def improves_validation_dice(self) -> bool | None:
        """None if there is no validation baseline."""
        if self.baseline_dice is None:
            return None
        return self._final_validation_dice > self.baseline_dice

    @property
    def is_recommended(self) -> bool:
        """Whether the test Dice rose, significantly or with no decrease in validation."""
        if self.fair is None:
            return bool(self.improves_validation_dice)
        if self.fair.old_dice is None:
            return True
        return self.fair.dice_difference > 0 and (
            self.fair.is_significant or self.improves_validation_dice is not False
        )

    @property
    def _final_validation_dice(self) -> float:
        return self.curve[-1].validation_dice or 0

    def verdict(self) -> str:
        """Return the test and validation results as text."""
        summary = self.fair
        if summary is None:
            text = "No test case is available to evaluate the new model."
        elif summary.old_dice is None:
            text = f"The new model scores Dice {summary.new_dice:.3f} on the test cases."
        else:
            difference = round(summary.new_dice, 3) - round(summary.old_dice, 3)
            direction = "better" if difference > 0 else "worse" if difference else "no different"
            text = (
                f"The new model is {direction} on the test cases: "
                f"Dice {summary.old_dice:.3f} → {summary.new_dice:.3f}."
            )
            if difference and not summary.is_significant:
                text += " The difference is not statistically significant."
        if self.baseline_dice is not None:
            verb = "improved" if self.improves_validation_dice else "did not improve"
            text += (
                f" Validation Dice {verb} "
                f"({self.baseline_dice:.3f} → {self._final_validation_dice:.3f})."
            )
        return text

    def format_table(self) -> list[list[str]]:
        """Return a header row and one row per subset."""
        rows = [["Dice on masks", "Cases", "Old", "New"]]
        for subset in self.subsets:
            old_cell = "" if subset.old_dice is None else f"{subset.old_dice:.3f}"
            rows.append([subset.title, str(subset.case_count), old_cell, f"{subset.new_dice:.3f}"])
        return rows
