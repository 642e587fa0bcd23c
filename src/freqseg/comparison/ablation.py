"""Train the variants of an ablation grid over several seeds, and compare them on the test split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from freqseg.comparison.ablation_grids import AblationGrid, get_directory_name, load_ablation_grid
from freqseg.comparison.candidates import NO_FOLD, Candidate
from freqseg.comparison.cross_validation import check_existing_runs
from freqseg.comparison.options import Options
from freqseg.comparison.perturbations import UNPERTURBED
from freqseg.comparison.publication_tables import (
    Column,
    PublicationTable,
    create_cost_columns,
    create_metric_column,
    create_p_value_column,
)
from freqseg.comparison.results import ALL_CLASSES, ComparedCase, ComparisonResult
from freqseg.comparison.scoring import Scorer
from freqseg.comparison.selection import ExampleSelection, get_reliability_warnings, select_examples
from freqseg.comparison.training_jobs import TrainingJob, run_training_jobs
from freqseg.datasets import assign_splits
from freqseg.errors import FreqsegError
from freqseg.inference import select_device
from freqseg.metrics import METRICS, average_scores, run_anova_with_dunnett
from freqseg.models import find_model, read_card
from freqseg.progress import CancellationToken, ProgressCallback, ignore_progress
from freqseg.tables import write_csv
from freqseg.training import LabelledExample, read_labelled_dataset

ABLATION_TABLE_STEM = "ablation-table"


@dataclass(frozen=True)
class AblationResult:
    comparison: ComparisonResult
    """Of the variants, with each image's scores averaged over the seeds."""
    runs: list[dict[str, object]]
    """One row per variant and seed, with the mean of each metric."""
    table: PublicationTable

    def __repr__(self) -> str:
        return self.table.format_markdown()


