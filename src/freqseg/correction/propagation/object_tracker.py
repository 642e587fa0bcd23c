"""Follow one object from frame to frame, by motion, its keyframe's appearance and a model.

Each of these gives an estimate of the mask. The result is their mean, weighted by the inverse
square of each one's expected error, in units of 1 - Dice. The constants were chosen on the clips
that docs/propagation.md lists.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from freqseg.correction.patches import Window, get_window_shape
from freqseg.correction.propagation.appearance import (
    SCORE_THRESHOLD,
    AppearanceModel,
    create_views,
)
from freqseg.correction.propagation.estimates import (
    Estimate,
    combine_estimates,
    fit_with_refiner,
    refine_estimates,
    select_object_crop,
)
from freqseg.correction.propagation.features import (
    CROP_FEATURE_SIZE,
    FRAME_FEATURE_SIZE,
    FeatureMaps,
    extract_features,
)
from freqseg.correction.propagation.motion import (
    FlowQuality,
    Motion,
    WorkingFrame,
    correlate_textures,
    find_unmapped_pixels,
    warp_plane,
)
from freqseg.correction.propagation.regions import (
    compute_extent,
    compute_overlap,
    find_strongest_component,
    select_overlapping_components,
)
from freqseg.images import resize_to_square_rgb

_APPEARANCE_CROP_SCALE = 2.5
_MIN_VISIBLE_FRACTION = 0.02
_SHARPNESS = 12

# Expected errors as (constant, gain). The gain multiplies the source's error on the keyframe.
_FRAME_APPEARANCE_ERROR = (0.13, 0.5)
_CROP_APPEARANCE_ERROR = (0.1, 0.5)
_REFINER_ERROR = (0.025, 0.8)
_MODEL_ERROR = (0.1, 0.8)
# Expected errors of a warped mask as (constant, gain of the distance, gain of the inconsistency).
_PREVIOUS_WARP_ERROR = (0.08, 0.15, 1.0)
_KEYFRAME_WARP_ERROR = (0.02, 0.06, 0.5)
_MODEL_UPDATE_RATE = 0.2
_MAX_MODEL_DISAGREEMENT = 0.7

# Texture correlations with the warped previous frame, and with the warped keyframe.
_USABLE_CORRELATION = 0.6
_RELIABLE_CORRELATION = 0.8
_MIN_KEYFRAME_CORRELATION = 0.3
# A similarity is a region's mean appearance score, relative to that of the keyframe's mask.
_MIN_SIMILARITY = 0.7
_SIMILARITY_MARGIN = 0.15
_MODEL_SIMILARITY_BONUS = 0.2

# Over these ranges the confidence rises from 0 to 1.
_SIMILARITY_RANGE = (0.3, 0.9)
_KEYFRAME_CORRELATION_RANGE = (0.1, 0.6)
_JUMP_PENALTY = 0.4
_MIN_LEARNING_CONFIDENCE = 0.55
_MIN_GROWTH, _GROWTH_GAIN = 0.2, 5
"""Per frame, relative to the object's extent. The gain multiplies the flow's inconsistency."""


@dataclass(frozen=True)
class FrameEvidence:
    """What all objects of one frame share. Planes are at the working resolution."""

    frame: WorkingFrame
    features: FeatureMaps
    model_probabilities: list[np.ndarray]
    """One plane for each of the model's classes; empty without a model."""


@dataclass(frozen=True)
class ObjectProposal:
    """An object in one frame, before its overlaps with other objects are resolved."""

    probability: np.ndarray
    confidence: float
    window: Window
    crop_features: FeatureMaps
    crop_region: np.ndarray
    """bool (h, w): the object according to its appearance in `window` alone."""


