"""Frozen encoders and a small head, run on the whole image and again on a zoomed window."""

from collections.abc import Sequence
from typing import Any, cast

import timm
import timm.data
import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from freqseg.networks.blocks import Standardise
from freqseg.networks.encoder import TimmEncoder
from freqseg.networks.fewshot.config import DINOV2_WEIGHTS, FewShotConfig
from freqseg.networks.fewshot.head import FewShotHead
from freqseg.networks.fewshot.zoom import blend_window, crop_window, resize_images, select_window
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

_DINOV2_PATCH_SIZE, _DINOV2_GRID_SIZE, _DINOV2_DETAIL_GRID_SIZE = 14, 24, 16
_DINOV2_BLOCKS = (5, 8, 11)
_ZOOM_WEIGHT = 0.6


class FewShotNetwork(Network):
    supports_bfloat16 = False
    """The window's coordinates need more than 8 bits."""

    def __init__(
        self, config: FewShotConfig, class_count: int, size: int, pretrained: bool
    ) -> None:
        super().__init__()
        self.has_zoom = config.zoom
        self.detail_size = size // 2
        self.can_mirror = class_count == 1
        """Several classes may differ by side, as the left and the right ventricle do."""
        self.encoder = TimmEncoder(config.encoder, size, pretrained)
        self.transformer = Dinov2Encoder() if config.dinov2 else None
        transformer_widths = [self.transformer.width] if self.transformer else []
        self.head = FewShotHead([*self.encoder.widths, *transformer_widths], class_count)

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        return self.normalize_logits(self.predict_logits(images, self.extract_features(images)))

    def extract_features(self, images: Tensor, is_detail: bool = False) -> list[Tensor]:
        """Return the (B, width, h, w) maps of whole images, or of crops of `detail_size`."""
        features: list[Tensor] = self.encoder(images)
        if self.transformer:
            features.append(self.transformer(images, is_detail))
        return features

    def predict_logits(
        self, images: Tensor, features: Sequence[Tensor], base_logits: Tensor | None = None
    ) -> Tensor:
        """Return the head's logits: the correction to `base_logits`, if those are given."""
        logits: Tensor = self.head(images, features)
        if not self.has_zoom:
            return logits
        total_logits = logits if base_logits is None else logits + base_logits
        window = select_window(total_logits.detach().float().amax(dim=1, keepdim=True).sigmoid())
        crops = crop_window(images, window, self.detail_size)
        crops = crops.flip(3) if self.can_mirror else crops
        crops = crops.contiguous(memory_format=torch.channels_last)
        crop_logits = self.head(crops, self.extract_features(crops, is_detail=True))
        crop_logits = crop_logits.flip(3) if self.can_mirror else crop_logits
        return blend_window(logits, crop_logits, window, _ZOOM_WEIGHT)

    def stored_state(self) -> dict[str, Tensor]:
        state = self.state_dict()
        return {name: state[name] for name in state if not name.startswith("transformer.")}


class Dinov2Encoder(nn.Module):
    """RGB (B, 3, H, W) in [0, 1] to three blocks' tokens: (B, 1152, 24, 24), or 16 x 16. Frozen."""

    detail_positions: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body: Any = timm.create_model(
            DINOV2_WEIGHTS.architecture,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(DINOV2_WEIGHTS.fetch_file())},
            img_size=_DINOV2_GRID_SIZE * _DINOV2_PATCH_SIZE,
            weight_init="skip",
        ).requires_grad_(False)
        self.width: int = cast("int", self.body.embed_dim) * len(_DINOV2_BLOCKS)
        statistics = timm.data.resolve_model_data_config(self.body)
        self.standardise = Standardise(statistics["mean"], statistics["std"])
        # timm's `dynamic_img_size` resamples on each call, with an operator that ONNX lacks.
        positions = resample_abs_pos_embed(self.body.pos_embed, [_DINOV2_DETAIL_GRID_SIZE] * 2)
        self.register_buffer("detail_positions", positions, persistent=False)

    def forward(self, images: Tensor, is_detail: bool = False) -> Tensor:
        grid_size = _DINOV2_DETAIL_GRID_SIZE if is_detail else _DINOV2_GRID_SIZE
        images = self.standardise(resize_images(images, grid_size * _DINOV2_PATCH_SIZE))
        patches = self.body.patch_embed.proj(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.body.cls_token.expand(patches.shape[0], -1, -1), patches], dim=1)
        tokens = tokens + (self.detail_positions if is_detail else self.body.pos_embed)
        outputs = []
        for index, block in enumerate(self.body.blocks):
            tokens = block(tokens)
            if index in _DINOV2_BLOCKS:
                outputs.append(self.body.norm(tokens[:, 1:]))
        return torch.cat(outputs, dim=2).unflatten(1, (grid_size, grid_size)).permute(0, 3, 1, 2)