def ablate(
    data: str | Path,
    grid: str | Path,
    out: str | Path,
    *,
    seeds: int = 3,
    recipe: str | Path | None = None,
    epochs: int | None = None,
    groups: str | Path | None = None,
    spacing: float | tuple[float, float] | str | Path | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> AblationResult:
    """Train each variant of `grid` with seeds 0 to `seeds` - 1, and write the tables to `out`.

    All runs share one split of `data`. `recipe` replaces the grid's base recipe. With `scheduler`,
    the runs are trained on that dask cluster. The same call resumes, or adds further seeds.
    """
    if seeds < 1:
        raise FreqsegError(f"seeds must be at least 1, got {seeds}")
    output_directory = Path(out).resolve()
    ablation_grid = load_ablation_grid(grid)
    recipes = ablation_grid.create_recipes(recipe, epochs)
    scoring_device = "auto" if scheduler else device
    select_device(scoring_device)
    parents = {
        name: read_card(find_model(variant.start_from))
        for name, variant in recipes.items()
        if variant.start_from
    }
    dataset = read_labelled_dataset(Path(data).resolve())
    options = Options(
        split="all", include_seen=True, groups=groups, spacing=spacing, device=scoring_device
    )
    selection = select_examples(dataset, list(parents.values()), options, on_progress, cancelled)
    examples, test_examples = _split_examples(selection)
    scorer = Scorer(test_examples, [NO_FOLD] * len(test_examples), dataset.classes, options)
    splits = [example.split for example in examples]
    directories = {name: output_directory / "runs" / get_directory_name(name) for name in recipes}
    for name, directory in directories.items():
        check_existing_runs(directory, recipes[name], parents.get(name), selection, splits)
    # Seed by seed, so that an interrupted ablation has a run of every variant first.
    jobs = {
        (name, seed): TrainingJob(
            f"{name}, seed {seed}",
            replace(dataset, examples=examples),
            variant.model_copy(update={"seed": seed}),
            directories[name] / f"seed-{seed}",
            device,
        )
        for seed in range(seeds)
        for name, variant in recipes.items()
    }
    run_training_jobs(list(jobs.values()), scheduler, on_progress, cancelled)
    for job in jobs.values():
        candidate = Candidate(job.title, None, directory_by_fold={NO_FOLD: job.directory})
        scorer.score_candidate(candidate, on_progress, cancelled)
    run_names = {name: [jobs[name, seed].title for seed in range(seeds)] for name in recipes}
    result = _summarize_runs(ablation_grid, dataset.name, scorer, run_names, selection.errors)
    write_csv(output_directory / "ablation-runs.csv", result.runs)
    write_csv(output_directory / "ablation-cases.csv", result.comparison.iter_case_rows())
    write_csv(output_directory / "ablation-tests.csv", result.comparison.tests, ["metric", "model"])
    result.table.write_files(output_directory, ABLATION_TABLE_STEM)
    return result


def _split_examples(
    selection: ExampleSelection,
) -> tuple[list[LabelledExample], list[LabelledExample]]:
    """Return all examples with a split, and the test examples whose groups no run will see."""
    groups = [example.group for example in selection.examples]
    splits = assign_splits(groups, [example.split for example in selection.examples])
    examples = [
        replace(example, split=split)
        for example, split in zip(selection.examples, splits, strict=True)
    ]
    seen_groups = selection.seen_groups.union(
        example.group for example in examples if example.split != "test"
    )
    if not (test_examples := [example for example in examples if example.group not in seen_groups]):
        raise FreqsegError("An ablation requires a test split with groups that are not trained on")
    return examples, test_examples


def _summarize_runs(
    grid: AblationGrid,
    dataset_name: str,
    scorer: Scorer,
    run_names: dict[str, list[str]],
    errors: list[str],
) -> AblationResult:
    comparison = ComparisonResult(
        dataset_name=dataset_name,
        models=list(run_names),
        metric=grid.metrics[0],
        unit=scorer.unit,
        cases=[_average_over_seeds(case, run_names) for case in scorer.cases],
        messages=scorer.messages,
        warnings=get_reliability_warnings([], [case.group for case in scorer.cases]),
        errors=errors,
        costs={name: scorer.costs[names[0]] for name, names in run_names.items()},
    )
    means = {
        name: [
            average_scores(case.scores[run, UNPERTURBED, ALL_CLASSES] for case in scorer.cases)
            for run in names
        ]
        for name, names in run_names.items()
    }
    runs: list[dict[str, object]] = [
        {"variant": name, "seed": seed, **scores}
        for name, seed_scores in means.items()
        for seed, scores in enumerate(seed_scores)
    ]
    samples = {
        metric: np.array([[scores[metric] for scores in row] for row in means.values()])
        for metric in grid.metrics
    }
    return AblationResult(comparison, runs, _create_table(grid.title, comparison, samples))


def _average_over_seeds(case: ComparedCase, run_names: dict[str, list[str]]) -> ComparedCase:
    scores = {
        (name, UNPERTURBED, ALL_CLASSES): average_scores(
            case.scores[run, UNPERTURBED, ALL_CLASSES] for run in names
        )
        for name, names in run_names.items()
    }
    return replace(case, scores=scores)


def _create_table(
    title: str, comparison: ComparisonResult, samples: dict[str, np.ndarray]
) -> PublicationTable:
    """`samples` has each metric's test means, (variants, seeds)."""
    metric_samples = samples[comparison.metric]
    seed_count = metric_samples.shape[1]
    columns = [Column("Variant", comparison.models)]
    for metric, values in samples.items():
        deviations: Sequence[float] = values.std(axis=1, ddof=1).tolist() if seed_count > 1 else ()
        means = values.mean(axis=1).tolist()
        columns.append(create_metric_column(metric, comparison.unit, means, deviations))
    caption = f"{title}. Means over {len(comparison.cases)} test images"
    caption += f", ± SD over {seed_count} seeds." if seed_count > 1 else ", from one seed."
    subject = f"{METRICS[comparison.metric].title} against the first row"
    if p_values := comparison.list_p_values():
        columns.append(create_p_value_column("p (images)", p_values))
        caption += f" p (images): Wilcoxon test of {subject}, over groups, with Holm's correction."
    if seed_count > 1 and (
        anova := run_anova_with_dunnett(metric_samples[0], list(metric_samples[1:]))
    ):
        columns.append(create_p_value_column("p (seeds)", anova.dunnett_p))
        caption += f" p (seeds): Dunnett's test of {subject}, over seeds."
    columns += create_cost_columns(list(comparison.costs.values()))
    return PublicationTable(caption, columns)
