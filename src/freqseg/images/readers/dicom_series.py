"""Index the DICOM files of a directory into series, in slice order."""

import hashlib
import re
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, count, groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from freqseg.images.filenames import get_natural_sort_key, has_dicom_name_or_signature
from freqseg.images.formats import SERIES_NAME_PREFIX
from freqseg.images.geometry import VoxelGrid, create_slice_grid
from freqseg.images.readers.base import Spacing
from freqseg.images.readers.dicom_spacing import parse_spacing

_NON_IMAGE_MODALITIES = ("SEG", "RTDOSE")
_SLIDE_PREVIEWS = {"LABEL", "OVERVIEW", "THUMBNAIL"}
_SLIDE_SHAPE_KEYWORDS = ("TotalPixelMatrixRows", "TotalPixelMatrixColumns")
_TITLE_KEYWORDS = ("SeriesNumber", "SeriesDescription")
_INDEXED_KEYWORDS = [
    *_SLIDE_SHAPE_KEYWORDS,
    *("SeriesInstanceUID", "InstanceNumber", "Modality", "ImageType", "NumberOfFrames"),
    *("Rows", "Columns", "PhotometricInterpretation", "SliceThickness"),
    *_TITLE_KEYWORDS,
    *("ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing"),
]
_index_lock = threading.Lock()

# Scanners violate the standard in many ways that do not affect the pixels.
warnings.filterwarnings("ignore", module=r"pydicom\.")


@dataclass(frozen=True)
class DicomInstance:
    """The attributes of one file that determine its series and position."""

    path: Path
    non_image_type: str = ""
    """The SOP class name of a valid object that is not an image, such as a report."""
    series_uid: str = ""
    series_title: str = ""
    """SeriesNumber and SeriesDescription."""
    instance_number: int = 0
    frame_count: int = 1
    shape: tuple[int, int] = (0, 0)
    photometric: str = ""
    slide_shape: tuple[int, ...] = ()
    """The (H, W) of the whole level, if the file belongs to a whole-slide image."""
    orientation: tuple[float, ...] = ()
    position: tuple[float, ...] = ()
    spacing: Spacing | None = None
    thickness: float = 1
    file_state: tuple[int, int] = (0, 0)
    """The modification time in nanoseconds, and the size in bytes."""

    @property
    def has_geometry(self) -> bool:
        return len(self.orientation) == 6 and len(self.position) == 3 and bool(self.spacing)

    @cached_property
    def slice_offset(self) -> float:
        """The position along the slice normal in millimetres, rounded. Requires geometry."""
        normal = np.cross(*np.reshape(self.orientation, (2, 3)))
        return round(float(normal @ self.position), 2)


@dataclass(frozen=True, eq=False)
class DicomSeries:
    """Single-frame files of one series with equal size and orientation, in slice order."""

    instances: tuple[DicomInstance, ...]
    stack_path: Path | None = None
    """The path that opens the series as a stack (see `images.stacks`); None unless `is_stack`."""

    @property
    def is_stack(self) -> bool:
        """Without patient geometry the files are unrelated views, as in an ultrasound exam."""
        return len(self.instances) > 1 and all(item.has_geometry for item in self.instances)

    @cached_property
    def version(self) -> str:
        """A digest that changes with the set of files, their sizes and their times."""
        states = [(item.series_uid, item.path.name, item.file_state) for item in self.instances]
        return hashlib.sha256(ascii(states).encode()).hexdigest()

    @cached_property
    def is_unevenly_spaced(self) -> bool:
        """Whether the slices have several positions, but no voxel grid."""
        has_extent = self.is_stack and len({item.slice_offset for item in self.instances}) > 1
        return has_extent and self.voxel_grid is None

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(instance.path for instance in self.instances)

    @cached_property
    def indices_by_name(self) -> dict[str, int]:
        return {path.name: index for index, path in enumerate(self.paths)}

    @cached_property
    def voxel_grid(self) -> VoxelGrid | None:
        """None if the slices have no patient geometry or are not evenly spaced."""
        first_slice = self.instances[0]
        if first_slice.spacing is None or not all(
            instance.has_geometry for instance in self.instances
        ):
            return None
        positions = [instance.position for instance in self.instances]
        return create_slice_grid(
            first_slice.orientation,
            first_slice.spacing,
            positions,
            first_slice.shape,
            first_slice.thickness,
        )


def read_dicom_instance(path: Path) -> DicomInstance:
    """Return the indexed attributes of `path`; defaults if it is unreadable."""
    try:
        status = path.stat()
        return _read_instance(path, status.st_mtime_ns, status.st_size)
    except Exception:
        # The reader reports the cause when the file is opened.
        return DicomInstance(path)