class ObjectTracker:
    def __init__(
        self, keyframe: FrameEvidence, view_features: list[FeatureMaps], coverage: np.ndarray
    ) -> None:
        """`coverage` is the float32 (h, w) mask. `view_features` are those of `create_views`."""
        self._keyframe, self._keyframe_coverage = keyframe.frame, coverage
        self.coverage = coverage
        """The object in the last frame."""
        region = coverage > 0.5
        self.keyframe_area = np.count_nonzero(region)
        window = select_object_crop(region, _APPEARANCE_CROP_SCALE)
        crop = resize_to_square_rgb(keyframe.frame.get_crop(window), CROP_FEATURE_SIZE)
        crop_features = [extract_features(view, CROP_FEATURE_SIZE) for view in create_views(crop)]
        self._frame_appearance = AppearanceModel(view_features, region, FRAME_FEATURE_SIZE)
        self._crop_appearance = AppearanceModel(crop_features, region[window], CROP_FEATURE_SIZE)
        scores = self._frame_appearance.predict_scores(keyframe.features, region.shape)
        self._keyframe_score = max(SCORE_THRESHOLD, float(scores[region].mean()))
        self._frame_appearance_error, self._crop_appearance_error, self._refiner_error = (
            constant + gain * (1 - compute_overlap(probability > 0.5, region))
            for (constant, gain), probability in (
                (_FRAME_APPEARANCE_ERROR, _convert_scores(scores)),
                (_CROP_APPEARANCE_ERROR, self._predict_crop(crop_features[0], window)),
                (_REFINER_ERROR, fit_with_refiner(keyframe.frame, region)),
            )
        )
        self._keyframe_warp_error = _KEYFRAME_WARP_ERROR[0]
        self._model_disagreements = _measure_disagreements(keyframe, region, region)

    def propose_object(
        self,
        evidence: FrameEvidence,
        motion: Motion,
        keyframe_map: np.ndarray,
        occupied: np.ndarray,
    ) -> ObjectProposal | None:
        """Find the object in the next frame; None if it is absent.

        `keyframe_map` is the composed flow, and `occupied` is where other objects are expected.
        """
        moved_coverage = warp_plane(self.coverage, motion.source_map)
        moved_region = moved_coverage > 0.5
        quality = motion.measure_quality(moved_region)
        self._keyframe_warp_error += _compute_flow_error(_KEYFRAME_WARP_ERROR, quality)
        keyframe_coverage = warp_plane(self._keyframe_coverage, keyframe_map)
        keyframe_correlation = correlate_textures(
            evidence.frame.texture,
            warp_plane(self._keyframe.texture, keyframe_map),
            keyframe_coverage > 0.5,
        )
        scores = self._frame_appearance.predict_scores(evidence.features, moved_region.shape)
        appearance = Estimate(_convert_scores(scores), self._frame_appearance_error)
        detections = self._list_detections(evidence)
        region, is_continued = self._locate_object(
            scores, detections, moved_region, quality, keyframe_correlation, occupied
        )
        is_allowed = _limit_growth(moved_region, quality) | motion.is_new | (not is_continued)
        region &= is_allowed
        if np.count_nonzero(region) <= _MIN_VISIBLE_FRACTION * self.keyframe_area:
            return None
        window = select_object_crop(region, _APPEARANCE_CROP_SCALE)
        crop_features = extract_features(evidence.frame.get_crop(window), CROP_FEATURE_SIZE)
        crop_probability = self._predict_crop(crop_features, window)
        estimates = [
            appearance,
            Estimate(crop_probability, self._crop_appearance_error),
            *detections,
        ]
        if is_continued:
            error = _PREVIOUS_WARP_ERROR[0] + _compute_flow_error(_PREVIOUS_WARP_ERROR, quality)
            # A warped mask says nothing about pixels that were outside its frame.
            is_unmapped = motion.is_new | find_unmapped_pixels(keyframe_map)
            estimates += [
                Estimate(np.where(motion.is_new, crop_probability, moved_coverage), error),
                Estimate(
                    np.where(is_unmapped, crop_probability, keyframe_coverage),
                    self._keyframe_warp_error,
                ),
            ]
        else:
            self._keyframe_warp_error += 1
        probability = refine_estimates(
            evidence.frame, estimates, self._refiner_error, region, is_allowed
        )
        if not (region := probability > 0.5).any():
            return None
        similarity = self._measure_similarity(scores, detections, region)
        crop_region = select_overlapping_components(crop_probability, region) > 0.5
        confidence = max(
            np.interp(similarity, _SIMILARITY_RANGE, (0, 1)) * compute_overlap(region, crop_region),
            np.interp(keyframe_correlation, _KEYFRAME_CORRELATION_RANGE, (0, 1))
            * compute_overlap(region, keyframe_coverage > 0.5),
        ) * (1 - _JUMP_PENALTY * (1 - compute_overlap(region, moved_region)))
        return ObjectProposal(probability, float(confidence), window, crop_features, crop_region)

    def accept_proposal(
        self, evidence: FrameEvidence, proposal: ObjectProposal | None, is_assigned: np.ndarray
    ) -> None:
        """Continue from the part of `proposal` in the bool `is_assigned`, and learn from it."""
        if proposal is None:
            self.coverage = np.zeros_like(self.coverage)
            return
        self.coverage = expit(_SHARPNESS * (proposal.probability - 0.5)) * is_assigned
        region = self.coverage > 0.5
        if proposal.confidence >= _MIN_LEARNING_CONFIDENCE and region.any():
            self._frame_appearance.add_frame(evidence.features, region)
            self._crop_appearance.add_frame(proposal.crop_features, region[proposal.window])
            # Compared with the appearance alone, so that the model does not confirm itself.
            disagreements = _measure_disagreements(evidence, region, proposal.crop_region)
            change = disagreements - self._model_disagreements
            self._model_disagreements += _MODEL_UPDATE_RATE * change

    def _list_detections(self, evidence: FrameEvidence) -> list[Estimate]:
        """Return the model's class that agrees with this object; nothing if none does."""
        if self._model_disagreements.min(initial=1) > _MAX_MODEL_DISAGREEMENT:
            return []
        index, (constant, gain) = self._model_disagreements.argmin(), _MODEL_ERROR
        error = constant + gain * float(self._model_disagreements[index])
        return [Estimate(evidence.model_probabilities[index], error)]

    def _locate_object(
        self,
        scores: np.ndarray,
        detections: list[Estimate],
        moved_region: np.ndarray,
        quality: FlowQuality,
        keyframe_correlation: float,
        occupied: np.ndarray,
    ) -> tuple[np.ndarray, bool]:
        """Return the object's rough region, and whether it continues `moved_region`."""
        appearance = Estimate(_convert_scores(scores), self._crop_appearance_error)
        probability = combine_estimates([appearance, *detections])
        region = select_overlapping_components(probability, moved_region) > 0.5
        if quality.correlation > _USABLE_CORRELATION:
            region |= moved_region
        similarity = self._measure_similarity(scores, detections, region)
        is_flow_reliable = (
            keyframe_correlation > _MIN_KEYFRAME_CORRELATION
            and quality.correlation > _USABLE_CORRELATION
        )
        if similarity < _MIN_SIMILARITY and not is_flow_reliable:
            candidate = find_strongest_component(probability, occupied)
            min_similarity = max(_MIN_SIMILARITY, similarity + _SIMILARITY_MARGIN)
            if self._measure_similarity(scores, detections, candidate) > min_similarity:
                return candidate, bool((candidate & moved_region).any())
        return region, True

    def _measure_similarity(
        self, scores: np.ndarray, detections: list[Estimate], region: np.ndarray
    ) -> float:
        if not region.any():
            return 0
        model_support = sum(detection.probability[region].mean() for detection in detections)
        bonus = _MODEL_SIMILARITY_BONUS * model_support
        return float(scores[region].mean() / self._keyframe_score + bonus)

    def _predict_crop(self, features: FeatureMaps, window: Window) -> np.ndarray:
        probability = np.zeros_like(self.coverage)
        scores = self._crop_appearance.predict_scores(features, get_window_shape(window))
        probability[window] = _convert_scores(scores)
        return probability


def _convert_scores(scores: np.ndarray) -> np.ndarray:
    return expit(_SHARPNESS * (scores - SCORE_THRESHOLD))


def _compute_flow_error(coefficients: tuple[float, float, float], quality: FlowQuality) -> float:
    _, distance_gain, inconsistency_gain = coefficients
    return distance_gain * quality.distance + inconsistency_gain * quality.inconsistency


def _limit_growth(moved_region: np.ndarray, quality: FlowQuality) -> np.ndarray:
    """Return where the object can be. With a good flow it cannot spread to a similar neighbour."""
    growth = _MIN_GROWTH + _GROWTH_GAIN * quality.inconsistency
    growth += max(0, _RELIABLE_CORRELATION - quality.correlation)
    distances = cv2.distanceTransform((~moved_region).view(np.uint8), cv2.DIST_L2, 3)
    return distances <= growth * compute_extent(moved_region)


def _measure_disagreements(
    evidence: FrameEvidence, region: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Return 1 - Dice between `reference` and each class's components that overlap `region`."""
    planes = evidence.model_probabilities
    detections = (select_overlapping_components(plane, region) > 0.5 for plane in planes)
    return np.array([1 - compute_overlap(detection, reference) for detection in detections])
