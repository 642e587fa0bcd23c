"""The settings that an external model needs, and their conversion to a model card."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.models import Card, Outputs, Preprocessing
from freqseg.networks import Activation

type Normalization = str | tuple[Sequence[float], Sequence[float]]
"""A name in NORMALIZATIONS, or the mean and the standard deviation of values in [0, 1]."""

NORMALIZATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "imagenet": (
        "ImageNet mean and deviation",
        {"mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)},
    ),
    "unit": ("0 to 1", {}),
    "symmetric": ("-1 to 1", {"mean": (0.5,), "deviation": (0.5,)}),
    "raw": ("0 to 255", {"deviation": (1 / 255,)}),
    "zscore": ("Each image's mean and deviation", {"standardize_per_image": True}),
}
"""Name to title and `AdapterConfig` fields."""
ACTIVATIONS: tuple[str, ...] = get_args(Activation.__value__)


@dataclass(frozen=True)
class ImportOptions:
    """None is a setting that is not known."""

    size: int | None = None
    """The side of the network's square input."""
    normalization: Normalization | None = None
    activation: str | None = None
    classes: Sequence[str] | None = None
    """The class names, without the background."""

    def override(self, other: ImportOptions) -> ImportOptions:
        return replace(self, **{key: value for key, value in vars(other).items() if value})


@dataclass(frozen=True)
class ModelInspection:
    """What an external model's files say about it."""

    name: str
    network: str
    """A name in `IMPORTED_NETWORKS`."""
    config: dict[str, Any]
    known: ImportOptions = ImportOptions()
    suggested: ImportOptions = ImportOptions()
    """Likely values of the missing settings, to offer in a form. They are never applied."""
    output_channel_count: int | None = None
    card: Card | None = None
    """Set if the files leave no setting open."""
    required: tuple[str, ...] = field(default=tuple(item.name for item in fields(ImportOptions)))

    @property
    def missing(self) -> list[str]:
        """The `ImportOptions` fields that the user must give."""
        return [] if self.card else _list_missing(self.known, self.required)

    def create_card(self, user_options: ImportOptions) -> Card:
        """Return the card for the files' settings, overridden by `user_options`."""
        options = self.known.override(user_options)
        if self.card:
            return _override_card(self.card, user_options)
        if missing := _list_missing(options, self.required):
            raise FreqsegError(
                f"{self.name}: the model does not state its {', '.join(missing)}; "
                f"give {'them' if len(missing) > 1 else 'it'}{self._format_suggestions(missing)}"
            )
        classes = _get_class_names(options)
        config = self.config
        if "activation" in self.required:
            config = config | _get_normalization_fields(options.normalization, config)
            config |= self._get_activation_fields(options.activation, len(classes))
        is_exclusive = config.get("has_background", True) and options.activation != "sigmoid"
        with wrap_errors(self.name, "invalid import options"):
            return Card(
                name=self.name,
                network=self.network,
                config=config,
                preprocessing=Preprocessing(size=options.size or 0),
                outputs=Outputs(exclusive=is_exclusive),
                classes=classes,
            )

    def _format_suggestions(self, names: list[str]) -> str:
        values = {name: getattr(self.suggested, name) for name in names}
        text = ", ".join(f"{name} {value}" for name, value in values.items() if value)
        return f" (likely {text})" if text else ""

    def _get_activation_fields(self, activation: str | None, class_count: int) -> dict[str, Any]:
        if activation not in ACTIVATIONS:
            raise FreqsegError(f"activation must be one of {ACTIVATIONS}, got {activation!r}")
        if (activation == "labels") != (self.known.activation == "labels"):
            raise FreqsegError('activation "labels" is for an ONNX file with an integer output')
        channel_count = self.output_channel_count
        has_background = activation == "softmax" or channel_count == class_count + 1
        if activation != "labels" and channel_count not in (None, class_count + has_background):
            raise FreqsegError(
                f"{self.name}: has {channel_count} output channels, but {activation} with "
                f"{class_count} classes requires {class_count + has_background}; "
                "name the classes without the background"
            )
        return {"activation": activation, "has_background": has_background}


def _list_missing(options: ImportOptions, required: Sequence[str]) -> list[str]:
    return [name for name in required if not getattr(options, name)]


def _get_class_names(options: ImportOptions) -> tuple[str, ...]:
    names = options.classes or ()
    classes = (names,) if isinstance(names, str) else tuple(name.strip() for name in names)
    if not all(classes) or len(set(classes)) < len(classes):
        raise FreqsegError(f"classes must be distinct, non-empty names, got {classes}")
    if classes and classes[0].lower() == "background":
        raise FreqsegError(f"classes must not include the background, got {classes}")
    return classes


def _get_normalization_fields(
    normalization: Normalization | None, config: dict[str, Any]
) -> dict[str, Any]:
    if isinstance(normalization, str):
        if normalization not in NORMALIZATIONS:
            raise FreqsegError(
                f"normalization must be one of {', '.join(NORMALIZATIONS)}, got {normalization!r}"
            )
        config_fields = NORMALIZATIONS[normalization][1]
    else:
        with wrap_errors("normalization", "not a name or a pair (mean, deviation)"):
            mean, deviation = (tuple(map(float, values)) for values in normalization or ())
        config_fields = {"mean": mean, "deviation": deviation}
    channel_count = config.get("channel_count", 3)
    for name in config_fields.keys() & {"mean", "deviation"}:
        if len(config_fields[name]) not in (1, channel_count):
            raise FreqsegError(
                f"normalization has {len(config_fields[name])} values of {name}, "
                f"but the model has {channel_count} input channels"
            )
    return config_fields


def _override_card(card: Card, options: ImportOptions) -> Card:
    if fixed_names := [
        name for name, value in vars(options).items() if value and name != "classes"
    ]:
        raise FreqsegError(f"{card.name}: states its own {fixed_names[0]}; omit that option")
    classes = _get_class_names(options) or card.classes
    if len(classes) != len(card.classes):
        raise FreqsegError(f"{card.name}: has {len(card.classes)} classes, got {len(classes)}")
    return card.model_copy(update={"classes": classes})
