"""The annotation formats that can be imported."""

from collections.abc import Callable

from freqseg.datasets.annotations.base import AnnotationReader
from freqseg.datasets.annotations.coco import CocoReader
from freqseg.datasets.annotations.coco_panoptic import CocoPanopticReader
from freqseg.datasets.annotations.cvat import CvatReader
from freqseg.datasets.annotations.dicom_seg import DicomSegReader
from freqseg.datasets.annotations.geojson import GeoJsonReader
from freqseg.datasets.annotations.label_studio import LabelStudioReader
from freqseg.datasets.annotations.labelme import LabelmeReader
from freqseg.datasets.annotations.yolo import YoloReader

ANNOTATION_READERS: dict[str, Callable[[], AnnotationReader]] = {
    "coco": CocoReader,
    "coco-panoptic": CocoPanopticReader,
    "cvat": CvatReader,
    "dicom-seg": DicomSegReader,
    "geojson": GeoJsonReader,
    "label-studio": LabelStudioReader,
    "labelme": LabelmeReader,
    "yolo": YoloReader,
}
