"""The backend for an imported 2D nnU-Net v2 model, which runs nnU-Net's own predictor."""

import contextlib
import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.inference.backends.base import ModelSource, Prediction
from freqseg.inference.backends.devices import get_device_name, select_device
from freqseg.models import NNUNET_DIRECTORY
from freqseg.networks import Knockouts, NnUNetConfig

_TRUSTED_PACKAGES = ("torch.nn.", "dynamic_network_architectures.")
_SLICE_SPACING = 999
"""nnU-Net's spacing along the axis that 2D images lack."""


class NnUNetBackend:
    """Predicts as `nnUNetv2_predict` does: sliding window, mirroring, and the mean over folds."""

    runs_torch_module = False
    batch_size = 1

    def __init__(self, source: ModelSource, device: str) -> None:
        self._config = cast(NnUNetConfig, source.card.create_network_config())
        torch_device = select_device(device)
        self.device, self.device_name = str(torch_device), get_device_name(torch_device)
        directory = source.get_directory() / NNUNET_DIRECTORY
        _check_plan_imports(directory / "plans.json")
        # nnU-Net prints its progress, which would corrupt a command's JSON output.
        with contextlib.redirect_stdout(io.StringIO()):
            try:
                from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
            except ModuleNotFoundError as error:
                raise FreqsegError(
                    f"{source.card.name}: requires {error.name}; "
                    'pip install "napari-freqseg[nnunet]"'
                ) from error
            self._predictor = nnUNetPredictor(
                perform_everything_on_device=torch_device.type == "cuda",
                device=torch_device,
                allow_tqdm=False,
            )
            with wrap_errors(directory, "not a loadable nnU-Net model"):
                self._predictor.initialize_from_trained_model_folder(
                    str(directory), self._config.folds
                )

    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        return Prediction(np.stack([self._predict_image(image) for image in images]))

    def _predict_image(self, pixels: np.ndarray) -> np.ndarray:
        if self._config.channel_count == 1:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
        volume = pixels.transpose(2, 0, 1)[:, None].astype(np.float32)
        # At the plans' own spacing, nnU-Net does not resample.
        spacing = (_SLICE_SPACING, *self._predictor.configuration_manager.spacing)
        with contextlib.redirect_stdout(io.StringIO()):
            _, probabilities = self._predictor.predict_single_npy_array(
                volume, {"spacing": spacing}, save_or_return_probabilities=True
            )
        return np.asarray(probabilities, np.float32)[1:, 0]


def _check_plan_imports(plans_path: Path) -> None:
    """Raise if the plans make nnU-Net import a class from outside _TRUSTED_PACKAGES."""
    with wrap_errors(plans_path, "not readable nnU-Net plans"):
        names: list[Any] = []
        for configuration in json.loads(plans_path.read_bytes())["configurations"].values():
            if architecture := configuration.get("architecture"):
                names.append(architecture["network_class_name"])
                for key in architecture["_kw_requires_import"]:
                    value = architecture["arch_kwargs"][key]
                    names += value if isinstance(value, list) else [value]
        for name in filter(None, names):
            if not name.startswith(_TRUSTED_PACKAGES):
                raise FreqsegError(
                    f"{plans_path}: names the class {name}; only classes of torch.nn and "
                    "dynamic_network_architectures are imported"
                )
