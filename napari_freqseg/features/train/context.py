"""The collaborators that the pages of the Train dock share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import Executors
from napari_freqseg.features.train.finetuning import FineTuningController
from napari_freqseg.state.app_state import AppState


@dataclass(frozen=True, kw_only=True)
class TrainContext:
    viewer: Any
    state: AppState
    executors: Executors
    autosave: AutosaveController
    navigator: NavigationController
    open_controller: OpenController
    model_controller: ModelController
    finetuning: FineTuningController

    def submit_after_saves(
        self,
        function: Callable[[], Any],
        on_result: Callable[[Any], object],
        on_error: Callable[[BaseException], object] | None = None,
        supersede_key: object = None,
    ) -> None:
        """Run `function` on the slow executor once the study's queued writes have finished."""

        def wait_and_run() -> Any:
            self.executors.study.wait_until_idle()
            return function()

        self.executors.slow.submit(wait_and_run, on_result, on_error, supersede_key)
