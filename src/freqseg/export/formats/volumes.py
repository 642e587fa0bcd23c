"""The base class of formats that write all frames of a stack or a DICOM series to one file."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.export.formats.base import (
    IGNORE_CLASS_NAME,
    IGNORE_COLOUR,
    CaseMetadata,
    Exporter,
    PixelOptions,
    read_source_image,
)
from freqseg.images import (
    IGNORE_LABEL,
    LabelledMask,
    find_dicom_series,
    normalize_name,
    open_reader,
)
from freqseg.study import (
    ExportCase,
    ImageLocation,
    format_location_suffix,
    read_image_at,
    redact_regions,
)

MAX_VOLUME_PIXELS = 500_000_000
"""A volume is assembled in memory."""


class Segment(NamedTuple):
    label: int
    """The value in the study's masks: a class number, an object id or IGNORE_LABEL."""
    class_number: int
    name: str
    colour: tuple[int, int, int]
    is_object: bool = False


@dataclass(frozen=True)
class SourceVolume:
    locations: Sequence[ImageLocation]
    """Every frame, exported or not, in order."""
    frame_indices: Sequence[int]
    """The index in `locations` of each case."""
    affine: np.ndarray | None
    """(4, 4), from (column, row, slice) to LPS millimetres; None without patient geometry."""
    slice_count: int
    """Less than the frame count if the volume has a time axis."""


class VolumeExporter(Exporter):
    """A single-frame image is a volume with one slice."""

    writes_volumes = True
    requires_voxel_grid = True
    """Whether the slices of one file must be evenly spaced."""

    def __init__(
        self,
        root: Path,
        cases: Sequence[ExportCase],
        options: PixelOptions,
        previous_metadata: Mapping[str, CaseMetadata],
    ) -> None:
        super().__init__(root, cases, options, previous_metadata)
        first_cases = [group[0] for group in self.group_cases(cases)]
        stems = {
            case.case.id: case.stem
            if case.case.location.frame is None
            else case.stem.replace(format_location_suffix(case.case), "")
            for case in first_cases
        }
        stem_counts = Counter(map(normalize_name, stems.values()))
        self._stems = {
            case_id: stem if stem_counts[normalize_name(stem)] == 1 else f"{stem}-{case_id[:8]}"
            for case_id, stem in stems.items()
        }

    @classmethod
    def group_cases(cls, cases: Sequence[ExportCase]) -> list[list[ExportCase]]:
        cases_by_volume = defaultdict(list)
        for case in cases:
            location = case.case.location
            path = (_find_series_paths(case, cls.requires_voxel_grid) or [location.path])[0]
            cases_by_volume[path, location.region, case.split].append(case)
        return list(cases_by_volume.values())

    def read_pixels(self, cases: Sequence[ExportCase]) -> np.ndarray:
        """Return all frames, (frames, H, W) or (frames, H, W, C); empty if `has_pixels` is off."""
        volume, path = locate_volume(cases, self.requires_voxel_grid), cases[0].case.location.path
        frame_count = len(volume.locations) if self.has_pixels else len(cases)
        if frame_count * cases[0].revision.height * cases[0].revision.width > MAX_VOLUME_PIXELS:
            raise FreqsegError(
                f"{path}: is over the limit of {MAX_VOLUME_PIXELS // 10**6} megapixels per volume"
            )
        case_by_index = dict(zip(volume.frame_indices, cases, strict=True))
        needs_source_pixels = self.needs_source_pixels(path)
        frames = []
        for index, location in enumerate(volume.locations):
            pixels = case_by_index[index].load_image() if index in case_by_index else None
            if not self.has_pixels:
                continue
            if needs_source_pixels:
                pixels = read_source_image(location)
            elif pixels is None:
                pixels = read_image_at(location).pixels
            frames.append(redact_regions(pixels, self.options.regions))
        return np.array(frames)

    def write_unit(
        self, cases: Sequence[ExportCase], pixels: np.ndarray, masks: Sequence[LabelledMask]
    ) -> CaseMetadata:
        volume = locate_volume(cases, self.requires_voxel_grid)
        metadata = {
            "stem": self._stems[cases[0].case.id],
            "unreviewed_frame_count": len(volume.locations) - len(cases),
            "is_lone_slice": len(volume.locations) == 1 and bool(cases[0].case.stack_location),
        }
        self.write_volume(cases, volume, pixels, masks, self.get_paths(cases[0], metadata))
        return metadata

    @abstractmethod
    def write_volume(
        self,
        cases: Sequence[ExportCase],
        volume: SourceVolume,
        pixels: np.ndarray,
        masks: Sequence[LabelledMask],
        paths: Mapping[str, str],
    ) -> None:
        """Write `paths`. `masks` has one mask per case, and `pixels` one image per frame."""

    def list_segments(self, masks: Sequence[LabelledMask]) -> list[Segment]:
        """Return one segment per object, or else per class, and last one for ignored pixels."""
        objects = sorted({item for mask in masks for item in mask.list_objects().items()})
        is_object = self.has_instances and bool(objects)
        if not is_object:
            objects = [(number, number) for number in range(1, len(self.class_names) + 1)]
        segments = [
            Segment(
                label,
                number,
                self.class_names[number - 1],
                self.class_colours[number - 1],
                is_object,
            )
            for label, number in objects
        ]
        if any(mask.ignored.any() for mask in masks):
            segments.append(Segment(IGNORE_LABEL, IGNORE_LABEL, IGNORE_CLASS_NAME, IGNORE_COLOUR))
        return segments


