"""COCO panoptic annotations: a JSON file, and a directory of PNGs with the same stem."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from freqseg.datasets.annotations.base import AnnotationDocument, Shape
from freqseg.datasets.annotations.coco import PANOPTIC_PREFIX, is_panoptic_file, iterate_annotations
from freqseg.datasets.annotations.geometry import Patch, crop_mask
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.errors import FreqsegError
from freqseg.images import Region


class CocoPanopticReader:
    title = "COCO panoptic"

    def can_read(self, file: AnnotationFile) -> bool:
        return is_panoptic_file(file)

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        directory = file.path.with_suffix("")
        if not directory.is_dir():
            raise FreqsegError(f"{file.path}: its PNG masks must be in the directory {directory}")
        document.auxiliary_paths.append(directory)
        subset = file.path.stem.removeprefix(PANOPTIC_PREFIX)
        for annotation, entry, name_by_id in iterate_annotations(file, document, subset):
            relative_path = PurePosixPath(annotation["file_name"])
            if relative_path.is_absolute() or ".." in relative_path.parts:
                raise ValueError(f"{relative_path} is outside {directory.name}")
            path = directory / relative_path
            document.auxiliary_paths.append(path)
            for segment in annotation["segments_info"]:
                geometry = _PanopticSegment(path, path.stat().st_mtime_ns, int(segment["id"]))
                class_name = name_by_id[segment["category_id"]]
                document.add_shape(entry, Shape(class_name, geometry, 0, geometry.segment_id))


@dataclass(frozen=True)
class _PanopticSegment:
    path: Path
    mtime_ns: int
    segment_id: int

    def create_patch(self, window: Region) -> Patch:
        return crop_mask(_read_segment_ids(self.path, self.mtime_ns, window) == self.segment_id)


@lru_cache(maxsize=8)
def _read_segment_ids(path: Path, mtime_ns: int, window: Region) -> np.ndarray:
    """Return uint32 (H, W): red + 256 * green + 65536 * blue. `mtime_ns` keys the cache."""
    with Image.open(path, formats=["PNG"]) as image:
        if image.size[::-1] != window[2:]:
            raise ValueError(f"{path.name} is {image.width} x {image.height}")
        return np.asarray(image.convert("RGBA")).view("<u4")[..., 0] & 0xFFFFFF
