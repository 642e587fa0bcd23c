"""The comparison of two models' masks for one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from psygnal import Signal

from freqseg.evaluation import GroundTruth
from freqseg.inference import Result
from freqseg.metrics import compute_mean_dice
from freqseg.plotting import ImagePanel, create_outline_panel, render_error_overlay
from napari_freqseg.features.frequency.coalescing import CoalescingRunner
from napari_freqseg.features.frequency.context import FrequencyContext, load_ground_truth
from napari_freqseg.features.frequency.probe import Intervention, ProbeOutput, submit_probe
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel


@dataclass(frozen=True)
class MaskComparisonResult:
    panel_by_caption: dict[str, ImagePanel]
    dice: float
    description: str


def compare_predictions(
    pixels: np.ndarray,
    models: Sequence[SelectedModel],
    predictions: Sequence[Result],
    ground_truth: GroundTruth | None,
) -> MaskComparisonResult:
    """Compare the `predictions` of two `models`, called A and B, for the uint8 image `pixels`."""
    panel_by_caption = {}
    for letter, model, prediction in zip("AB", models, predictions, strict=True):
        caption = f"{letter}: {model.card.name}"
        panel_by_caption[caption] = create_outline_panel(caption, pixels, prediction.mask)
    mask_a, mask_b = (prediction.mask for prediction in predictions)
    classes_a, classes_b = (model.card.classes for model in models)
    paragraphs = ["Green: both. Orange: only A. Blue: only B."]
    if classes_a != classes_b:
        mask_a, mask_b = np.minimum(mask_a, 1), np.minimum(mask_b, 1)
        paragraphs.append(
            f"A segments {', '.join(classes_a)} and B {', '.join(classes_b)}; "
            "any class counts as a match."
        )
    elif len(classes_a) > 1:
        paragraphs.append("Orange also marks pixels whose classes differ.")
    paragraphs.append(f"Area fraction: A {np.mean(mask_a > 0):.1%}, B {np.mean(mask_b > 0):.1%}.")
    if ground_truth:
        truth_dice = (
            ground_truth.compute_dice(prediction.mask, model.card.classes)
            for model, prediction in zip(models, predictions, strict=True)
        )
        paragraphs.insert(0, "Dice with ground truth: A {:.3f}, B {:.3f}.".format(*truth_dice))
    dice = compute_mean_dice(mask_a, mask_b, len(classes_a))
    panel_by_caption["Disagreement"] = ImagePanel(
        f"Only A (orange), only B (blue): Dice {dice:.3f}",
        render_error_overlay(pixels, mask_a, mask_b),
        mask_a.shape,
    )
    return MaskComparisonResult(panel_by_caption, dice, "\n\n".join(paragraphs))


class ComparisonController:
    changed = Signal()

    def __init__(self, context: FrequencyContext) -> None:
        self._context = context
        self._runner = CoalescingRunner(context.view_executor, self._on_error)
        self.clear_results()

    @property
    def is_busy(self) -> bool:
        return self._runner.is_busy

    def clear_results(self) -> None:
        self.cancel_requests()
        self.result: MaskComparisonResult | None = None

    def cancel_requests(self) -> None:
        self._runner.cancel_requests()
        self._request: object = None

    def request_comparison(self, active_case: ActiveCase, models: list[SelectedModel]) -> None:
        request = (models, self._context.get_scoring_key(active_case))
        if request == self._request:
            return
        self.clear_results()
        self._request = request
        pixels, threshold = active_case.pixels, self._context.state.threshold
        predictions: list[Result] = []

        def run_next_model() -> None:
            model = models[len(predictions)]
            self._runner.submit_request(
                lambda: submit_probe(self._context, model, pixels, Intervention()), on_output
            )

        def on_output(output: ProbeOutput) -> None:
            predictions.append(replace(output[1], threshold=threshold))
            if len(predictions) < len(models):
                run_next_model()
            else:
                self._runner.submit_function(
                    lambda: compare_predictions(
                        pixels, models, predictions, load_ground_truth(active_case)
                    ),
                    self._set_result,
                )

        run_next_model()
        self.changed.emit()

    def _set_result(self, result: MaskComparisonResult | None) -> None:
        self.result = result
        self.changed.emit()

    def _on_error(self, error: BaseException) -> None:
        self._context.state.show_error(error)
        self._set_result(None)
