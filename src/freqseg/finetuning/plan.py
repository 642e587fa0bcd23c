"""The settings of a fine-tuning run and the plan derived from them. Imports no torch."""

from enum import StrEnum
from pathlib import PurePath
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from freqseg.errors import wrap_errors
from freqseg.finetuning.serialization import JsonDocument, JsonRecord

TOO_FEW_GROUPS_MESSAGE = (
    "Fine-tuning requires approved or reference cases from at least two patients or videos "
    "outside the test split; approve more cases"
)


class FineTuningSettings(BaseModel):
    """The keyword arguments of `fine_tune`. The descriptions are the CLI help and GUI tooltips."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    minutes: float = Field(
        default=4,
        gt=0,
        le=10_000,
        description="Maximum training time, excluding data loading and the comparison.",
    )
    keep: float = Field(
        default=0.25,
        ge=0,
        le=0.9,
        description="Fraction of the old weights in the new model. "
        "Higher values reduce both forgetting and adaptation.",
    )
    from_encoder: bool = Field(
        default=False,
        description="Train from a pretrained image encoder; the model is only the baseline.",
    )
    recipe: str | None = Field(
        default=None, description="Recipe name or YAML file. Default: selected automatically."
    )

    def strip_directories(self) -> Self:
        """Return a copy to store in a model directory: `recipe` is reduced to its file name."""
        return self.model_copy(update={"recipe": self.recipe and PurePath(self.recipe).name})


def validate_fine_tuning_settings(**settings: Any) -> FineTuningSettings:
    """Return `settings` as a record. Raise FreqsegError naming each invalid field."""
    with wrap_errors("Fine-tuning", "invalid setting"):
        return FineTuningSettings(**settings)


class MaskProvenance(StrEnum):
    """The relation of a verified mask to a model's prediction."""

    CORRECTED = "corrected"
    INDEPENDENT = "independent"
    UNCHANGED = "approved unchanged"


class VerifiedMask(JsonRecord):
    """An approved or reference mask, by ids only, because model directories are distributed."""

    case_id: str
    revision_id: str
    source_digest: str | None
    group: str
    split: str
    provenance: MaskProvenance


class FineTuningPlan(JsonDocument):
    """The inputs of a run, fixed at its start so that it resumes after the study has changed."""

    file_name = "fine-tuning.json"

    study_id: str
    old_model: str | None
    """The identity of the parent or baseline model."""
    settings: FineTuningSettings
    recipe: dict[str, Any]
    classes: tuple[str, ...]
    masks: list[VerifiedMask]
    """The training and validation masks."""
    preserves_parent: bool
    """Whether batch normalisation is frozen and the weights are interpolated with the parent's."""
    has_validation_baseline: bool
    """Whether the validation masks are an unbiased test of the old model."""
    baseline_dice: float | None = None
    """The old model's validation Dice."""
