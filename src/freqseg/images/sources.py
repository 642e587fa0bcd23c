"""The reader registry, and a cache of open stacks and slides."""

import pkgutil
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import formats
from freqseg.images.readers.base import ImageHeader, ImageReader

UNREADABLE_MESSAGE = "not a readable image"
_MAX_OPEN_READER_COUNT = 4


@dataclass(frozen=True)
class ReaderSpec:
    """A registered reader. It is named by import path, so its codec loads only when needed."""

    import_path: str
    """`module:class`, relative to `freqseg.images.readers`."""
    extensions: tuple[str, ...] = ()
    """What directory scans list for this reader."""
    match_content: Callable[[Path, bytes], bool] | None = None
    """Decides from a path and its leading bytes. Without it, the extension decides."""

    def can_read(self, path: Path, magic: bytes) -> bool:
        if self.match_content:
            return self.match_content(path, magic)
        return path.name.lower().endswith(self.extensions)

    def load_class(self) -> type[ImageReader]:
        return pkgutil.resolve_name(f"freqseg.images.readers.{self.import_path}")


_CHANNEL_FILES_READER = ReaderSpec(
    "channel_files:ChannelFilesReader",
    match_content=lambda path, magic: len(formats.list_channel_files(path)) > 1,
)
READERS = (
    ReaderSpec(
        "ome_zarr:OmeZarrReader",
        formats.ZARR_EXTENSIONS,
        lambda path, magic: not magic and formats.is_zarr_directory(path),
    ),
    ReaderSpec("dicom_volume:DicomSeriesReader", (), lambda path, magic: not magic),
    _CHANNEL_FILES_READER,
    ReaderSpec(
        "dicom:DicomReader",
        formats.DICOM_EXTENSIONS,
        lambda path, magic: (
            formats.has_dicom_signature(magic) or path.suffix.lower() in formats.DICOM_EXTENSIONS
        ),
    ),
    ReaderSpec("openslide:OpenSlideReader", formats.OPENSLIDE_EXTENSIONS),
    ReaderSpec(
        "tiff:TiffReader",
        formats.TIFF_EXTENSIONS,
        lambda path, magic: formats.has_tiff_signature(magic),
    ),
    ReaderSpec("nifti:NiftiReader", formats.NIFTI_EXTENSIONS),
    ReaderSpec("itk:ItkReader", formats.ITK_EXTENSIONS),
    ReaderSpec("video:VideoReader", formats.VIDEO_EXTENSIONS),
    # Pillow identifies its formats by content, so it also gets misnamed files.
    ReaderSpec("pillow:PillowReader", formats.PILLOW_EXTENSIONS, lambda path, magic: True),
)
"""In order of precedence. `magic` is empty only for a directory or a DICOM series."""

_cache_lock = threading.Lock()
_readers_by_file_state: OrderedDict[tuple[Path, int, int, int], ImageReader] = OrderedDict()


def probe(path: str | Path) -> ImageHeader:
    """Return the kind, size, frame count, calibration and group of `path`, from its header."""
    return open_reader(path).header


def frame_times(path: str | Path) -> np.ndarray | None:
    """Return each frame's time in seconds from the first frame, or None if `path` stores none."""
    return open_reader(path).read_frame_times()


def open_reader(path: str | Path) -> ImageReader:
    """Return a reader for `path`. Stacks and slides stay open until the file changes."""
    path = Path(path)
    with wrap_errors(path, UNREADABLE_MESSAGE):
        status = _get_versioned_path(path).stat()
        file_state = (path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size)
        with _cache_lock:
            if file_state in _readers_by_file_state:
                _readers_by_file_state.move_to_end(file_state)
                return _readers_by_file_state[file_state]
        reader = find_reader_class(path).open_file(path)
    if reader.header.kind != "still":
        with _cache_lock:
            reader = _readers_by_file_state.setdefault(file_state, reader)
            if len(_readers_by_file_state) > _MAX_OPEN_READER_COUNT:
                _readers_by_file_state.popitem(last=False)
    return reader


def _get_versioned_path(path: Path) -> Path:
    """Return the file or directory whose modification makes a reader of `path` stale."""
    if formats.is_virtual_series_path(path):
        return path.parent
    return path / "zarr.json" if (path / "zarr.json").is_file() else path


def close_readers() -> None:
    """Release the cached readers' files, which Windows requires before a move or a deletion."""
    with _cache_lock:
        _readers_by_file_state.clear()


def find_reader_class(path: Path, combine_channel_files: bool = True) -> type[ImageReader]:
    """Return the first class in `READERS` that accepts `path`."""
    magic = b""
    if not (path.is_dir() or formats.is_virtual_series_path(path)):
        with path.open("rb") as file:
            magic = file.read(formats.MAGIC_LENGTH)
        if not magic:
            raise FreqsegError(f"{path}: the file is empty")
    return next(
        spec.load_class()
        for spec in READERS
        if spec.can_read(path, magic)
        and (combine_channel_files or spec is not _CHANNEL_FILES_READER)
    )