def locate_volume(cases: Sequence[ExportCase], requires_voxel_grid: bool) -> SourceVolume:
    """Return the volume whose frames are `cases`, one of the groups from `group_cases`."""
    location = cases[0].case.location
    if paths := _find_series_paths(cases[0], requires_voxel_grid):
        index_by_name = {path.name: index for index, path in enumerate(paths)}
        series = find_dicom_series(location.path)
        grid = series.voxel_grid if series else None
        locations = [ImageLocation(path) for path in paths]
        frame_indices = [index_by_name[case.case.location.path.name] for case in cases]
    else:
        reader = open_reader(location.path)
        grid, locations = reader.voxel_grid, [location]
        if location.frame is not None:
            locations = [ImageLocation(location.path, n) for n in range(reader.header.frames)]
        frame_indices = [case.case.location.frame or 0 for case in cases]
    if grid is None:
        return SourceVolume(locations, frame_indices, None, len(locations))
    return SourceVolume(locations, frame_indices, grid.affine, min(grid.shape[2], len(locations)))


def resolve_affine(case: ExportCase, volume: SourceVolume) -> np.ndarray:
    """Return the volume's affine; without one, the case's pixel spacing and a slice step of 1."""
    row_mm, column_mm = case.case.spacing or (1, 1)
    return np.diag([column_mm, row_mm, 1.0, 1.0]) if volume.affine is None else volume.affine


def stack_frames(volume: SourceVolume, planes: Sequence[np.ndarray], fill_value: int) -> np.ndarray:
    """Return uint16 (frames, H, W) with each case's plane, and `fill_value` in other frames."""
    labels = np.full((len(volume.locations), *planes[0].shape), fill_value, np.uint16)
    for index, plane in zip(volume.frame_indices, planes, strict=True):
        labels[index] = plane
    return labels


def describe_volumes(metadata: Sequence[CaseMetadata]) -> list[str]:
    count = sum({item["stem"]: item["unreviewed_frame_count"] for item in metadata}.values())
    messages = [f"{count} frames have no sign-off, so all their pixels are ignored."] * bool(count)
    if slice_count := sum(item.get("is_lone_slice", False) for item in metadata):
        messages.append(
            f"{slice_count} slices are separate files, because their DICOM series is not an evenly "
            "spaced volume. The format dicom-seg writes such a series to one file."
        )
    return messages


def _find_series_paths(case: ExportCase, requires_voxel_grid: bool) -> Sequence[Path]:
    """Return the slices of the DICOM series that contains `case`, if they form one volume."""
    path = case.case.location.path
    series = find_dicom_series(path) if case.is_dicom and path.is_file() else None
    return (
        series.paths
        if series and (series.voxel_grid or (series.is_stack and not requires_voxel_grid))
        else ()
    )
