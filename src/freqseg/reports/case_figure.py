"""A figure for a paper: one row per case, and one column per panel and model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.evaluation import GroundTruth, get_class_name
from freqseg.images import IGNORE_LABEL, Colour, get_label_colour, resize_image
from freqseg.inference import Map, Result
from freqseg.plotting import (
    FALSE_NEGATIVE_COLOUR,
    FALSE_POSITIVE_COLOUR,
    FIGURE_EXTENSIONS,
    TRUE_POSITIVE_COLOUR,
    GridCell,
    GridColumn,
    HeatmapPanel,
    check_grid_width,
    render_error_overlay,
    write_grid_figure,
)
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.reports.figure_cases import FigureCase, check_case_count
from freqseg.reports.figure_columns import (
    IMAGE_PANELS,
    LAYER_PANELS,
    MODEL_PANELS,
    FigureColumn,
    FigureModel,
    parse_panel,
)
from freqseg.reports.frequency_figures import (
    create_map_panel,
    create_spectrum_panel,
    format_map_title,
    is_amplitude_spectrum,
)
from freqseg.spectra import PER_IMAGE

FIGURE_WIDTHS_MM = {"single": 89.0, "double": 183.0}
_MAX_ERROR_OVERLAY_SIZE = 1024
_NO_TRUTH_CELL = GridCell(caption="no ground\ntruth")
_ERROR_LEGEND = {
    "True positive": TRUE_POSITIVE_COLOUR,
    "False positive": FALSE_POSITIVE_COLOUR,
    "False negative": FALSE_NEGATIVE_COLOUR,
}


def write_case_figure(
    path: Path,
    cases: Sequence[FigureCase],
    models: Sequence[FigureModel],
    panels: Sequence[str],
    width: str | float,
    extensions: Sequence[str] = FIGURE_EXTENSIONS,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> list[Path]:
    """Write the figure of loaded cases and models; see `export_figure`."""
    check_case_count(len(cases))
    columns = [column for panel in panels for column in parse_panel(panel, models)]
    if not columns:
        raise FreqsegError("A figure needs at least one panel; those of a model need the model")
    width_mm = _parse_width(width)
    check_grid_width(len(columns), width_mm)
    rows, outline_colours = [], dict[str, Colour]()
    for case in cases:
        raise_if_cancelled(cancelled)
        builder = _CellBuilder(case, columns, outline_colours)
        titles, row = map(list, zip(*map(builder.build_cell, columns), strict=True))
        index = next((index for index, cell in enumerate(row) if cell.image is not None), 0)
        row[index] = replace(row[index], has_scale_bar=True)
        rows.append(row)
        on_progress(Progress(len(rows), len(cases)))
    raise_if_cancelled(cancelled)
    grid_columns = [
        GridColumn(title, column.model.card.name if column.model and len(models) > 1 else "", cells)
        for title, column, cells in zip(titles, columns, zip(*rows, strict=True), strict=True)
    ]
    has_errors = any(column.panel == "errors" for column in columns) and any(
        case.ground_truth for case in cases
    )
    fill_colours = _ERROR_LEGEND if has_errors else {}
    return write_grid_figure(
        path, grid_columns, outline_colours, fill_colours, width_mm, extensions
    )


class _CellBuilder:
    """Builds one case's cells, cropped to its visible pixels. No file name is drawn."""

    def __init__(
        self, case: FigureCase, columns: Sequence[FigureColumn], colours: dict[str, Colour]
    ) -> None:
        """`colours` collects the outline colour of each class name, for all rows."""
        self._case, self._columns, self._colours = case, columns, colours
        left, top, width, height = cv2.boundingRect(case.visible.astype(np.uint8))
        self._window = np.s_[top : top + height, left : left + width]
        self._visible = case.visible[self._window]
        self._pixels = case.pixels[self._window].copy()
        self._pixels[~self._visible] = 0
        self._cell = GridCell(self._pixels, spacing=case.spacing)
        self._result_by_model: dict[FigureModel, Result] = {}

    def build_cell(self, column: FigureColumn) -> tuple[str, GridCell]:
        """Return the title of `column` and its cell."""
        if (model := column.model) is None:
            return IMAGE_PANELS[column.panel], self._build_image_cell(column.panel)
        if column.panel in LAYER_PANELS:
            pixels = self._case.pixels
            layer_map = model.compute_layer_map(pixels, column.layer, column.grad_cam_class)
            return self._build_map_cell(layer_map, None)
        if model not in self._result_by_model:
            names = {other.panel for other in self._columns if other.model is model}
            self._result_by_model[model] = model.segment(
                self._case.pixels, names & model.card.maps.keys()
            )
        result = self._result_by_model[model]
        if column.panel in MODEL_PANELS:
            cell = self._build_result_cell(column.panel, result, model.card.classes)
            return MODEL_PANELS[column.panel], cell
        return self._build_map_cell(result.maps[column.panel], column.stage)

    def _build_image_cell(self, panel: str) -> GridCell:
        if panel == "image":
            return self._cell
        if panel == "spectrum":
            return GridCell(heatmap=create_spectrum_panel(self._pixels, PER_IMAGE))
        if (truth := self._case.ground_truth) is None:
            return _NO_TRUTH_CELL
        is_binary = np.isin(truth.class_labels, (0, 1, IGNORE_LABEL)).all()
        class_names = truth.class_names or (["ground truth"] if is_binary else [])
        return self._outline_classes(truth.class_labels, class_names)

    def _build_result_cell(
        self, panel: str, result: Result, class_names: Sequence[str]
    ) -> GridCell:
        truth = self._case.ground_truth
        if panel == "prediction":
            caption = f"Dice {truth.compute_dice(result.mask, class_names):.3f}" if truth else ""
            return replace(self._outline_classes(result.mask, class_names), caption=caption)
        if panel == "probability":
            extent = (-0.5, -0.5, result.shape[1], result.shape[0])
            return self._overlay_map(
                HeatmapPanel("", result.probability, extent, ("", ""), (0, 1), "viridis", panel)
            )
        if truth is None:
            return _NO_TRUTH_CELL
        labels, true_labels = (
            mask[self._window] for mask in _match_labels(result.mask, class_names, truth)
        )
        overlay = render_error_overlay(self._pixels, labels, true_labels, _MAX_ERROR_OVERLAY_SIZE)
        # At the image's shape, which the scale bar is derived from.
        return replace(self._cell, image=resize_image(overlay, self._visible.shape))

    def _build_map_cell(self, network_map: Map, stage: int | None) -> tuple[str, GridCell]:
        spec, stages = network_map.spec, list(network_map.stages)
        stage = min(stages) if stage is None else stage
        if stage not in stages:
            raise FreqsegError(f"{spec.name}: stage must be one of {stages}, got {stage}")
        panel = create_map_panel(network_map, stage, None, PER_IMAGE, is_amplitude_spectrum(spec))
        cell = self._overlay_map(panel) if spec.space == "image" else GridCell(heatmap=panel)
        return format_map_title(network_map, stage), cell

    def _outline_classes(self, labels: np.ndarray, class_names: Sequence[str]) -> GridCell:
        labels, outlines = labels[self._window], []
        for number in np.setdiff1d(labels, [0, IGNORE_LABEL]).tolist():
            name = get_class_name(class_names, number)
            colour = self._colours.setdefault(name, get_label_colour(len(self._colours) + 1))
            outlines.append((labels == number, colour))
        return replace(self._cell, outlines=outlines)

    def _overlay_map(self, panel: HeatmapPanel) -> GridCell:
        left, top, width, height = np.add(panel.extent, (0.5, 0.5, 0, 0)).astype(int).tolist()
        values = np.full(self._case.visible.shape, np.nan, np.float32)
        values[top : top + height, left : left + width] = resize_image(
            panel.values, (height, width)
        )
        # A map can show the shapes of hidden text, so it is masked like the image.
        values = np.where(self._visible, values[self._window], np.nan)
        pixels = self._pixels
        grey_pixels = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return replace(self._cell, image=grey_pixels, heatmap=replace(panel, values=values))


def _match_labels(
    mask: np.ndarray, class_names: Sequence[str], truth: GroundTruth
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels that Dice compares: the classes that both name, or else the foregrounds."""
    is_counted = truth.class_labels != IGNORE_LABEL
    labels, true_labels = mask * is_counted, truth.class_labels * is_counted
    numbers = [
        0,
        *(
            truth.class_names.index(name) + 1 if name in truth.class_names else 0
            for name in class_names
        ),
    ]
    if not any(numbers):
        return labels > 0, true_labels > 0
    return np.array(numbers)[labels], true_labels * np.isin(true_labels, numbers)


def _parse_width(width: str | float) -> float:
    try:
        return FIGURE_WIDTHS_MM.get(str(width)) or float(width)
    except ValueError:
        raise FreqsegError(f"width must be single, double or millimetres, got {width!r}") from None
