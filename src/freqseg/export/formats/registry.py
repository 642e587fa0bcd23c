"""The export formats, by the name that `--format` takes."""

from freqseg.errors import FreqsegError
from freqseg.export.formats.base import Exporter
from freqseg.export.formats.coco import CocoExporter
from freqseg.export.formats.cvat import CvatExporter
from freqseg.export.formats.dicom_seg import DicomSegExporter
from freqseg.export.formats.folders import FoldersExporter
from freqseg.export.formats.geojson import GeoJsonExporter
from freqseg.export.formats.labelme import LabelmeExporter
from freqseg.export.formats.nifti import NiftiExporter
from freqseg.export.formats.nnunet import NnUNetExporter
from freqseg.export.formats.ome_zarr import OmeZarrExporter
from freqseg.export.formats.seg_nrrd import SegNrrdExporter
from freqseg.export.formats.yolo import YoloExporter

FORMATS: dict[str, type[Exporter]] = {
    "folders": FoldersExporter,
    "nnunet": NnUNetExporter,
    "coco": CocoExporter,
    "yolo": YoloExporter,
    "cvat": CvatExporter,
    "labelme": LabelmeExporter,
    "geojson": GeoJsonExporter,
    "ome-zarr": OmeZarrExporter,
    "seg-nrrd": SegNrrdExporter,
    "nifti": NiftiExporter,
    "dicom-seg": DicomSegExporter,
}


def get_exporter_class(format_name: str) -> type[Exporter]:
    if format_name.lower() not in FORMATS:
        raise FreqsegError(f"{format_name}: no such format; choose from {', '.join(FORMATS)}")
    return FORMATS[format_name.lower()]
