"""The objects of a mask, each cropped to its bounding box."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from freqseg.images import LabelledMask


@dataclass(frozen=True)
class MaskObject:
    label: int
    """The object id; 0 for the ignored pixels."""
    class_number: int
    """1-based; 0 for the ignored pixels."""
    top: int
    left: int
    mask: np.ndarray
    """uint8, 1 inside the object, cropped to its bounding box."""

    @property
    def is_ignored(self) -> bool:
        return self.class_number == 0


def iter_objects(mask: LabelledMask) -> Iterator[MaskObject]:
    """Yield each instance, or each connected component of a class, then the ignored pixels."""
    from scipy.ndimage import find_objects

    instances, is_ignored_pixel = mask.to_instances(), mask.ignored
    labels, class_by_label = instances.labels * ~is_ignored_pixel, instances.list_objects()
    for label, box in enumerate(find_objects(labels), start=1):
        if box is not None:
            cropped_mask = (labels[box] == label).view(np.uint8)
            yield MaskObject(label, class_by_label[label], box[0].start, box[1].start, cropped_mask)
    for box in find_objects(is_ignored_pixel.view(np.uint8)):
        yield MaskObject(0, 0, box[0].start, box[1].start, is_ignored_pixel[box].astype(np.uint8))


def split_connected_components(mask_object: MaskObject, connectivity: int) -> Iterator[MaskObject]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        mask_object.mask, connectivity=connectivity
    )
    for label, (left, top, width, height, _) in enumerate(stats.tolist()[1:], start=1):
        cropped_mask = (labels[top : top + height, left : left + width] == label).view(np.uint8)
        yield replace(
            mask_object, top=mask_object.top + top, left=mask_object.left + left, mask=cropped_mask
        )
