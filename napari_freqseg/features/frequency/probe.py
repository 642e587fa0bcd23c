"""The live probe: a model's mask after a filter or a knock-out, against its unchanged mask."""

from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np
from psygnal import Signal

from freqseg.evaluation import GroundTruth
from freqseg.inference import Result
from freqseg.inspection import ModelInput
from freqseg.metrics import compute_mean_dice
from freqseg.plotting import ImagePanel, create_outline_panel, render_error_overlay
from freqseg.spectra import Filter
from freqseg.tasks import PROBE_TASK
from napari_freqseg.features.frequency.coalescing import CoalescingRunner
from napari_freqseg.features.frequency.context import FrequencyContext, load_ground_truth
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel

type ProbeOutput = tuple[ModelInput, Result]


@dataclass(frozen=True)
class Intervention:
    band_filter: Filter | None = None
    knock_out: tuple[str, ...] = ()
    """The selectors of the switches to turn off, as for `Model.segment`."""

    def __str__(self) -> str:
        return str(self.band_filter or f"Without {', '.join(self.knock_out or ['changes'])}")


@dataclass(frozen=True, eq=False)
class ProbeResult:
    intervention: Intervention
    mask: np.ndarray
    dice: float
    """Between `mask` and the baseline, the mask without the intervention."""
    has_baseline_foreground: bool
    truth_dice: tuple[float, float] | None
    """Of the baseline and of `mask`, if the case has ground truth."""
    mask_panel: ImagePanel
    difference_panel: ImagePanel

    def format_scores(self, baseline_name: str) -> str:
        """Return two lines, which call the baseline "the `baseline_name` mask"."""
        first_line = f"Dice with the {baseline_name} mask: {self.dice:.3f}"
        if not self.has_baseline_foreground:
            state = "is not" if self.mask.any() else "is too"
            first_line = f"The {baseline_name} mask is empty. This one {state}."
        if self.truth_dice is None:
            return f"{first_line}\nBlue is lost, orange gained, green kept."
        return "{}\nDice with ground truth: {:.3f} → {:.3f}".format(first_line, *self.truth_dice)


def compute_probe_result(
    baseline: Result,
    intervention: Intervention,
    output: ProbeOutput,
    ground_truth: GroundTruth | None = None,
    model_classes: tuple[str, ...] = (),
) -> ProbeResult:
    """Compare `output`, which is that of `intervention`, with `baseline` at its threshold."""
    model_input, prediction = output
    image, mask = model_input.render_whole_image(), prediction.mask_at(baseline.threshold)
    dice = compute_mean_dice(mask, baseline.mask, len(baseline.quantized_probabilities))
    truth_dice = None
    if ground_truth:
        truth_dice = (
            ground_truth.compute_dice(baseline.mask, model_classes),
            ground_truth.compute_dice(mask, model_classes),
        )
    return ProbeResult(
        intervention,
        mask,
        dice,
        has_baseline_foreground=bool(baseline.mask.any()),
        truth_dice=truth_dice,
        mask_panel=create_outline_panel(str(intervention), image, mask),
        difference_panel=ImagePanel(
            f"Gained (orange) and lost (blue): Dice {dice:.3f}",
            render_error_overlay(image, mask, baseline.mask),
            mask.shape,
        ),
    )


class ProbeController:
    changed = Signal()

    def __init__(self, context: FrequencyContext) -> None:
        self._context = context
        self._inference_runner = CoalescingRunner(context.view_executor, self._on_error)
        self._scoring_runner = CoalescingRunner(context.view_executor, self._on_error)
        self.clear_results()

    @property
    def is_busy(self) -> bool:
        return self._inference_runner.is_busy or self._scoring_runner.is_busy

    def clear_results(self) -> None:
        self.cancel_requests()
        self.result: ProbeResult | None = None
        self._baseline: ProbeOutput | None = None

    def cancel_requests(self) -> None:
        self._inference_runner.cancel_requests()
        self._scoring_runner.cancel_requests()
        self._intervention = Intervention()
        self._request_key: object = None

    def request_probe(
        self, active_case: ActiveCase, model: SelectedModel, intervention: Intervention
    ) -> None:
        request_key = (intervention, self._context.get_scoring_key(active_case))
        if request_key == self._request_key:
            return
        self._request_key, self._intervention = request_key, intervention

        def on_baseline(baseline: ProbeOutput) -> None:
            self._baseline = baseline
            self._run_intervention(active_case, model, baseline)

        if self._baseline:
            self._run_intervention(active_case, model, self._baseline)
        elif not self._inference_runner.is_busy:
            self._inference_runner.submit_request(
                lambda: submit_probe(self._context, model, active_case.pixels, Intervention()),
                on_baseline,
            )

    def _run_intervention(
        self, active_case: ActiveCase, model: SelectedModel, baseline_output: ProbeOutput
    ) -> None:
        (model_input, baseline), intervention = baseline_output, self._intervention
        if baseline.threshold != self._context.state.threshold:
            baseline = replace(baseline, threshold=self._context.state.threshold)
            self._baseline = (model_input, baseline)

        def compute_result(output: ProbeOutput) -> ProbeResult:
            truth = load_ground_truth(active_case)
            return compute_probe_result(baseline, intervention, output, truth, model.card.classes)

        self._inference_runner.submit_request(
            lambda: submit_probe(self._context, model, model_input, intervention),
            lambda output: self._scoring_runner.submit_function(
                lambda: compute_result(output), self._set_result
            ),
        )

    def _set_result(self, result: ProbeResult | None) -> None:
        self.result = result
        self.changed.emit()

    def _on_error(self, error: BaseException) -> None:
        self._context.state.show_error(error)
        self._set_result(None)


def submit_probe(
    context: FrequencyContext,
    model: SelectedModel,
    image: np.ndarray | ModelInput,
    intervention: Intervention,
) -> Future[ProbeOutput]:
    return context.model_controller.submit_task(
        PROBE_TASK, model, image, intervention.band_filter, intervention.knock_out
    )
