"""Any timm model as a four-stage encoder."""

import logging
from typing import Any

import timm
from torch import Tensor, nn
from torch.nn import functional

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.networks.blocks import Standardise

STAGE_COUNT = 4
# timm warns about the classifier's weights, which an encoder leaves out on purpose.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
# The commits of the encoders that the bundled recipes use.
_REVISION_BY_ENCODER = {
    "efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "convnext_tiny.fb_in22k_ft_in1k": "bc48a87f119bae1b06418f5340bfa97ef75d4609",
    "vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}


def get_pinning_options(name: str) -> dict[str, Any]:
    """Return the arguments of `timm.create_model` that pin the download of `name`, if known."""
    revision = _REVISION_BY_ENCODER.get(name)
    return {"pretrained_cfg_overlay": {"hf_hub_id": f"timm/{name}@{revision}"}} if revision else {}


class TimmEncoder(nn.Module):
    """RGB (B, 3, H, W) from 0 to 1 to four (B, width, h, w) feature maps, finest first."""

    def __init__(self, name: str, size: int, pretrained: bool) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise FreqsegError(f"timm has no encoder called {name!r}")
        with wrap_errors(name, "the encoder could not be built or downloaded"):
            pretrained_config = timm.get_pretrained_cfg(name)
            # Position tables and attention windows tie some transformers to one input size.
            self.fixed_size = (
                size if pretrained_config and pretrained_config.fixed_input_size else None
            )
            options: dict[str, Any] = {"img_size": size} if self.fixed_size else {}
            options |= get_pinning_options(name)
            body: Any = timm.create_model(name, pretrained, features_only=True, **options)
            if len(body.feature_info.channels()) < STAGE_COUNT:
                body = timm.create_model(
                    name, pretrained, features_only=True, out_indices=STAGE_COUNT, **options
                )
        self.body = body
        self.widths: list[int] = body.feature_info.channels()[-STAGE_COUNT:]
        self.channels_last = getattr(self.body, "output_fmt", "NCHW") == "NHWC"
        statistics = timm.data.resolve_model_data_config(self.body)
        self.standardise = Standardise(statistics["mean"], statistics["std"])

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.fixed_size:
            images = functional.interpolate(images, size=self.fixed_size, mode="bilinear")
        features = self.body(self.standardise(images))[-STAGE_COUNT:]
        return [stage.permute(0, 3, 1, 2) for stage in features] if self.channels_last else features
