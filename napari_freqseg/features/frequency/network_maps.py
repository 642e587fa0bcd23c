"""The maps of one model for one image: declared maps, layer activations and Seg-Grad-CAM."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from freqseg.inference import Assessment, Map
from freqseg.inspection import LayerInfo
from freqseg.tasks import ASSESS_IMAGE_TASK, LAYER_MAP_TASK, LIST_LAYERS_TASK
from napari_freqseg.features.frequency.coalescing import CoalescingRunner
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.state.selected_model import SelectedModel


class MapSelection(NamedTuple):
    name: str
    stage: int | None
    """Of a declared map."""
    layer_name: str | None = None
    grad_cam_class: str | None = None


class NetworkMapController:
    """Each `request_` method returns a cached value, or None and emits `changed` later."""

    changed = Signal()

    def __init__(self, context: FrequencyContext) -> None:
        self._context = context
        self._runner = CoalescingRunner(context.view_executor, self._on_error)
        self._layers_by_model: dict[str, list[LayerInfo]] = {}
        self.clear_results()

    @property
    def is_busy(self) -> bool:
        return self._runner.is_busy

    def clear_results(self) -> None:
        self._runner.cancel_requests()
        self.maps: dict[str, Map] = {}
        """By name: the declared maps, and the latest map of each kind for a layer."""
        self._name_by_layer_request: dict[object, str] = {}
        self._request_key: object = None

    def allow_retry(self) -> None:
        """Let a failed request be submitted again."""
        if not self.is_busy:
            self._request_key = None

    def request_declared_map(
        self, model: SelectedModel, pixels: np.ndarray, name: str
    ) -> Map | None:
        def store_maps(assessment: Assessment) -> None:
            self.maps |= assessment.result.maps
            if assessment.result.notice:
                self._context.state.show_error(assessment.result.notice)

        if name not in self.maps:
            # All maps at once, so that switching between them runs no network.
            arguments = (pixels, list(model.card.maps), False)
            self._submit_task(None, store_maps, ASSESS_IMAGE_TASK, model, *arguments)
        return self.maps.get(name)

    def request_layers(self, model: SelectedModel) -> list[LayerInfo] | None:
        identity = model.card.identity

        def store_layers(layers: list[LayerInfo]) -> None:
            self._layers_by_model[identity] = layers

        if identity not in self._layers_by_model:
            self._submit_task(None, store_layers, LIST_LAYERS_TASK, model)
        return self._layers_by_model.get(identity)

    def request_layer_map(
        self, model: SelectedModel, pixels: np.ndarray, layer: LayerInfo, grad_cam_class: str | None
    ) -> Map | None:
        request = (layer, grad_cam_class)

        def store_map(layer_map: Map) -> None:
            self.maps[layer_map.spec.name] = layer_map
            self._name_by_layer_request = {request: layer_map.spec.name}

        if request in self._name_by_layer_request:
            self._request_key = None
            return self.maps[self._name_by_layer_request[request]]
        self._submit_task(request, store_map, LAYER_MAP_TASK, model, pixels, *request)
        return None

    def _submit_task(
        self, key: object, store_result: Callable[[Any], None], task: str, *arguments: Any
    ) -> None:
        """Submit `task`, unless it is the latest request, with the same `key`."""
        if (task, key) == self._request_key:
            return
        self._request_key = (task, key)

        def on_result(result: Any) -> None:
            store_result(result)
            self.changed.emit()

        self._runner.submit_request(
            lambda: self._context.model_controller.submit_task(task, *arguments), on_result
        )

    def _on_error(self, error: BaseException) -> None:
        self._context.state.show_error(error)
        self.changed.emit()
