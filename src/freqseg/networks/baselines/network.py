"""A segmentation_models_pytorch network behind this package's contract."""

import segmentation_models_pytorch as smp
import timm
from torch import Tensor, nn
from torch.nn import functional

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.networks.baselines.config import AttentionUNetConfig, BaselineConfig
from freqseg.networks.blocks import Standardise
from freqseg.networks.encoder import get_pinning_options
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

STRIDE = 32


def _patch_attention_modules(decoder: smp.decoders.unet.decoder.UnetDecoder) -> None:
    """Remove or repair the attention weights of the library that never receive a gradient."""
    # The last block has no skip connection, so its first gate is never called.
    decoder.blocks[-1].attention1 = nn.Identity()
    for module in list(decoder.modules()):
        if isinstance(module, smp.base.modules.SCSEModule):
            # A narrow stage is squeezed to one unit, which a ReLU often disables permanently.
            module.cSE[2] = nn.SiLU()


class Baseline(Network):
    def __init__(
        self, config: BaselineConfig, class_count: int, size: int, pretrained: bool
    ) -> None:
        super().__init__()
        with wrap_errors(config.encoder, f"could not be built or downloaded for {config.title}"):
            model = smp.create_model(
                config.architecture,
                encoder_name=f"tu-{config.encoder}",
                # The library downloads weights for any value but None.
                encoder_weights=pretrained or None,
                classes=class_count,
                **get_pinning_options(config.encoder),
                **config.get_decoder_options(),
            )
        if model.encoder.model.pretrained_cfg.get("fixed_input_size"):
            raise FreqsegError(
                f"{config.encoder}: takes one input size only; choose another encoder"
            )
        if isinstance(config, AttentionUNetConfig):
            _patch_attention_modules(model.decoder)
        # Held part by part, because a recipe's `encoder_rate` looks for the name "encoder".
        self.encoder = model.encoder
        self.decoder = model.decoder
        self.head = model.segmentation_head
        statistics = timm.data.resolve_model_data_config(self.encoder.model)
        self.standardise = Standardise(statistics["mean"], statistics["std"])

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        height, width = images.shape[-2:]
        padded_images = functional.pad(
            self.standardise(images), (0, -width % STRIDE, 0, -height % STRIDE)
        )
        logits = self.head(self.decoder(self.encoder(padded_images)))[..., :height, :width]
        return self.normalize_logits(logits)
