"""The options of a comparison. Has no heavy imports, so that the CLI can show the defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    models: Sequence[str | Path] = ()
    """Trained models: bundled names, directories or hub ids. The first is the reference."""
    recipes: Sequence[str | Path] = ()
    """Recipes to cross-validate. Without `models`, the first is the reference."""
    folds: int = 5
    epochs: int | None = None
    """Overrides `epochs` in every recipe."""
    split: str | None = None
    """"train", "val", "test" or "all". The default is the test split, or all images if there is
    none; with `recipes`, it is all images outside the test split."""
    include_seen: bool = False
    """Also score images that are in a model's training or validation set."""
    groups: str | Path | None = None
    """A table that maps file names to patients, videos or slides."""
    metric: str = "dice"
    """The metric that the report tests, plots and selects its example cases by."""
    robustness: bool = False
    spacing: float | tuple[float, float] | str | Path | None = None
    """Pixel spacing in mm: one value, (row, column), or a table by file name."""
    tolerance: float | None = None
    """The boundary F1 tolerance, in the unit of the distances."""
    device: str = "auto"
    predictions: Sequence[str | Path] = ()
    """Directories of another method's masks, named after the images. Listed after `recipes`."""
    scores: str | Path | None = None
    """A table of file names and ordinal scores, such as Mayo's, to grade by predicted area."""
    score_column: str | None = None
    probabilities: bool = False
    """The files in `predictions` are greyscale probability maps of a single class."""

    @property
    def uses_probabilities(self) -> bool:
        """Whether every method has probabilities. Scores of soft and hard masks do not compare."""
        return self.probabilities or not self.predictions
