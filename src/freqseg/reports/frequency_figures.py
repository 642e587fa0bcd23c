"""Spectra, network maps and sensitivity curves as labelled panels and as tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.evaluation import CaseSensitivity, SensitivityPoint
from freqseg.images import compute_contrast_limits
from freqseg.inference import Map
from freqseg.networks import MapSpec
from freqseg.plotting import HeatmapPanel, LineChartPanel, LineSeries
from freqseg.spectra import (
    PER_IMAGE,
    REMOVAL_TITLES,
    FrequencyScale,
    RadialPower,
    RemovalMode,
    SweepStep,
    compute_log_amplitude,
    compute_phase,
)
from freqseg.tables import write_csv

type SensitivityCurves = Mapping[str, Sequence[SensitivityPoint[SweepStep]]]
"""By model name."""

_MIN_POWER = 1e-6
_IMAGE_AXIS_LABELS = ("x, pixels", "y, pixels")


def create_spectrum_panel(
    pixels: np.ndarray, scale: FrequencyScale, show_phase: bool = False
) -> HeatmapPanel:
    values = (compute_phase if show_phase else compute_log_amplitude)(pixels).values
    grid = (values, scale.get_spectrum_extent(values.shape), _get_frequency_axis_labels(scale))
    if show_phase:
        return HeatmapPanel("Phase spectrum", *grid, (-math.pi, math.pi), "twilight", "radians")
    limits = compute_contrast_limits(values, 0.9995)
    return HeatmapPanel("Amplitude spectrum", *grid, limits, "magma", "ln(1 + amplitude)")


def format_map_title(network_map: Map, stage: int) -> str:
    title = network_map.spec.title
    return f"{title}, stage {stage}" if list(network_map.stages) != [1] else title


def is_amplitude_spectrum(spec: MapSpec) -> bool:
    """Whether the map spans orders of magnitude, so that its logarithm is shown by default."""
    return spec.space == "frequency" and spec.range == (0, None)


def create_map_panel(
    network_map: Map,
    stage: int,
    channel: int | None,
    scale: FrequencyScale,
    logarithmic: bool = False,
) -> HeatmapPanel:
    """Return one plane of `network_map`. `scale` gives the axes of a map in frequency space.

    The extent of a map in image space is the crop that the network received.
    """
    spec, values = network_map.spec, replace(network_map, crop=None).get_plane(stage, channel)
    if logarithmic:
        positive_values = values[values > 0]
        values = np.log10(np.maximum(values, positive_values.min() if positive_values.size else 1))
    if spec.space == "frequency":
        extent = scale.get_spectrum_extent(values.shape)
        axis_labels = _get_frequency_axis_labels(scale)
    elif spec.space == "image":
        extent, axis_labels = _get_pixel_extent(network_map.image_shape), _IMAGE_AXIS_LABELS
        if crop := network_map.crop:
            extent = (crop.left - 0.5, crop.top - 0.5, crop.shape[1], crop.shape[0])
    else:
        extent, axis_labels = _get_pixel_extent(values.shape), ("column", "row")
    title = format_map_title(network_map, stage)
    if len(network_map.stages[stage]) > 1:
        title += ", channel mean" if channel is None else f", channel {channel}"
    if spec.is_angle:
        limits, colormap = (-math.pi, math.pi), "twilight"
    elif spec.neutral_value is None:
        limits = compute_contrast_limits(values)
        colormap = "magma" if spec.space == "frequency" else "viridis"
    else:
        max_deviation = compute_contrast_limits(np.abs(values - spec.neutral_value))[1]
        limits = (spec.neutral_value - max_deviation, spec.neutral_value + max_deviation)
        colormap = "RdBu_r"
    quantity = f"log10 of {spec.quantity}" if logarithmic else spec.quantity
    return HeatmapPanel(
        title, values, extent, axis_labels, limits, colormap, quantity, spec.space != "neither"
    )


def create_energy_panel(
    energy: np.ndarray, image_shape: tuple[int, ...], band_text: str
) -> HeatmapPanel:
    return HeatmapPanel(
        f"Energy of {band_text}",
        energy,
        _get_pixel_extent(image_shape),
        _IMAGE_AXIS_LABELS,
        (0, compute_contrast_limits(energy)[1]),
        "inferno",
        "grey levels, RMS",
    )


def create_power_chart(radial_power: RadialPower, scale: FrequencyScale) -> LineChartPanel:
    lines = [
        LineSeries(zone_name, radial_power.frequencies, np.maximum(power, _MIN_POWER))
        for zone_name, power in radial_power.power.items()
    ]
    return LineChartPanel("Radial power", lines, (scale.label, "power"))


def write_power_table(path: Path, radial_power: RadialPower, scale: FrequencyScale) -> None:
    frequency_column = scale.label.replace(" ", "_")
    rows = [
        {frequency_column: frequency}
        | {zone_name.lower(): power[index] for zone_name, power in radial_power.power.items()}
        for index, frequency in enumerate(radial_power.frequencies)
    ]
    write_csv(path, rows, [frequency_column])


def create_sensitivity_chart(curves: SensitivityCurves, removal: RemovalMode) -> LineChartPanel:
    """Plot each model's Dice with its unfiltered mask and, where there is any, ground truth."""
    lines = []
    for model_name, points in curves.items():
        frequencies = np.array([point.step.frequency for point in points])
        intervals = [point.interval for point in points if point.interval]
        lines.append(
            LineSeries(
                f"{model_name} (n = {points[0].case_count})",
                frequencies,
                np.array([point.dice for point in points]),
                np.transpose(intervals) if intervals else None,
                points[0].all_foreground_dice,
            )
        )
        if truths := [point.truth for point in points if point.truth]:
            name = f"{model_name}, ground truth (n = {truths[0].case_count})"
            lines.append(LineSeries(name, frequencies, np.array([truth.dice for truth in truths])))
    title = f"{REMOVAL_TITLES[removal]} (dotted: all-foreground mask)"
    y_label = "Dice with unfiltered mask" if len(lines) == len(curves) else "Dice"
    return LineChartPanel(title, lines, (PER_IMAGE.label, y_label), (0, 1))


