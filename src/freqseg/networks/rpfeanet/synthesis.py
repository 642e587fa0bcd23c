"""PPSB, the branch that makes a dense prompt from the image alone (section 3.2.3)."""

from timm.layers import Attention
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import build_conv_norm
from freqseg.networks.network import MapRecorder
from freqseg.networks.rpfeanet.config import RPFeaNetConfig


class PromptSynthesis(nn.Module):
    def __init__(self, config: RPFeaNetConfig, class_count: int) -> None:
        super().__init__()
        width = config.patch_width
        self.embed = nn.Conv2d(3, width, config.patch_size, config.patch_size)
        self.local = nn.Sequential(build_conv_norm(width, width), build_conv_norm(width, width))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.attention = Attention(width, num_heads=4)
        self.merge = nn.Sequential(
            nn.Conv2d(width, width, 2, 2, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, class_count, 1),
        )
        self.encode = nn.Sequential(
            nn.Conv2d(class_count, width, 1), nn.GELU(), nn.Conv2d(width, width, 1)
        )

    def forward(self, images: Tensor, maps: MapRecorder) -> tuple[Tensor, Tensor]:
        """The dense prompt, (B, patch_width, h, w) on the grid of patches, and the patch logits."""
        local = self.local(self.embed(images))  # Eq. 5
        grid = local.shape[2:]
        tokens = self.project(local.flatten(2).transpose(1, 2))
        tokens = tokens + self.attention(tokens)  # Eq. 6
        logits = self.merge(tokens.unflatten(1, grid).permute(0, 3, 1, 2))  # Eq. 7
        probability = logits.sigmoid()  # Eq. 8
        maps.record("patch_prompt", probability)
        upsampled_map = functional.interpolate(probability, grid, mode="bilinear")  # Eq. 9
        return self.encode(upsampled_map), logits  # Eq. 10
