"""Corrections of whole objects: delete, split, merge, and revert to the prediction."""

import cv2
import numpy as np

from freqseg.correction.morphology import SMALL_COMPONENT_FRACTION, label_components
from freqseg.correction.patches import (
    Correction,
    Patch,
    Point,
    Points,
    check_same_shape,
    create_empty_patch,
    get_relative_window,
    get_window_around,
    union_windows,
)
from freqseg.correction.rasterization import convert_to_points, draw_line, fill_polygon
from freqseg.correction.regions import (
    compute_distance_map,
    find_connected_component,
    find_object_at,
    find_objects_along,
    get_pixel_index,
)
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, LabelledMask


@Correction
def delete_object(mask: np.ndarray, point: Point, instances: bool = False) -> Patch:
    """Remove the object at `point`."""
    region = find_object_at(mask, point, instances)
    return Patch(region.window, mask[region.window] * ~region.inside)


@Correction
def split(mask: np.ndarray, points: Points, instances: bool = False) -> Patch:
    """Split each object that the polyline `points` crosses completely.

    Objects of one class must not touch, so the line's pixels become background. With `instances`
    no pixel is lost: the largest component keeps its label, and the others get new labels.
    """
    line = convert_to_points(points, min_count=2)
    regions = find_objects_along(mask, line, instances)
    window = union_windows(*(region.window for region in regions))
    patch, max_label = Patch(window, mask[window].copy()), LabelledMask(mask).max_label
    for region in regions:
        labels = patch.labels[get_relative_window(region.window, window)]
        cut = draw_line(line, region.window) & region.inside
        components, areas = label_components(region.inside & ~cut)
        if len(areas) <= len(label_components(region.inside)[1]):
            continue
        if not instances:
            labels[cut] = 0
            continue
        for component in _list_split_components(components, areas, cut)[1:]:
            if (max_label := max_label + 1) >= IGNORE_LABEL:
                raise FreqsegError(
                    f"the split needs label {max_label}; labels must be < {IGNORE_LABEL}"
                )
            inside = components == component
            labels[inside | (cut & _dilate_region(inside))] = max_label
    if np.array_equal(patch.labels, mask[window]):
        raise FreqsegError("Draw the line right across an object, from outside to outside")
    return patch


@Correction
def merge(mask: np.ndarray, points: Points, instances: bool = False) -> Patch:
    """Merge the objects on the polyline `points` into the first, bridging the narrowest gaps.

    Without `instances`, objects of another class than the first are unchanged.
    """
    regions = find_objects_along(mask, points, instances)
    regions = [region for region in regions if instances or region.label == regions[0].label]
    if len(regions) < 2:
        raise FreqsegError("Draw a line from one object to another of the same class")
    window = union_windows(*(region.window for region in regions))
    labels, merged_region = mask[window].copy(), regions[0].expand_to_window(window)
    for region in regions[1:]:
        inside = region.expand_to_window(window)
        distances = compute_distance_map(merged_region)
        gap_width = distances[inside].min()
        if gap_width > 1:
            path_lengths = distances + compute_distance_map(inside)
            merged_region |= (path_lengths <= 1.1 * gap_width + 2) & (labels == 0)
        merged_region |= inside
    labels[merged_region] = regions[0].label
    return Patch(window, labels)


@Correction
def revert(mask: np.ndarray, prediction: np.ndarray, points: Points) -> Patch:
    """Restore `prediction` in the polygon `points`; for one point, in the changed area under it."""
    check_same_shape("prediction", np.shape(prediction), mask)
    polygon = convert_to_points(points)
    if len(polygon) > 1:
        window = get_window_around(polygon, 0, mask.shape)
        inside = fill_polygon(polygon, window)
    elif (index := get_pixel_index(polygon[0], mask.shape)) and mask[index] != prediction[index]:
        window, inside = find_connected_component(mask != prediction, index)
    else:
        return create_empty_patch(mask)
    return Patch(window, np.where(inside, prediction[window], mask[window]).astype(mask.dtype))


def _list_split_components(components: np.ndarray, areas: np.ndarray, cut: np.ndarray) -> list[int]:
    """Return the components adjacent to `cut`, largest first.

    Small ones are excluded, because a jittery line cuts fragments off an object's boundary.
    """
    adjacent = np.unique(components[_dilate_region(cut)])
    ordered_components = sorted(adjacent[adjacent > 0], key=lambda component: -areas[component - 1])
    min_area = SMALL_COMPONENT_FRACTION * areas[ordered_components[0] - 1]
    return [component for component in ordered_components if areas[component - 1] >= min_area]


def _dilate_region(region: np.ndarray) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), None).view(bool)
