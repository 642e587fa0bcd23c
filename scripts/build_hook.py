"""Put the root's manifest and resources where an installed package finds them."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackageDataHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version == "editable":
            # An editable install imports from the checkout, where force_include has no effect.
            shutil.copyfile(root / "napari.yaml", root / "napari_freqseg" / "napari.yaml")
        else:
            build_data["force_include"]["napari.yaml"] = "napari_freqseg/napari.yaml"
            build_data["force_include"]["resources"] = "freqseg/resources"
