"""The configs of imported networks: the normalisation of their input and their activation.

The functions take the array namespace `xp`, which is `numpy` or `torch`.
"""

from typing import Any, ClassVar, Literal

from pydantic import PositiveFloat, PositiveInt

from freqseg.errors import FreqsegError
from freqseg.networks.config import NetworkConfig

type Activation = Literal["sigmoid", "softmax", "none", "labels"]

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_MIN_DEVIATION = 1e-8
_PROBABILITY_TOLERANCE = 1e-2


class AdapterConfig(NetworkConfig):
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}, "compact": {}, "tiny": {}}

    channel_count: Literal[1, 3] = 3
    mean: tuple[float, ...] = (0,)
    deviation: tuple[PositiveFloat, ...] = (1,)
    """The input is (value in [0, 1] - `mean`) / `deviation`, with one value or one per channel."""
    standardize_per_image: bool = False
    """Use each image's own channel means and deviations instead."""
    activation: Activation = "sigmoid"
    """What is applied to the output; "none" for probabilities, "labels" for a label map."""
    has_background: bool = False
    """The first output channel is the background."""

    def normalize_images(self, images: Any, xp: Any) -> Any:
        """Map RGB (B, 3, H, W) in [0, 1] to the network's input, (B, channel_count, H, W)."""
        channels = [images[:, index] for index in range(3)]
        if self.channel_count == 1:
            channels = [sum(channels[index] * _LUMA_WEIGHTS[index] for index in range(3))]
        if self.standardize_per_image:
            planes = xp.stack(channels, axis=1)
            deviations = planes - planes.mean(axis=(2, 3), keepdims=True)
            variance = (deviations * deviations).mean(axis=(2, 3), keepdims=True)
            return deviations / (variance**0.5 + _MIN_DEVIATION)
        normalized_planes = [
            (plane - self.mean[index % len(self.mean)])
            / self.deviation[index % len(self.deviation)]
            for index, plane in enumerate(channels)
        ]
        return xp.stack(normalized_planes, axis=1)

    def compute_probabilities(self, outputs: Any, xp: Any) -> Any:
        """Map the network's output, (B, C, H, W), to probabilities without the background."""
        if self.activation == "sigmoid":
            outputs = (1 + xp.tanh(outputs / 2)) / 2  # Unlike exp, tanh does not overflow.
        elif self.activation == "softmax":
            exponentials = xp.exp(outputs - xp.amax(outputs, axis=1, keepdims=True))
            outputs = exponentials / exponentials.sum(axis=1, keepdims=True)
        return outputs[:, int(self.has_background) :].clip(0, 1)

    def check_outputs(self, outputs: Any, class_count: int) -> None:
        """Raise if the network's `outputs` contradict `class_count` or `activation`."""
        channel_count = class_count + self.has_background
        if outputs.ndim != 4 or outputs.shape[1] != channel_count:
            raise FreqsegError(
                f"the model's output must have shape (B, {channel_count}, H, W) for {class_count} "
                f"classes, got {tuple(outputs.shape)}"
            )
        if self.activation == "none" and abs(outputs - 0.5).max() > 0.5 + _PROBABILITY_TOLERANCE:
            raise FreqsegError(
                'activation "none" requires outputs in [0, 1], got '
                f"{outputs.min():.3g} to {outputs.max():.3g}; choose sigmoid or softmax"
            )


class OnnxConfig(AdapterConfig):
    title: ClassVar[str] = "ONNX model"

    output_name: str
    input_dtype: Literal["float32", "float16", "float64", "uint8"] = "float32"
    input_shape: tuple[PositiveInt, PositiveInt] | None = None
    """The graph's fixed height and width, if it has them."""
    channels_last: bool = False
    output_channels_last: bool = False


class SmpConfig(AdapterConfig):
    title: ClassVar[str] = "segmentation_models_pytorch model"
    implementation: ClassVar[str] = "freqseg.networks.imported.network:SmpNetwork"

    architecture: str
    arguments: dict[str, Any]
    """For `smp.create_model`, without the channel counts, the activation and the weights."""


class ModuleConfig(AdapterConfig):
    """A module or function in this process. No file can rebuild it."""

    title: ClassVar[str] = "Python callable"


class NnUNetConfig(NetworkConfig):
    title: ClassVar[str] = "nnU-Net"
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    channel_count: Literal[1, 3]
    folds: tuple[str, ...]


IMPORTED_NETWORKS: dict[str, type[NetworkConfig]] = {
    "onnx": OnnxConfig,
    "smp": SmpConfig,
    "module": ModuleConfig,
    "nnunet": NnUNetConfig,
}
