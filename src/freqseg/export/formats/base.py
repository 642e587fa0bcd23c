"""The base classes of export formats."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from freqseg.images import LabelledMask, get_label_colour, probe, read_source_pixels
from freqseg.study import (
    ExportCase,
    ImageLocation,
    RedactionRegion,
    Study,
    list_classes,
    redact_regions,
)

type CaseMetadata = dict[str, Any]
"""JSON data on written files. It is cached, and describes the dataset in `finalize_dataset`."""
type WrittenCase = tuple[ExportCase, CaseMetadata]

IGNORE_CLASS_NAME = "__ignore__"
"""The class of ignored pixels in formats without a convention of their own; labelme's name."""
IGNORE_COLOUR = (180, 180, 180)


@dataclass(frozen=True)
class PixelOptions:
    regions: tuple[RedactionRegion, ...] = ()
    use_source_depth: bool = False
    """Whether images have the source's dtype and channels, and not the displayed 8-bit values."""


class Exporter(ABC):
    """One export in one format. `read_pixels` and `write_unit` are called from several threads."""

    title: ClassVar[str]
    summary: ClassVar[str]
    """One or two sentences for the format selector."""
    warning: ClassVar[str] = ""
    """What a user must know before sharing the export."""
    has_pixels: ClassVar[bool] = True
    keeps_depth: ClassVar[bool] = True
    """False if the format's consumers read only 8-bit grey or RGB images."""
    writes_volumes: ClassVar[bool] = False

    def __init__(
        self,
        root: Path,
        cases: Sequence[ExportCase],
        options: PixelOptions,
        previous_metadata: Mapping[str, CaseMetadata],
    ) -> None:
        """`previous_metadata` is by case id, for the cases unchanged since the previous export."""
        study = cases[0].study
        self.root, self.options = root, options
        self.has_instances = study.settings.has_instances
        classes = list_classes(study)
        self.class_names = [mask_class.name for mask_class in classes]
        self.class_colours = [mask_class.colour for mask_class in classes]
        if not self.has_instances:
            max_label = max(export_case.revision.highest for export_case in cases)
            for label in range(len(classes) + 1, max_label + 1):
                self.class_names.append(f"class {label}")
                self.class_colours.append(get_label_colour(label))

    @classmethod
    def resolve_output_directory(cls, requested_directory: Path, study: Study) -> Path:
        """Return the directory that the export owns, given the one that the user named."""
        return requested_directory

    @classmethod
    def get_unsupported_reason(cls, case: ExportCase) -> str:
        """Return why the format cannot hold `case`, as text that follows its path, or ""."""
        return ""

    @classmethod
    def group_cases(cls, cases: Sequence[ExportCase]) -> list[list[ExportCase]]:
        """Return the cases of each unit. A unit's cases share their output files."""
        return [[case] for case in cases]

    def get_encoding_settings(self) -> list[Any]:
        """Return the JSON settings on which all files depend. A change rewrites every case."""
        return [self.class_names, self.class_colours, self.has_instances]

    def read_pixels(self, cases: Sequence[ExportCase]) -> np.ndarray:
        """Return the redacted pixels of a unit. Raise if they are not the reviewed ones."""
        pixels, location = cases[0].load_image(), cases[0].case.location
        if self.needs_source_pixels(location.path):
            pixels = read_source_image(location)
        return redact_regions(pixels, self.options.regions)

    def needs_source_pixels(self, path: Path) -> bool:
        """Whether the displayed image of `path` would lose depth or channels that are requested."""
        if not self.options.use_source_depth:
            return False
        header = probe(path)
        return not header.is_8bit or header.channel_count not in (1, 3)

    @abstractmethod
    def write_unit(
        self, cases: Sequence[ExportCase], pixels: np.ndarray, masks: Sequence[LabelledMask]
    ) -> CaseMetadata:
        """Write a unit's files. A FreqsegError, raised before any file is written, excludes it."""

    @abstractmethod
    def get_paths(self, case: ExportCase, metadata: CaseMetadata) -> dict[str, str]:
        """Return the relative paths of a case's files or directories, by manifest column."""

    def finalize_dataset(self, cases: Sequence[WrittenCase]) -> list[str]:
        """Write the files that describe the whole dataset, and return messages for the user."""
        return []

    def on_published(
        self, directory: Path, requested_directory: Path, changed_files: set[str]
    ) -> tuple[Path, list[str]]:
        """Return the final directory and more messages. `changed_files` are dataset files."""
        return directory, []

    def prepare_path(self, name: str) -> Path:
        """Return the staging path of the relative path `name`, and create its parent."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_json(self, name: str, content: Any, indent: int | None = None) -> None:
        self.prepare_path(name).write_text(json.dumps(content, indent=indent), encoding="utf-8")


class ImageExporter(Exporter):
    """A format with separate files for each 2D case."""

    def write_unit(
        self, cases: Sequence[ExportCase], pixels: np.ndarray, masks: Sequence[LabelledMask]
    ) -> CaseMetadata:
        return self.write_case(cases[0], pixels, masks[0])

    @abstractmethod
    def write_case(self, case: ExportCase, pixels: np.ndarray, mask: LabelledMask) -> CaseMetadata:
        """Write (H, W) or (H, W, C) `pixels` and their `mask`; see `write_unit`."""

    def write_image(self, name: str, pixels: np.ndarray) -> None:
        """Write a PNG or TIFF file from `pixels` alone, so no EXIF or DICOM field is copied."""
        path = self.prepare_path(name)
        if path.suffix == ".png":
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
            path.write_bytes(cv2.imencode(".png", pixels)[1])
            return
        import tifffile

        options: dict[str, Any] = {"photometric": "rgb" if is_rgb(pixels) else "minisblack"}
        if pixels.ndim == 3 and not is_rgb(pixels):
            pixels, options["metadata"] = np.moveaxis(pixels, -1, 0), {"axes": "CYX"}
        tifffile.imwrite(path, pixels, compression="zlib", **options)


def read_source_image(location: ImageLocation) -> np.ndarray:
    """Return the source pixels at `location`; 0 and 255 for a 1-bit image."""
    pixels = read_source_pixels(location.path, location.frame, location.region)
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def is_rgb(pixels: np.ndarray) -> bool:
    return pixels.shape[2:] == (3,)


def select_image_extension(pixels: np.ndarray) -> str:
    """Return ".png" if common PNG decoders read `pixels` exactly, otherwise ".tif".

    Pillow reduces 16-bit RGB PNG files to 8 bits.
    """
    is_grey = pixels.ndim == 2 and pixels.dtype in (np.uint8, np.uint16)
    return ".png" if is_grey or (is_rgb(pixels) and pixels.dtype == np.uint8) else ".tif"
