"""The baselines' settings and presets."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveInt

from freqseg.networks.config import NetworkConfig
from freqseg.networks.fbnet.config import FBNetConfig

_COMPACT_ENCODER = FBNetConfig.presets["compact"]["encoder"]
_FIVE_ITEMS = Field(min_length=5, max_length=5)
_UNET_WIDTHS = (16, 32, 64, 128, 256)


def _create_presets(compact: object, tiny: object) -> dict[str, dict[str, Any]]:
    return {
        "paper": {},
        "compact": {"encoder": _COMPACT_ENCODER, "widths": compact},
        "tiny": {"encoder": "test_resnet", "widths": tiny},
    }


class BaselineConfig(NetworkConfig):
    implementation: ClassVar[str] = "freqseg.networks.baselines.network:Baseline"
    architecture: ClassVar[str]
    """The library's name for it."""

    encoder: str = "resnet50.a1_in1k"
    """Any timm model that gives feature maps for inputs of any size."""

    def get_decoder_options(self) -> dict[str, Any]:
        """The library's arguments for these settings."""
        raise NotImplementedError


class UNetConfig(BaselineConfig):
    title: ClassVar[str] = "U-Net"
    architecture: ClassVar[str] = "unet"
    presets: ClassVar[dict[str, dict[str, Any]]] = _create_presets((16, 24, 32, 64, 96), (16,) * 5)

    widths: Annotated[tuple[PositiveInt, ...], _FIVE_ITEMS] = _UNET_WIDTHS
    """The decoder's channels at each stage, finest first."""

    def get_decoder_options(self) -> dict[str, Any]:
        return {"decoder_channels": self.widths[::-1]}


class AttentionUNetConfig(UNetConfig):
    title: ClassVar[str] = "U-Net with attention"

    widths: Annotated[tuple[Annotated[int, Field(ge=16)], ...], _FIVE_ITEMS] = _UNET_WIDTHS
    """At least 16 each, because the attention squeezes the channels to a sixteenth."""

    def get_decoder_options(self) -> dict[str, Any]:
        return super().get_decoder_options() | {"decoder_attention_type": "scse"}


class UNetPlusPlusConfig(UNetConfig):
    title: ClassVar[str] = "U-Net++"
    architecture: ClassVar[str] = "unetplusplus"


class DeepLabConfig(BaselineConfig):
    title: ClassVar[str] = "DeepLabv3+"
    architecture: ClassVar[str] = "deeplabv3plus"
    presets: ClassVar[dict[str, dict[str, Any]]] = _create_presets(96, 16)

    widths: PositiveInt = 256
    """The decoder's channels."""

    def get_decoder_options(self) -> dict[str, Any]:
        return {"decoder_channels": self.widths}


class SegFormerConfig(BaselineConfig):
    title: ClassVar[str] = "SegFormer"
    architecture: ClassVar[str] = "segformer"
    presets: ClassVar[dict[str, dict[str, Any]]] = _create_presets(96, 16)

    encoder: str = "pvt_v2_b2.in1k"
    widths: PositiveInt = 256
    """The decoder's channels."""

    def get_decoder_options(self) -> dict[str, Any]:
        return {"decoder_segmentation_channels": self.widths}


BASELINES: dict[str, type[NetworkConfig]] = {
    "unet": UNetConfig,
    "attention-unet": AttentionUNetConfig,
    "unetplusplus": UNetPlusPlusConfig,
    "deeplabv3plus": DeepLabConfig,
    "segformer": SegFormerConfig,
}
