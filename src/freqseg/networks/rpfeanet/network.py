"""RPFeaNet's forward pass (section 3.1) and loss (section 3.5)."""

import math

from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import resize_like
from freqseg.networks.losses import dice_bce_loss, overlap_loss
from freqseg.networks.network import NO_MAPS, MapRecorder, Network
from freqseg.networks.rpfeanet.config import RPFeaNetConfig
from freqseg.networks.rpfeanet.decoder import FrequencyDecoder, UNetDecoder
from freqseg.networks.rpfeanet.encoders import AdaptedHiera, PromptedCLIP
from freqseg.networks.rpfeanet.interaction import PromptFusion
from freqseg.networks.rpfeanet.synthesis import PromptSynthesis

STRIDES = (4, 8, 16, 32)
_HARD_PIXEL_WEIGHT = 5
_POOLING_WINDOW_SIZE = 31


class RPFeaNet(Network):
    """No model file holds the frozen encoders, so they load whatever `pretrained` says."""

    def __init__(
        self, config: RPFeaNetConfig, class_count: int, size: int, pretrained: bool
    ) -> None:
        super().__init__()
        self.config = config
        self.encoder = AdaptedHiera(config) if config.lfe else None
        self.teacher = PromptedCLIP(config) if config.with_teacher else None
        self.synthesis = PromptSynthesis(config, class_count) if config.with_dense else None
        widths = {"teacher_prompt": self.teacher.width} if self.teacher else {}
        widths |= {"dense_prompt": config.patch_width} if self.synthesis else {}
        self.fusions = nn.ModuleList()
        for index in range(len(STRIDES)):
            feature_widths = {"features": self.encoder.widths[index]} if self.encoder else {}
            self.fusions.append(PromptFusion(config, widths | feature_widths, stage=index + 1))
        self.decoder = FrequencyDecoder(config) if config.dsfd else UNetDecoder(config)
        self.head = nn.Conv2d(config.width, class_count, 1)

    def _predict_logits(self, images: Tensor, maps: MapRecorder) -> tuple[Tensor, Tensor | None]:
        """The logits at the images' size, and PPSB's patch logits."""
        # Hiera needs sides that 32 divides. Unlike padding, stretching keeps the maps in register.
        size = [32 * math.ceil(side / 32) for side in images.shape[2:]]
        resized_images = functional.interpolate(images, size, mode="bilinear")
        prompts, patch_logits = {}, None
        if self.teacher:
            prompts["teacher_prompt"] = self.teacher(images)
        if self.synthesis:
            prompts["dense_prompt"], patch_logits = self.synthesis(resized_images, maps)
        features = self.encoder(resized_images) if self.encoder else []
        fused_features = []
        for index, stride in enumerate(STRIDES):
            sources = prompts | ({"features": features[index]} if features else {})
            fused_features.append(
                self.fusions[index](sources, [side // stride for side in size], maps)
            )
        logits = resize_like(self.head(self.decoder(fused_features, maps)), images)  # Eq. 34
        return self.normalize_logits(logits), patch_logits

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        return self._predict_logits(images, maps)[0]

    def loss(self, images: Tensor, targets: Tensor, epoch: int) -> Tensor:
        logits, patch_logits = self._predict_logits(images, NO_MAPS)
        loss = weighted_iou_bce_loss(logits, targets, self.config)
        if patch_logits is None or not self.config.patch_weight:
            return loss
        coarse_logits = resize_like(patch_logits, targets)
        return loss + self.config.patch_weight * dice_bce_loss(coarse_logits, targets)

    def stored_state(self) -> dict[str, Tensor]:
        frozen = tuple(self.config.get_pretrained_weights())
        return {
            name: value for name, value in self.state_dict().items() if not name.startswith(frozen)
        }


def weighted_iou_bce_loss(logits: Tensor, targets: Tensor, config: RPFeaNetConfig) -> Tensor:
    """Eq. 35, averaged over images and classes. Both terms weight difficult pixels more."""
    probability = logits.float().sigmoid()
    if config.hard_pixels == "error":
        difficulty = (probability.detach() - targets).abs() ** config.focal_power
    else:
        local_mean = functional.avg_pool2d(
            targets, _POOLING_WINDOW_SIZE, 1, _POOLING_WINDOW_SIZE // 2, count_include_pad=False
        )
        difficulty = (local_mean - targets).abs()
    weights = 1 + _HARD_PIXEL_WEIGHT * difficulty
    overlap = (weights * probability * targets).sum(dim=(2, 3))
    union = (weights * (probability + targets)).sum(dim=(2, 3)) - overlap
    errors = functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
    bce = (weights * errors).sum(dim=(2, 3)) / weights.sum(dim=(2, 3))
    return overlap_loss(overlap, union, targets) + config.bce_weight * bce.mean()
