"""card.json: all there is to know about a model, apart from its weights."""

import json
import operator
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.models.input_distribution import InputDistribution
from freqseg.networks import MapSpec, NetworkConfig, create_network_config

CARD_FILE = "card.json"
WEIGHTS_FILE = "model.safetensors"
ONNX_FILE, NNUNET_DIRECTORY = "model.onnx", "nnunet"
"""An imported ONNX or nnU-Net model has one of these in place of WEIGHTS_FILE."""
BASE_DIRECTORY = "base"
"""An adapted model has the directory of its base model under this name."""
CARD_FORMAT = 2
BOUNDARY_OUTPUT = "<object boundary>"


class _FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


# Fields that format 2 added are not serialized at their defaults, so that a card of format 1 keeps
# the fingerprint that its stored predictions record.
class Preprocessing(_FrozenModel):
    size: int = Field(ge=32, le=4096)
    """Images are stretched to size x size, RGB from 0 to 1."""
    microns_per_pixel: PositiveFloat | None = None
    """The physical size of one of those pixels, for a model that depends on magnification."""
    crop_to_field: bool = Field(default=False, exclude_if=operator.not_)
    """Crop to the field of view before resizing, which drops bars, side panels and text margins.
    Unsuitable for sparse objects on a black background, such as fluorescence images."""
    inpaint_overlays: bool = Field(default=False, exclude_if=operator.not_)
    """Inpaint coloured overlays, such as Doppler flow and calipers, in greyscale images."""
    resize: bool = Field(default=True, exclude_if=bool)
    """False passes the image at its own resolution; `size` is then only a slide's tile size."""

    def get_input_shape(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the height and width at which the network receives a crop of `image_shape`."""
        return (self.size, self.size) if self.resize else (image_shape[0], image_shape[1])


class ExtraView(_FrozenModel):
    """A transformed copy of the input whose probabilities are averaged with the original's."""

    flip: Literal["none", "horizontal", "vertical"] = "none"
    size: int | None = Field(default=None, ge=32, le=4096)
    """None keeps `Preprocessing.size`."""


class Outputs(_FrozenModel):
    """How the network's outputs become class probabilities."""

    exclusive: bool = False
    """The classes and the background share one softmax. Otherwise each class has a sigmoid."""
    boundary: bool = False
    """The network has one more output, the object boundaries, which separates touching objects."""
    min_object_fraction: float = Field(default=0, ge=0, lt=1)
    """Objects that cover a smaller fraction of the network's input are removed."""
    extra_views: tuple[ExtraView, ...] = ()


class DataSource(_FrozenModel):
    name: str
    credit: str = ""
    terms: str = ""
    images: int = 0
    """How many were trained on."""


class Score(_FrozenModel):
    """Mean per-image Dice, at each image's own size, on images neither trained nor selected on."""

    data: str
    images: int
    dice: float
    interval: tuple[float, float]
    """95%, by bootstrap."""
    is_external: bool = False
    """No image of this data set was used for training or validation."""
    empty_images: int = 0
    """Test images without an object. They are not counted in `images` or `dice`."""
    false_alarms: int = 0
    """How many of `empty_images` had over 0.2% of their pixels marked."""

    def __str__(self) -> str:
        lower_bound, upper_bound = self.interval
        text = (
            f"Dice {self.dice:.3f} ({lower_bound:.3f} to {upper_bound:.3f}) "
            f"on {self.images} unseen images of {self.data}"
        )
        if self.is_external:
            text += " (external)"
        if self.empty_images:
            text += f"; false alarms in {self.false_alarms} of {self.empty_images} empty images"
        return text


class Description(_FrozenModel):
    """The words that people read when they choose a model."""

    title: str = ""
    intended_use: str = ""
    limits: str = ""


class Card(Description):
    format: int = CARD_FORMAT
    name: str
    network: str
    config: dict[str, Any]
    preprocessing: Preprocessing
    outputs: Outputs = Field(default=Outputs(), exclude_if=lambda outputs: outputs == Outputs())
    classes: tuple[str, ...] = Field(min_length=1, max_length=255)
    """The name of label 1, label 2 and so on."""
    parent: str | None = None
    """The model that training started from."""
    teachers: tuple[str, ...] = ()
    """The models that this one was distilled from."""
    data: tuple[DataSource, ...] = ()
    scores: tuple[Score, ...] = ()
    validation_dice: float | None = None
    """The figure that these weights were selected by, so not a fair score."""
    weights_sha256: str | None = None
    appearance: InputDistribution | None = None
    training_hashes: tuple[str, ...] = ()
    """Perceptual hashes of the images trained or selected on, the parent's included."""

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """Omit the other fields from `repr` and `str`; the hashes alone are tens of kilobytes."""
        return [(name, getattr(self, name)) for name in ("name", "network", "classes")]

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        try:
            self.create_network_config()
        except FreqsegError as error:
            raise ValueError(str(error)) from error
        return self

    def create_network_config(self) -> NetworkConfig:
        return create_network_config(self.network, None, **self.config)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The name of each of the network's output channels."""
        return (*self.classes, BOUNDARY_OUTPUT) if self.outputs.boundary else self.classes

    @property
    def uses_argmax(self) -> bool:
        """Whether a pixel is foreground if one class beats the background, as in the library that
        trained an imported model. Otherwise exclusive classes need only do so together."""
        is_imported = self.network == "nnunet" or self.config.get("has_background", False)
        return self.outputs.exclusive and bool(is_imported)

    @property
    def network_title(self) -> str:
        return self.create_network_config().title

    @property
    def maps(self) -> dict[str, MapSpec]:
        return {spec.name: spec for spec in self.create_network_config().maps()}

    @property
    def identity(self) -> str:
        """The name with the start of the weights' checksum, as revisions and exports record it."""
        return f"{self.name}@{self.weights_sha256[:12]}" if self.weights_sha256 else self.name


def read_card(directory: Path) -> Card:
    path = directory / CARD_FILE
    if directory.is_dir() and not path.exists():
        raise FreqsegError(
            f"{directory}: has no {CARD_FILE}; convert other models with freqseg import-model"
        )
    with wrap_errors(path, "not a readable model card"):
        fields = json.loads(path.read_bytes())
        if fields.get("format", CARD_FORMAT) > CARD_FORMAT:
            raise FreqsegError(f"{path}: made by a newer napari-freqseg; upgrade to use this model")
        return Card.model_validate(fields)


def list_model_files(directory: Path) -> list[Path]:
    """Return the files of a model directory that running the model requires."""
    patterns = CARD_FILE, WEIGHTS_FILE, ONNX_FILE, f"{NNUNET_DIRECTORY}/**", f"{BASE_DIRECTORY}/**"
    return [path for pattern in patterns for path in directory.glob(pattern) if path.is_file()]


def write_card(directory: Path, card: Card) -> None:
    # One line for each field keeps the long lists from burying what people read.
    fields = card.model_dump(mode="json")
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    with atomic_write(directory / CARD_FILE) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
