"""The files of a stack, which are several if it is a DICOM series.

The path of a series is its directory. If that has several, it is DIRECTORY/Series N DESCRIPTION,
which does not exist on the disk.
"""

from pathlib import Path

from freqseg.images.formats import is_virtual_series_path, is_zarr_directory
from freqseg.images.readers.dicom_series import DicomSeries, list_dicom_series


def find_series_stack(path: Path) -> DicomSeries | None:
    """Return the DICOM series whose stack path is `path`, or None for any other path."""
    if path.is_dir() and not is_zarr_directory(path):
        directory = path
    elif is_virtual_series_path(path):
        directory = path.parent
    else:
        return None
    return next(
        (series for series in list_dicom_series(directory) if series.stack_path == path.absolute()),
        None,
    )


def list_source_files(path: Path) -> tuple[Path, ...]:
    """Return the slices of the series at `path` in order, or `path` alone."""
    series = find_series_stack(path)
    return series.paths if series else (path,)


def get_source_version(path: Path) -> str:
    """Return a text that changes when the file or series at `path` does."""
    if series := find_series_stack(path):
        return series.version
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
