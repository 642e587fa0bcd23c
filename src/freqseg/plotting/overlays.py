"""Images with mask outlines or segmentation errors drawn on them."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from freqseg.images import BLUE, GREEN, IGNORE_LABEL, VERMILION, get_label_colour, resize_image
from freqseg.plotting.panels import ImagePanel

TRUE_POSITIVE_COLOUR, FALSE_POSITIVE_COLOUR, FALSE_NEGATIVE_COLOUR = GREEN, VERMILION, BLUE


def render_outline_overlay(
    pixels: np.ndarray,
    labels: np.ndarray,
    max_size: int = 512,
    shape: tuple[int, int] | None = None,
    get_colour: Callable[[int], tuple[int, int, int]] = get_label_colour,
    line_width: int = 2,
) -> np.ndarray:
    """Return uint8 RGB with each label outlined in `get_colour(label)`.

    The result has the (height, width) `shape`, or else is at most `max_size` pixels long.
    """
    shape = shape or _limit_shape(pixels, max_size)
    overlay, (small_labels,) = _resize_image_and_masks(pixels, [labels], shape)
    is_boundary = _find_boundary_pixels(small_labels, line_width)
    unique_labels, indices = np.unique(small_labels[is_boundary], return_inverse=True)
    colours = np.array([get_colour(int(label)) for label in unique_labels], np.uint8)
    overlay[is_boundary] = colours.reshape(-1, 3)[indices]
    return overlay


def create_outline_panel(title: str, pixels: np.ndarray, labels: np.ndarray) -> ImagePanel:
    """Return `pixels` with the outlines of `labels`, equally thick at any image size."""
    line_width = math.ceil(min(max(pixels.shape[:2]), 512) / 128)
    overlay = render_outline_overlay(
        pixels, labels * (labels != IGNORE_LABEL), line_width=line_width
    )
    return ImagePanel(title, overlay, labels.shape)


def render_error_overlay(
    pixels: np.ndarray, predicted: np.ndarray, truth: np.ndarray, max_size: int = 512
) -> np.ndarray:
    """Return uint8 RGB, at most `max_size` pixels long, tinted by how `predicted` matches `truth`.

    A predicted label that differs from the true one is a false positive.
    """
    shape = _limit_shape(pixels, max_size)
    overlay, (predicted, truth) = _resize_image_and_masks(pixels, [predicted, truth], shape)
    # On a greyscale image the tints do not depend on the tissue's colour.
    overlay[:] = cv2.cvtColor(overlay, cv2.COLOR_RGB2GRAY)[..., None]
    for colour, opacity, region in (
        (TRUE_POSITIVE_COLOUR, 0.4, (predicted == truth) & (predicted > 0)),
        (FALSE_POSITIVE_COLOUR, 0.75, (predicted != truth) & (predicted > 0)),
        (FALSE_NEGATIVE_COLOUR, 0.75, (predicted == 0) & (truth > 0)),
    ):
        overlay[region] = (1 - opacity) * overlay[region] + opacity * np.array(colour)
    return overlay


def draw_polyline(overlay: np.ndarray, points: np.ndarray, colour: tuple[int, int, int]) -> None:
    """Draw a thin line through (N, 2) `points`, which are fractional rows and columns."""
    fixed_points = np.rint(points[:, ::-1] * 16).astype(np.int32)
    cv2.polylines(overlay, [fixed_points], False, colour, 1, cv2.LINE_AA, shift=4)


def draw_label(overlay: np.ndarray, text: str, row: float, column: float) -> None:
    """Draw white ASCII `text` with a black border, centred on a point but inside the image."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.45
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    left = int(max(2, min(column - width / 2, overlay.shape[1] - width - 2)))
    bottom = int(max(height + 2, min(row + height / 2, overlay.shape[0] - 4)))
    for dx, dy in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        cv2.putText(overlay, text, (left + dx, bottom + dy), font, scale, (0, 0, 0), 1, cv2.LINE_AA)
    cv2.putText(overlay, text, (left, bottom), font, scale, (255, 255, 255), 1, cv2.LINE_AA)


def _limit_shape(pixels: np.ndarray, max_size: int) -> tuple[int, int]:
    factor = min(1, max_size / max(pixels.shape[:2]))
    return max(1, round(pixels.shape[0] * factor)), max(1, round(pixels.shape[1] * factor))


def _resize_image_and_masks(
    pixels: np.ndarray, masks: list[np.ndarray], shape: tuple[int, int]
) -> tuple[np.ndarray, list[np.ndarray]]:
    height, width = shape
    image = resize_image(pixels, (height, width))
    small_masks = [
        cv2.resize(mask.astype(np.uint16), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        for mask in masks
    ]
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image, small_masks


def _find_boundary_pixels(labels: np.ndarray, line_width: int) -> np.ndarray:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * line_width + 1,) * 2)
    gradient = cv2.morphologyEx(
        labels, cv2.MORPH_GRADIENT, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )
    return (gradient > 0) & (labels > 0)
