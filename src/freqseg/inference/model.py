"""A loaded model: the single path from an image to a mask for the GUI, the CLI and Python."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import batched, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import resize_to_square_rgb
from freqseg.inference.backends.base import Backend, ModelSource, Prediction
from freqseg.inference.backends.onnx_backend import OnnxBackend
from freqseg.inference.backends.registry import create_backend, has_torch_network
from freqseg.inference.inputs import ImageInput, load_pixels, split_batch
from freqseg.inference.result import DEFAULT_THRESHOLD, Map, Result, check_threshold
from freqseg.models import (
    CARD_FILE,
    Card,
    Crop,
    create_network_input,
    is_featureless,
    postprocess_outputs,
    select_crop,
)

if TYPE_CHECKING:
    import torch

    from freqseg.networks import Knockouts, Network

_TTA_FLIP_AXES = ((-1,), (-2,), (-2, -1))
_BACKEND_LOCK = threading.RLock()
"""Torch modules and GPU sessions run one call at a time; other threads can resize meanwhile."""


@dataclass(frozen=True)
class SegmentOptions:
    """The validated arguments of `Model.segment`."""

    map_names: Collection[str]
    threshold: float
    crop: Crop | None
    knockouts: Knockouts
    tta: bool
    float_probabilities: bool


class Model:
    def __init__(
        self,
        card: Card,
        network: Network | ModelSource,
        device: str | torch.device = "cpu",
        fast: bool = True,
        backend: str = "auto",
    ) -> None:
        """`backend` is a name in `BACKENDS`. `fast=False` selects "eager"."""
        self.card = card
        self.source = (
            network
            if isinstance(network, ModelSource)
            else ModelSource(card, network=network.eval())
        )
        self.fast = fast and backend != "eager"
        self._requested_device = str(device)
        self.backend = create_backend(self.source, str(device), backend if fast else "eager")
        self._fallback_by_device: dict[str, Backend] = {}

    def __repr__(self) -> str:
        card = self.card
        return f"Model({card.name!r}, {card.network_title}, {card.classes}, on {self.device_name})"

    @property
    def device(self) -> torch.device:
        import torch

        return torch.device(self.backend.device)

    @property
    def device_name(self) -> str:
        return self.backend.device_name

    @property
    def batch_size(self) -> int:
        """The image count that the backend runs at once."""
        return self.backend.batch_size

    @property
    def network(self) -> Network:
        """The torch module. Accessing it turns `fast` off, so that every later prediction runs
        this module, with any changes and hooks, instead of an optimised copy."""
        self.network = self.get_torch_network()
        return self.get_torch_network()

    @network.setter
    def network(self, network: Network) -> None:
        self.source.network, self.fast = network.eval(), False
        self.backend = create_backend(self.source, self._requested_device, "eager")
        self._fallback_by_device.clear()

    def get_torch_network(self) -> Network:
        """Return the fp32 module, without turning `fast` off. It must not be modified."""
        if not has_torch_network(self.card):
            raise FreqsegError(f"{self.card.name}: has no torch module ({self.card.network_title})")
        return self.source.get_network()

    def save(self, directory: str | Path) -> Card:
        """Write a model directory, which must be new, empty or a model's. Return its card."""
        from freqseg.models import save_model

        directory, network = Path(directory), self.get_torch_network()
        if self.card.network == "module":
            raise FreqsegError(
                f"{self.card.name}: save a callable with import_model(callable, out)"
            )
        if not (directory / CARD_FILE).exists() and any(directory.glob("*")):
            raise FreqsegError(f"{directory}: is neither empty nor a model; not overwritten")
        with wrap_errors(directory, "could not be written"):
            return save_model(directory, self.card, network)

    def prepare_input(self, image: ImageInput) -> tuple[np.ndarray, Crop]:
        """Return the network's uint8 (size, size, 3) input, and the crop that it shows."""
        pixels = load_pixels(image)
        crop = select_crop(pixels, self.card.preprocessing)
        return self._resize_crop(pixels, crop), crop

    @overload
    def segment(
        self,
        image: list[Any],
        maps: bool | Collection[str] = ...,
        threshold: float = ...,
        **options: Any,
    ) -> list[Result]: ...

    @overload
    def segment(
        self,
        image: ImageInput,
        maps: bool | Collection[str] = ...,
        threshold: float = ...,
        **options: Any,
    ) -> Result: ...

    def segment(  # type: ignore[misc]
        self,
        image: ImageInput | Sequence[ImageInput],
        maps: bool | Collection[str] = False,
        threshold: float = DEFAULT_THRESHOLD,
        *,
        crop: Crop | None = None,
        knock_out: Collection[str] = (),
        tta: bool = False,
        float_probabilities: bool = False,
    ) -> Result | list[Result]:
        """Segment a path, an (H, W) or (H, W, 3) array, or a (C, H, W) tensor.

        A list of those, or a 4D batch, gives a list. `maps` is True for all of the network's maps,
        or a collection of map names. `crop` overrides the crop that the card's preprocessing
        selects. `knock_out` lists the modules to switch off, such as "fbe" or "sea:2". `tta`
        averages over the four flips. `float_probabilities` keeps `Result.class_probabilities`
        unquantised.
        """
        check_threshold(threshold)
        knockouts = self.card.create_network_config().resolve_knockouts(knock_out)
        options = SegmentOptions(
            self._resolve_map_names(maps), threshold, crop, knockouts, tta, float_probabilities
        )
        if (images := split_batch(image)) is None:
            return self.segment_pixels([load_pixels(cast(ImageInput, image))], options)[0]
        return [
            result
            for batch in batched(images, self.batch_size, strict=False)
            for result in self.segment_pixels(list(map(load_pixels, batch)), options)
        ]

    def segment_pixels(self, images: list[np.ndarray], options: SegmentOptions) -> list[Result]:
        """Segment at most `batch_size` uint8 images."""
        crops = [options.crop or select_crop(image, self.card.preprocessing) for image in images]
        inputs = [self._resize_crop(*pair) for pair in zip(images, crops, strict=True)]
        is_reentrant = isinstance(self.backend, OnnxBackend) and self.backend.device == "cpu"
        with nullcontext() if is_reentrant else _BACKEND_LOCK:
            predictions = [
                prediction
                for _, group in groupby(inputs, np.shape)
                for prediction in self._predict_with_fallbacks(np.stack(list(group)), options)
            ]
        return [
            self._create_result(image, crop, input_pixels, *prediction, options)
            for image, crop, input_pixels, prediction in zip(
                images, crops, inputs, predictions, strict=True
            )
        ]

    def _resize_crop(self, pixels: np.ndarray, crop: Crop) -> np.ndarray:
        return create_network_input(pixels[crop.window], self.card.preprocessing)

    def _resolve_map_names(self, maps: bool | Collection[str]) -> Collection[str]:
        if not maps:
            return ()
        specs = self.card.maps
        if maps is True:
            return specs
        names = [maps] if isinstance(maps, str) else maps
        if unknown_names := set(names) - specs.keys():
            raise FreqsegError(
                f"{self.card.name} has no map {min(unknown_names)!r}; "
                f"it has {', '.join(specs) or 'none'}"
            )
        return names

    def _predict_with_fallbacks(
        self, inputs: np.ndarray, options: SegmentOptions
    ) -> list[tuple[Prediction, str]]:
        """Return a prediction of batch size 1 and a notice for each of `inputs`."""
        for backend, attempt_inputs, notice in self._iter_attempts(inputs, options):
            try:
                prediction = self._predict_batch(backend, attempt_inputs, options)
            except MemoryError:
                if len(inputs) == 1:
                    continue
                self.backend.batch_size = max(1, len(inputs) // 2)
                halves = np.array_split(inputs, 2)
                return [
                    item for half in halves for item in self._predict_with_fallbacks(half, options)
                ]
            return [(prediction.select_image(index), notice) for index in range(len(inputs))]
        raise FreqsegError(f"{self.card.name}: there is not enough memory to run this model")

    def _iter_attempts(
        self, inputs: np.ndarray, options: SegmentOptions
    ) -> Iterator[tuple[Backend, np.ndarray, str]]:
        """Yield (backend, inputs, notice) for the first attempt and each out-of-memory fallback."""
        backend = self.backend
        if options.knockouts and options.map_names:
            # An ONNX graph would also return the maps of the parts that are off.
            backend = self._get_torch_backend(self._requested_device)
        yield backend, inputs, ""
        prefix, size = "Out of memory, so this ran", self.card.preprocessing.size
        if has_torch_network(self.card):
            # An ONNX graph has a fixed input size.
            reduced_size = max(32, size * 3 // 4 // 32 * 32)
            yield (
                self._get_torch_backend(self._requested_device),
                resize_to_square_rgb(inputs[0], reduced_size)[None],
                f"{prefix} at {reduced_size} px instead of {size}; check it closely.",
            )
        if backend.device != "cpu":
            notice = f"{prefix} on the CPU, not the {backend.device_name}."
            yield self._get_torch_backend("cpu"), inputs, notice

    def _get_torch_backend(self, device: str) -> Backend:
        """Return a torch backend on `device`; for a model without a torch module, its own kind."""
        if device == self._requested_device and self.backend.runs_torch_module:
            return self.backend
        if device not in self._fallback_by_device:
            name = "torch" if self.fast else "eager"
            self._fallback_by_device[device] = create_backend(self.source, device, name)
        return self._fallback_by_device[device]

    def _predict_batch(
        self, backend: Backend, inputs: np.ndarray, options: SegmentOptions
    ) -> Prediction:
        prediction = backend.predict(inputs, options.map_names, options.knockouts)
        probabilities = prediction.probabilities
        if options.tta:
            for axes in _TTA_FLIP_AXES:
                flipped_inputs = np.flip(inputs, tuple(axis - 1 for axis in axes)).copy()
                flipped = backend.predict(flipped_inputs, (), options.knockouts)
                probabilities += np.flip(flipped.probabilities, axes)
            probabilities /= 1 + len(_TTA_FLIP_AXES)
        if np.isnan(probabilities).any():
            raise FreqsegError(f"{self.card.name}: damaged; its output is not a number")
        return prediction

    def _create_result(
        self,
        image: np.ndarray,
        crop: Crop,
        input_pixels: np.ndarray,
        prediction: Prediction,
        notice: str,
        options: SegmentOptions,
    ) -> Result:
        card, probabilities = self.card, prediction.probabilities[0]
        if is_featureless(input_pixels):
            probabilities = np.zeros_like(probabilities)
        maps = {}
        for name, stages in prediction.maps.items():
            spec, arrays = card.maps[name], {stage: stages[stage][0] for stage in stages}
            image_shape = crop.shape if spec.space == "frequency" else crop.image_shape
            maps[name] = Map(spec, arrays, image_shape, None if crop.is_whole_image else crop)
        return Result.from_probabilities(
            postprocess_outputs(probabilities, card.outputs, crop, card.uses_argmax),
            image,
            keep_floats=options.float_probabilities,
            threshold=options.threshold,
            maps=maps,
            notice=notice,
            ood_score=card.appearance.compute_ood_score(input_pixels) if card.appearance else 0,
        )
