"""The candidates of a comparison: models, recipes to cross-validate, and stored predictions."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from freqseg.comparison.options import Options
from freqseg.comparison.predictors import ModelPredictor, PredictionDirectory, Predictor
from freqseg.errors import FreqsegError
from freqseg.inference import load_model
from freqseg.models import Card, find_model, read_card
from freqseg.training import Recipe, load_recipe

NO_FOLD = 0


@dataclass
class Candidate:
    name: str
    card: Card | None
    """The model's card, or the card of the recipe's `start_from` model."""
    recipe: Recipe | None = None
    directory_by_fold: dict[int, Path] = field(default_factory=dict)
    """A trained model has the single key NO_FOLD, and is used in every fold."""
    predictions: PredictionDirectory | None = None

    def load_predictor(self, fold: int, device: str) -> Predictor:
        return self.predictions or ModelPredictor(load_model(self.directory_by_fold[fold], device))


def resolve_candidates(options: Options) -> list[Candidate]:
    """Return the models, then the recipes, then the predictions, with unique names."""
    candidates: list[Candidate] = []
    for model in options.models:
        directory = find_model(model)
        if any(
            directory == other_candidate.directory_by_fold[NO_FOLD]
            for other_candidate in candidates
        ):
            raise FreqsegError(f"{model}: this model is given twice")
        card = read_card(directory)
        candidates.append(Candidate(card.name, card, directory_by_fold={NO_FOLD: directory}))
    # The cards in directories such as first/model and second/model have the same name.
    name_counts = Counter(candidate.name for candidate in candidates)
    for candidate, model in zip(candidates, options.models, strict=True):
        if name_counts[candidate.name] > 1:
            candidate.name = str(model)
    for source in options.recipes:
        recipe = load_recipe(source, epochs=options.epochs)
        name = Path(source).stem
        if any(
            name.casefold() == other_candidate.name.casefold() for other_candidate in candidates
        ):
            raise FreqsegError(f"{source}: another model or recipe is also named {name!r}")
        parent_card = read_card(find_model(recipe.start_from)) if recipe.start_from else None
        candidates.append(Candidate(name, parent_card, recipe))
    directories = [Path(source) for source in options.predictions]
    name_counts.update(directory.resolve().name for directory in directories)
    for directory in directories:
        name = directory.resolve().name
        name = name if name_counts[name] == 1 else str(directory)
        if any(name == other_candidate.name for other_candidate in candidates):
            raise FreqsegError(f"{directory}: another method is also named {name!r}")
        predictions = PredictionDirectory(directory, options.probabilities)
        candidates.append(Candidate(name, None, predictions=predictions))
    if not candidates:
        raise FreqsegError("A comparison requires at least one model or recipe, or predictions")
    return candidates
