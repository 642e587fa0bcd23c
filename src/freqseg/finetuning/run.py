"""One fine-tuning run: plan or resume it, train, and compare the old and the new model."""

import csv
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.finetuning.dataset import create_dataset
from freqseg.finetuning.evaluation import compare_with_baseline
from freqseg.finetuning.lightning_module import FineTuningModule
from freqseg.finetuning.plan import FineTuningPlan, validate_fine_tuning_settings
from freqseg.finetuning.planning import create_plan
from freqseg.finetuning.progress import FineTuningProgress, TrainingCurvePoint
from freqseg.finetuning.result import FineTuningResult
from freqseg.finetuning.verified_masks import find_test_set_warning
from freqseg.inference import load_model
from freqseg.metrics import compute_grouped_interval
from freqseg.models import BASE_DIRECTORY, CARD_FILE, Card, Score, find_model, write_card
from freqseg.progress import CancellationToken, ignore_progress
from freqseg.study import Study, open_study
from freqseg.training import CHECKPOINT_DIRECTORY, HISTORY_FILE, Recipe, TrainingProgress, train

_READING_STAGE = "Reading the cases"
_TRAINING_STAGE = "Training"


def fine_tune(
    study: Study | str | Path,
    model: str | Path | None,
    out: str | Path,
    device: str = "auto",
    on_progress: Callable[[FineTuningProgress], object] = ignore_progress,
    cancelled: CancellationToken | None = None,
    on_warning: Callable[[str], object] = warnings.warn,
    **settings: Any,
) -> FineTuningResult:
    """Train a copy of `model` on the study's verified masks, write it to `out`, and compare both.

    `settings` are the fields of `FineTuningSettings`. The study's masks are not modified. The same
    call resumes an interrupted run on its original masks, or returns a finished run's result.
    `on_warning` is called before training starts if no case can test the new model.
    """
    output_directory = Path(out).expanduser()
    run_settings = validate_fine_tuning_settings(**settings)
    if model is None and not run_settings.from_encoder:
        raise FreqsegError("Fine-tuning requires a model, unless from_encoder is set")
    study = study if isinstance(study, Study) else open_study(study)
    old_directory = None if model is None else find_model(model)
    old_model = load_model(old_directory, device) if old_directory else None
    parent_directory, parent_model = old_directory, old_model
    # An adapted model is the baseline, and its base model is the one that is trained.
    while parent_directory and parent_model and parent_model.card.network == "adapted":
        parent_directory /= BASE_DIRECTORY
        parent_model = load_model(parent_directory, device)
    on_progress(FineTuningProgress(0, stage=_READING_STAGE))
    old_identity = old_model.card.identity if old_model else None
    if plan := _read_resumable_plan(output_directory):
        for input_name, stored_value, requested_value in (
            ("study", plan.study_id, study.id),
            ("model", plan.old_model, old_identity),
            ("settings", plan.settings.strip_directories(), run_settings.strip_directories()),
        ):
            if stored_value != requested_value:
                raise FreqsegError(
                    f"{output_directory}: contains a run that differs in its {input_name} "
                    f"({stored_value}); repeat that run's command, or choose another directory"
                )
        if result := FineTuningResult.read_json(output_directory):
            return result
    else:
        plan = create_plan(study, parent_model, parent_directory, run_settings, cancelled)
        plan = plan.model_copy(update={"old_model": old_identity})
        if warning := find_test_set_warning(study, old_model.card if old_model else None):
            on_warning(warning)
        plan.write_json(output_directory)
    history_path = output_directory / HISTORY_FILE
    if (output_directory / CHECKPOINT_DIRECTORY).exists() or not history_path.exists():
        parent_directory = None if run_settings.from_encoder else parent_directory
        _train_from_plan(
            study, plan, parent_directory, output_directory, device, on_progress, cancelled
        )
    with history_path.open(encoding="utf-8") as file:
        curve = tuple(map(TrainingCurvePoint.model_validate, csv.DictReader(file)))
    new_model = load_model(output_directory, device)
    result = compare_with_baseline(
        study, old_model, new_model, curve, plan.baseline_dice, on_progress, cancelled
    )
    write_card(output_directory, _add_test_score(new_model.card, result))
    result.write_json(output_directory)
    return result


def _read_resumable_plan(directory: Path) -> FineTuningPlan | None:
    """Return the plan of the run in `directory` if that run has finished at least one epoch."""
    plan = FineTuningPlan.read_json(directory)
    if plan is None and (directory.is_file() or any(directory.glob("[!.]*"))):
        raise FreqsegError(f"{directory}: exists and is not an empty directory; choose another")
    return plan if (directory / CARD_FILE).exists() else None


def _train_from_plan(
    study: Study,
    plan: FineTuningPlan,
    parent_directory: Path | None,
    output_directory: Path,
    device: str,
    on_progress: Callable[[FineTuningProgress], object],
    cancelled: CancellationToken | None,
) -> None:
    read_counter = count()
    module: FineTuningModule

    def load_example(load: Callable[[], Any]) -> Any:
        on_progress(FineTuningProgress(next(read_counter), len(plan.masks), _READING_STAGE))
        return load()

    def create_module(*arguments: Any) -> FineTuningModule:
        nonlocal module
        module = FineTuningModule(plan, *arguments)
        return module

    def report_progress(progress: TrainingProgress) -> None:
        rows = module.history
        if progress.validation_dice is None:
            rows = [*rows, vars(progress)]
        elif len(rows) == 1:
            plan.write_json(output_directory)  # The module has set `baseline_dice`.
        total_seconds = min(progress.seconds / progress.done, 60 * plan.settings.minutes)
        on_progress(
            FineTuningProgress(
                done=progress.done,
                stage=_TRAINING_STAGE,
                remaining_seconds=total_seconds * (1 - progress.done),
                curve=tuple(map(TrainingCurvePoint.model_validate, rows)),
                baseline_dice=plan.baseline_dice,
            )
        )

    dataset = create_dataset(study, plan.masks, plan.classes)
    examples = [
        replace(example, load=partial(load_example, example.load)) for example in dataset.examples
    ]
    start_from = str(parent_directory) if parent_directory else None
    train(
        [replace(dataset, examples=examples)],
        Recipe.model_validate(plan.recipe | {"start_from": start_from}),
        output_directory,
        device,
        on_progress=report_progress,
        make_loop=create_module,
        selects=False,
        cancelled=cancelled,
    )


def _add_test_score(card: Card, result: FineTuningResult) -> Card:
    """Return `card` with the unbiased test Dice, if there are enough groups for an interval."""
    scores = [score for score in result.scores if score.is_unbiased]
    dice = [score.new_dice for score in scores]
    if scores and (interval := compute_grouped_interval(dice, [score.group for score in scores])):
        lower_bound, upper_bound = (round(bound, 4) for bound in interval)
        mean = np.mean(dice).round(4)
        score = Score(
            data=card.data[-1].name,
            images=len(scores),
            dice=mean,
            interval=(lower_bound, upper_bound),
        )
        return card.model_copy(update={"scores": (score,)})
    return card
