"""Score each candidate on each case. Only one model is in memory at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from freqseg.comparison.candidates import Candidate
from freqseg.comparison.costs import ModelCost, measure_model_size
from freqseg.comparison.options import Options
from freqseg.comparison.perturbations import UNPERTURBED, apply_perturbations
from freqseg.comparison.predictors import ModelPredictor, Predictor
from freqseg.comparison.results import ALL_CLASSES, ComparedCase
from freqseg.errors import wrap_errors
from freqseg.evaluation import SpacingResolver, select_common_unit, visible_field
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.metrics import METRICS, score_labels
from freqseg.progress import CancellationToken, Progress, ProgressCallback, raise_if_cancelled
from freqseg.training import LabelledExample, convert_to_class_labels


@dataclass
class Scorer:
    """Accumulates the scores of candidates in `cases`, which are parallel to `examples`."""

    examples: Sequence[LabelledExample]
    folds: Sequence[int]
    classes: Sequence[str]
    """The dataset's class names; empty if it has none."""
    options: Options
    costs: dict[str, ModelCost] = field(default_factory=dict)
    notices: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.cases = [
            ComparedCase(example.name, example.group, fold)
            for example, fold in zip(self.examples, self.folds, strict=True)
        ]
        names = [example.name for example in self.examples]
        resolver = SpacingResolver(self.options.spacing)
        self._spacings, self.unit, self.messages = select_common_unit(
            names,
            [resolver.find_user_spacing(Path(name)) for name in names],
            is_mm_requested=self.options.spacing is not None,
        )

    def score_candidate(
        self,
        candidate: Candidate,
        on_progress: ProgressCallback,
        cancelled: CancellationToken | None,
    ) -> None:
        predictor = None
        indexed_predictors = self.iter_predictors(candidate, range(len(self.cases)))
        for scored_count, (index, predictor) in enumerate(indexed_predictors):
            raise_if_cancelled(cancelled)
            on_progress(Progress(scored_count, len(self.cases), f"Scoring {candidate.name}"))
            self._score_case(candidate.name, predictor, index)
        cost = ModelCost()
        if isinstance(predictor, ModelPredictor):
            cost = measure_model_size(predictor.model)
            cost = replace(cost, frames_per_second=predictor.frames_per_second)
        self.costs[candidate.name] = cost

    def iter_predictors(
        self, candidate: Candidate, indices: Sequence[int]
    ) -> Iterator[tuple[int, Predictor]]:
        """Yield each case index with its predictor, ordered so that each is loaded once."""

        def get_fold(index: int) -> int:
            return self.folds[index] if candidate.recipe else 0

        for fold, fold_indices in groupby(sorted(indices, key=get_fold), get_fold):
            predictor = candidate.load_predictor(fold, self.options.device)
            yield from ((index, predictor) for index in fold_indices)

    def get_classes(self, predictor: Predictor) -> Sequence[str]:
        if isinstance(predictor, ModelPredictor):
            return predictor.model.card.classes
        if self.options.probabilities:
            return self.classes or ("foreground",)
        return self.classes

    def _score_case(self, name: str, predictor: Predictor, index: int) -> None:
        case, example = self.cases[index], self.examples[index]
        pixels, labels = example.load()
        classes = self.get_classes(predictor)
        ground_truth = _attach_object_ids(example, labels, len(classes) == 1)
        has_perturbations = self.options.robustness and isinstance(predictor, ModelPredictor)
        perturbed_images = apply_perturbations(pixels, case.name) if has_perturbations else []
        for condition, image in chain([(UNPERTURBED, pixels)], perturbed_images):
            mask, probabilities, notice = predictor.predict_mask(case.name, image)
            if notice:
                self.notices.add(f"{name}: {notice}")
            with wrap_errors(case.name, "could not be scored"):
                mean_scores, scores_by_label = score_labels(
                    convert_to_class_labels(mask, len(classes) == 1),
                    ground_truth,
                    self._spacings[index],
                    self.options.tolerance,
                    METRICS if condition == UNPERTURBED else [self.options.metric],
                    probabilities if self.options.uses_probabilities else None,
                )
            case.scores[name, condition, ALL_CLASSES] = mean_scores
            for label, scores in scores_by_label.items() if len(classes) > 1 else ():
                class_name = classes[label - 1] if label <= len(classes) else f"class {label}"
                case.scores[name, condition, class_name] = scores
            if condition == UNPERTURBED and self.options.scores:
                field_pixel_count = np.count_nonzero(visible_field(pixels))
                case.area_fractions[name] = np.count_nonzero(mask) / field_pixel_count


def _attach_object_ids(
    example: LabelledExample, labels: np.ndarray, is_single_class: bool
) -> LabelledMask:
    """Return the ground truth, with its objects if the dataset distinguishes touching ones."""
    class_labels = convert_to_class_labels(labels, is_single_class)
    object_ids = example.load_object_ids() if example.load_object_ids else labels
    if np.array_equal(object_ids, labels):
        return LabelledMask(class_labels)
    object_ids = np.where(labels == IGNORE_LABEL, labels, object_ids)
    unique_ids, pixel_indices = np.unique(object_ids, return_index=True)
    object_classes = zip(
        unique_ids.tolist(), class_labels.flat[pixel_indices].tolist(), strict=True
    )
    return LabelledMask(object_ids, dict(object_classes))
