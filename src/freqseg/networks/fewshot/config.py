"""The settings of the few-shot network, and of a model that it adapts."""

import pkgutil
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PositiveInt

from freqseg.networks.config import MapSpec, NetworkConfig
from freqseg.networks.rpfeanet.pretrained_weights import PretrainedWeights

LEARNED_NETWORKS = ("fewshot", "adapted")
"""The values of `Card.network` that `fit_few_shot` produces."""
DINOV2_WEIGHTS = PretrainedWeights(
    "timm/vit_small_patch14_dinov2.lvd142m",
    "model.safetensors",
    88,
    "vit_small_patch14_dinov2",
    "4610ca143709d58a633b6397a74412c2c3842454",
)


class FewShotConfig(NetworkConfig):
    title: ClassVar[str] = "Few-shot network"
    implementation: ClassVar[str] = "freqseg.networks.fewshot.network:FewShotNetwork"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "compact": {"dinov2": False},
        "tiny": {"dinov2": False, "encoder": "test_resnet"},
    }

    encoder: str = "efficientnet_b0.ra_in1k"
    """A timm encoder, whose weights the model file contains."""
    dinov2: bool = True
    """Whether DINOv2-S, which is a download, adds its features."""
    zoom: bool = True
    """Whether a second pass segments a crop around the most probable object."""

    def downloads(self) -> dict[str, int]:
        return {DINOV2_WEIGHTS.repository: DINOV2_WEIGHTS.megabytes} if self.dinov2 else {}

    def fetch_downloads(self) -> dict[str, Path]:
        name = f"{DINOV2_WEIGHTS.repository}/{DINOV2_WEIGHTS.file}"
        return {name: DINOV2_WEIGHTS.fetch_file()} if self.dinov2 else {}

    def find_missing_downloads(self) -> dict[str, int]:
        return {} if not self.dinov2 or DINOV2_WEIGHTS.find_local_path() else self.downloads()


class AdaptedConfig(NetworkConfig):
    """Any model, with a few-shot network that corrects its logits."""

    title: ClassVar[str] = "Adapted model"
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    corrector: FewShotConfig
    corrector_size: PositiveInt
    base_network: str
    base_config: dict[str, Any]

    def _create_base_config(self) -> NetworkConfig:
        # Resolved by name, because the registry imports this module.
        create_network_config = pkgutil.resolve_name("freqseg.networks:create_network_config")
        config: NetworkConfig = create_network_config(self.base_network, None, **self.base_config)
        return config

    def maps(self) -> tuple[MapSpec, ...]:
        return self._create_base_config().maps()

    def downloads(self) -> dict[str, int]:
        return self.corrector.downloads() | self._create_base_config().downloads()

    def fetch_downloads(self) -> dict[str, Path]:
        return self.corrector.fetch_downloads() | self._create_base_config().fetch_downloads()

    def find_missing_downloads(self) -> dict[str, int]:
        base_downloads = self._create_base_config().find_missing_downloads()
        return self.corrector.find_missing_downloads() | base_downloads