def build_sensitivity_rows(curves: SensitivityCurves) -> list[dict[str, Any]]:
    return [
        {"model": model_name, **_get_step_columns(point.step), **point.get_score_columns()}
        for model_name, points in curves.items()
        for point in points
    ]


def write_sensitivity_tables(
    directory: Path, curves: SensitivityCurves, cases: Sequence[CaseSensitivity[SweepStep]]
) -> None:
    """Write `curves` to sensitivity.csv, and each case's values to sensitivity-cases.csv."""
    write_csv(directory / "sensitivity.csv", build_sensitivity_rows(curves), ["model"])
    rows = (
        {"model": case.model, "case": case.case, "group": case.group, **_get_step_columns(step)}
        | {"dice": dice, "share_marked": case.foreground_fraction[step]}
        | {"share_marked_unfiltered": case.baseline_foreground_fraction}
        | case.get_truth_columns(step)
        for case in cases
        for step, dice in case.dice.items()
    )
    write_csv(directory / "sensitivity-cases.csv", rows)


def _get_step_columns(step: SweepStep) -> dict[str, float | None]:
    return {
        "cycles_per_image": step.frequency,
        "removed_from": step.band.low,
        "removed_to": step.band.high if step.band.high < math.inf else None,
    }


def _get_pixel_extent(shape: tuple[int, ...]) -> tuple[float, float, float, float]:
    return -0.5, -0.5, shape[1], shape[0]


def _get_frequency_axis_labels(scale: FrequencyScale) -> tuple[str, str]:
    return f"horizontal, {scale.label}", f"vertical, {scale.label}"
