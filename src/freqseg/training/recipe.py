"""A recipe: every setting of a training run except its data."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import RESOURCES
from freqseg.models import Description, Outputs, Preprocessing
from freqseg.networks import NetworkConfig, create_network_config

UnitInterval = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Augmentation(_Section):
    """Random transforms of training images. Each is off by default."""

    horizontal_flip: bool = False
    vertical_flip: bool = False
    rotation: NonNegativeFloat = 0
    """The maximum angle in degrees, in either direction."""
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    stretch: NonNegativeFloat = 0
    """The logarithm of the maximum change of aspect ratio."""
    shift: UnitInterval = 0
    """The maximum translation, as a fraction of the image size."""
    warp: UnitInterval = 0
    """The standard deviation of an elastic deformation, as a fraction of the image size."""
    crops: UnitInterval = 0
    """The probability of a small crop. Two in three crops avoid every object and serve as
    negatives; the others keep the network from inferring that from the magnification."""
    border: Literal["zeros", "reflection"] = "zeros"
    brightness: UnitInterval = 0
    contrast: UnitInterval = 0
    saturation: UnitInterval = 0
    gamma: UnitInterval = 0
    """The maximum deviation of the exponent from 1."""
    blur: tuple[PositiveFloat, PositiveFloat] | None = None
    """The range of a 5 x 5 Gaussian's standard deviation, in pixels."""
    tint: UnitInterval = 0
    """The maximum deviation of each colour channel's gain from 1."""
    shuffle_channels: UnitInterval = 0
    """The probability of permuting the colour channels, which imitates another stain."""
    grey: UnitInterval = 0
    """The probability of converting to greyscale."""
    noise: NonNegativeFloat = 0
    """The maximum standard deviation, for intensities in [0, 1]."""
    colour_transfer: UnitInterval = 0
    """The probability of taking the channel means of another image of the batch."""
    doppler: UnitInterval = 0
    """The probability of a simulated colour Doppler overlay."""
    annotations: UnitInterval = 0
    """The probability of simulated burnt-in calipers, and independently of text."""
    glass: UnitInterval = 0
    """The probability of replacing one side of the image with bare glass, without objects."""
    blank: UnitInterval = 0
    """The probability of replacing the image with a smooth gradient, without objects."""


class Sampling(_Section):
    """How training images are drawn. By default an epoch uses each image once."""

    weights: dict[str, PositiveFloat] = {}
    """A factor on each image's probability, by public data set title or directory name."""
    group_balance: UnitInterval = 0
    """At 1 the groups (videos, patients) of a data set are equally likely; at 0 its images are."""
    negative_fraction: float | None = Field(default=None, gt=0, lt=1)
    """The fraction of samples whose mask is empty, if the data has such images."""
    epoch_size: PositiveInt | None = None
    """Samples per epoch; None for the number of training images."""


class Distillation(_Section):
    """Mix the predictions of trained models on each augmented batch into its targets."""

    teachers: tuple[str, ...] = Field(min_length=1)
    """Model names or directories. Each must have all classes of the data, and may have more."""
    weight: UnitInterval = 0.5
    """The weight of the teachers' mean probability; the mask has the remainder."""


class Recipe(_Section):
    network: str
    preset: str = "compact"
    settings: dict[str, Any] = {}
    """Overrides of the preset's fields, such as ablation switches."""
    preprocessing: Preprocessing
    outputs: Outputs = Outputs(exclusive=True)
    multitask: bool = False
    """Learn the union of the data sets' class names. Otherwise equal labels are one class."""
    pretrained: bool = True
    """Initialize the encoder with its published weights, which are downloaded once."""
    start_from: str | None = None
    """A model to initialize from. Its network, input size and outputs are used, except that the
    recipe may change `settings` and `outputs` and turn on cropping and inpainting."""
    distillation: Distillation | None = None

    epochs: PositiveInt
    minutes: PositiveFloat | None = None
    """A time budget. The learning rate schedule is shortened to fit it."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation score."""
    false_alarm_weight: NonNegativeFloat = 0.1
    """The validation score is the Dice minus this weight times the false alarm rate."""
    batch_size: PositiveInt = 8
    optimizer: Literal["adamw", "adam"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    encoder_rate: UnitInterval = 1
    """The learning rate of the network's `encoder`, as a fraction of `learning_rate`."""
    frozen: tuple[str, ...] = ()
    """Name prefixes of the parameters that are not trained."""
    first_size: PositiveInt | None = None
    """The initial image size of progressive resizing, which ends at two thirds of the run."""
    weight_decay: NonNegativeFloat = 0.01
    weight_decay_scope: Literal["kernels", "all"] = "kernels"
    """With "kernels", decay skips norms, biases, embeddings, scan rates and steps, and radial
    masks."""
    stochastic_depth: float = Field(default=0, ge=0, lt=1)
    """The probability of skipping a timm encoder's last residual block; less for earlier ones."""
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup: UnitInterval = 0.03
    """The fraction of the run over which the learning rate rises from zero."""
    gradient_clip: PositiveFloat | None = None
    averaging: float = Field(default=0.99, ge=0, lt=1)
    """The decay of the weights' moving average, which is validated and saved; 0 disables it."""
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    augmentation: Augmentation = Augmentation()
    sampling: Sampling = Sampling()
    weight_bits: Literal[8, 16] = 16
    """8 stores large kernels as int8, which halves the weights file."""
    seed: int = 0

    card: Description = Description()

    @field_validator("outputs", mode="before")
    @classmethod
    def _default_to_exclusive(cls, outputs: Any) -> Any:
        """`Outputs` defaults to sigmoids only because cards of format 1 use them."""
        return {"exclusive": True} | outputs if isinstance(outputs, dict) else outputs

    def create_network_config(self) -> NetworkConfig:
        return create_network_config(self.network, self.preset, **self.settings)


def list_bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((RESOURCES / "recipes").glob("*.yaml"))}


def load_recipe(source: str | Path, **changes: Any) -> Recipe:
    """Read a bundled recipe by name, or a YAML file. `changes` that are not None replace fields."""
    overrides = {name: value for name, value in changes.items() if value is not None}
    path = _find_recipe_file(source)
    with wrap_errors(path, "not a valid recipe"):
        # `extra` also applies to the sections that recipes share with cards.
        recipe = Recipe.model_validate(_read_recipe_fields(path) | overrides, extra="forbid")
        recipe.create_network_config()
    return recipe


def _find_recipe_file(source: str | Path) -> Path:
    bundled_paths = list_bundled_recipes()
    path = bundled_paths.get(str(source).lower(), Path(source))
    if not path.is_file():
        names = ", ".join(bundled_paths)
        raise FreqsegError(f"{source}: no such recipe; give a YAML file or {names}")
    return path


def _read_recipe_fields(path: Path) -> dict[str, Any]:
    """Return the fields of `path`, merged over those of the bundled recipe that it `extends`."""
    overrides = yaml.safe_load(path.read_bytes())
    if "extends" not in overrides:
        return overrides
    base_name, bundled_paths = str(overrides.pop("extends")).lower(), list_bundled_recipes()
    if base_name not in bundled_paths:
        names = ", ".join(bundled_paths)
        raise FreqsegError(f"{path}: extends {base_name}, which is none of {names}")
    fields = _read_recipe_fields(bundled_paths[base_name])
    for key, value in overrides.items():
        fields[key] = (fields.get(key) or {}) | value if isinstance(value, dict) else value
    return fields
