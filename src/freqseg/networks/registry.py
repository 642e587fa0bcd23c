"""The one list of networks."""

from __future__ import annotations

import pkgutil
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.networks.baselines.config import BASELINES
from freqseg.networks.config import NetworkConfig
from freqseg.networks.fbnet.config import FBNetConfig
from freqseg.networks.fewshot.config import AdaptedConfig, FewShotConfig
from freqseg.networks.freqmamba.config import FreqMambaConfig
from freqseg.networks.funet.config import FUNetConfig
from freqseg.networks.imported.config import IMPORTED_NETWORKS
from freqseg.networks.rpfeanet.config import RPFeaNetConfig

if TYPE_CHECKING:
    from freqseg.networks.network import Network

ENTRY_POINT_GROUP = "freqseg.networks"
NETWORKS: dict[str, type[NetworkConfig]] = {
    "fbnet": FBNetConfig,
    "freqmamba": FreqMambaConfig,
    "funet": FUNetConfig,
    "rpfeanet": RPFeaNetConfig,
    "fewshot": FewShotConfig,
    **BASELINES,
}


def create_network_config(
    network: str, preset: str | None = None, /, **settings: Any
) -> NetworkConfig:
    """A registered network's config: its defaults, then a preset's changes, then `settings`."""
    kind = _find_config_class(network)
    if preset is not None and preset not in kind.presets:
        raise FreqsegError(
            f"{network} has no preset {preset!r}; choose from {', '.join(kind.presets)}"
        )
    return kind(**(kind.presets[preset] if preset else {}) | settings)


def build_network(
    config: NetworkConfig, class_count: int, size: int, pretrained: bool = False
) -> Network:
    """Build a network for `classes` classes, the background not counted, and `size` px inputs.

    `pretrained` starts trainable encoders from their published weights, which may download them.
    """
    if not hasattr(config, "implementation"):
        raise FreqsegError(f"{config.title}: has no torch network, so it cannot be trained")
    return pkgutil.resolve_name(config.implementation)(config, class_count, size, pretrained)


def _find_config_class(network: str) -> type[NetworkConfig]:
    """Look `network` up here, then among the entry points of the installed packages."""
    if config_class := (NETWORKS | IMPORTED_NETWORKS | {"adapted": AdaptedConfig}).get(network):
        return config_class
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if network not in plugins.names:
        names = ", ".join([*NETWORKS, *sorted(plugins.names - NETWORKS.keys())])
        raise FreqsegError(f"No network is called {network!r}; choose from {names}")
    with wrap_errors(plugins[network].value, f"could not be loaded as the network {network!r}"):
        config_class = plugins[network].load()
        if not issubclass(config_class, NetworkConfig):
            raise TypeError("not a subclass of NetworkConfig")
    return NETWORKS.setdefault(network, config_class)
