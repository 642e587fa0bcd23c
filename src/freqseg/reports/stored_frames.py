"""Predictions for the frames of a stack that have no revision in the study."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask, probe
from freqseg.inference import StackPredictions
from freqseg.models import find_model, read_card
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.study import Case, Study, find_prediction_store


class StoredFrames:
    """Reads the prediction stores of the study's selected model."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._get_store = cache(self._open_store)

    def analyze_frame(self, case: Case, measurements: CaseMeasurements, protocol: str) -> None:
        """Add the protocol's analyses of the stored prediction of `case`, if there is one."""
        path, frame = case.stack_path, case.stack_frame
        if frame is None or not (entry := self._get_store(path)):
            return
        store, completed_frames = entry
        if frame not in completed_frames:
            return
        # A frame that was never displayed has no spacing of its own yet.
        if not measurements.spacing_source:
            header = probe(path)
            measurements.spacing, measurements.spacing_source = (
                header.spacing,
                header.spacing_source,
            )
        measurements.analyze_mask(LabelledMask(store.masks[frame]), protocol)

    def _open_store(self, path: Path) -> tuple[StackPredictions, set[int]] | None:
        with suppress(FreqsegError, OSError):  # The model or the image may be gone.
            if source := self._study.settings.model:
                store_path, _ = find_prediction_store(
                    self._study, path, read_card(find_model(source))
                )
                if store_path.exists():
                    store = StackPredictions(store_path)
                    return store, set(store.get_completed_frames().nonzero()[0].tolist())
        return None
