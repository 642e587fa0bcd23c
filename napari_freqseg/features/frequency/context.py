"""The state, layers and executors that the pages of one Frequency dock share."""

from typing import Any

from freqseg.evaluation import GroundTruth
from freqseg.inspection import InspectionImage, create_study_case
from freqseg.spectra import FrequencyScale, FrequencyUnit
from freqseg.study import Case
from napari_freqseg.controllers.model_selection import ModelSelection
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.executors import Executors
from napari_freqseg.features.frequency.layers import HeatmapOverlay, RegionLayer, SidePanels
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel


class FrequencyContext:
    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        model_controller: ModelController,
    ) -> None:
        self.viewer = viewer
        self.state = state
        self.model_controller = model_controller
        self.post_to_gui = executors.post_to_gui
        self.selection = ModelSelection(state, model_controller)
        """The model to inspect. It is separate from the one that predicts masks."""
        self.unit: FrequencyUnit = "pixel"
        self.view_executor = executors.create_executor("frequency")
        self.slow_executor = executors.create_executor("sweeps")
        self.side_panels = SidePanels(viewer, state, canvas)
        self.overlay = HeatmapOverlay(viewer, state, canvas)
        self.region = RegionLayer(viewer, state, canvas, executors.post_to_gui)

    @property
    def model(self) -> SelectedModel | None:
        return self.selection.model

    def get_scale(
        self, active_case: ActiveCase, shape: tuple[int, ...] | None = None
    ) -> FrequencyScale:
        """Return the frequency scale of `active_case`, or of a crop of it with `shape`."""
        shape = shape or active_case.pixels.shape
        return FrequencyScale.from_shape(shape, self.unit, active_case.case.spacing)

    def get_unavailable_reason(self) -> str:
        """Return why no network can run on the active case; empty if one can."""
        if self.state.active_case and self.state.active_case.case.location.region:
            return "A slide region is segmented in tiles, so this page is not available for it."
        return "" if self.model else "Load a model first."

    def find_runnable_models(self) -> dict[str, SelectedModel]:
        """Return, by source, the models that need no download or whose download was accepted."""
        return {
            source: model
            for source, model in self.model_controller.models.items()
            if model in (self.model, self.state.model)
            or not model.card.create_network_config().find_missing_downloads()
        }

    def get_model_list_key(self) -> object:
        """Return a value that changes whenever a list of the models must be rebuilt."""
        return self.model, list(self.model_controller.models)

    def get_scoring_key(self, active_case: ActiveCase) -> object:
        """Return a value that changes whenever the scores for `active_case` may."""
        case = active_case.case
        return self.state.threshold, case.status, case.heads[1], active_case.reading

    def remove_layers(self) -> None:
        self.region.remove_layer()
        self.overlay.remove_layer()
        self.side_panels.remove_layers()

    def close(self) -> None:
        self.selection.close()
        self.view_executor.close()
        self.slow_executor.close()
        self.post_to_gui(self.remove_layers)


def load_inspection_image(case: Case, active_case: ActiveCase) -> InspectionImage:
    """Read `case` of the study of `active_case`. Blocks, so it is not for the GUI thread."""
    pixels = active_case.pixels if case.id == active_case.case.id else None
    image = create_study_case(active_case.study, case, pixels).load_image()
    # A blind second reader must learn nothing about the first reading.
    return image if active_case.reading == 1 else image._replace(ground_truth=None)


def load_ground_truth(active_case: ActiveCase) -> GroundTruth | None:
    return load_inspection_image(active_case.case, active_case).ground_truth
