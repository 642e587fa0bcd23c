"""Run an experiment on many cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError, format_error
from freqseg.evaluation import (
    CaseSensitivity,
    SensitivityPoint,
    compute_sensitivity_curves,
    score_sweep,
)
from freqseg.inference import Model, load_model
from freqseg.inspection.cases import InspectionCase
from freqseg.inspection.discovery import find_inspection_cases
from freqseg.inspection.experiments import Experiment, KnockOut
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.reports import build_knockout_rows, format_knockout_table


@dataclass(frozen=True)
class KnockOutResult:
    points: list[SensitivityPoint[str]]
    """The means for each knock-out; empty if the model finds nothing in any image."""
    cases: list[CaseSensitivity[str]] = field(repr=False)
    errors: list[str]
    """One line per skipped image."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One dictionary per knock-out, by CSV column."""
        return build_knockout_rows(self.points)

    def __str__(self) -> str:
        return "\n".join("\t".join(row) for row in format_knockout_table(self.points))


def run_experiment[Step](
    experiment: Experiment[Step],
    model: Model,
    model_name: str,
    cases: Sequence[InspectionCase],
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> tuple[list[CaseSensitivity[Step]], list[str]]:
    """Return the scores of each usable case, and one error per other case."""
    results, errors = [], []
    for index, case in enumerate(cases):
        raise_if_cancelled(cancelled)
        on_progress(Progress(index, len(cases), model_name))
        try:
            pixels, group, ground_truth = case.load_image()
        except (FreqsegError, OSError) as error:
            errors.append(format_error(error))
            continue
        output = experiment.run_steps(model, pixels)
        results.append(
            score_sweep(model_name, case.name, group, output, ground_truth, model.card.classes)
        )
    return results, errors


def run_knockouts(
    model: Model | str | Path,
    inputs: str | Path | Iterable[str | Path],
    off: str | Iterable[str] = (),
    *,
    by_stage: bool = False,
    split: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> KnockOutResult:
    """Measure how the masks of `model` change when parts of its network are switched off.

    `inputs` are images, directories or studies. Each item of `off` is one knock-out, such as
    "fbe", "sea:2" or "fbe+sea". By default each switch is turned off in all stages and, with
    `by_stage`, also in each stage alone. `split` restricts the cases to "train", "val" or "test".
    """
    if not isinstance(model, Model):
        model = load_model(model)
    experiment = KnockOut.from_card(model.card, [off] if isinstance(off, str) else off, by_stage)
    cases, errors = find_inspection_cases(
        [inputs] if isinstance(inputs, str | Path) else inputs, split
    )
    name = model.card.name
    results, read_errors = run_experiment(experiment, model, name, cases, on_progress, cancelled)
    points = compute_sensitivity_curves(results).get(name, [])
    return KnockOutResult(points, results, [*errors, *read_errors])
