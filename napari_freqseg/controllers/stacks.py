"""Videos, cine loops and volumes: frames are segmented together and reviewed as separate cases."""

from pathlib import Path

import numpy as np
from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.images import save_mask
from freqseg.inference import Assessment, StackPredictions, compute_ood_score
from freqseg.study import Case, Study, compute_frame_areas, load_corrected_stack
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.controllers.segmentation_job import SegmentationJob
from napari_freqseg.controllers.stale_frames import find_stale_frames, replace_stale_frames
from napari_freqseg.executors import Executors
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class StackController:
    job_finished = Signal()

    def __init__(
        self,
        state: AppState,
        executors: Executors,
        open_controller: OpenController,
        predictor: PredictionController,
        job: SegmentationJob,
    ) -> None:
        self._state = state
        self._executors = executors
        self._open_controller = open_controller
        self._predictor = predictor
        self._job = job
        for signal in (state.active_case_changed, state.model_changed, self.job_finished):
            signal.connect(self._load_frame_prediction)

    @property
    def active_frame(self) -> ActiveCase | None:
        """The active case, if it is a frame of a stack."""
        active_case = self._state.active_case
        return active_case if active_case and active_case.case.stack_frame is not None else None

    def get_store(self, frame: ActiveCase) -> Path:
        return self._job.get_displayed_store(frame.study, frame.case.stack_path)[0]

    def segment_frames(self, frames: range) -> None:
        if frame := self.active_frame:
            study, path = frame.study, frame.case.stack_path
            self._job.start_job("stack", study, path, frames, lambda: self._finish_job(study, path))

    def save_masks(self, output_path: Path) -> None:
        """Write the masks of all frames, with corrections, to one file."""
        frame, model = self.active_frame, self._state.model
        if frame is None:
            return
        self._job.check_idle()
        path, store_path = frame.case.stack_path, self.get_store(frame)

        def write_masks(study: Study) -> str:
            if model:
                replace_stale_frames(study, path, self._job.get_output_store(study, path), model)
                if stale_cases := find_stale_frames(study, path, model):
                    raise FreqsegError(
                        f"Not saved: {len(stale_cases)} frames of {path.name} were predicted by "
                        f"a model other than {model.card.name}. Press Segment frames first."
                    )
            masks = load_corrected_stack(study, path, store_path)
            save_mask(output_path, masks, study.classes, frame.case.spacing, path)
            summary = f"The masks are in {output_path}."
            areas, _ = compute_frame_areas(study, path, store_path)
            if missing_count := np.isnan(areas[:, 0]).sum():
                summary += f" {missing_count} of {len(masks)} frames are unsegmented and empty."
            return summary

        self._open_controller.run_study_operation(write_masks, "Writing the masks…")

    def _finish_job(self, study: Study, path: Path) -> None:
        """Replace other models' masks in the study too, which exports and reports read."""
        model, active_case = self._state.model, self._state.active_case
        if model is None:
            return
        store_path = self._job.get_output_store(study, path)
        # Only the GUI thread changes the active case's mask: a stroke may be in progress.
        excluded_id = active_case.case.id if active_case else ""

        def on_replaced(cases: list[Case]) -> None:
            for case in cases:
                self._state.update_case(case)
            self.job_finished.emit()

        self._executors.slow.submit(
            lambda: replace_stale_frames(study, path, store_path, model, excluded_id), on_replaced
        )

    def _load_frame_prediction(self) -> None:
        """Give the active frame its prediction from the selected model's store, if any."""
        frame, model = self.active_frame, self._state.model
        if frame is None or model is None or frame.prediction or frame.reading != 1:
            return
        case = frame.case

        def read_prediction() -> Assessment | None:
            store_path = self._job.get_output_store(frame.study, case.stack_path)
            if not store_path.exists():
                return None
            result = StackPredictions(store_path).result(case.stack_frame or 0)
            if result is None:
                return None
            return Assessment(result, compute_ood_score(model.card, frame.pixels))

        def on_result(assessment: Assessment | None) -> None:
            if assessment and frame is self._state.active_case and model == self._state.model:
                self._predictor.accept_prediction(frame, model, assessment, is_from_job=True)

        self._executors.study.submit(read_prediction, on_result, supersede_key=self)
