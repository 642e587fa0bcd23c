"""Scoring of predicted masks against ground truth, as `freqseg evaluate` runs it."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from freqseg.datasets import match_masks
from freqseg.errors import FreqsegError, format_error, wrap_errors
from freqseg.evaluation.array_inputs import (
    PredictedMask,
    convert_mask,
    convert_prediction,
    list_array_cases,
)
from freqseg.evaluation.mask_pairs import (
    MaskPair,
    MaskSetReader,
    check_label_mappings,
    get_pair_names,
    iter_frame_pairs,
)
from freqseg.evaluation.pixel_spacing import (
    SpacingOption,
    SpacingResolver,
    check_tolerance,
    select_common_unit,
)
from freqseg.evaluation.results import EvaluationResult, ScoredCase
from freqseg.images import LabelledMask, ReadAs, Spacing
from freqseg.metrics import METRICS, check_metric_names, score_labels
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)

_EMPTY_SIDE_NAMES = {(True, True): "both", (True, False): "predicted", (False, True): "truth"}
_READING_TIME_FRACTION = 0.3


@dataclass(frozen=True)
class _Case:
    name: str
    pair: MaskPair | None
    spacing: Spacing | None
    read_masks: Callable[[], tuple[PredictedMask, LabelledMask]]


def evaluate(
    predicted: str | Path | Any,
    truth: str | Path | Any,
    spacing: SpacingOption = None,
    tolerance: float | None = None,
    one_class: bool | None = None,
    subset: bool = False,
    read_truth_as: ReadAs | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
    *,
    metrics: Collection[str] = METRICS,
    probabilities: bool = False,
) -> EvaluationResult:
    """Score `predicted` against `truth`: two files or directories, or two arrays or lists of them.

    A predicted array may be a `Result` or a float probability map. `spacing` overrides the files'
    spacing. `one_class` merges all labels into one class; by default they are merged if either set
    is black and white or holds instance ids of one class. With `subset`, true masks without a
    prediction are counted in `notes` instead of listed in `problems`. With `probabilities`, the
    predicted files are greyscale probability maps.
    """
    check_tolerance(tolerance)
    check_metric_names(metrics)
    is_path = [isinstance(value, str | os.PathLike) for value in (predicted, truth)]
    if is_path[0] != is_path[1]:
        raise FreqsegError("predicted and truth must both be paths or both be arrays")
    resolver, result = SpacingResolver(spacing), EvaluationResult()
    mask_sets = (
        MaskSetReader("predicted", holds_probabilities=probabilities),
        MaskSetReader("true", read_truth_as),
    )

    def report_progress(fraction: float) -> None:
        raise_if_cancelled(cancelled)
        on_progress(Progress(fraction))

    # The unit and the label convention apply to all cases, so a first pass reads every mask.
    if all(is_path):
        file_pairs = _match_files(Path(predicted), Path(truth), subset, result)
        cases: list[_Case] = []
        for index, name in enumerate(get_pair_names(file_pairs, Path(predicted))):
            report_progress(_READING_TIME_FRACTION * index / len(file_pairs))
            with _collect_errors(result.problems):
                cases += _inspect_files(name, file_pairs[index], mask_sets, resolver)
    else:
        cases = _inspect_arrays(predicted, truth, mask_sets, resolver)
    spacings, result.unit, unit_messages = select_common_unit(
        [case.name for case in cases], [case.spacing for case in cases], spacing is not None
    )
    for mask_set in mask_sets:
        result.notes += mask_set.describe_conversions()
    result.notes += unit_messages
    merge_labels = _should_merge_labels(*mask_sets, one_class, result.notes)

    for index, case in enumerate(cases):
        report_progress(1 - (1 - _READING_TIME_FRACTION) * (1 - index / len(cases)))
        with _collect_errors(result.problems) if case.pair else nullcontext():
            result.cases.append(
                _score_case(case, merge_labels, spacings[index], tolerance, metrics)
            )
    result.notes += _describe_empty_masks(result.cases)
    return result


def _inspect_files(
    name: str,
    paths: tuple[Path, Path],
    mask_sets: tuple[MaskSetReader, MaskSetReader],
    resolver: SpacingResolver,
) -> list[_Case]:
    predicted_set, true_set = mask_sets
    pairs = list(iter_frame_pairs(name, *paths))
    spacing, _ = resolver.resolve_spacing(paths[0], pairs[0].spacing, mask_path=paths[1])

    def read_masks(frame: int | None) -> tuple[PredictedMask, LabelledMask]:
        return predicted_set.read_mask(paths[0], frame), true_set.read_mask(paths[1], frame)[0]

    for pair in pairs:
        predicted_set.inspect_file(pair.predicted, pair.frame)
        true_set.inspect_file(pair.truth, pair.frame)
    return [_Case(pair.name, pair, spacing, partial(read_masks, pair.frame)) for pair in pairs]


def _inspect_arrays(
    predicted: Any,
    truth: Any,
    mask_sets: tuple[MaskSetReader, MaskSetReader],
    resolver: SpacingResolver,
) -> list[_Case]:
    predictions, truths = list_array_cases(predicted, "predicted"), list_array_cases(truth, "truth")
    if len(predictions) != len(truths):
        raise FreqsegError(f"predicted has {len(predictions)} masks, but truth has {len(truths)}")

    def read_masks(index: int) -> tuple[PredictedMask, LabelledMask]:
        return (
            convert_prediction(predictions[index], f"predicted[{index}]"),
            convert_mask(truths[index], f"truth[{index}]", mask_sets[1].read_as),
        )

    cases = []
    for index, values in enumerate(zip(predictions, truths, strict=True)):
        (predicted_mask, probability), true_mask = read_masks(index)
        is_single_class = probability is not None and len(probability) == 1
        mask_sets[0].update_statistics(predicted_mask, is_single_class or _is_bool(values[0]))
        mask_sets[1].update_statistics(true_mask, _is_bool(values[1]))
        spacing = resolver.find_user_spacing(Path(str(index)))
        cases.append(_Case(str(index), None, spacing, partial(read_masks, index)))
    return cases


def _is_bool(array: Any) -> bool:
    return str(getattr(array, "dtype", "")).endswith("bool")


@contextmanager
def _collect_errors(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except (FreqsegError, OSError) as error:
        errors.append(format_error(error))


def _match_files(
    predicted: Path, truth: Path, subset: bool, result: EvaluationResult
) -> list[tuple[Path, Path]]:
    """Return (predicted, true) file pairs, and record the unpaired files in `result`."""
    matches = match_masks(predicted, truth)
    if not matches.pairs:
        for directory, paths in ((predicted, matches.only_first), (truth, matches.only_second)):
            if not paths:
                raise FreqsegError(f"{directory}: holds no masks")
        raise FreqsegError(
            f"{predicted}: no file name matches one in {truth}; the first names are "
            f"{matches.only_first[0].name} and {matches.only_second[0].name}"
        )
    # If one argument is a file, the other directory's remaining files were not requested.
    if not truth.is_file():
        result.problems += [f"{path}: has no true mask in {truth}" for path in matches.only_first]
    if not subset and not predicted.is_file():
        result.problems += [f"{path}: has no prediction" for path in matches.only_second]
    elif matches.only_second:
        result.notes.append(f"True masks with no prediction, left out: {len(matches.only_second)}.")
    return matches.pairs


def _should_merge_labels(
    predicted: MaskSetReader, truth: MaskSetReader, one_class: bool | None, messages: list[str]
) -> bool:
    """Resolve `one_class`, and append the reason to `messages` if it affects the scores."""
    has_several_labels = max(predicted.max_label, truth.max_label) > 1
    if one_class is None:
        one_class_set = next((masks for masks in (predicted, truth) if masks.has_one_class), None)
        one_class = one_class_set is not None
        if has_several_labels and one_class_set:
            reason = "hold instance ids" if one_class_set.has_instances else "are black and white"
            messages.append(
                f"All labels count as one class, since the {one_class_set.title} masks {reason}."
            )
        elif has_several_labels and min(predicted.max_label, truth.max_label) == 1:
            messages.append(
                "Only one set of masks has several labels, and each is scored as a class. "
                "If they are instance ids, use --one-class."
            )
    if not one_class:
        check_label_mappings(predicted, truth)
    return one_class


def _score_case(
    case: _Case,
    merge_labels: bool,
    spacing: Spacing | None,
    tolerance: float | None,
    metrics: Collection[str],
) -> ScoredCase:
    (predicted, probabilities), truth = case.read_masks()
    if merge_labels:
        predicted, truth = _merge_classes(predicted), _merge_classes(truth)
        probabilities = None if probabilities is None else probabilities.max(axis=0, keepdims=True)
    source = case.pair.predicted if case.pair else f"predicted[{case.name}]"
    with wrap_errors(source, "could not be scored"):
        scores, scores_by_label = score_labels(
            predicted, truth, spacing, tolerance, metrics, probabilities
        )
    empty_side = _EMPTY_SIDE_NAMES.get((not predicted.max_label, not truth.max_label))
    return ScoredCase(case.name, case.pair, scores, scores_by_label, empty_side)


def _merge_classes(mask: LabelledMask) -> LabelledMask:
    """Return `mask` with one class. Different labels that touch remain separate objects."""
    if mask.max_label <= 1 and not mask.has_instances:
        return mask
    return LabelledMask(mask.to_instances().labels, {})


def _describe_empty_masks(cases: list[ScoredCase]) -> list[str]:
    both_empty_count = sum(case.empty == "both" for case in cases)
    one_empty_count = sum(case.empty is not None for case in cases) - both_empty_count
    count_by_rule = {
        "Cases with two empty masks, scored as perfect": both_empty_count,
        "Cases with one empty mask, scored as Dice 0 and diagonal distances": one_empty_count,
    }
    return [f"{rule}: {count}." for rule, count in count_by_rule.items() if count]
