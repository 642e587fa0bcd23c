"""One comparison: select the data, train the folds, score the models and write the report."""

from collections.abc import Sequence
from pathlib import Path

from freqseg import inference
from freqseg.comparison.candidates import NO_FOLD, Candidate, resolve_candidates
from freqseg.comparison.cross_validation import assign_comparison_folds, plan_fold_jobs
from freqseg.comparison.options import Options
from freqseg.comparison.ordinal_scores import GradingResult, grade_by_area, read_ordinal_scores
from freqseg.comparison.report import (
    ExampleCase,
    select_example_cases,
    write_comparison_report,
    write_comparison_tables,
)
from freqseg.comparison.results import ComparedCase, ComparisonResult
from freqseg.comparison.scoring import Scorer
from freqseg.comparison.selection import (
    exclude_unpredicted_examples,
    get_reliability_warnings,
    select_examples,
)
from freqseg.comparison.training_jobs import run_training_jobs
from freqseg.errors import FreqsegError, wrap_errors
from freqseg.evaluation import check_tolerance
from freqseg.images import IGNORE_LABEL
from freqseg.metrics import check_metric_names
from freqseg.plotting import encode_image_url, render_error_overlay, render_outline_overlay
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
)
from freqseg.study import declares_burned_in_text
from freqseg.training import (
    LabelledDataset,
    convert_to_class_labels,
    read_labelled_dataset,
)

_THUMBNAIL_SIZE = 384


def compare(
    data: str | Path | LabelledDataset,
    out: str | Path,
    options: Options,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> ComparisonResult:
    """Score methods on a study, an export or a dataset directory, and write the results to `out`.

    The same call resumes interrupted cross-validation.
    """
    output_directory = Path(out)
    _validate_options(options)
    candidates = resolve_candidates(options)
    dataset = data if isinstance(data, LabelledDataset) else read_labelled_dataset(Path(data))
    _validate_class_counts(candidates, dataset)
    cards = [candidate.card for candidate in candidates if candidate.card]
    directories = [candidate.predictions for candidate in candidates if candidate.predictions]
    selection = select_examples(dataset, cards, options, on_progress, cancelled)
    exclude_unpredicted_examples(selection, directories)
    names = [example.name for example in selection.examples]
    groups = [example.group for example in selection.examples]
    folds = [NO_FOLD] * len(groups)
    if options.recipes:
        folds = assign_comparison_folds(groups, options.folds)
    ordinal_scores = {}
    if options.scores:
        ordinal_scores = read_ordinal_scores(
            Path(options.scores), options.score_column, names, groups
        )
    scorer = Scorer(selection.examples, folds, dataset.classes, options)
    with wrap_errors(output_directory, "cannot create the output directory"):
        output_directory.mkdir(parents=True, exist_ok=True)
    fold_directory = output_directory / "folds"
    jobs = plan_fold_jobs(candidates, dataset, selection, folds, fold_directory, options.device)
    run_training_jobs(jobs, None, on_progress, cancelled)
    for candidate in candidates:
        scorer.score_candidate(candidate, on_progress, cancelled)
    warnings = selection.warnings + get_reliability_warnings(cards, groups) + sorted(scorer.notices)
    warnings += [
        f"{candidate.name} has no model card, so it may have been trained on these images."
        for candidate in candidates
        if candidate.predictions
    ]
    comparison = ComparisonResult(
        dataset_name=dataset.name,
        models=[candidate.name for candidate in candidates],
        metric=options.metric,
        unit=scorer.unit,
        cases=scorer.cases,
        messages=selection.messages + scorer.messages,
        warnings=warnings,
        errors=selection.errors,
        costs=scorer.costs,
        gradings=_grade_cases(scorer.cases, ordinal_scores),
    )
    on_progress(Progress(0, stage="Writing the report"))
    write_comparison_tables(comparison, output_directory)
    example_cases = _render_example_cases(select_example_cases(comparison), candidates, scorer)
    write_comparison_report(comparison, example_cases, output_directory)
    return comparison


def _validate_options(options: Options) -> None:
    check_metric_names([options.metric])
    if options.score_column and not options.scores:
        raise FreqsegError("score_column requires a table of scores")
    if options.folds < 2:
        raise FreqsegError(f"Cross-validation requires at least 2 folds, got {options.folds}")
    check_tolerance(options.tolerance)
    if options.models or options.recipes:
        inference.select_device(options.device)  # Imports torch.


def _validate_class_counts(candidates: Sequence[Candidate], dataset: LabelledDataset) -> None:
    class_counts = {dataset.name: len(dataset.classes)} if dataset.classes else {}
    class_counts |= {
        candidate.name: len(candidate.card.classes)
        for candidate in candidates
        if candidate.card and not candidate.recipe
    }
    class_counts |= {
        candidate.name: 1
        for candidate in candidates
        if candidate.predictions and candidate.predictions.holds_probabilities
    }
    if len(set(class_counts.values())) > 1:
        details = ", ".join(f"{name} has {count}" for name, count in class_counts.items())
        raise FreqsegError(f"The class counts differ: {details}")


def _grade_cases(
    cases: Sequence[ComparedCase], score_by_index: dict[int, float]
) -> dict[str, GradingResult]:
    graded_cases = [cases[index] for index in score_by_index]
    scores, groups = list(score_by_index.values()), [case.group for case in graded_cases]
    return {
        name: grade_by_area([case.area_fractions[name] for case in graded_cases], scores, groups)
        for name in cases[0].area_fractions
    }


def _render_example_cases(
    reason_by_index: dict[int, str], candidates: Sequence[Candidate], scorer: Scorer
) -> list[ExampleCase]:
    """Images that declare burnt-in text are omitted, because the report does not redact."""
    images = {}
    for index in reason_by_index:
        example = scorer.examples[index]
        if not (example.image_path and declares_burned_in_text(example.image_path)):
            images[index] = example.load()
    example_cases = {}
    for index, (pixels, labels) in images.items():
        outline = render_outline_overlay(pixels, labels * (labels != IGNORE_LABEL), _THUMBNAIL_SIZE)
        case, reason = scorer.cases[index], reason_by_index[index]
        example_cases[index] = ExampleCase(case, reason, encode_image_url(outline), [])
    for candidate in candidates:
        for index, predictor in scorer.iter_predictors(candidate, list(images)):
            pixels, labels = images[index]
            is_single_class = len(scorer.get_classes(predictor)) == 1
            predicted, ground_truth = (
                convert_to_class_labels(mask, is_single_class) * (labels != IGNORE_LABEL)
                for mask in (predictor.predict_mask(scorer.cases[index].name, pixels).mask, labels)
            )
            overlay = render_error_overlay(pixels, predicted, ground_truth, _THUMBNAIL_SIZE)
            example_cases[index].overlay_urls.append(encode_image_url(overlay))
    return list(example_cases.values())