def group_into_series(instances: Iterable[DicomInstance]) -> list[DicomSeries]:
    """Return the series of the single-frame images among `instances`."""
    instances_by_key = defaultdict(list)
    for instance in sorted(instances, key=lambda instance: get_natural_sort_key(instance.path)):
        is_slice = instance.frame_count == 1 and not instance.slide_shape
        if is_slice and instance.series_uid and not instance.non_image_type:
            orientation = tuple(round(cosine, 2) for cosine in instance.orientation)
            layout = (instance.shape, instance.photometric, orientation, instance.spacing)
            instances_by_key[instance.path.parent, instance.series_uid, layout].append(instance)
    return [
        DicomSeries(slices)
        for members in instances_by_key.values()
        for slices in _sort_into_volumes(members)
    ]


def list_dicom_series(directory: Path) -> list[DicomSeries]:
    """Return the series of the files directly in `directory`."""
    return list(dict.fromkeys(_get_series_by_name(directory).values()))


def find_dicom_series(path: str | Path) -> DicomSeries | None:
    """Return the series of the single-frame DICOM file `path`, within its directory."""
    return _get_series_by_name(Path(path).parent).get(Path(path).name)


def _get_series_by_name(directory: Path) -> dict[str, DicomSeries]:
    with _index_lock:
        return _index_directory(directory.absolute(), directory.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _index_directory(directory: Path, mtime_ns: int) -> dict[str, DicomSeries]:
    paths = (path for path in directory.iterdir() if not path.name.startswith("."))
    instances = map(read_dicom_instance, filter(has_dicom_name_or_signature, paths))
    series_list = _assign_stack_paths(directory, group_into_series(instances))
    return {path.name: series for series in series_list for path in series.paths}


def _assign_stack_paths(directory: Path, series_list: list[DicomSeries]) -> list[DicomSeries]:
    stacks = [series for series in series_list if series.is_stack]
    titles = [re.sub(r"[^\w-]+", " ", stack.instances[0].series_title).strip() for stack in stacks]
    title_counts, used_paths = Counter(titles), set()
    for index, title in enumerate(titles):
        name = SERIES_NAME_PREFIX + (title or "unnamed")
        numbered_names = (f"{name} ({number})" for number in count(1))
        paths = map(directory.joinpath, chain([name] * (title_counts[title] == 1), numbered_names))
        path = next(path for path in paths if path not in used_paths and not path.exists())
        used_paths.add(path)
        stacks[index] = replace(stacks[index], stack_path=path if len(stacks) > 1 else directory)
    return stacks + [series for series in series_list if not series.is_stack]


@lru_cache(maxsize=2**15)
def _read_instance(path: Path, mtime_ns: int, byte_count: int) -> DicomInstance:
    import pydicom  # Slow to import, and most studies have no DICOM file.

    dataset = pydicom.dcmread(
        path, stop_before_pixels=True, specific_tags=_INDEXED_KEYWORDS, force=True
    )
    sop_class = dataset.file_meta.get("MediaStorageSOPClassUID")
    is_image = "Rows" in dataset or not sop_class or "Image" in sop_class.name
    if not is_image or dataset.get("Modality") in _NON_IMAGE_MODALITIES:
        return DicomInstance(path, sop_class.name if sop_class else dataset.Modality)
    if dataset.get("Modality") == "SM" and _SLIDE_PREVIEWS & set(dataset.get("ImageType") or ()):
        return DicomInstance(path, "slide label, overview or thumbnail")
    return DicomInstance(
        path,
        series_uid=str(dataset.get("SeriesInstanceUID") or ""),
        series_title=" ".join(str(dataset.get(keyword) or "") for keyword in _TITLE_KEYWORDS),
        instance_number=int(dataset.get("InstanceNumber") or 0),
        frame_count=int(dataset.get("NumberOfFrames") or 1),
        shape=(dataset.Rows, dataset.Columns),
        photometric=str(dataset.get("PhotometricInterpretation")),
        slide_shape=tuple(filter(None, map(dataset.get, _SLIDE_SHAPE_KEYWORDS))),
        orientation=tuple(map(float, dataset.get("ImageOrientationPatient") or ())),
        position=tuple(map(float, dataset.get("ImagePositionPatient") or ())),
        spacing=parse_spacing(dataset.get("PixelSpacing")),
        thickness=float(dataset.get("SliceThickness") or 1),
        file_state=(mtime_ns, byte_count),
    )


def _sort_into_volumes(instances: list[DicomInstance]) -> list[tuple[DicomInstance, ...]]:
    """Sort along the slice normal, as ITK does, and otherwise by InstanceNumber.

    If each of several positions has n files (time points or echoes), there are n volumes.
    """
    instances = sorted(instances, key=lambda instance: instance.instance_number)
    if not all(instance.has_geometry for instance in instances):
        return [tuple(instances)]
    get_offset = attrgetter("slice_offset")
    instances.sort(key=get_offset)
    repetitions = [list(group) for _, group in groupby(instances, get_offset)]
    if len(repetitions) > 1 and len(set(map(len, repetitions))) == 1:
        return list(zip(*repetitions, strict=True))
    return [tuple(instances)]
