"""A figure for a paper, from files and models in this process."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from freqseg.inference import Map, Model, load_model
from freqseg.progress import CancellationToken, ProgressCallback, ignore_progress
from freqseg.reports import FigureModel, load_figure_cases, select_default_panels, write_case_figure
from freqseg.study import RedactionRegion, Study


def export_figure(
    data: Study | str | Path,
    out: str | Path,
    models: Sequence[Model | str | Path] | Model | str | Path = (),
    *,
    cases: Sequence[str] = (),
    panels: Sequence[str] = (),
    width: str | float = "double",
    blank: Sequence[str] = (),
    device: str = "auto",
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> list[Path]:
    """Write a figure as `out` with the extensions .pdf, .svg and .png, and return those paths.

    `data` is a study, a directory or an image, and `cases` are names in it. `panels` are as for
    `parse_panel`. `width` is "single", "double" or millimetres. `blank` has redaction regions,
    such as "0,0,100,12".
    """
    regions = [RedactionRegion.from_string(text) for text in blank]
    figure_cases = load_figure_cases(
        data if isinstance(data, Study) else Path(data), cases, regions
    )
    loaded_models = [
        source if isinstance(source, Model) else load_model(source, device)
        for source in ([models] if isinstance(models, Model | str | Path) else models)
    ]
    return write_case_figure(
        Path(out),
        figure_cases,
        [
            FigureModel(model.card, model.segment, partial(_compute_layer_map, model))
            for model in loaded_models
        ],
        panels or select_default_panels(any(case.ground_truth for case in figure_cases)),
        width,
        on_progress=on_progress,
        cancelled=cancelled,
    )


def _compute_layer_map(
    model: Model, pixels: np.ndarray, layer: str | None, grad_cam_class: str | None
) -> Map:
    from freqseg.inspection.activations import compute_layer_map  # Imports torch.

    return compute_layer_map(model, pixels, layer, grad_cam_class)
