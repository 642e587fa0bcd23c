"""Segmenting one image from scribbles."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch

from freqseg.errors import FreqsegError
from freqseg.fewshot.encoders import load_encoders, select_input_size
from freqseg.fewshot.training import predict_view, train_head
from freqseg.fewshot.views import UNLABELLED, View, create_view, resize_labels
from freqseg.images import resize_image, resize_to_square_rgb
from freqseg.inference import Result, select_device
from freqseg.models import Crop, Outputs, postprocess_outputs
from freqseg.networks import FewShotNetwork

_MAX_LABELLED_FRACTION = 0.1
_BLUR_SIGMAS = (0.7, 1.5, 3, 8)
_BAND_RADIUS = 12
_COVARIANCE_REGULARIZATION = 0.01
_MIN_MARGIN, _MAX_DEVIATION_COUNT = 0.5, 1.5
_MIN_STROKE_RECALL = 0.8
_THICKNESS_KERNEL, _MAX_THICK_FRACTION = np.ones((15, 15), np.uint8), 0.1
_TILE_GRID, _MIN_TILE_FRACTION = (8, 8), 0.02
_STEP_FRACTION = 0.25


class ScribbleSegmenter:
    """Keeps the features of the latest image, so that a further stroke only trains the head."""

    def __init__(self, dinov2: bool | None = None, device: str = "auto") -> None:
        self._dinov2, self._device = dinov2, select_device(device)
        self._view: View | None = None

    @cached_property
    def _network(self) -> FewShotNetwork:
        """Its encoders depend on neither the class count nor the size."""
        return load_encoders(1, select_input_size(0), self._dinov2, self._device).network

    def segment_image(self, pixels: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
        """Return uint16 (H, W) class labels for 8-bit `pixels`.

        `scribbles` is uint16 (H, W): 0 for background, a class number, or else `IGNORE_LABEL`.
        """
        size = select_input_size(max(scribbles.shape))
        input_pixels, labels = resize_to_square_rgb(pixels, size), resize_labels(scribbles, size)
        if not _has_both_sides(labels):
            raise FreqsegError("The scribbles must label both background and an object")
        logits = _compute_colour_logits(input_pixels, labels)
        # Scattered structures are finer than the encoders' features, which only blur them.
        if not _is_scattered(logits.argmax(axis=0), labels):
            logits = self._predict_with_head(input_pixels, grow_scribbles(input_pixels, labels))
        probabilities = torch.from_numpy(logits).softmax(dim=0)[1:].numpy()
        crop = Crop.from_whole_image(pixels)
        probabilities = postprocess_outputs(probabilities, Outputs(exclusive=True), crop)
        return Result.from_probabilities(probabilities, pixels, keep_floats=False).mask

    def _predict_with_head(self, pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if self._view is None or not np.array_equal(self._view.pixels[0].numpy(), pixels):
            self._view = create_view(self._network, pixels, labels, None)
        view = replace(self._view, labels=torch.from_numpy(labels)[None])
        return predict_view(train_head([view], int(labels.max()), _STEP_FRACTION), view).numpy()


def _has_both_sides(labels: np.ndarray) -> bool:
    """Return whether `labels`, those of a `View`, include the background and an object."""
    return bool((labels == 0).any() and (labels > 0).any())


def grow_scribbles(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Label a band around sparse `labels`, those of a `View`, by the colours of RGB `pixels`.

    Scribbles avoid boundaries, so without the band nothing would tell the head where they are.
    """
    is_unlabelled = labels == UNLABELLED
    if 1 - is_unlabelled.mean() > _MAX_LABELLED_FRACTION or not _has_both_sides(labels):
        return labels
    distances = cv2.distanceTransform(is_unlabelled.view(np.uint8), cv2.DIST_L2, 3)
    colour_labels = _compute_colour_logits(pixels, labels).argmax(axis=0).astype(labels.dtype)
    return np.where(is_unlabelled & (distances <= _BAND_RADIUS), colour_labels, labels)


def _compute_colour_logits(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return float32 (1 + classes, H, W), from a linear discriminant on blurred colours."""
    colours = pixels.astype(np.float32)
    levels = np.dstack([cv2.GaussianBlur(colours, (0, 0), sigma) for sigma in _BLUR_SIGMAS])
    levels /= levels[::4, ::4].std(axis=(0, 1)) + 0.25
    classes = np.unique(labels[labels != UNLABELLED])
    samples = [levels[labels == label].astype(np.float64) for label in classes]
    covariance = np.mean([np.cov(sample.T, bias=True) for sample in samples], axis=0)
    covariance += _COVARIANCE_REGULARIZATION * np.eye(len(covariance))
    logits = np.full((classes[-1] + 1, *labels.shape), -np.inf, np.float32)
    logits[0], background_mean = 0, samples[0].mean(axis=0)
    for label, sample in zip(classes[1:], samples[1:], strict=True):
        kernel = np.linalg.solve(covariance, sample.mean(axis=0) - background_mean)
        scores = sample @ kernel
        midpoint = (scores.mean() + background_mean @ kernel) / 2
        # Background strokes may be far from the objects, whose surroundings the midpoint includes.
        threshold = max(midpoint + _MIN_MARGIN, scores.mean() - _MAX_DEVIATION_COUNT * scores.std())
        logits[label] = levels @ kernel.astype(np.float32) - threshold
    return logits


def _is_scattered(predicted_labels: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the prediction fits the strokes, is thin, and occurs in most of the image."""
    recalls = [
        np.mean(predicted_labels[labels == label] == label)
        for label in np.unique(labels[labels != UNLABELLED])
    ]
    is_object = predicted_labels > 0
    thick_area = cv2.erode(is_object.view(np.uint8), _THICKNESS_KERNEL).sum()
    tile_fractions = resize_image(is_object.astype(np.float32), _TILE_GRID)
    return bool(
        np.mean(recalls) >= _MIN_STROKE_RECALL
        and thick_area < _MAX_THICK_FRACTION * is_object.sum()
        and np.median(tile_fractions) > _MIN_TILE_FRACTION
    )
