"""Follow all objects of one keyframe in one direction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from freqseg.correction.patches import find_bounding_window, get_window_origin, pad_window
from freqseg.correction.propagation.appearance import create_views
from freqseg.correction.propagation.features import FRAME_FEATURE_SIZE, extract_features
from freqseg.correction.propagation.motion import (
    Motion,
    WorkingFrame,
    compose_maps,
    correlate_textures,
    create_identity_map,
    warp_plane,
)
from freqseg.correction.propagation.object_tracker import (
    FrameEvidence,
    ObjectTracker,
)
from freqseg.correction.refiner.crop_selection import (
    convert_bounds_to_window,
    convert_window_to_bounds,
)
from freqseg.images import IGNORE_LABEL, LabelledMask, resize_image, resize_to_square_rgb

if TYPE_CHECKING:
    from freqseg.inference import Model

MAX_TRACKED_OBJECTS = 12
"""Further objects, the smallest, only follow the optical flow."""
_MIN_TRACKED_AREA = 16
_MIN_RATED_AREA_FRACTION = 0.05
"""An object that is smaller than this fraction of the largest has no effect on the confidence."""


@dataclass(frozen=True)
class TrackedFrame:
    labels: np.ndarray
    """uint16 (H, W)."""
    confidences: list[float]
    """From 0 to 1 for each visible object, and 0 for each that has just disappeared."""


class MaskTracker:
    def __init__(self, pixels: np.ndarray, labels: np.ndarray, model: Model | None) -> None:
        """`pixels` is the 8-bit keyframe, and `labels` its uint16 (H, W) mask."""
        self._model, self._shape = model, labels.shape
        evidence = self._collect_evidence(pixels)
        self._keyframe = self._previous = evidence.frame
        working_shape = evidence.frame.grey.shape
        self._keyframe_map = create_identity_map(working_shape)
        square_image = resize_to_square_rgb(evidence.frame.pixels, FRAME_FEATURE_SIZE)
        view_features = [evidence.features] + [
            extract_features(view, FRAME_FEATURE_SIZE) for view in create_views(square_image)[1:]
        ]
        components = LabelledMask(labels).to_instances()
        label_by_component = components.list_objects()
        areas = np.bincount(components.labels.ravel())
        largest_components = sorted(label_by_component, key=lambda component: -areas[component])
        self._labels: list[int] = []
        self._trackers: list[ObjectTracker] = []
        other_labels = np.where(labels == IGNORE_LABEL, 0, labels)
        for component in largest_components[:MAX_TRACKED_OBJECTS]:
            region = components.labels == component
            coverage = resize_image(region.astype(np.float32), working_shape)
            if np.count_nonzero(coverage > 0.5) >= _MIN_TRACKED_AREA:
                self._labels.append(label_by_component[component])
                self._trackers.append(ObjectTracker(evidence, view_features, coverage))
                other_labels[region] = 0
        self._other_labels = other_labels
        self._other_area = np.count_nonzero(other_labels) * np.prod(working_shape) / labels.size
        max_area = max([self._other_area, *(tracker.keyframe_area for tracker in self._trackers)])
        self._min_rated_area = _MIN_RATED_AREA_FRACTION * max_area

    def track_frame(self, pixels: np.ndarray) -> TrackedFrame:
        evidence = self._collect_evidence(pixels)
        motion = Motion(self._previous, evidence.frame)
        self._previous = evidence.frame
        self._keyframe_map = compose_maps(self._keyframe_map, motion.source_map)
        labels, confidences = self._warp_other_objects(evidence.frame)
        regions = [
            warp_plane(tracker.coverage, motion.source_map) > 0.5 for tracker in self._trackers
        ]
        object_counts = np.sum(regions, axis=0)
        proposals = [
            tracker.propose_object(evidence, motion, self._keyframe_map, object_counts > region)
            for tracker, region in zip(self._trackers, regions, strict=True)
        ]
        empty_plane = np.zeros_like(evidence.frame.texture)
        planes = [proposal.probability if proposal else empty_plane for proposal in proposals]
        max_probability = np.max([empty_plane, *planes], axis=0)
        for tracker, proposal, plane in zip(self._trackers, proposals, planes, strict=True):
            was_visible = (tracker.coverage > 0.5).any()
            tracker.accept_proposal(evidence, proposal, plane >= max_probability)
            if tracker.keyframe_area >= self._min_rated_area and (proposal or was_visible):
                confidences.append(proposal.confidence if proposal else 0.0)
        _draw_objects(labels, self._labels, planes)
        return TrackedFrame(labels, confidences)

    def _collect_evidence(self, pixels: np.ndarray) -> FrameEvidence:
        frame = WorkingFrame.from_pixels(pixels)
        planes = self._model.segment(pixels).quantized_probabilities if self._model else ()
        return FrameEvidence(
            frame,
            extract_features(frame.pixels, FRAME_FEATURE_SIZE),
            [resize_image(plane, frame.grey.shape) / np.float32(255) for plane in planes],
        )

    def _warp_other_objects(self, frame: WorkingFrame) -> tuple[np.ndarray, list[float]]:
        """Return the labels of the objects without a tracker, and their confidence, if rated."""
        if not self._other_area:
            return np.zeros(self._shape, np.uint16), []
        # Warped at the image's resolution, since they can be smaller than a working pixel.
        scale = np.divide(self._shape, frame.grey.shape).astype(np.float32)[::-1]
        flow = (self._keyframe_map - create_identity_map(frame.grey.shape)) * scale
        source_map = create_identity_map(self._shape) + cv2.resize(flow, self._shape[::-1])
        labels = warp_plane(self._other_labels, source_map, is_labels=True)
        region = resize_image((labels > 0).astype(np.float32), frame.grey.shape) > 0
        texture = warp_plane(self._keyframe.texture, self._keyframe_map)
        confidence = max(0, correlate_textures(frame.texture, texture, region))
        return labels, [confidence] if self._other_area >= self._min_rated_area else []


def _draw_objects(labels: np.ndarray, object_labels: list[int], planes: list[np.ndarray]) -> None:
    """Draw the most probable object into `labels` where the upsampled `planes` sum to over 0.5.

    Thresholding the sum leaves no seam of background between adjacent objects.
    """
    total = np.sum(planes, axis=0)
    max_probability = np.zeros(labels.shape, np.float32)
    for label, plane in zip(object_labels, planes, strict=True):
        if not (window := find_bounding_window(plane > 0)):
            continue
        scale = np.divide(labels.shape, plane.shape)
        bounds = np.rint(convert_window_to_bounds(pad_window(window, 1, plane.shape)) * scale)
        window = convert_bounds_to_window(bounds.astype(int))
        if not labels[window].size:
            continue
        origin = (get_window_origin(window) + 0.5) / scale - 0.5
        matrix = np.column_stack([np.diag(1 / scale[::-1]), origin[::-1]])
        probability, total_probability = (
            cv2.warpAffine(
                source,
                matrix,
                labels[window].shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for source in (plane, total)
        )
        is_assigned = (total_probability > 0.5) & (probability > max_probability[window])
        labels[window][is_assigned] = label
        np.maximum(max_probability[window], probability, out=max_probability[window])
