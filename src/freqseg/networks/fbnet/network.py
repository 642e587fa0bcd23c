"""FBNet's forward pass (Algorithm 1) and loss (section 3.4)."""

from torch import Tensor, nn

from freqseg.networks.blocks import build_conv_norm, resize_like
from freqseg.networks.encoder import TimmEncoder
from freqseg.networks.fbnet.config import FBNetConfig
from freqseg.networks.fbnet.enhancement import FrequencyEnhancement
from freqseg.networks.fbnet.fusion import GuidedFusion
from freqseg.networks.losses import bce_loss, dice_bce_loss, dice_loss, focal_loss
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

_LOSSES = {"dice+bce": dice_bce_loss, "dice": dice_loss, "bce": bce_loss, "focal": focal_loss}


class FBNet(Network):
    def __init__(self, config: FBNetConfig, class_count: int, size: int, pretrained: bool) -> None:
        super().__init__()
        self.config = config
        self.encoder = TimmEncoder(config.encoder, size, pretrained)
        widths = config.widths or self.encoder.widths
        self.projections = nn.ModuleList(
            build_conv_norm(encoder_width, width, 1, activate=False)
            if config.widths
            else nn.Identity()
            for encoder_width, width in zip(self.encoder.widths, widths, strict=True)
        )
        self.enhancements = nn.ModuleList(
            FrequencyEnhancement(width, stage, config.fbe_gain == "normalized")
            for stage, width in enumerate(widths if config.fbe else (), start=1)
        )
        self.fusions = nn.ModuleList(
            GuidedFusion(config, widths[stage - 1], widths[stage], stage) for stage in (1, 2, 3)
        )
        self.head = nn.Conv2d(widths[0], class_count, 1)

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        encoded_features = self.encoder(images)  # Phase 1
        stages = [
            project(stage)
            for project, stage in zip(self.projections, encoded_features, strict=True)
        ]
        for index, enhance in enumerate(self.enhancements):  # Phase 2
            stages[index] = enhance(stages[index], maps)
        decoded_features = stages[3]
        for index in (2, 1, 0):  # Phase 3
            decoded_features = self.fusions[index](stages[index], decoded_features, maps)
        return self.normalize_logits(resize_like(self.head(decoded_features), images))  # Phase 4

    def loss(self, images: Tensor, targets: Tensor, epoch: int) -> Tensor:
        return _LOSSES[self.config.loss](self(images), targets)  # Eq. 17
